"""How many lines fit in memory."""

from collections.abc import Sequence

from huodist.input.lines.block import Lines
from huodist.input.readers.source import Source
from huodist.runtime.runner import Runner

BYTES_A_LINE = 32  # at the peak of a run in memory, if the lines are sorted
TEXT_BYTES = 25  # that a line takes in a text file
MANY_LINES = 2**24  # from which workers group sooner than the driver could

_FIXED = 200 * 10**6  # bytes, for the interpreter, its libraries and the rows that are being parsed
_BYTES_A_RUN = 24  # beside its keys and tags, while its transaction is found
_BYTES_IN_A_TASK = 150  # for each line of a range, if they are shuffled and have text for ids
_RANGE_LINES = (2**17, 2**21)  # more would only miss the caches
_TASKS_A_CORE, _MOST_RANGES = 4, 16
_PACKED_BYTES = 5  # that a line takes in a compressed file
_BYTES_A_TRADE = 250  # for a return or a sale, while they are matched


def room(runner: Runner) -> int:
    """The bytes that the driver has for lines. The lines of one range are numbered in 32 bits."""
    return min(runner.local.memory - _FIXED, BYTES_A_LINE * (2**31 - 1))


def bytes_needed(block: Lines) -> int:
    """What a block adds to the peak of a run in memory."""
    runs = sum(part.nbytes for part in (*block.keys, *block.tags.values(), *block.ids.values()))
    return BYTES_A_LINE * len(block) + _BYTES_A_RUN * block.runs + 2 * runs


def range_lines(runner: Runner) -> int:
    fewest, most = _RANGE_LINES
    return min(max((runner.memory - _FIXED) // runner.threads // _BYTES_IN_A_TASK, fewest), most)


def ranges_a_task(count: int, runner: Runner) -> int:
    """A task on a cluster costs the driver a tenth of the work on one range."""
    return min(-(-count // (_TASKS_A_CORE * runner.cores)), _MOST_RANGES) if runner.client and count else 1


def most_trades(runner: Runner) -> int:
    return max(room(runner) // _BYTES_A_TRADE, 2**16)


def lines_by_size(sources: Sequence[Source]) -> int:
    """A guess from the sizes of the files."""
    files = [(source.location, source.streams) for source in sources if source.location]
    return sum(
        (file.stored.info.size or 0) // (TEXT_BYTES if streams and not _is_packed(file.name) else _PACKED_BYTES)
        for file, streams in files
        if file.stored is file
    )


def _is_packed(name: str) -> bool:
    from huodist.input.readers.text_files import COMPRESSIONS

    return name.lower().endswith(tuple(COMPRESSIONS))
