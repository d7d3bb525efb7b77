"""Tables of any shape, as tables with a row for each item. Each shape becomes lists, and the lists become lines."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.input.members import cut_after
from huodist._kernels.input.numbering import look_up
from huodist._kernels.input.transposing import deal, tally
from huodist.errors import InputError
from huodist.input.cells.amounts import Numbers
from huodist.input.cells.arrow import (
    TEXT,
    Coded,
    Rows,
    decoded,
    distinct,
    filled,
    flags,
    for_distinct,
    plain,
    present,
    shown,
    split,
    strings,
    text_array,
    text_buffers,
)
from huodist.input.cells.ids import encode
from huodist.input.columns import UNNAMED, find, folded, item_columns, spare_columns
from huodist.input.options import COUNTS, VALUE_ROLES, Options
from huodist.model.arrays import Counts, is_list, is_text, lists_of, offsets_of, to_arrow, to_numpy
from huodist.model.rows import EMPTY_BASKET

# ----------------------------------------------------------------------------------------------------------------------
# Structs and lists of structs, as a column with a dotted name for each of their fields.


def flattened(rows: Rows, needed: Collection[str] | None = None) -> Rows:
    """The rows with `lines` as `lines.sku`, `lines.price` and so on: all of them, or those that are needed."""
    spelling = {folded(name): name for name in needed or ()}  # as in the first file
    columns = {}
    for root, column in rows.columns.items():
        for name, cells in _fields(root, column):
            if name == root or needed is None:
                columns[name] = cells
            elif name in needed or (folded(name) in spelling and spelling[folded(name)] not in columns):
                columns[name if name in needed else spelling[folded(name)]] = cells
    if lacking := [name for name in needed or () if name not in columns]:
        raise InputError(
            f"{rows.spans[0].source} has no column {lacking[0]}, which the first input has. "
            "Name only files that have the same columns."
        )
    return replace(rows, columns=columns)


def _has_fields(kind: pa.DataType) -> bool:
    return _has_fields(kind.value_type) if is_list(kind) else pa.types.is_struct(kind) or pa.types.is_map(kind)


def _fields(name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    """A map is a list of structs with the fields `key` and `value`."""
    if not _has_fields(column.type):
        yield name, column
    elif pa.types.is_struct(column.type):
        for field, cells in zip(column.type, column.flatten(), strict=True):
            yield from _fields(f"{name}.{field.name}", plain(cells))
    else:
        if pa.types.is_fixed_size_list(column.type):
            column = column.cast(pa.large_list(column.type.value_type))
        offsets = to_numpy(column.offsets) if len(column) else np.zeros(1, np.int64)
        members = column.values[offsets[0] : offsets[-1]]
        for inner, cells in _fields(name, plain(members)):
            yield inner, lists_of(offsets - offsets[0], cells, present(column) if column.null_count else None)


# ----------------------------------------------------------------------------------------------------------------------
# Refusing rows and columns that only look like transactions and items, in tables with a column for each item.

TOTAL = re.compile(r"(?i)\s*((grand |order |sub[- ]?)?totals?|sum|(zwischen)?summe|gesamt(ergebnis)?|all)\s*:?\s*")

OneHotColumn = tuple[Counts, np.ndarray]  # the rows that have the column's item, and their quantities


def check_onehot(rows: Rows, names: Sequence[str], columns: Sequence[OneHotColumn]) -> None:
    """Refuse ids, and the totals that a pivot table has at its right and at its foot."""
    if not names:
        return
    for at in (0, -1):
        holders, quantities = columns[at]
        if len(rows) > 5 and len(holders) >= len(rows) - 1 and (quantities[1:] > quantities[:-1]).all():
            raise InputError(
                f"The column {names[at]} only counts upwards, as ids do, and would be mined as an item. "
                "Name it with --transaction, or leave it out with --ignore."
            )
    if TOTAL.fullmatch(names[-1]) and len(names) > 2 and columns[-1][1].max(initial=0) > 1:
        sums = [quantities.sum(dtype=np.float64) for _, quantities in columns]
        if np.isclose(sum(sums[:-1]), sums[-1]):
            raise InputError(
                f"The column {names[-1]} is the sum of the others, and no item. Leave it out with --ignore."
            )
    bought = [(holders, quantities) for holders, quantities in columns if len(holders)]
    if len(bought) < 2 or any(holders[-1] != bought[0][0][-1] for holders, _ in bought):
        return
    last = bought[0][0][-1]
    sums_up = all(np.isclose(quantities[:-1].sum(dtype=np.float64), quantities[-1]) for _, quantities in bought)
    if _says_total(rows, last) or (sums_up and max(len(holders) for holders, _ in bought) > 3):
        raise _totals(rows, last)


def check_attributes(rows: Rows, names: Sequence[str]) -> None:
    """Refuse a column without a name, as under a header of two rows, and a last row of totals."""
    for name in names:
        if name.startswith(UNNAMED) and len(holders := np.flatnonzero(filled(rows.columns[name]))):
            raise InputError(
                f"{rows.place(holders[0])}: the header has no name above the cell of column {name!r}. If the header "
                "has two rows, remove the upper one. Otherwise name the column, or leave it out with --ignore."
            )
    if rows.untyped and len(rows) and _says_total(rows, len(rows) - 1, word="total"):
        raise _totals(rows, len(rows) - 1)


def check_line_breaks(rows: Rows, items: pa.Array, pattern: str) -> None:
    """Refuse an item that matches `pattern`, which shows that an open quote has swallowed later rows."""
    cells = items.values
    if text_buffers(cells.dictionary if pa.types.is_dictionary(cells.type) else cells)[1].min(initial=255) > ord("\r"):
        return
    if len(found := np.flatnonzero(for_distinct(cells, lambda words: flags(pc.match_substring_regex(words, pattern))))):
        row = int(np.searchsorted(to_numpy(items.offsets), found[0], "right")) - 1
        raise InputError(
            f"{rows.place(row)}: the item {shown(cells, found[0])} runs over several lines. If a quote was left open, "
            "close it in its row. If each line of a cell is an item, give --item-separator '\\n'."
        )


def _says_total(rows: Rows, row: int, word: str = "") -> bool:
    """Whether the first column has a word such as "Total" in this row, and in no other row."""
    labels = decoded(next(iter(rows.columns.values()), pa.nulls(row + 1)))
    label = labels[row]
    if not (
        is_text(labels.type) and label.is_valid and TOTAL.fullmatch(label.as_py()) and word in label.as_py().lower()
    ):
        return False
    return pc.sum(pc.equal(labels, label)).as_py() == 1


def _totals(rows: Rows, row: int) -> InputError:
    return InputError(f"{rows.place(row)} holds the totals of the rows above it, and is no transaction. Remove it.")


# ----------------------------------------------------------------------------------------------------------------------
# Tables that spread a transaction over a row's columns, as the same rows with a list of items.

_YES = ("true", "t", "yes", "y", "x")
_NO = ("false", "f", "no", "n", "?", "nan")

Lists = dict[str, pa.Array]  # by role


def from_spread(rows: Rows, options: Options, numbers: Numbers) -> Rows:
    """The rows with their columns of items replaced by one list. An empty row of a file has null."""
    item = options.asked("item")[0]
    if _is_gathered(rows, options):
        _check_quotes(rows, rows.columns[item], options)
        return rows.without(set(spare_columns(list(rows.columns), options)) - {item, options.asked("quantity")[0]})
    names = item_columns(list(rows.columns), options, rows.spans[0].source)
    if nested := [name for name in names if pa.types.is_nested(rows.columns[name].type)]:
        raise InputError(
            f"The column {nested[0]} holds {rows.columns[nested[0]].type}, and --format {options.format} takes one "
            "value from each cell. Leave it out with --ignore."
        )
    if options.format == "onehot":
        columns = [_quantities(rows, name, numbers) for name in names]
        check_onehot(rows, names, columns)
        lists = from_quantities(len(rows), names, columns)
    else:
        if labelled := options.format == "attributes":
            check_attributes(rows, names)
        lists = _from_cells(rows, names, labelled)
        _check_quotes(rows, lists["item"], options)
    lists["item"] = null_if_blank(lists["item"], rows)
    others = rows.without(spare_columns(list(rows.columns), options))
    return others.adding({options.asked(role)[0]: cells for role, cells in lists.items()}, [item])


def _check_quotes(rows: Rows, items: pa.Array, options: Options) -> None:
    """Refuse an open quote in ragged rows. Their shape can't show it, but its item then holds other cells."""
    if rows.separator and options.format == "wide":
        mark = re.escape(rows.separator)
        check_line_breaks(rows, items, rf"(?s){mark}.*[\r\n]|[\r\n].*{mark}|\n.*\n")


def _is_gathered(rows: Rows, options: Options) -> bool:
    """Whether the reader has made the lists of items itself, as those of sparse or ragged data do."""
    item, quantity = options.asked("item")[0], options.asked("quantity")[0]
    if item not in rows.columns or not is_list(rows.columns[item].type):
        return False
    others = [name for name in rows.columns if name not in (item, quantity)]
    return not others or not item_columns(others, options, rows.spans[0].source)


def from_quantities(count: int, names: Sequence[str], columns: Sequence[OneHotColumn]) -> Lists:
    """The lists of `count` baskets, from each item's rows and its quantities in them."""
    columns = [(rows.astype(np.int64, copy=False), quantities) for rows, quantities in columns]
    lengths = np.zeros(count, np.int64)
    for rows, _ in columns:
        tally(rows, lengths)
    offsets = offsets_of(lengths)
    kind = np.int8 if all(quantities.dtype in (np.bool_, np.int8) for _, quantities in columns) else np.float64
    free, codes, amounts = offsets[:-1].copy(), np.empty(offsets[-1], np.int32), np.ones(offsets[-1], kind)
    for code, (rows, quantities) in enumerate(columns):
        if len(others := np.flatnonzero(quantities != 1)):
            amounts[free[rows[others]]] = quantities[others]
        deal(rows, code, free, codes)
    items = pa.DictionaryArray.from_arrays(to_arrow(codes), strings(names), safe=False)
    return {"item": lists_of(offsets, items), "quantity": lists_of(offsets, to_arrow(amounts))}


def null_if_blank(lists: pa.Array, rows: Rows) -> pa.Array:
    """The lists, with null for each empty row of a text file or a sheet. Any other empty list is an empty basket."""
    blank = np.flatnonzero(np.diff(to_numpy(lists.offsets)) == 0)
    for name, cells in rows.columns.items():
        if len(blank) and not (name in rows.untyped and pa.types.is_dictionary(cells.type)):  # a folder's name
            blank = blank[~filled(cells.take(to_arrow(blank)))] if name in rows.untyped else blank[:0]
    if not len(blank):
        return lists
    there = np.ones(len(lists), np.bool_)
    there[blank] = False
    return lists_of(to_numpy(lists.offsets), lists.values, there)


def _from_cells(rows: Rows, names: Sequence[str], labelled: bool) -> Lists:
    """An item for each filled cell: its text, or `column=text`."""
    columns = [_texts(rows, name, labelled and name in rows.untyped) for name in names]
    texts = [
        pc.binary_join_element_wise(strings([f"{name}="])[0], coded.values, strings([""])[0])
        if labelled
        else coded.values
        for name, coded in zip(names, columns, strict=True)
    ]
    shared = distinct(pa.nulls(0, TEXT), *texts)
    tables = split(np.where(shared.missing, np.int32(-1), shared.positions), list(map(len, texts)))
    cells = np.empty((len(names), len(rows)), np.int32)
    for coded, table, codes in zip(columns, tables, cells, strict=True):
        look_up(coded.positions, 0, table, codes)
    codes, offsets = cells.T.ravel(), np.arange(len(rows) + 1) * len(names)
    if shared.values.null_count:
        codes, offsets = codes[codes >= 0], offsets_of(np.count_nonzero(cells >= 0, axis=0))
    return {"item": lists_of(offsets, pa.DictionaryArray.from_arrays(to_arrow(codes), shared.values, safe=False))}


def as_text(rows: Rows, name: str, cells: pa.Array | None = None) -> pa.Array:
    """The column, or these cells of it, cast to text. An error names the column if that fails."""
    try:
        return decoded(rows.columns[name] if cells is None else cells).cast(TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(
            f"The column {name} of {rows.spans[0].source} holds {rows.columns[name].type} that is no UTF-8 text, so "
            "it can't name items. Name another with --item, or in a table of several leave it out with --ignore."
        ) from None


def _texts(rows: Rows, name: str, untyped: bool) -> Coded:
    """The column's cells as coded text. A whole number reads alike in every block, even where it became a float."""
    coded = encode(rows.columns[name], untyped=False)
    texts = as_text(rows, name, coded.values)
    if pa.types.is_decimal(coded.values.type):
        texts = pc.replace_substring_regex(texts, r"(\.\d*[1-9])0+$|\.0+$", r"\1")
    elif untyped:
        texts = pc.replace_substring_regex(texts, r"^(-?\d+)\.0$", r"\1")
    return Coded(coded.positions, texts)


def _quantities(rows: Rows, name: str, numbers: Numbers) -> OneHotColumn:
    """The rows whose cell isn't false, empty or 0, and their quantities."""
    column = rows.columns[name]
    values = flags(column) if pa.types.is_boolean(column.type) else _numbers(rows, name, numbers)
    holders = np.flatnonzero(values.astype(np.bool_, copy=False))
    return holders, values[holders]


def _numbers(rows: Rows, name: str, numbers: Numbers) -> np.ndarray:
    column = decoded(rows.columns[name])
    if not is_text(column.type):
        values = numbers.of(rows, name)
        return np.where(np.isnan(values), 0, values) if values.dtype.kind == "f" else values
    if (digits := _digits(column)) is not None:
        return digits
    coded = distinct(column)
    words = pc.utf8_lower(pc.utf8_trim_whitespace(coded.values))
    yes, no = (flags(pc.is_in(words, value_set=strings(known))) for known in (_YES, _NO))
    values = yes[coded.positions]
    if not len(others := np.flatnonzero((filled(words) & ~yes & ~no)[coded.positions])):
        return values
    quantities = numbers.of(rows.without(rows.columns.keys() - {name}).take(others), name)
    if len(bad := others[np.isnan(quantities)]):
        raise InputError(
            f"{rows.place(bad[0], name)}: {shown(column, bad[0])} is neither true, false nor a quantity. "
            "If the column is no item, name it with --transaction or --customer, or leave it out with --ignore."
        )
    values = values.astype(np.float64)
    values[others] = quantities
    return values


def _digits(column: pa.Array) -> np.ndarray | None:
    """The numbers of a column of text that has one digit in each cell, which needs no parsing, or else None."""
    offsets, text = text_buffers(column)
    if column.null_count or offsets[-1] - offsets[0] != len(column) or (offsets[1:] == offsets[:-1]).any():
        return None
    digits = text[offsets[0] : offsets[-1]] - np.uint8(ord("0"))
    return digits if digits.max(initial=0) <= 9 else None


# ----------------------------------------------------------------------------------------------------------------------
# Cells that hold several items, such as `tea, mug` or `['tea', 'mug']`, as lists.

# A collection as Python, JSON, R and SQL print one. "[new] tea, mug [XL]" doesn't match.
_COLLECTION = r"""(?s)^(?:\[[^\[\]]*\]|\{[^{}]*\}|\(\)|[\[({]\s*(?:'.*'|".*"),?\s*[\])}])$"""
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_MISSING = "None|null|NULL|nan"
_BREAK = "\x1f"  # ASCII's unit separator
# Counts as in "2 x Tea" and "Tea x 2". In "4 x 6 frame" and "frame 4 x 6" the numbers are a size, and don't match.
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
    more_names = (names[at] for name in options.asked("name")[1:] if (at := find(name, names)) is not None)
    split = dict.fromkeys([*found.values(), *more_names])
    lists = {name: split_cells(as_text(rows, name), options.item_separator) for name in split}
    items = lists[found["item"]] = null_if_blank(lists[found["item"]], rows)
    if rows.separator:
        check_line_breaks(rows, items, r"[\r\n]")
    if not options.counts_in_cells:
        return rows.adding(lists, lists)
    lists[found["item"]], counts = _counted(items)
    return rows.adding(lists, lists).adding({COUNTS: counts})


def _is_about_items(role: str, options: Options) -> bool:
    """Whether this role's cells are split along with the items.

    A column that is only called `name` is more likely the buyer's, and one with another role describes the row.
    """
    if role == "item" or role in options.columns:
        return role not in VALUE_ROLES or not options.no_values
    taken = {folded(name) for names in options.columns.values() for name in names}
    return role != "name" and role not in taken and not options.no_values


def _counted(lists: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Split members such as `2 x Tea` into items and quantities. A member with no count has a quantity of 1."""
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


def split_cells(cells: pa.Array, separator: str) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.starts_with(cells, "frozenset(")).as_py():
        cells = pc.replace_substring_regex(cells, r"(?s)^frozenset\((.*)\)$", r"\1")
    if not (printed := _collections(cells)).any():
        return _members(cells, separator)
    if (printed | ~filled(cells)).all():
        return _split_collections(cells, separator.strip() or separator)
    parts = [split_cells(cells.take(to_arrow(np.flatnonzero(kind))), separator) for kind in (printed, ~printed)]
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


# ----------------------------------------------------------------------------------------------------------------------
# Choosing the conversion for a table's shape, and turning its lists into lines.


def reshape(rows: Rows, options: Options, numbers: Numbers, needed: Collection[str] | None = None) -> Rows:
    """The same rows, with one item or one list of items each. Of a struct, only the `needed` fields stay."""
    if options.spread:
        return from_spread(flattened(rows), options, numbers)
    rows = _unwrapped(flattened(rows, needed), options)
    return from_separated(rows, options) if options.item_separator else rows


def _unwrapped(rows: Rows, options: Options) -> Rows:
    """A row that holds a list of transactions, as in {"orders": [...]}, becomes a row for each of them."""
    names = list(rows.columns)
    key, item = (find(options.asked(role)[0], names) for role in ("transaction", "item"))
    if (
        key is None
        or item is None
        or not 0 < _depth(rows.columns[names[key]].type) < _depth(rows.columns[names[item]].type)
    ):
        return rows
    root = names[key].rpartition(".")[0]
    return records_of(rows, root) if names[item].startswith(f"{root}.") else rows


def records_of(rows: Rows, root: str) -> Rows:
    """A row for each struct in the lists that are called `root`."""
    lists = {name: cells for name, cells in rows.columns.items() if name.startswith(f"{root}.") and is_list(cells.type)}
    repeated = rows.without(lists).take(np.repeat(np.arange(len(rows)), _lengths(next(iter(lists.values())))))
    return repeated.adding({name: plain(cells.flatten()) for name, cells in lists.items()})


def _depth(kind: pa.DataType) -> int:
    return 1 + _depth(kind.value_type) if is_list(kind) else 0


def from_lists(rows: Rows, item: str) -> Rows:
    """A row for each member of the lists, which repeats the row's other cells.

    An empty list is a transaction with no item. It gets a row with no item, which `EMPTY_BASKET` marks.
    """
    lists = {name: column for name, column in rows.columns.items() if is_list(column.type)}
    if not lists:
        return rows
    if item not in lists:
        raise InputError(f"The column {next(iter(lists))} holds lists, and {item} doesn't. Name it with --item.")
    lengths = _lengths(lists[item])
    for name, column in lists.items():
        if len(bad := np.flatnonzero(_lengths(column) != lengths)):
            raise InputError(
                f"{rows.place(bad[0], name)}: the list has {_lengths(column)[bad[0]]} values for "
                f"{lengths[bad[0]]} items. Give one for each item."
            )
    empty = present(lists[item]) & (lengths == 0)
    members = {name: plain(column.flatten()) for name, column in lists.items()}
    owners = np.repeat(np.arange(len(rows)), lengths + empty)
    if empty.any():
        real = ~empty[owners]
        members = {name: cells.take(to_arrow(np.cumsum(real) - 1, real)) for name, cells in members.items()}
        members[EMPTY_BASKET] = to_arrow(empty[owners].view(np.int8))
    return rows.without(lists).take(owners).adding(members)


def _lengths(lists: pa.Array) -> Counts:
    return np.where(present(lists), to_numpy(pc.list_value_length(lists)), 0)
