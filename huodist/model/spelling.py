"""How ids of several columns are spelled as one text, and how text in a CSV file is kept from being a formula."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from huodist.model.arrays import strings

# A spreadsheet that is set to split lines at semicolons or tabs doesn't see the quotes around a cell in
# the middle of a line. So for it a new cell starts after each of these characters within the text.
_CELL_BREAK = r"[;\t\r\n]"
_BLANKS = r"\p{Z}\v\f\x1c-\x1f\x85"
_FORMULA = rf"""['"{_BLANKS}]*[=+\-@]"""
_RISKY_START = rf"[\s{_BLANKS}]*['=+\-@]|[\t\r]"


def joined_id(parts: Sequence[pa.Array]) -> pa.StringArray:
    """The parts of each row as one id, such as `17850|2024-03-01`.

    A `|` or a backslash within a part gets a backslash before it, so different ids never have the same text.
    """
    escaped = (pc.replace_substring_regex(_as_text(part), r"([|\\])", r"\\\1") for part in parts)
    return pc.binary_join_element_wise(*escaped, strings(["|"])[0], null_handling="replace")


def flat_ids(ids: pa.Array) -> pa.Array:
    """Transaction ids as files and messages show them: joined if they have several columns, and else as they are."""
    return joined_id(ids.flatten()) if pa.types.is_struct(ids.type) else ids


def _as_text(part: pa.Array) -> pa.StringArray:
    """Bytes are spelled in hexadecimal, since reading has already made text of those that are UTF-8."""
    if pa.types.is_large_binary(part.type):
        coded = part.dictionary_encode()
        return strings(value.hex() for value in coded.dictionary.to_pylist()).take(coded.indices)
    return part.cast(pa.string())


def has_formula(texts: pa.Array) -> pa.BooleanArray:
    """Whether a spreadsheet could take each text, or a piece of it, for a formula."""
    return pc.match_substring_regex(texts, f"(^|{_CELL_BREAK}){_FORMULA}")


def guarded(texts: pa.Array) -> pa.Array:
    """The texts with an apostrophe wherever a formula could start.

    An apostrophe that could be taken for such a guard gets one too, so `unguarded` restores every text.
    """
    within = pc.replace_substring_regex(texts, f"({_CELL_BREAK})({_FORMULA})", r"\1'\2")
    return pc.replace_substring_regex(within, f"^({_RISKY_START})", r"'\1")


def unguarded(texts: pa.Array) -> pa.Array:
    """The texts without the apostrophes that `guarded` adds. Any other apostrophe stays."""
    within = pc.replace_substring_regex(texts, f"^'({_RISKY_START})", r"\1")
    return pc.replace_substring_regex(within, f"({_CELL_BREAK})'({_FORMULA})", r"\1\2")
