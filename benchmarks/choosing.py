"""What joins, periods and conditions add to the reading of ten million lines."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import huodist
from benchmarks.harness import Bench, best_of, command, generated, scratch


def options(bench: Bench) -> None:
    """Each option against its floor: reading a file that already has the column which the option makes, or all of it.

    The table of orders has a row for each transaction, in random order. That is a tenth of the lines.
    """
    lines = pq.read_table(generated("T10I4D10K" if bench.quick else "T10I4D1000K"))
    ids, items = lines["transaction"].to_numpy().astype(np.int64), lines["item"].to_numpy()
    times = np.datetime64("2024-01-01", "s") + ids * 366 * 86_400 // (ids.max() + 1)
    columns = {
        "order": pc.binary_join_element_wise("order", lines["transaction"].cast(pa.string()), "-"),
        "store": ids % 50,
        "time": times,
        "month": times.astype("M8[M]").astype(np.int64),
        "aisle": items // 100,
        "shelf": items // 10 % 10,
        "place": items // 10,
    }
    wide = pa.table(dict(zip(lines.column_names, lines.columns, strict=True)) | columns)
    firsts = np.random.default_rng(0).permutation(np.unique(ids, return_index=True)[1])
    path, orders = scratch("wide.parquet"), scratch("orders.parquet")
    pq.write_table(wide, path, row_group_size=2**17)
    pq.write_table(wide.take(firsts).select(["transaction", "order", "store"]), orders)

    cases: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "--join on integers": ({"join": {"transaction": orders}, "per": "transaction.store"}, {"per": "store"}),
        "--join on text": ({"join": {"order": orders}, "per": "order.store"}, {"per": "store"}),
        "--per time:month": ({"per": "time:month"}, {"per": "month"}),
        "two --level columns": ({"level": ["aisle", "shelf"]}, {"level": "place"}),
        "--focus": ({"focus": "aisle = 3"}, {}),
        "--where for one month": ({"where": "time:month = 2024-03"}, {}),
    }

    def row(name: str) -> dict:
        seconds, floor = (best_of(bench.repeats, partial(huodist.read, path, **given))[0] for given in cases[name])
        return {"option": name, "seconds": seconds, "floor s": floor, "ratio": seconds / floor}

    bench.table(f"Choosing from {len(lines):,} lines", map(row, cases))


main = command(__name__, options)
