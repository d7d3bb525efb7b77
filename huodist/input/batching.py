"""The sources in bundles, each of which one task reads."""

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
_LARGEST_BUNDLE = 256  # files

Bundle = Sequence[tuple[int, Source]]  # sources or their pieces, each with the position of its source


def bundles_of(sources: Sequence[Source], plan: ReadPlan, cores: int) -> list[Bundle]:
    """Many files are read in bundles, and a few in pieces."""
    numbered = list(enumerate(sources))
    if len(sources) > max(_FEW_FILES, 4 * cores):
        size = min(math.ceil(len(sources) / (8 * cores)), _LARGEST_BUNDLE)
        return [numbered[start : start + size] for start in range(0, len(sources), size)]
    return [[(number, piece)] for number, source in numbered for piece in source.pieces(plan)]


def known_rows(bundles: Sequence[Bundle]) -> int:
    return sum(piece.size for bundle in bundles for _, piece in bundle)


def read_bundle(plan: ReadPlan, bundle: Bundle, stop: Stop | None = None) -> Iterator[tuple[Lines, Survey]]:
    blocks = ((position, block) for position, source in bundle for block in source.blocks(plan))
    wanted = takewhile(lambda _: not (stop and stop[0]), blocks)
    return (to_lines(plan, rows) for rows in merged(of_input(block(), position) for position, block in wanted))


def of_input(rows: Rows, position: int) -> Rows:
    return replace(rows, spans=tuple(replace(span, input=position) for span in rows.spans)) if position else rows
