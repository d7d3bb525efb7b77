"""Workers that read lines into scratch space. The driver hears only where they are."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, count

from huodist.input.lines.block import Lines
from huodist.input.lines.survey import Survey, SurveySum
from huodist.input.readers.source import Source
from huodist.input.spill.chunks import Chunk, store
from huodist.input.spill.space import Space
from huodist.runtime.memory import release_memory
from huodist.runtime.runner import Runner
from huodist.storage import map_where_visible
from huodist.storage.scratch import Stored

_FAN_IN = 8  # surveys that one task adds up

Bundle = Sequence[tuple[int, Source]]
Reader = Callable[[Bundle], Iterator[tuple[Lines, Survey]]]


def store_lines(
    bundles: dict[int, Bundle], read: Reader, space: Space, runner: Runner
) -> tuple[list[tuple[tuple[int, int], Chunk]], Survey]:
    """Each chunk with its place in the input, and the survey of them all."""
    total = sum(piece.size for bundle in bundles.values() for _, piece in bundle)
    tasks = _joined(bundles, space.range_lines_of(total // 2, runner.cores))
    values = map_where_visible(runner, "read", partial(_store, read, space), tasks, lambda task: task[1][0][1].location)
    surveys = [survey for _, survey in values]
    while len(surveys) > 1 and sum(survey.nbytes for survey in surveys) > 2**24:  # many ids are the workers' job too
        groups = [surveys[start : start + _FAN_IN] for start in range(0, len(surveys), _FAN_IN)]
        surveys = runner.map("read", partial(_store_sum, space), groups)
    chunks = [
        ((task[0], at), chunk) for task, value in zip(tasks, values, strict=True) for at, chunk in enumerate(value[0])
    ]
    return chunks, _sum(surveys)


def _joined(bundles: dict[int, Bundle], size: int) -> list[tuple[int, Bundle]]:
    """Neighbouring pieces of one file make one task, up to so many rows."""
    tasks: list[tuple[int, Bundle]] = []
    for number, bundle in bundles.items():
        joined = [*tasks[-1][1], *bundle] if tasks else []
        alike = len({position for position, _ in joined}) == 1 and all(piece.size for _, piece in joined)
        if alike and sum(piece.size for _, piece in joined) <= size:
            tasks[-1] = tasks[-1][0], joined
        else:
            tasks.append((number, bundle))
    return tasks


def _store(read: Reader, space: Space, task: tuple[int, Bundle]) -> tuple[list[Chunk], Stored]:
    surveys, numbers, chunks = SurveySum(), count(), list[Chunk]()

    def surveyed() -> Iterator[Lines]:
        for block, survey in read(task[1]):
            surveys.add((0, next(numbers)), survey)
            yield block

    blocks = surveyed()
    for first in blocks:  # a file is freed as a whole, so each has about one range's lines
        chunks += store(_about(space.range_lines, chain([first], blocks)), space, f"lines/{task[0]}-{len(chunks)}")
    stored = space.scratch.put(space.name("lines/surveys"), surveys.total())
    release_memory()
    return chunks, stored


def _about(lines: int, blocks: Iterable[Lines]) -> Iterator[Lines]:
    for block in blocks:
        yield block
        if (lines := lines - len(block)) <= 0:
            return


def _sum(surveys: Sequence[Stored]) -> Survey:
    total = SurveySum()
    for number, survey in enumerate(surveys):
        total.add((0, number), survey.load())
    return total.total()


def _store_sum(space: Space, surveys: Sequence[Stored]) -> Stored:
    return space.scratch.put(space.name("lines/surveys"), _sum(surveys))
