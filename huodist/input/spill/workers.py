"""Workers that read lines into scratch space. The driver hears only where they are."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from huodist.errors import InputError
from huodist.input.batching import Bundle, known_rows, read_bundle
from huodist.input.lines.block import Lines
from huodist.input.lines.survey import Place, Survey, SurveySum
from huodist.input.parse.amounts import settle_marks
from huodist.input.plan.read_plan import ReadPlan
from huodist.input.readers.frames import DaskFrame
from huodist.input.readers.source import Source
from huodist.input.spill.capacity import TEXT_BYTES, lines_by_size, ranges_a_task
from huodist.input.spill.chunks import Chunk, store
from huodist.input.spill.read_space import Space
from huodist.runtime.memory import release_memory
from huodist.runtime.runner import Runner
from huodist.storage import map_where_visible
from huodist.storage.scratch import Stored

_FAN_IN = 8  # surveys that one task adds up
_FEW_BYTES = 2**24  # of surveys, which the driver adds up itself

Task = tuple[Place, Bundle]
Placed = dict[Place, Chunk]


def store_files(bundles: dict[int, Bundle], plan: ReadPlan, space: Space, runner: Runner) -> tuple[Placed, Survey]:
    """Each chunk by its place in the input, and the survey of them all.

    A large text file is cut at line breaks, in the hope that none is within quotes. If one is, the piece
    before it fails. After any error the files are read uncut, since only that numbers their rows.
    """
    sources = [source for bundle in bundles.values() for _, source in bundle]
    total = known_rows(list(bundles.values())) or lines_by_size(sources)
    lines = space.range_lines_of(total // 2, runner.cores) * ranges_a_task(total // space.range_lines, runner)
    whole = _joined(bundles, lines)
    cut = [piece for task in whole for piece in _cut(task, plan, TEXT_BYTES * lines)]

    def run(tasks: list[Task]) -> tuple[Placed, Survey]:
        work = partial(_store, plan, space)
        return _added(map_where_visible(runner, "read", work, tasks, lambda it: it[1][0][1].location), space, runner)

    if len(cut) > len(whole):
        with suppress(InputError):
            chunks, survey = run(cut)
            settle_marks(survey.spellings)
            return chunks, survey
    return run(whole)


def store_frame(
    frame: DaskFrame, number: int, position: int, plan: ReadPlan, space: Space, runner: Runner
) -> tuple[Placed, Survey]:
    return _added(frame.map(plan, partial(_store_part, plan, space, number, position), runner), space, runner)


def _joined(bundles: dict[int, Bundle], size: int) -> list[Task]:
    """Neighbouring pieces of one file make one task, up to so many rows."""
    tasks: list[Task] = []
    for number, bundle in bundles.items():
        joined = [*tasks[-1][1], *bundle] if tasks else []
        alike = len({position for position, _ in joined}) == 1 and all(piece.size for _, piece in joined)
        if alike and known_rows([joined]) <= size:
            tasks[-1] = tasks[-1][0], joined
        else:
            tasks.append(((number, 0), bundle))
    return tasks


def _cut(task: Task, plan: ReadPlan, size: int) -> list[Task]:
    (number, _), bundle = task
    if len(bundle) > 1:
        return [task]
    [(position, source)] = bundle
    return [((number, at), [(position, piece)]) for at, piece in enumerate(source.cut(plan, size))]


def _store_part(
    plan: ReadPlan, space: Space, number: int, position: int, at: int, part: Source
) -> tuple[Placed, Stored]:
    return _store(plan, space, ((number, at), [(position, part)]))


def _store(plan: ReadPlan, space: Space, task: Task) -> tuple[Placed, Stored]:
    (place, bundle), surveys, chunks = task, SurveySum(), list[Chunk]()

    def surveyed() -> Iterator[Lines]:
        for at, (block, survey) in enumerate(read_bundle(plan, bundle)):
            surveys.add((at,), survey)
            yield block

    blocks = surveyed()
    for first in blocks:  # a file is freed as a whole, so each has about one range's lines
        chunks += store(_about(space.range_lines, chain([first], blocks)), space, (*place, len(chunks)))
    stored = space.scratch.put(space.name("lines/surveys"), surveys.total())
    release_memory()
    return {(*place, at): chunk for at, chunk in enumerate(chunks)}, stored


def _about(lines: int, blocks: Iterable[Lines]) -> Iterator[Lines]:
    for block in blocks:
        yield block
        if (lines := lines - len(block)) <= 0:
            return


def _added(values: Sequence[tuple[Placed, Stored]], space: Space, runner: Runner) -> tuple[Placed, Survey]:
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


def _store_sum(space: Space, surveys: Sequence[Stored]) -> Stored:
    return space.scratch.put(space.name("lines/surveys"), _sum(surveys))
