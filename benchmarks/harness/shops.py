"""Made-up shops whose true bundles are known. In each, something other than a bundle brings items together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import huodist

_DAYS, _CUSTOMERS, _STORES = 365, 200, 10


class Visits:
    """Who comes when, and to which store. A shop then decides what each visit buys, as a table of flags."""

    def __init__(self, random: np.random.Generator, count: int) -> None:
        self.random, self.count = random, count
        self.days, self.customers, self.stores = random.integers([[_DAYS], [_CUSTOMERS], [_STORES]], size=(3, count))

    def sizes(self, most: int) -> np.ndarray:
        return self.random.integers(1, most + 1, self.count)

    def some(self, part: float) -> np.ndarray:
        return self.random.random(self.count) < part

    def drawn(self, weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """So many distinct items for each visit. They race, each at a speed that is its weight."""
        with np.errstate(divide="ignore"):
            times = self.random.exponential(size=(self.count, weights.shape[-1])) / weights
        last = np.take_along_axis(np.sort(times), np.maximum(sizes - 1, 0)[:, None], 1)
        return (times <= last) & (sizes > 0)[:, None]

    def read(self, bought: np.ndarray, within: str | None) -> huodist.Transactions:
        rows, items = np.nonzero(bought)
        dates = np.datetime64("2025-01-01") + self.days.astype("m8[D]")
        columns = {"customer": self.customers, "store": self.stores, "time": dates}
        table = pa.table({"transaction": rows, "item": items} | {name: own[rows] for name, own in columns.items()})
        return huodist.read(table, customer="customer", time="time", within=within, no_values=True)


class Shop(NamedTuple):
    visits: int
    buys: Callable[[Visits], np.ndarray]
    pair: tuple[int, ...] = ()  # its one true bundle, if it has any
    within: str | None = None

    def drawn(self, seed: int) -> huodist.Transactions:
        visits = Visits(np.random.default_rng(seed), self.visits)
        return visits.read(self.buys(visits), self.within)


def _beside_usual(visits: Visits, weight: np.ndarray, count: int, usual: int) -> np.ndarray:
    """The first items have this weight in each visit, and the usual ones have 1."""
    weights = np.hstack([np.repeat(weight[:, None], count, 1), np.ones((visits.count, usual))])
    return visits.drawn(weights, visits.sizes(6))


def _season(visits: Visits) -> np.ndarray:
    return _beside_usual(visits, 5.0 * (visits.days >= _DAYS - 31), 10, 90)


def _fair(visits: Visits) -> np.ndarray:
    return _beside_usual(visits, 30.0 * (visits.days == 100), 2, 30)


def _promotion(visits: Visits) -> np.ndarray:
    return _beside_usual(visits, np.where((visits.days // 30 == 5) & (visits.stores == 0), 30, 0.05), 4, 40)


def _kiosk(visits: Visits) -> np.ndarray:
    fuel = visits.some(0.6)
    return np.column_stack([visits.drawn(np.ones(20), 2 * ~fuel), fuel])


def _five(visits: Visits) -> np.ndarray:
    return visits.drawn(np.ones(5), visits.sizes(4))


def _cafe(visits: Visits) -> np.ndarray:
    bought = visits.drawn(np.ones(20), visits.random.choice([1, 2, 3], visits.count, p=[0.1, 0.8, 0.1]))
    bought[:200] = np.arange(20) < 2
    return bought


def _liked(visits: Visits, groups: np.ndarray) -> np.ndarray:
    return visits.drawn((visits.random.gamma(0.2, size=(groups.max() + 1, 100)) + 1e-4)[groups], visits.sizes(6))


def _tastes(visits: Visits) -> np.ndarray:
    return _liked(visits, visits.customers)


def _tastes_and_pair(visits: Visits) -> np.ndarray:
    return np.column_stack([_tastes(visits), *[visits.some(0.02)] * 2])


def _ranges(visits: Visits) -> np.ndarray:
    return _liked(visits, visits.stores)


SHOPS = {
    "ten items sell only in December": Shop(10_000, _season),
    "a bakery sells souvenirs on one day": Shop(20_000, _fair),
    "one store promotes four items for a month": Shop(20_000, _promotion, within="store"),
    "each store has its own range": Shop(10_000, _ranges, within="store"),
    "a kiosk sells mostly fuel alone": Shop(10_000, _kiosk),
    "five products": Shop(6_000, _five),
    "a cafe sells mostly two items, and has one pair": Shop(20_000, _cafe, (0, 1)),
    "households have tastes": Shop(10_000, _tastes),
    "households have tastes, and there is one pair": Shop(10_000, _tastes_and_pair, (100, 101)),
}
