"""Values in a scratch folder: their bytes, and the small references that tasks hand to each other."""

import io
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, is_dataclass
from enum import Enum
from importlib import import_module
from types import FunctionType
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.errors import RunError
from huodist.model.arrays import Counts
from huodist.runtime.storage.location import Location

# ----------------------------------------------------------------------------------------------------------------------
# Values as bytes that can be read back without copying their arrays, and without running any code of theirs.
#
#     the count of frames | the size of each | a pickle | the buffers that it refers to
#
# Each of the last two starts at a multiple of `ALIGNMENT`. The pickle can name only plain data: what `_ALLOWED`
# lists, and this package's dataclasses, named tuples and enumerations.

ALIGNMENT = 64

_ALLOWED = {
    __name__: "_array _dtype _number _scratch_folder",
    "builtins": "complex range slice",
    "collections": "Counter OrderedDict",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "pyarrow.lib": "_reconstruct_record_batch _reconstruct_table _restore_array chunked_array py_buffer scalar "
    "schema field type_for_alias binary decimal32 decimal64 decimal128 decimal256 dictionary large_list "
    "large_list_view list_ list_view map_ struct timestamp uuid",
}


def encode(value: object, folder: Location) -> Iterator[bytes | memoryview]:
    """The pieces to write, one after another. The value can refer to the folder that will hold it."""
    buffers: list[pickle.PickleBuffer] = []
    pickler = _Pickler(head := io.BytesIO(), protocol=5, buffer_callback=buffers.append)
    pickler.folder = folder
    pickler.dump(value)
    frames = [head.getbuffer(), *(buffer.raw() for buffer in buffers)]
    sizes = np.array([len(frames), *(frame.nbytes for frame in frames)], "<i8")
    for frame in (memoryview(sizes.tobytes()), *frames):
        yield frame
        yield bytes(-frame.nbytes % ALIGNMENT)


def decode(encoded: pa.Buffer, folder: Location) -> Any:
    """The value, whose arrays are read-only views of the buffer."""
    data = memoryview(encoded).toreadonly()
    count = int.from_bytes(data[:8], "little")
    frames, end = [], 8 + 8 * count
    for size in np.frombuffer(data[8:end], "<i8").tolist():
        start = end + -end % ALIGNMENT
        frames.append(data[start : (end := start + size)])
    if not count or end > len(data):
        raise pickle.UnpicklingError("it is cut short")
    unpickler = _Unpickler(io.BytesIO(frames[0]), buffers=frames[1:])
    unpickler.folder = folder
    return unpickler.load()


class _Pickler(pickle.Pickler):
    folder: Location

    def reducer_override(self, value: Any) -> Any:
        # NumPy's own ways back from a pickle can make an array of objects out of any bytes.
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            flat = np.ascontiguousarray(value).reshape(-1)
            return _array, (pickle.PickleBuffer(flat.view(np.uint8).data), value.dtype, value.shape)
        if isinstance(value, np.dtype):
            return _dtype, (np.lib.format.dtype_to_descr(value),)
        if isinstance(value, np.generic):
            return _number, (value.tobytes(), value.dtype)
        if isinstance(value, pa.Array) and value.get_total_buffer_size() > value.nbytes + ALIGNMENT:
            return pa.concat_arrays([value]).__reduce__()  # a slice would take along all that it was cut from
        if isinstance(value, Location) and value.path == self.folder.path:
            return _scratch_folder, ()  # no credential is stored, and no file chooses where a reader goes
        if isinstance(value, type | FunctionType | type(pa.field)):
            _allowed(value.__module__, value.__qualname__)  # what can't be read back fails here already
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    folder: Location

    def find_class(self, module: str, name: str) -> Any:
        found, folder = _allowed(module, name), self.folder
        return (lambda: folder) if found is _scratch_folder else found


def _allowed(module: str, name: str) -> Any:
    if name in _ALLOWED.get(module, "").split():
        return getattr(import_module(module), name)
    if module.startswith("huodist.") and "__main__" not in module:
        found = getattr(import_module(module), name, None)
        is_own = isinstance(found, type) and found.__module__ == module and found is not Location
        if is_own and (is_dataclass(found) or issubclass(found, tuple | Enum)):  # type: ignore[arg-type]
            return found
    raise pickle.PickleError(f"{module}.{name} is not plain data")


def _array(buffer: memoryview, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape)


def _dtype(description: Any) -> np.dtype:
    return np.lib.format.descr_to_dtype(description)


def _number(data: bytes, dtype: np.dtype) -> np.generic:
    return np.frombuffer(data, dtype)[0]


def _scratch_folder() -> None:
    """Stands in a pickle for the folder that holds it."""


# ----------------------------------------------------------------------------------------------------------------------
# References to values in a scratch folder. They are small, and can be sent to tasks or stored in turn.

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
