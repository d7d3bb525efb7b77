"""A whole read, from top to bottom."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.input.group.assembly import assemble
from huodist.input.lines.shapes import reshape
from huodist.input.parse.amounts import Numbers, settle_marks
from huodist.input.parse.cells import TEXT, decoded
from huodist.input.parse.rows import Rows
from huodist.input.plan.layout import lay_out
from huodist.input.plan.options import Options
from huodist.input.plan.products import Products, key_of
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.source import Source
from huodist.input.sources import open_sources
from huodist.input.tasks import read_lines
from huodist.model.origin import Origin
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner


def read_transactions(given: Any, products: Any, options: Options, runner: Runner) -> Transactions:
    with phase("read"):
        sources, paths = open_sources(given, options, runner.local.cores)
        table, product_paths = (None, []) if products is None else _read_products(products, options)
        origin = Origin(sources=(*paths, *product_paths))
        plan = _plan_reading(sources, table, options)
        if plan.layout is None:
            return _nothing(origin)
        blocks = read_lines(sources, plan, runner)
        if marks := settle_marks(spelling for block in blocks for spelling in block.spellings):
            blocks.clear()
            blocks = read_lines(sources, replace(plan, marks=marks), runner)
        return assemble(blocks, plan.layout, options, origin, runner.local)


def check_columns(given: Any, products: Any, options: Options) -> None:
    """Raise what `read_transactions` would about the columns, from a sample alone."""
    table = None if products is None else _read_products(products, options)[0]
    _plan_reading(open_sources(given, options, threads=1)[0], table, options)


def _plan_reading(sources: Sequence[Source], products: Rows | None, options: Options) -> ReadPlan:
    """What to read, by the first source that isn't empty. If all are, the plan has no layout."""
    plan = ReadPlan(options)
    sample = next((rows for source in sources if (rows := source.sample(plan)) is not None), None)
    if sample is None:
        return plan
    sample = reshape(sample, options, Numbers(options.decimal, {}))
    if products is None:
        return ReadPlan(options, lay_out(sample, None, options))
    key = key_of(products, options.asked("item")[0])
    layout = lay_out(sample, products.without([key]), options)
    return ReadPlan(options, layout, Products.of(products, key, layout.joined))


def _read_products(given: Any, options: Options) -> tuple[Rows, list[str]]:
    plan = ReadPlan(replace(options, format="lines", ignore=(), no_header=False, sheet=(), separator=None))
    sources, paths = open_sources(given, plan.options, threads=1)
    blocks = [block() for source in sources for block in source.blocks(plan)]
    if not blocks:
        raise InputError("--products is empty. Give a table with a row for each item.")
    if any(rows.columns.keys() != blocks[0].columns.keys() for rows in blocks):
        raise InputError("The files of --products differ in their columns. Give one table.")
    columns = {name: _joined([decoded(rows.columns[name]) for rows in blocks]) for name in blocks[0].columns}
    return replace(blocks[0], columns=columns, spans=tuple(span for rows in blocks for span in rows.spans)), paths


def _joined(parts: list[pa.Array]) -> pa.Array:
    alike = len({part.type for part in parts}) == 1
    return pa.concat_arrays(parts if alike else [part.cast(TEXT) for part in parts])


def _nothing(origin: Origin) -> Transactions:
    ids = pa.nulls(0, pa.int64())
    return Transactions(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), 0, ids, ids, origin=origin)
