"""How many lines fit in memory."""

from collections.abc import Sequence

from huodist.input.lines.block import Lines
from huodist.input.readers.source import Source
from huodist.runtime.memory import FIXED_MEMORY
from huodist.runtime.runner import Runner

BYTES_A_LINE = 32  # at the peak of a run in memory, if the lines are sorted
TEXT_BYTES = 25  # that a line takes in a text file
MANY_LINES = 2**24  # from this size on, workers group the lines sooner than the driver could

_BYTES_A_RUN = 24  # that finding the transaction of a run of lines takes, beside its keys and tags
_BYTES_IN_A_TASK = 150  # for each line of a range, if they are shuffled and have text for ids
_RANGE_LINES = (2**17, 2**21)  # the fewest and the most. Larger ranges only miss the caches more often.
_TASKS_A_CORE, _MOST_RANGES = 4, 16
_COMPRESSED_BYTES = 5  # that a line takes in a compressed file
_BYTES_A_TRADE = 250  # for a return or a sale, while they are matched


def room(runner: Runner) -> int:
    """The bytes that the driver has for lines. It is capped, since lines in memory are numbered in 32 bits."""
    return min(runner.local.memory - FIXED_MEMORY, BYTES_A_LINE * (2**31 - 1))


def bytes_needed(block: Lines) -> int:
    """What a block adds to the peak of a run in memory."""
    runs = sum(part.nbytes for part in (*block.keys, *block.tags.values(), *block.ids.values()))
    return BYTES_A_LINE * len(block) + _BYTES_A_RUN * block.runs + 2 * runs


def range_lines(runner: Runner) -> int:
    """How many lines one task can group, while the other threads of its process do the same."""
    fewest, most = _RANGE_LINES
    return min(max((runner.memory - FIXED_MEMORY) // runner.threads // _BYTES_IN_A_TASK, fewest), most)


def ranges_a_task(count: int, runner: Runner) -> int:
    """A task on a cluster takes several ranges, since sending it costs the driver a tenth of the work on one."""
    return min(-(-count // (_TASKS_A_CORE * runner.cores)), _MOST_RANGES) if runner.client and count else 1


def most_trades(runner: Runner) -> int:
    """How many returns, or sales, the driver can match at once."""
    return max(room(runner) // _BYTES_A_TRADE, 2**16)


def lines_by_size(sources: Sequence[Source]) -> int:
    """A guess at the number of lines, from the sizes of the files."""
    files = [(source.location, source.streams) for source in sources if source.location]
    return sum(
        (file.stored.info.size or 0) // (TEXT_BYTES if streams and not _is_compressed(file.name) else _COMPRESSED_BYTES)
        for file, streams in files
        if file.stored is file
    )


def _is_compressed(name: str) -> bool:
    from huodist.input.readers.text_files import COMPRESSIONS

    return name.lower().endswith(tuple(COMPRESSIONS))
