"""Patterns that arrive in blocks, of which only the best may be wanted."""

from collections.abc import Iterable

from huodist.model.patterns import Patterns
from huodist.search.merge import best
from huodist.search.plan import Rank

# Up to this many patterns, the best are chosen again after each block, which raises the threshold soonest.
_FEW = 1 << 16


class Accumulator:
    """Keeps every block that it is given. With `top`, it keeps only the best `top` patterns and their ties."""

    def __init__(self, top: int = 0, by_length: bool = True) -> None:
        self.blocks: list[Patterns] = []
        self.nbytes = 0
        self.last: Rank | None = None  # at least `top` patterns rank no lower than this
        self.ties = 0  # the patterns past `top` when the best were last chosen
        self.top, self._by_length = top, by_length
        self._held, self._room = 0, top

    def add(self, block: Patterns) -> Rank | None:
        self.blocks.append(block)
        self._held, self.nbytes = self._held + len(block), self.nbytes + block.nbytes
        if self.top and self._held >= self._room:
            self.settle()
        return self.last

    def extend(self, blocks: Iterable[Patterns]) -> Rank | None:
        for block in blocks:
            self.add(block)
        return self.last

    def settle(self) -> Patterns:
        """The patterns in one block, unsorted, and without those that can't be in the top."""
        kept = Patterns.join(self.blocks)
        if self.top:
            kept, self.last = best(kept, self.top, self._by_length)
            self.ties = max(len(kept) - self.top, 0)
            # Waiting for half as many again makes choosing cost a constant for each pattern.
            self._room = self.top if len(kept) <= _FEW else len(kept) * 3 // 2
        self.blocks, self._held, self.nbytes = [kept], len(kept), kept.nbytes
        return kept
