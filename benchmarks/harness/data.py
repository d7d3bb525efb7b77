"""The benchmarks' data: generated, or the standard sets of the FIMI repository where the user has them."""

import pickle
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import huodist
from benchmarks.harness.bench import Bench
from huodist.model.numbers import support

# For each standard set, the name, items and seed of a generated one of its size and shape.
STAND_INS = {
    "mushroom": ("A23V5D8K", None, 0),
    "accidents": ("A34V4D10K", None, 2),
    "chess": ("A37V2D3K", None, 4),
    "kosarak": ("T8I4D36K", 2000, 0),
    "retail": ("T10I4D88K", 16_000, 0),
    "t10i4d100k": ("T10I4D100K", None, 0),
}

_CASES = (
    ("mushroom", 12, 0.3),
    ("mushroom", 5, 0.3),
    ("accidents", 20, 0.3),
    ("chess", 50, 0.3),
    ("kosarak", 0.119, 0.3),
    ("retail", 0.01, 0.3),
    ("retail", 0.005, 0.3),
    ("t10i4d100k", 0.05, 0.25),
    ("t10i4d100k", 0.01, 0.25),
)


@dataclass(frozen=True)
class Data:
    label: str
    path: Path  # Parquet, with the default column names

    @cached_property
    def transactions(self) -> huodist.Transactions:
        return huodist.read(self.path)

    @cached_property
    def size(self) -> int:
        """The number of transactions, without keeping them."""
        return pc.count_distinct(pq.read_table(self.path, columns=["transaction"])[0]).as_py()

    @cached_property
    def pickled(self) -> Path:
        """The transactions, for another process to load without the memory that reading takes."""
        path = scratch(f"{self.path.name}.pickle")
        with path.open("wb") as file:
            pickle.dump(self.transactions, file, pickle.HIGHEST_PROTOCOL)
        return path


@dataclass(frozen=True)
class Case:
    data: Data
    percent: float  # the minimum support
    min_occupancy: float = 0

    @property
    def min_support(self) -> int:
        return support("The support", f"{self.percent}%").count_of(self.data.size)

    @property
    def thresholds(self) -> dict[str, Any]:
        return {"min_support": self.min_support, "min_occupancy": self.min_occupancy}

    @property
    def flags(self) -> tuple[object, ...]:
        """The arguments of `huodist mine`."""
        return self.data.path, "--min-support", f"{self.percent}%", "--min-occupancy", self.min_occupancy

    @property
    def columns(self) -> dict[str, object]:
        return {"data": self.data.label, "support": f"{self.percent:g}%", "occupancy": self.min_occupancy}


@cache
def _folder() -> TemporaryDirectory:
    return TemporaryDirectory(prefix="huodist-benchmarks-")


def scratch(name: str) -> Path:
    """A path in a folder that goes when this process ends."""
    return Path(_folder().name, name)


@cache
def generated(name: str, items: int | None = None, seed: int = 0) -> Path:
    """The Parquet file that `huodist generate` writes."""
    path = scratch(f"{name}-{items}-{seed}.parquet")
    huodist.generate(name, items=items, seed=seed, output=path)
    return path


def generated_data(name: str, label: str | None = None) -> Data:
    return Data(label or name, generated(name))


def is_chosen(bench: Bench, name: str) -> bool:
    if unknown := set(bench.sets) - set(STAND_INS):
        raise huodist.InputError(f"--set {min(unknown)} is not one of {', '.join(STAND_INS)}.")
    return not bench.sets or name in bench.sets


@cache
def standard(name: str, folder: Path | None) -> Data:
    """The set from the folder, such as `retail.dat` or `accidents10k.parquet`, or else its stand-in."""
    if folder and not folder.is_dir():
        raise huodist.InputError(f"--data {folder} is not a folder.")
    for path in sorted(folder.iterdir()) if folder else ():
        if found := re.fullmatch(rf"({name}(?:\d+k)?)\.(parquet|dat|txt)", path.name.lower()):
            return Data(found[1], path if found[2] == "parquet" else _with_utilities(path))
    return Data(f"{STAND_INS[name][0]} (generated)", generated(*STAND_INS[name]))


def nine_cases(bench: Bench) -> list[Case]:
    """Dense and sparse searches on the standard sets. A quick run has two, at higher supports."""
    cases = (("mushroom", 30, 0.3), ("t10i4d100k", 1, 0.05)) if bench.quick else _CASES
    return [Case(standard(name, bench.data), *rest) for name, *rest in cases if is_chosen(bench, name)]


def _with_utilities(text: Path) -> Path:
    """FIMI text as Parquet, with the HUOMIL paper's random quantities and prices."""
    baskets, random = huodist.read(text), np.random.RandomState(0)
    lines = {
        "transaction": baskets.whole().per_entry(np.arange(len(baskets))),
        "item": baskets.whole().items,
        "quantity": random.randint(1, 11, len(baskets.whole().items)),
        "price": random.randint(1, 1001, len(baskets.item_ids))[baskets.whole().items] / 100,
    }
    path = scratch(f"{text.stem}.parquet")
    pq.write_table(pa.table(lines), path)
    return path
