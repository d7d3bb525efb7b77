"""The advice in an error: a call for each reading that fits, or else the shapes that there are."""

from collections.abc import Sequence

from huodist.errors import InputError
from huodist.input.guess.trial import Reading
from huodist.model.text import listed, shortened

_SHAPES = {
    "a row for each item sold": "--transaction COLUMN --item COLUMN",
    "several items in a cell": "--item COLUMN --item-separator TEXT",
    "a column for each item": "--format onehot",
    "items across each row": "--format wide",
    "attributes in its columns": "--format attributes",
    "a basket on each line": "--format baskets",
}


def advice(readings: Sequence[Reading], failures: Sequence[InputError] = ()) -> str:
    """The lines that follow the cause."""
    if not readings:
        if failures:
            lines = [f"The likeliest reading fails: {failures[0]}", "To choose another, say which shape it has:"]
        else:
            lines = ["Its first rows show no baskets of several items. If it has some, say in which shape:"]
        return "\n".join([*lines, *(f"  {shape:27}{flags}" for shape, flags in _SHAPES.items())])
    lines = ["Two readings fit its first rows."] * (len(readings) > 1)
    for reading in readings:
        basket = listed([shortened(item, 40) for item in reading.basket], 5)
        lines += [f"Read as {reading.shape}, its first basket holds {basket}:", f"  {reading.call}"]
    return "\n".join(lines)
