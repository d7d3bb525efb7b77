"""Dividing the sources into batches, each of which one task reads."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from huodist.input.lines.block import Lines
from huodist.input.lines.encoding import to_lines
from huodist.input.lines.survey import Survey
from huodist.input.parse.rows import Rows, merged
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.source import Source
from huodist.runtime.runner import Stop

_FEW_FILES = 64
_LARGEST_BATCH = 256  # files

SourceBatch = Sequence[tuple[int, Source]]  # sources or pieces of them, each with its source's position


def batches_of(sources: Sequence[Source], plan: ReadPlan, cores: int) -> list[SourceBatch]:
    """Where there are many files, a batch is several of them. Otherwise it is one piece of a source."""
    numbered = list(enumerate(sources))
    if len(sources) > max(_FEW_FILES, 4 * cores):
        size = min(math.ceil(len(sources) / (8 * cores)), _LARGEST_BATCH)
        return [numbered[start : start + size] for start in range(0, len(sources), size)]
    return [[(number, piece)] for number, source in numbered for piece in source.pieces(plan)]


def known_rows(batches: Sequence[SourceBatch]) -> int:
    """The rows of the sources that know their size before they are read."""
    return sum(piece.size for batch in batches for _, piece in batch)


def read_batch(plan: ReadPlan, batch: SourceBatch, stop: Stop | None = None) -> Iterator[tuple[Lines, Survey]]:
    blocks = ((position, block) for position, source in batch for block in source.blocks(plan))
    wanted = takewhile(lambda _: not (stop and stop[0]), blocks)
    return (to_lines(plan, rows) for rows in merged(with_position(block(), position) for position, block in wanted))


def with_position(rows: Rows, position: int) -> Rows:
    """The rows, marked with their source's position in the input, since two sources can have one name."""
    return replace(rows, spans=tuple(replace(span, input=position) for span in rows.spans)) if position else rows
