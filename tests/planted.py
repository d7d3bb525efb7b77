"""A year of sales with bundles that come and go, and one in which nothing changes."""

import numpy as np
import pyarrow as pa

# Each bundle's part of the baskets, by the day of the year.
_RATES = {
    "new": lambda days: 0.1 * (days >= 212),
    "rising": lambda days: 0.02 + 0.2 * days / 365,
    "fading": lambda days: 0.22 - 0.2 * days / 365,
    "gone": lambda days: 0.1 * (days < 151),
    "peak": lambda days: 0.01 + 0.25 * ((days >= 90) & (days < 120)),
}
PLANTED = {(f"{verdict} 1", f"{verdict} 2"): verdict for verdict in _RATES}


def lines_of(days, held):
    """`held` has, by item, whether each transaction holds it."""
    numbers, items = np.nonzero(np.column_stack(list(held.values())))
    dates = np.datetime64("2025-01-01") + days[numbers].astype("m8[D]")
    return pa.table({"transaction": numbers, "day": dates, "item": np.array(list(held))[items]})


def _background(random, count):
    return {f"item {number}": random.random(count) < 0.4 / (1 + number) for number in range(12)}


def planted_sales(seed, count=6000):
    random = np.random.default_rng(seed)
    days, held = random.integers(0, 365, count), _background(random, count)
    for items, verdict in PLANTED.items():
        together = random.random(count) < _RATES[verdict](days)
        held |= {item: together | (random.random(count) < 0.03) for item in items}
    return lines_of(days, held)


def unrelated_sales(seed, count=400):
    """With a real bundle, and with periods of very different sizes."""
    random = np.random.default_rng(seed)
    held = _background(random, count)
    held["twin"] = held["item 3"] & (random.random(count) < 0.8)
    return lines_of((365 * random.random(count) ** 3).astype(int), held)


def verdicts(result):
    """By its items, a row of each pattern."""
    return {tuple(row["items"]): row for row in result}
