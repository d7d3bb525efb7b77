"""References to values in a scratch folder. They are small, and can be sent to tasks or stored in turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from huodist.errors import RunError
from huodist.model.arrays import Counts
from huodist.storage.location import Location
from huodist.storage.scratch.serialization import decode

_MAPPED_FROM = 2**18  # bytes. A smaller value is quicker to read than to map, and mappings are limited in number.


@dataclass(frozen=True, slots=True)
class Stored:
    """One value, as a range of a file."""

    folder: Location
    name: str
    start: int
    nbytes: int

    def load(self) -> Any:
        """The value. Its arrays are read-only, and take memory only while something refers to them."""
        file = self.folder / self.name
        try:
            mapped = file.is_local and self.nbytes >= _MAPPED_FROM
            with pa.memory_map(file.path) if mapped else file.filesystem.open_input_file(file.path) as opened:
                opened.seek(self.start)
                encoded = opened.read_buffer(self.nbytes)
            return decode(encoded, self.folder)
        except MemoryError:
            raise
        except Exception as error:  # a damaged pickle can raise any kind
            raise RunError(
                f"Can't read the scratch file {file}: {file.explain(error)} "
                "Every machine must see --scratch, and nothing else may change it during a run."
            ) from None


@dataclass(frozen=True, slots=True, eq=False)
class Sections(Sequence[Stored]):
    """References to all the values in one file. Each takes only the eight bytes of its offset."""

    folder: Location
    name: str
    offsets: Counts

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(numbers := range(len(self))[index], range):
            return [self[number] for number in numbers]
        start, end = self.offsets[numbers : numbers + 2].tolist()
        return Stored(self.folder, self.name, start, end - start)
