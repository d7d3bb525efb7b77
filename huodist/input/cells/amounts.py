"""Numbers from cells of any type, and which decimal mark a column of text has."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.decimals import widened
from huodist._kernels.input.spelling import numbers
from huodist.errors import InputError
from huodist.input.cells.arrow import TEXT, Rows, decoded, shown, text_buffers
from huodist.model.arrays import Floats, is_number, is_text, present, to_arrow, to_numpy
from huodist.model.frozen import Frozen

HUGE = 1e140  # below it, no product or sum of amounts overflows

_CODES = "USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|CZK|HUF|TRY|RUB"
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{_CODES}|kr\.?|zł|Kč|Rs\.?|Fr\.?"
_RESPELLINGS = (
    (r"[\s\p{Z}]+", " "),
    ("−|–", "-"),
    ("\u2019", "'"),
    (rf"^ ?([-+(]?) ?(?:{_CURRENCY}) ?", r"\1"),
    (rf" ?(?:{_CURRENCY}) ?([-)]?) ?$", r"\1"),
    (r"^ | $", ""),
    (r"^\( ?(.*\d) ?\)$|^(.*\d)-$", r"-\1\2"),  # as accountants write negatives
)


class Spelling(Frozen):
    """What the cells of one column in one block show about its decimal mark."""

    column: str
    tried: str  # the mark that the block was read with
    needed: frozenset[str]  # the marks without which some cell can't be read
    doubt: str | None  # the place and text of a cell that can be read with either
    usual: bool  # whether a decimal point is the safe default: the column has no comma, nor the file a semicolon


@dataclass
class Numbers:
    """Reads the numbers of one block, and records the evidence about each column's decimal mark."""

    decimal: str | None  # the value of --decimal
    marks: dict[str, str]  # the decimal mark of each column, if an earlier read settled it
    spellings: list[Spelling] = field(default_factory=list)

    def of(self, rows: Rows, column: str) -> np.ndarray:
        """The column as numbers, with NaN for each cell that holds none."""
        array = decoded(rows.columns[column])
        if is_text(array.type):
            return self._read(rows, column, array)
        if pa.types.is_decimal(array.type):  # through text, which gives the nearest double
            return read_text(array.cast(TEXT), ".", strict=True)[0]
        if pa.types.is_boolean(array.type) or pa.types.is_null(array.type):
            array = array.cast(pa.int8())
        if not is_number(array.type):
            raise InputError(f"The column {column} holds {array.type}, not numbers. Name another column.")
        values = to_numpy(array)
        if values.dtype == np.float32:
            values = widened(values)
        return np.where(present(array), values, np.nan) if array.null_count else values

    def _read(self, rows: Rows, column: str, array: pa.Array) -> Floats:
        mark = self.decimal or self.marks.get(column) or ("," if rows.separator == ";" else ".")
        values, needed, doubtful = read_text(array, mark, strict=self.decimal is not None)
        doubt, usual = None, False
        if doubtful >= 0:
            doubt = f"{rows.place(doubtful, column)}: {shown(array, doubtful)}"
            usual = rows.separator in (",", None) and not pc.any(pc.match_substring(array, ",")).as_py()
        self.spellings.append(Spelling(column, mark, needed, doubt, usual))
        return values


def read_text(array: pa.Array, mark: str, strict: bool) -> tuple[Floats, frozenset[str], int]:
    """The numbers in the cells, with NaN where there is none.

    Also returns the decimal marks without which some cell can't be read, and the position of the first cell that can be
    read with either mark, or -1. With `strict`, only the given mark is tried.
    """
    values, needs_mark, needs_other, doubtful = numbers(*text_buffers(array), ord(mark), strict)
    if len(unread := np.flatnonzero(np.isnan(values))):
        respelled = array.take(to_arrow(unread)).dictionary_encode(null_encoding="encode")
        texts, cells = respelled.dictionary, to_numpy(respelled.indices)
        for pattern, replacement in _RESPELLINGS:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
        more, more_mark, more_other, more_doubtful = numbers(*text_buffers(texts), ord(mark), strict)
        values[unread] = more[cells]
        needs_mark, needs_other = needs_mark or more_mark, needs_other or more_other
        if doubtful < 0 <= more_doubtful:
            doubtful = int(unread[np.argmax(cells == more_doubtful)])
    if array.null_count:
        values[~present(array)] = np.nan
    return values, frozenset(mark * needs_mark + ",."[mark == ","] * needs_other), doubtful


def settle_marks(spellings: Iterable[Spelling]) -> dict[str, str]:
    """The decimal mark of each column for a second read, or nothing if the first read used the right marks.

    A cell such as 1,234 is read like the rest of its column, or else like the other columns.
    """
    spellings = list(spellings)
    needed: dict[str, set[str]] = {}
    for spelling in spellings:
        needed.setdefault(spelling.column, set()).update(spelling.needed)
    anywhere = set().union(*needed.values())
    marks, wrong = {}, False
    for spelling in (spelling for spelling in spellings if spelling.doubt):
        fitting = needed[spelling.column] or anywhere or ({"."} if spelling.usual else set())
        if len(fitting) != 1:
            raise InputError(
                f"{spelling.doubt} can be read with a decimal mark or with a thousands mark. "
                "Say which sign is the decimal mark, with --decimal . or --decimal ,"
            )
        [marks[spelling.column]] = fitting
        wrong |= marks[spelling.column] != spelling.tried
    return marks if wrong else {}
