"""Tables that spread a transaction over a row's columns, as the same rows with a list of items."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from huodist._kernels.group.numbering import look_up
from huodist._kernels.parse.transposing import deal, tally
from huodist.errors import InputError
from huodist.input.lines.strays import Entries, check_attributes, check_line_breaks, check_onehot
from huodist.input.parse.amounts import Numbers
from huodist.input.parse.cells import TEXT, decoded, filled, flags, shown, strings, text_buffers
from huodist.input.parse.ids import encode
from huodist.input.parse.ranking import Coded, distinct, split
from huodist.input.parse.rows import Rows
from huodist.input.plan.item_columns import item_columns, spare_columns
from huodist.input.plan.options import Options
from huodist.model.arrays import lists_of, offsets_of, to_arrow, to_numpy
from huodist.model.kinds import is_list, is_text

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
    """Ragged rows have no shape to show that a quote has swallowed some. Its item then holds other cells."""
    if rows.separator and options.format == "wide":
        mark = re.escape(rows.separator)
        check_line_breaks(rows, items, rf"(?s){mark}.*[\r\n]|[\r\n].*{mark}|\n.*\n")


def _is_gathered(rows: Rows, options: Options) -> bool:
    """A reader of sparse or ragged data gives the lists itself, and no other column of items."""
    item, quantity = options.asked("item")[0], options.asked("quantity")[0]
    if item not in rows.columns or not is_list(rows.columns[item].type):
        return False
    others = [name for name in rows.columns if name not in (item, quantity)]
    return not others or not item_columns(others, options, rows.spans[0].source)


def from_quantities(count: int, names: Sequence[str], columns: Sequence[Entries]) -> Lists:
    """`count` baskets, from each item's rows and its quantities in them."""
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
    """An empty list is a transaction, but an empty row of a text file or a sheet is none."""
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
    """The column, or these cells of it."""
    try:
        return decoded(rows.columns[name] if cells is None else cells).cast(TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InputError(
            f"The column {name} of {rows.spans[0].source} holds {rows.columns[name].type} that is no UTF-8 text, so "
            "it can't name items. Name another with --item, or in a table of several leave it out with --ignore."
        ) from None


def _texts(rows: Rows, name: str, untyped: bool) -> Coded:
    """A whole number reads alike in every block, also where gaps or fractions have made it a float."""
    coded = encode(rows.columns[name], untyped=False)
    texts = as_text(rows, name, coded.values)
    if pa.types.is_decimal(coded.values.type):
        texts = pc.replace_substring_regex(texts, r"(\.\d*[1-9])0+$|\.0+$", r"\1")
    elif untyped:
        texts = pc.replace_substring_regex(texts, r"^(-?\d+)\.0$", r"\1")
    return Coded(coded.positions, texts)


def _quantities(rows: Rows, name: str, numbers: Numbers) -> Entries:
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
    """The usual column of text, with one digit in each cell, needs no parsing."""
    offsets, text = text_buffers(column)
    if column.null_count or offsets[-1] - offsets[0] != len(column) or (offsets[1:] == offsets[:-1]).any():
        return None
    digits = text[offsets[0] : offsets[-1]] - np.uint8(ord("0"))
    return digits if digits.max(initial=0) <= 9 else None
