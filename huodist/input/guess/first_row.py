"""Whether the first row of a text file or a sheet is a header."""

import re
from collections import Counter
from collections.abc import Sequence

from huodist.input.guess.evidence import Field
from huodist.input.guess.item_cells import is_ragged
from huodist.input.guess.sample import Sample
from huodist.input.guess.vocabulary import is_known
from huodist.input.parse.cells import strings

_ENOUGH = 500  # columns


def has_header(sample: Sample) -> bool:
    """Whether the row that was taken for the header is unlike those below it."""
    fields = [field for field in sample.fields[:_ENOUGH] if field.name]
    names = [field.name for field in fields]
    if sum(map(is_known, names)) >= min(2, len(names)) or names == [str(number) for number in range(len(names))]:
        return True
    if typed := [field for field in fields if field.is_time or (field.is_number and not field.is_flag)]:
        return sum(Field.of("", strings([field.name])).kind == "text" for field in typed) > len(typed) / 2
    cells = {text for field in fields for text in field.texts[:2000].to_pylist()}
    if sum(name in cells for name in names) >= len(names) / 3:  # unless each column is for the item that heads it
        return len(fields) == len(sample.fields[:_ENOUGH]) and all(
            each.texts.to_pylist() == [each.name] for each in fields
        )
    return bool(series(fields)) or any(map(is_known, names)) or not (is_ragged(fields) or len(fields) == 1)


def short_header(sample: Sample) -> list[str]:
    """The first row of a sample without a header, if it is one after all, such as `id,items` above longer rows."""
    cells = [field.texts[field.codes[0]].as_py() for field in sample.fields if field.there[0]]
    alone = all(field.counts[field.codes[0]] == 1 for field in sample.fields if field.there[0])
    return cells if sample.options.no_header and alone and is_known(cells[-1]) else []


def series(fields: Sequence[Field]) -> list[Field]:
    """The longest series of columns such as Item 1, Item 2."""
    stems = [re.sub(r"[\W_]*\d+[\W_]*", "", field.name.casefold()) for field in fields]
    stem, count = Counter(stems).most_common(1)[0] if stems else ("", 0)
    alike = [field for field, own in zip(fields, stems, strict=True) if own == stem]
    numbers = [int(digits) for field in alike for digits in re.findall(r"\d{1,9}", field.name)[-1:]]
    return alike if count > 1 and numbers in ([*range(start, start + len(numbers))] for start in range(3)) else []
