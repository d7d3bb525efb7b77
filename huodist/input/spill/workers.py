"""Workers that read lines into scratch space. The driver only learns where the lines are stored."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from huodist.errors import InputError
from huodist.input.batching import SourceBatch, known_rows, read_batch
from huodist.input.lines.block import Lines
from huodist.input.lines.survey import Place, Survey, SurveySum
from huodist.input.parse.amounts import settle_marks
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.frames import DaskFrame
from huodist.input.readers.source import Source
from huodist.input.spill.capacity import TEXT_BYTES, lines_by_size, ranges_a_task
from huodist.input.spill.chunks import Chunk, store
from huodist.input.spill.read_space import ReadSpace
from huodist.runtime.memory import release_memory
from huodist.runtime.runner import Runner
from huodist.storage import map_where_visible
from huodist.storage.scratch import Stored

_FAN_IN = 8  # surveys that one task adds up
_FEW_BYTES = 2**24  # the driver adds up the surveys itself if they take no more than this

_PlacedBatch = tuple[Place, SourceBatch]


def store_files(
    batches: dict[int, SourceBatch], plan: ReadPlan, space: ReadSpace, runner: Runner
) -> tuple[dict[Place, Chunk], Survey]:
    """Each chunk by its place in the input, and the survey of them all.

    A large text file is cut at line breaks. If a cut falls within quotes, the piece before it fails to parse.
    After any error the files are read again uncut, which also lets the error name the right row.
    """
    sources = [source for batch in batches.values() for _, source in batch]
    total = known_rows(list(batches.values())) or lines_by_size(sources)
    lines = space.range_lines_of(total // 2, runner.cores) * ranges_a_task(total // space.range_lines, runner)
    whole = _joined(batches, lines)
    cut = [piece for task in whole for piece in _cut(task, plan, TEXT_BYTES * lines)]

    def run(tasks: list[_PlacedBatch]) -> tuple[dict[Place, Chunk], Survey]:
        work = partial(_store, plan, space)
        return _combined(map_where_visible(runner, "read", work, tasks, lambda it: it[1][0][1].location), space, runner)

    if len(cut) > len(whole):
        with suppress(InputError):
            chunks, survey = run(cut)
            settle_marks(survey.spellings)
            return chunks, survey
    return run(whole)


def store_frame(
    frame: DaskFrame, number: int, position: int, plan: ReadPlan, space: ReadSpace, runner: Runner
) -> tuple[dict[Place, Chunk], Survey]:
    return _combined(frame.map(plan, partial(_store_partition, plan, space, number, position), runner), space, runner)


def _joined(batches: dict[int, SourceBatch], size: int) -> list[_PlacedBatch]:
    """Neighbouring pieces of one file make one task, up to so many rows."""
    tasks: list[_PlacedBatch] = []
    for number, batch in batches.items():
        joined = [*tasks[-1][1], *batch] if tasks else []
        alike = len({position for position, _ in joined}) == 1 and all(piece.size for _, piece in joined)
        if alike and known_rows([joined]) <= size:
            tasks[-1] = tasks[-1][0], joined
        else:
            tasks.append(((number, 0), batch))
    return tasks


def _cut(task: _PlacedBatch, plan: ReadPlan, size: int) -> list[_PlacedBatch]:
    (number, _), batch = task
    if len(batch) > 1:
        return [task]
    [(position, source)] = batch
    return [((number, at), [(position, piece)]) for at, piece in enumerate(source.cut(plan, size))]


def _store_partition(
    plan: ReadPlan, space: ReadSpace, number: int, position: int, at: int, piece: Source
) -> tuple[dict[Place, Chunk], Stored]:
    return _store(plan, space, ((number, at), [(position, piece)]))


def _store(plan: ReadPlan, space: ReadSpace, task: _PlacedBatch) -> tuple[dict[Place, Chunk], Stored]:
    (place, batch), surveys, chunks = task, SurveySum(), list[Chunk]()

    def surveyed() -> Iterator[Lines]:
        for at, (block, survey) in enumerate(read_batch(plan, batch)):
            surveys.add((at,), survey)
            yield block

    blocks = surveyed()
    for first in blocks:  # each scratch file gets about one range's lines, since it can only be freed as a whole
        chunks += store(_first_lines(space.range_lines, chain([first], blocks)), space, (*place, len(chunks)))
    stored = space.scratch.put(space.name("lines/surveys"), surveys.total())
    release_memory()
    return {(*place, at): chunk for at, chunk in enumerate(chunks)}, stored


def _first_lines(lines: int, blocks: Iterable[Lines]) -> Iterator[Lines]:
    """The first blocks, until they have so many lines."""
    for block in blocks:
        yield block
        if (lines := lines - len(block)) <= 0:
            return


def _combined(
    values: Sequence[tuple[dict[Place, Chunk], Stored]], space: ReadSpace, runner: Runner
) -> tuple[dict[Place, Chunk], Survey]:
    """The chunks of all tasks, and the sum of their surveys. Workers add up large surveys in a tree."""
    surveys = [survey for _, survey in values]
    while len(surveys) > 1 and sum(survey.nbytes for survey in surveys) > _FEW_BYTES:
        groups = [surveys[start : start + _FAN_IN] for start in range(0, len(surveys), _FAN_IN)]
        surveys = runner.map("read", partial(_store_sum, space), groups)
    return {place: chunk for chunks, _ in values for place, chunk in chunks.items()}, _sum(surveys)


def _sum(surveys: Sequence[Stored]) -> Survey:
    total = SurveySum()
    for number, survey in enumerate(surveys):
        total.add((number,), survey.load())
    return total.total()


def _store_sum(space: ReadSpace, surveys: Sequence[Stored]) -> Stored:
    return space.scratch.put(space.name("lines/surveys"), _sum(surveys))
