"""How large the pieces of a search may be, for the memory that it has."""

from huodist.database.transactions import Transactions
from huodist.model.frozen import Frozen
from huodist.model.question import By
from huodist.runtime.memory import FIXED_MEMORY
from huodist.runtime.runner import Runner
from huodist.search.lists import MOST_CELLS, bytes_of

MINOR_ENTRIES = 100_000  # a search of fewer is over before its tasks could reach a worker

_BYTES_AN_ENTRY = 16  # of a partition in memory
_SHARD_CELLS = 2**24  # a larger shard saves nothing
_MOST_SLOTS = 2**24
# A label's rows are in the shard, and the walk copies them twice and indexes them again.
_COPIES = 3


class Sizes(Frozen):
    """The limits on the pieces of a search. A job stores them, since its tasks depend on them."""

    whole: int  # the most cells of lists that the driver builds in one piece
    label: int  # the most cells of one label's projected rows. A larger one is split by a second item.
    shard: int  # about the cells in a shard
    slots: int  # the most counters of pairs; a power of two
    part: int  # about the entries that a task projects

    @staticmethod
    def of(data: Transactions, by: By, runner: Runner) -> "Sizes":
        held = (data.entries - data.entries_to_load) * _BYTES_AN_ENTRY
        driver = max(runner.local.memory - FIXED_MEMORY - held, runner.local.memory // 8)
        worker = max(runner.memory - FIXED_MEMORY, runner.memory // 8)
        thread = (worker if runner.client else driver) // runner.threads
        label = min(thread // bytes_of(by, _COPIES), MOST_CELLS // 2)
        # Only a search of stored data must keep within a limit, so only it sets room aside for each thread's CUO-ILs.
        whole = min(driver // bytes_of(by, 1 + runner.local.cores * bool(data.entries_to_load)), MOST_CELLS)
        if data.runner_for(runner).client:  # then no line passes through the driver
            whole = min(whole, MINOR_ENTRIES)
        slots = min(1 << (thread // 32).bit_length() - 1, _MOST_SLOTS)
        cells = data.entries + len(data)
        if whole >= cells:  # then the other sizes are never used, and any machine that holds the lists can resume
            return Sizes(cells, 0, 0, 0, 0)
        return Sizes(whole, label, min(label, _SHARD_CELLS), slots, min(label // 2, 2**21))

    def fit(self, limits: "Sizes") -> bool:
        """Whether pieces of these sizes can be worked on within those limits, give or take a little."""
        return self.whole <= 1.5 * limits.whole and (self.label <= 1.5 * limits.label or not limits.label)
