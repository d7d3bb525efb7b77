"""A year of a large made-up shop, with what slows real data down: seasons, returns, text ids and changing items."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_DAYS, _ITEMS, _MISSIONS = 365, 50_000, 5_000
_MISSION_ITEMS = 4  # a mission is a few items that are bought together
_LINES_A_BASKET, _BASKETS_A_CUSTOMER = 10, 20
_RETURNED = 0.01  # of the lines, on the next day


def write_shop(folder: Path, lines: int) -> None:
    """A Parquet file for each day, with about so many lines in all. Returns are credit notes with ids of their own."""
    draws = np.random.default_rng(0)
    skus, prices = _labels("SKU-", draws.permutation(_ITEMS)), np.round(np.exp(draws.normal(1, 0.8, _ITEMS)), 2) + 0.1
    customers = _labels("K", np.arange(lines // _LINES_A_BASKET // _BASKETS_A_CUSTOMER + 1))
    members = (_ITEMS ** draws.uniform(0.4, 1, (_MISSIONS, _MISSION_ITEMS))).astype(np.int64)
    item_life, mission_life = _lives(draws, _ITEMS), _lives(draws, _MISSIONS)
    folder.mkdir(parents=True)
    first, sold = 0, None
    for day in range(_DAYS):
        count = round(lines / _DAYS / _LINES_A_BASKET * (1 + 0.3 * np.cos(2 * np.pi * day / _DAYS)))
        missions = draws.choice(_MISSIONS, count, p=_popularity(mission_life, day))
        taken = draws.random((count, _MISSION_ITEMS)) < 0.6
        others = draws.geometric(1 / (_LINES_A_BASKET - 0.6 * _MISSION_ITEMS), count)
        baskets = np.concatenate([np.nonzero(taken)[0], np.repeat(np.arange(count), others)])
        items = np.append(members[missions][taken], draws.choice(_ITEMS, others.sum(), p=_popularity(item_life, day)))
        order = np.argsort(baskets, kind="stable")
        baskets, items = baskets[order], items[order]
        seconds = day * 86_400 + 28_800 + baskets * 43_200 // count
        today = pa.table(
            {
                "transaction": _labels("R", first + np.arange(count)).take(baskets),
                "item": skus.take(items),
                "quantity": draws.geometric(0.7, len(items)).astype(np.int32),
                "price": np.round(prices[items], 2),
                "customer": customers.take(draws.integers(len(customers), size=count)[baskets]),
                "time": np.datetime64("2025-01-01", "s") + seconds,
            }
        )
        tables = [today] if sold is None else [today, _returns(sold, draws)]
        pq.write_table(pa.concat_tables(tables), folder / f"{day:03}.parquet")
        first, sold = first + count, today


def _labels(prefix: str, numbers: np.ndarray) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pc.utf8_lpad(pa.array(numbers).cast(pa.string()), 9, "0"), "")


def _lives(draws: np.random.Generator, count: int) -> np.ndarray:
    """For each: its first and last day on sale, the day of its season's peak, and how strong that season is."""
    first = draws.integers(-2 * _DAYS, _DAYS, count)
    last, peak = first + draws.integers(_DAYS // 4, 4 * _DAYS, count), draws.integers(_DAYS, size=count)
    return np.stack([first, last, peak, draws.choice([0, 0, 1, 3], count)])


def _popularity(lives: np.ndarray, day: int) -> np.ndarray:
    first, last, peak, strength = lives
    season = np.exp(strength * (np.cos(2 * np.pi * (day - peak) / _DAYS) - 1))
    weights = season * ((first <= day) & (day <= last)) / (np.arange(len(first)) + 20)
    return weights / weights.sum()


def _returns(sold: pa.Table, draws: np.random.Generator) -> pa.Table:
    lines = sold.filter(draws.random(len(sold)) < _RETURNED)
    changes = {
        "transaction": pc.replace_substring(lines["transaction"], "R", "C"),
        "quantity": pc.negate(lines["quantity"]),
        "time": pc.add(lines["time"], pa.scalar(86_400, pa.duration("s"))),
    }
    return pa.table({name: changes.get(name, lines[name]) for name in lines.column_names})
