"""The advice in an error: a call for each reading that fits, or else the shapes that there are."""

from collections.abc import Sequence

from huodist.input.guess.readings import Reading
from huodist.model.text import listed, shortened

_SHAPES = {
    "a row for each item sold": "--transaction COLUMN --item COLUMN",
    "several items in a cell": "--item COLUMN --item-separator TEXT",
    "a column for each item": "--format onehot",
    "items across each row": "--format wide",
    "attributes in its columns": "--format attributes",
    "a basket on each line": "--format baskets",
}


def advice(readings: Sequence[Reading], objections: Sequence[str] = ()) -> str:
    """The lines that follow the cause."""
    if not readings:
        lines = [f"No reading fits its first rows{f': {objections[0]}' if objections else '.'}"]
        lines += ["To choose one yourself, give the flags for the input's shape:"]
        return "\n".join([*lines, *(f"  {shape:27}{flags}" for shape, flags in _SHAPES.items())])
    lines = ["Two readings fit its first rows."] * (len(readings) > 1)
    for reading in readings:
        basket = listed([shortened(item, 40) for item in reading.basket], 5)
        lines += [f"Read as {reading.shape}, its first basket holds {basket}:", f"  {reading.call}"]
    return "\n".join(lines)
