"""Matrices of NumPy and SciPy and sparse frames of pandas, as tables of lists. Sparse data stays sparse."""

from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.input.lines.spread import from_quantities
from huodist.input.lines.strays import Entries, check_onehot
from huodist.input.parse.rows import Rows, Span
from huodist.input.plan.item_columns import item_columns
from huodist.input.plan.options import Options
from huodist.model.arrays import lists_of, offsets_of, to_arrow


def is_matrix(data: Any, options: Options) -> bool:
    """Whether the data is a numeric matrix. An array of text, or of ids with `format="baskets"`, is baskets."""
    if type(data).__module__.startswith("scipy.sparse"):
        return True
    is_numeric = isinstance(data, np.ndarray) and data.ndim >= 2 and data.dtype.kind in "biuf"
    return is_numeric and options.format not in ("baskets", "wide")


def as_matrix(rows: list, options: Options) -> np.ndarray | None:
    """The lists as a matrix, if they hold only 0 and 1. With three cells or more, they can hardly be baskets."""
    first = rows[0] if rows and isinstance(rows[0], list | tuple | np.ndarray) else ()
    if options.format not in (None, "onehot") or len(first) < (1 if options.format else 3):
        return None
    if all(isinstance(cell, Real | np.bool_) and (options.format or cell in (0, 1)) for cell in first):
        with suppress(ValueError, TypeError):
            matrix = np.array(rows, np.float64)
            if options.format or (np.isin(matrix, (0, 1)).all() and 0 < matrix.mean() < 1):
                return matrix
    return None


def from_matrix(matrix: Any, options: Options) -> pa.Table:
    """A row is a transaction, and an item is a column's number, from 0."""
    if options.format not in (None, "onehot") or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError("A matrix is read as a one-hot table, so give real numbers in two dimensions, and no format.")
    if isinstance(matrix, np.ndarray):
        matrix = np.asarray(np.ma.filled(matrix, 0))
        cells = np.flatnonzero(matrix.astype(np.bool_, copy=False))
        offsets = np.searchsorted(cells, np.arange(len(matrix) + 1) * matrix.shape[1])
        items, quantities = cells % max(matrix.shape[1], 1), matrix.ravel()[cells]
    else:
        rows = matrix.tocsr()
        offsets, items, quantities = rows.indptr, rows.indices[: rows.nnz], rows.data[: rows.nnz]
    kept = _is_bought(quantities)
    if (
        isinstance(matrix, np.ndarray)
        and options.format is None
        and len(odd := np.flatnonzero(kept & (quantities != 1)))
    ):
        raise InputError(
            f"Row {np.searchsorted(offsets, odd[0], 'right')} of the matrix holds {quantities[odd[0]]}, and not only 0 "
            'and 1. Give format="onehot" if its cells are quantities, or format="baskets" if they are ids of items.'
        )
    if options.ignore:
        if unknown := [name for name in options.ignore if not (name.isdecimal() and int(name) < matrix.shape[1])]:
            raise InputError(f"The matrix has no column {unknown[0]} (for --ignore). Its columns go by number from 0.")
        kept &= ~np.isin(items, list(map(int, options.ignore)))
    if not kept.all():
        offsets, items, quantities = offsets_of(kept)[offsets], items[kept], quantities[kept]
    quantities = quantities if quantities.dtype == np.float32 else quantities.astype(np.float64, copy=False)
    lists = {"item": lists_of(offsets, to_arrow(items)), "quantity": lists_of(offsets, to_arrow(quantities))}
    return pa.table({options.asked(role)[0]: cells for role, cells in lists.items()})


def split_sparse(frame: Any, options: Options, label: str) -> tuple[list[int], dict[str, pa.Array]] | None:
    """A sparse one-hot frame in two parts, or None for any other frame.

    The parts are the positions of the columns that hold no items, and the items and quantities as lists.
    """
    names = list(map(str, frame.columns))
    if options.format != "onehot" or len(set(names)) < len(names) or not any(map(_is_sparse, frame.dtypes)):
        return None
    items = set(item_columns(names, options, label))
    columns = {str(name): column for name, column in frame.items() if str(name) in items}
    if not all(getattr(column.dtype, "kind", "O") in "biuf" for column in columns.values()):
        return None
    entries = [_entries(column) for column in columns.values()]
    check_onehot(Rows({}, (Span(label, 1, len(frame)),)), list(columns), entries)
    lists = from_quantities(len(frame), list(columns), entries)
    others = [at for at, name in enumerate(names) if name not in items]
    return others, {options.asked(role)[0]: cells for role, cells in lists.items()}


def _entries(column: Any) -> Entries:
    if _is_sparse(column.dtype) and not _is_bought(np.array(column.dtype.fill_value, np.float64)):
        rows, quantities = column.array.sp_index.to_int_index().indices, column.array.sp_values
    else:
        rows, quantities = np.arange(len(column)), column.to_numpy(np.float64, na_value=0)
    kept = _is_bought(quantities)
    return rows[kept], quantities[kept]


def _is_sparse(dtype: Any) -> bool:
    return hasattr(dtype, "fill_value")


def _is_bought(quantities: np.ndarray) -> np.ndarray:
    return (quantities != 0) & (quantities == quantities)
