"""Writing and loading a large result in each format, against pyarrow doing the nearest thing."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

import huodist
from benchmarks.harness import Bench, best_of, command, scratch
from huodist.model.arrays import is_list, offsets_of
from huodist.model.patterns import Patterns
from huodist.model.rows import Catalog, pattern_batch
from huodist.results.formats import STREAMED
from huodist.results.result import About, Result

_ITEMS = 119
_LENGTH = 9.4  # on average, as in a dense search
_BATCH_ROWS = 1 << 16


def formats(bench: Bench) -> None:
    """Three million patterns, with integer ids, text ids and names.

    Writing includes building the columns from item codes. The floor starts from a finished table:
    `write_table` for Parquet, and for text `write_csv` of the same values, without lists or escapes.
    """
    batches = 1 if bench.quick else 46
    numbers = pa.array(range(_ITEMS), pa.int32())
    catalogs = {
        "integers": Catalog(numbers),
        "text": Catalog(pa.array([f"SKU{number:04}" for number in range(_ITEMS)])),
        "integers and names": Catalog(numbers, pa.array([f"Product no. {number}" for number in range(_ITEMS)])),
    }
    rows = (row for ids, catalog in catalogs.items() for row in _times(bench, ids, _result(catalog, batches)))
    bench.table(f"Writing {batches * _BATCH_ROWS:,} patterns", rows)
    bench.table(
        "A workbook", _workbook(bench, _result(catalogs["integers and names"], 1)[: 2000 if bench.quick else None])
    )


def _workbook(bench: Bench, result: Result) -> Iterator[dict]:
    """Against pandas, with the same library below it."""
    frame = result.to_pandas()
    seconds, _ = best_of(bench.repeats, partial(result.write, scratch("result.xlsx")))
    floor, _ = best_of(bench.repeats, partial(frame.to_excel, scratch("floor.xlsx"), index=False, engine="xlsxwriter"))
    yield {"rows": len(result), "write s": seconds, "to_excel s": floor, "ratio": seconds / floor}


def _result(catalog: Catalog, batches: int) -> Result:
    random = np.random.default_rng(0)
    held = random.random((_BATCH_ROWS, _ITEMS)) < (_LENGTH - 1) / _ITEMS
    held[:, -1] = True
    offsets, codes = offsets_of(held.sum(axis=1)), np.nonzero(held)[1].astype(np.int32)
    scores = np.sort(random.random(batches * _BATCH_ROWS))[::-1].reshape(batches, -1)
    blocks = [Patterns(offsets, codes, random.integers(400, 2000, _BATCH_ROWS), part.copy()) for part in scores]
    build = partial(pattern_batch, catalog, by="occupancy")
    return Result(build(blocks[0]).schema, scores.size, lambda: map(build, blocks), About())


def _times(bench: Bench, ids: str, result: Result) -> Iterator[dict]:
    table = result.to_arrow()
    parquet_floor, _ = best_of(bench.repeats, partial(pq.write_table, table, scratch("floor.parquet")))
    text_floor, _ = best_of(bench.repeats, partial(write_flat_csv, table))
    for ending in STREAMED:
        path = scratch(f"result{ending}")
        seconds, _ = best_of(bench.repeats, partial(result.write, path))
        floor = parquet_floor if ending == ".parquet" else text_floor
        row = {"ids": ids, "format": ending, "MB": path.stat().st_size / 1e6, "write s": seconds}
        row |= {"floor s": floor, "ratio": seconds / floor}
        if ending != ".txt":
            row["load s"], loaded = best_of(1, partial(huodist.load, path))
            row["equal"] = loaded.to_arrow().cast(table.schema).equals(table)
        path.unlink()
        yield row


def write_flat_csv(table: pa.Table) -> tuple[Path, Path]:
    """Arrow's CSV writer takes no lists, so their elements go to a file of their own."""
    lists = [field.name for field in table.schema if is_list(field.type)]
    measures, items = scratch("measures.csv"), scratch("items.csv")
    pyarrow.csv.write_csv(table.drop_columns(lists), measures)
    pyarrow.csv.write_csv(pa.table({name: pc.list_flatten(table[name]) for name in lists}), items)
    return measures, items


main = command(__name__, formats)
