"""Where blocks of lines go as they are read: into memory while they fit, and then into scratch space."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from huodist.input.lines.block import Lines
from huodist.input.lines.survey import Place, Survey, SurveySum
from huodist.input.plan.options import Options
from huodist.input.readers.source import Source
from huodist.input.spill.capacity import bytes_needed, room
from huodist.runtime.memory import release_memory_above
from huodist.runtime.progress import current_watcher
from huodist.runtime.runner import Runner

if TYPE_CHECKING:
    from huodist.input.spill.chunks import Chunk
    from huodist.input.spill.read_space import ReadSpace


class LineBuffer:
    """The blocks of lines that have been read, by their place in the input. Any thread of the driver can add one.

    Once it `spills`, all its blocks are in the scratch `space`, and it holds only a `Chunk` for each.
    """

    def __init__(self, sources: Sequence[Source], options: Options, runner: Runner) -> None:
        self._sources, self._options, self._runner = sources, options, runner
        self._lock = threading.Lock()
        self.space: ReadSpace | None = None
        self.spills = False
        self.clear()

    def clear(self) -> None:
        """Forget all lines, so that the input can be read again."""
        self.lines = self._needed = 0
        self._blocks: dict[Place, Lines] = {}
        self._chunks: dict[Place, Chunk] = {}
        self._surveys = SurveySum()
        if self.space:
            self.space.remove("lines")

    def open(self, required: bool = True) -> "ReadSpace | None":
        """Open the scratch space. If a worker doesn't see the default one, and it isn't required, give None."""
        from huodist.input.spill.read_space import ReadSpace
        from huodist.storage.scratch import Scratch

        if not self.space and (scratch := (Scratch.open if required else Scratch.open_if_shared)(self._runner)):
            self.space = ReadSpace.of(scratch, self._sources, self._options, self._runner)
        return self.space

    def spill(self, required: bool) -> None:
        """Store every block from now on."""
        self.spills = self.open(required) is not None
        if not self.spills:
            current_watcher().remark(
                "The workers share no scratch folder, so the driver groups all the lines in its memory. "
                "Give --scratch a shared folder or a bucket to have the workers do it."
            )

    def close(self) -> None:
        if self.space:
            self.space.scratch.close()

    def add(self, place: Place, block: Lines, survey: Survey) -> None:
        with self._lock:
            self._surveys.add(place, survey)
            self._blocks[place] = block
            self.lines, self._needed = self.lines + len(block), self._needed + bytes_needed(block)
            self.spills = self.spills or self._needed > room(self._runner)
            if not self.spills or not (space := self.open()):
                return
            leaving, self._blocks = self._blocks, {}
        from huodist.input.spill.chunks import store

        while leaving:
            place, block = leaving.popitem()
            [self._chunks[place]] = store([block], space, place)
        release_memory_above(self._runner.local.memory // 2)

    def add_all(self, place: Place, blocks: Iterable[tuple[Lines, Survey]]) -> None:
        for at, block in enumerate(blocks):
            self.add((*place, at), *block)

    def add_stored(self, chunks: dict[Place, "Chunk"], survey: Survey) -> None:
        self._chunks.update(chunks)
        self._surveys.add(min(chunks, default=()), survey)

    def survey(self) -> Survey:
        return self._surveys.total()

    def blocks(self) -> Iterator[Lines]:
        """The blocks in memory, in the order of the input. The buffer lets go of each as it gives it."""
        return (self._blocks.pop(place) for place in sorted(self._blocks))

    def chunks(self) -> list["Chunk"]:
        return [self._chunks[place] for place in sorted(self._chunks)]
