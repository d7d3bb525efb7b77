"""Cells that hold several items, such as `tea, mug` or `['tea', 'mug']`, as lists."""

import json
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.parse.members import cut_after
from huodist.input.lines.spread import as_text, null_if_blank
from huodist.input.lines.strays import check_line_breaks
from huodist.input.parse.cells import TEXT, filled, flags, present, strings, text_array, text_buffers
from huodist.input.parse.ranking import distinct
from huodist.input.parse.rows import Rows
from huodist.input.plan.headings import find, folded
from huodist.input.plan.options import COUNTS, VALUE_ROLES, Options
from huodist.model.arrays import lists_of, offsets_of, to_arrow, to_numpy

# As Python, JSON, R and SQL print a collection. "[new] tea, mug [XL]" is none.
_COLLECTION = r"""(?s)^(?:\[[^\[\]]*\]|\{[^{}]*\}|\(\)|[\[({]\s*(?:'.*'|".*"),?\s*[\])}])$"""
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_MISSING = "None|null|NULL|nan"
_BREAK = "\x1f"  # ASCII's unit separator
# As in "2 x Tea" and "Tea x 2". "4 x 6 frame" and "frame 4 x 6" have a size.
COUNT_FIRST = r"^(-?\d+(?:\.\d+)?) ?(?:× ?|[xX] )([^\d\s].*)$"
COUNT_LAST = r"^(.*[^\d\s]) +[x×] ?(-?\d+(?:\.\d+)?)$"


def from_separated(rows: Rows, options: Options) -> Rows:
    """The items' cells as lists, and also the cells of their names and values, which must then match them."""
    assert options.item_separator
    names = list(rows.columns)
    found = {
        role: names[at]
        for role in ("item", "name", *VALUE_ROLES)
        if _is_about_items(role, options)
        and (at := find(options.asked(role)[0], names)) is not None
        and not pa.types.is_nested(rows.columns[names[at]].type)
    }
    if "item" not in found:
        return rows
    lists = {name: _split(as_text(rows, name), options.item_separator) for name in dict.fromkeys(found.values())}
    items = lists[found["item"]] = null_if_blank(lists[found["item"]], rows)
    if rows.separator:
        check_line_breaks(rows, items, r"[\r\n]")
    if not options.counts_in_cells:
        return rows.adding(lists, lists)
    lists[found["item"]], counts = _counted(items)
    return rows.adding(lists, lists).adding({COUNTS: counts})


def _is_about_items(role: str, options: Options) -> bool:
    """A column that is just called `name` is more likely the buyer's. One that has another role is about the row."""
    if role == "item" or role in options.columns:
        return role not in VALUE_ROLES or not options.no_values
    taken = {folded(name) for names in options.columns.values() for name in names}
    return role != "name" and role not in taken and not options.no_values


def _counted(lists: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The items and the quantities of members such as `2 x Tea`. A member with no count is one."""
    words = lists.values.dictionary
    for form, parts in ((COUNT_FIRST, rf"\1{_BREAK}\2"), (COUNT_LAST, rf"\2{_BREAK}\1")):
        counted = pc.match_substring(words, _BREAK)
        words = pc.if_else(counted, words, pc.replace_substring_regex(words, form, parts))
    words = pc.replace_substring_regex(words, f"^[^{_BREAK}]*$", rf"1{_BREAK}\0")
    counts = pc.replace_substring_regex(words, f"(?s){_BREAK}.*", "").cast(pa.float64())
    items = pc.replace_substring_regex(words, f"^[^{_BREAK}]*{_BREAK}", "")
    offsets, codes = to_numpy(lists.offsets), lists.values.indices
    members = pa.DictionaryArray.from_arrays(codes, items, safe=False), counts.take(codes)
    return lists_of(offsets, members[0], present(lists)), lists_of(offsets, members[1])


def _split(cells: pa.Array, separator: str) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(cells, "frozenset(")).as_py():
        cells = pc.replace_substring_regex(cells, r"(?s)^frozenset\((.*)\)$", r"\1")
    if not (printed := _collections(cells)).any():
        return _members(cells, separator)
    if (printed | ~filled(cells)).all():
        return _split_collections(cells, separator.strip() or separator)
    parts = [_split(cells.take(to_arrow(np.flatnonzero(kind))), separator) for kind in (printed, ~printed)]
    order = np.argsort(np.argsort(~printed, kind="stable"))
    return pa.concat_arrays([part.cast(pa.large_list(TEXT)) for part in parts]).take(to_arrow(order))


def _collections(cells: pa.Array) -> np.ndarray:
    offsets, text = text_buffers(cells)
    long = np.diff(offsets) > 1
    starts, ends = offsets[:-1][long], offsets[1:][long]
    if not np.isin(text[starts], list(b"[({")).any():
        return np.zeros(len(cells), np.bool_)
    usual = (text[starts] == ord("[")) & np.isin(text[starts + 1], list(b"'\"]")) & (text[ends - 1] == ord("]"))
    if long.all() and usual.all():  # which spares a search of each cell
        return long
    return flags(pc.match_substring_regex(cells, _COLLECTION))


def _split_collections(cells: pa.Array, separator: str) -> pa.Array:
    inner = pc.binary_slice(cells.view(pa.large_binary()), 1, -1).view(TEXT)
    lists = _members(inner, separator)
    words = lists.values.dictionary
    whole = flags(pc.match_substring_regex(words, f"""(?s)^(?:{_QUOTED}|[^'"].*)$"""))
    if not (whole | ~filled(words)).all():  # a separator within quotes, or none between them as NumPy prints
        mark = re.escape(separator)
        member = rf"(?s)\s*(?:({_QUOTED})\s*(?:,|{mark})?|(.*?)(?:{mark}|$))"
        lists = _members(pc.replace_substring_regex(inner, member, rf"\1\2{_BREAK}"), _BREAK)
    members = lists.values
    return _without_blanks(to_numpy(lists.offsets), to_numpy(members.indices), _unquoted(members.dictionary))


def _members(cells: pa.Array, separator: str) -> pa.Array:
    if len(separator.encode()) > 1:
        cells, separator = pc.replace_substring(cells, separator, _BREAK), _BREAK
    offsets, text = text_buffers(pc.coalesce(cells, strings([""])[0]) if cells.null_count else cells)
    firsts, ends = cut_after(offsets, text, ord(separator))
    coded = distinct(text_array(ends, text))
    return _without_blanks(firsts, coded.positions, pc.utf8_trim_whitespace(pc.utf8_rtrim(coded.values, separator)))


def _without_blanks(offsets: np.ndarray, positions: np.ndarray, words: pa.Array) -> pa.Array:
    if not (there := filled(words)).all():
        kept = there[positions]
        offsets, positions = offsets_of(kept)[offsets], positions[kept]
    return lists_of(offsets, pa.DictionaryArray.from_arrays(to_arrow(positions), words, safe=False))


def _unquoted(words: pa.Array) -> pa.Array:
    """The distinct members without their quotes. What a program prints for a missing one is blank."""
    if pc.any(pc.match_substring(words, "\\")).as_py():
        return strings([_unescaped(word) for word in words.to_pylist()])
    return pc.replace_substring_regex(words, f"""(?s)^(?:'(.*)'|"(.*)"|{_MISSING})$""", r"\1\2")


def _unescaped(word: str) -> str:
    if re.fullmatch(_QUOTED, word):
        with suppress(ValueError):
            return json.loads(word)
        return re.sub(r"""\\(['"\\])""", r"\1", word[1:-1])
    return "" if re.fullmatch(_MISSING, word) else word
