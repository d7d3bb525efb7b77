"""A whole read, from top to bottom."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from huodist.database.items import ItemTable
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.input.group.assembly import assemble
from huodist.input.group.catalogue import Codebook
from huodist.input.group.labelling import labelled
from huodist.input.group.ranges import OneRange, Ranges
from huodist.input.intake import LineBuffer
from huodist.input.lines.survey import Survey
from huodist.input.parse.amounts import settle_marks
from huodist.input.plan.layout import Layout
from huodist.input.plan.options import Options
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.planning import plan_reading
from huodist.input.readers.source import Source
from huodist.input.sources import open_sources
from huodist.input.tasks import read_lines
from huodist.model.origin import Origin
from huodist.runtime.memory import release_memory
from huodist.runtime.progress import phase
from huodist.runtime.runner import Runner
from huodist.storage.versions import unchanged

if TYPE_CHECKING:
    from huodist.input.spill.chunks import Chunk

_MANY_LINES = 10**6


def read_transactions(given: Any, options: Options, runner: Runner) -> Transactions:
    with phase("read"), ExitStack() as cleanup:
        sources, paths = open_sources(given, options, runner.local.cores)
        cleanup.callback((buffer := LineBuffer(sources, options, runner)).close)
        with unchanged(source.location for source in sources):
            plan, joined = plan_reading(sources, options)
            origin = Origin(sources=(*paths, *joined), chosen=options.chosen)
            if plan.layout is None:
                return _nothing(origin)
            if runner.job and (space := buffer.open(required=False)) and (data := space.recall("transactions")):
                cleanup.pop_all()
                return replace(data, scratch=space.scratch)
            survey, chunks = _read(sources, plan, buffer, runner)
        ranges = _ranges(survey, chunks, plan.layout, buffer, runner)
        data = labelled(assemble(ranges, survey, plan.layout, options), ranges, survey, plan.layout, origin, runner)
        if data.scratch and buffer.space:
            buffer.space.once("transactions", lambda: replace(data, scratch=None))
            cleanup.pop_all()
        if survey.lines > _MANY_LINES:
            release_memory()  # of the lines, in pieces that the lists could not use
        return data


def _read(
    sources: Sequence[Source], plan: ReadPlan, buffer: LineBuffer, runner: Runner
) -> tuple[Survey, "list[Chunk]"]:
    """The survey of all the lines, and their chunks if they are stored. Otherwise the buffer has them."""
    if buffer.space and (found := buffer.space.recall("read")):
        return found
    buffer.clear()
    read_lines(sources, plan, buffer, runner)
    if marks := settle_marks(buffer.survey().spellings):
        buffer.clear()
        read_lines(sources, plan := replace(plan, marks=marks), buffer, runner)
    if (survey := buffer.survey()).returns_to_match and survey.lacks_lines:  # any line may bear on a return
        buffer.clear()
        read_lines(sources, replace(plan, has_returns=True), buffer, runner)
    return buffer.survey(), buffer.chunks()


def _ranges(survey: Survey, chunks: "list[Chunk]", layout: Layout, buffer: LineBuffer, runner: Runner) -> Ranges:
    codebook = Codebook.of(survey, layout)
    if not buffer.space or not any(chunk.stats.size for chunk in chunks):
        return OneRange(buffer.blocks(), layout, codebook, runner.local)

    from huodist.input.spill.stored_ranges import StoredRanges

    buffer.space.once("read", lambda: (survey, chunks))
    return StoredRanges(chunks, layout.keys, codebook, buffer.space, runner)


def _nothing(origin: Origin) -> Transactions:
    ids = pa.nulls(0, pa.int64())
    partition = Partition(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0), ids)
    return Transactions((partition,), 0, ItemTable(ids), origin=origin)
