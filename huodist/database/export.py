"""Transactions as clean Parquet or CSV, or as text that SPMF accepts."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Counts, strings, to_arrow, to_numpy
from huodist.results.formats.lines import bytes_of, concatenated, joined, plain
from huodist.storage import Location, check_output, create_folder, whole_file

ENDINGS = (".parquet", ".csv", ".txt")

_BATCH_LINES = 2**19
_JAVA_INT = 2**31 - 1
_FORMULA = r"^([=+\-@])"


def check_transactions_output(location: Location, inputs: Iterable[str] = ()) -> None:
    """Refuse an output that has no known ending, that can't be written, or that is an input."""
    if not location.is_folder_path and not location.name.lower().endswith(ENDINGS):
        raise InputError(f"--output {location} must end in {', '.join(ENDINGS)}, or / for a Parquet dataset.")
    check_output(location, inputs)


def write_transactions(transactions: Transactions, location: Location) -> None:
    """Write the format that the ending names. Read back, it gives the same patterns."""
    check_transactions_output(location, transactions.origin.sources)
    name, transactions = location.name.lower(), _with_plain_ids(transactions)
    if location.is_folder_path:
        _write_dataset(transactions, location)
        return
    with whole_file(location) as stream:
        if name.endswith(".txt"):
            _write_spmf(stream, transactions)
        elif name.endswith(".csv"):
            from pyarrow.csv import CSVWriter

            _write_tables(CSVWriter, stream, _tables(_without_formulas(transactions)))
        else:
            _write_tables(pq.ParquetWriter, stream, _tables(transactions))


def _write_dataset(transactions: Transactions, folder: Location) -> None:
    create_folder(folder)
    with ExitStack() as parts:  # they all appear at the end, so a stopped run leaves no part of the data
        for number, table in enumerate(_tables(transactions)):
            pq.write_table(table, parts.enter_context(whole_file(folder / f"part-{number:05}.parquet")))


def _write_tables(writer_type: type, stream: pa.NativeFile, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    with writer_type(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _ranges(transactions: Transactions) -> Iterator[tuple[int, int]]:
    """Whole transactions with about a batch of entries. There is always one range, if only an empty one."""
    cuts = np.searchsorted(transactions.offsets, np.arange(_BATCH_LINES, len(transactions.items), _BATCH_LINES))
    return pairwise([0, *sorted(set(cuts.tolist()) - {len(transactions)}), len(transactions)])


def _tables(transactions: Transactions) -> Iterator[pa.Table]:
    for first, last in _ranges(transactions):
        owners, items, values = _lines(transactions, first, last)
        owner, item = to_arrow(owners), to_arrow(items, items >= 0)
        columns = {"transaction": transactions.ids.take(owner), "item": transactions.item_ids.take(item)}
        if transactions.names is not None:
            columns["name"] = transactions.names.take(item)
        if _has_values(transactions):
            whole = transactions.decimals == 0
            columns["utility"] = to_arrow(values.astype(np.int64) if whole else values / transactions.unit)
        if transactions.customers is not None:
            buyers, known = transactions.customers[owners], transactions.customer_ids
            numbered = to_arrow(buyers + 1, buyers >= 0)
            columns["customer"] = numbered if known is None else known.take(to_arrow(buyers, buyers >= 0))
        if transactions.segments is not None and transactions.segment_ids is not None:
            columns["segment"] = transactions.segment_ids.take(to_arrow(transactions.segments[owners]))
        yield pa.table(columns)


def _lines(transactions: Transactions, first: int, last: int) -> tuple[Counts, np.ndarray, np.ndarray]:
    """Each line's transaction, item and value. The value that no item has is a line with the item -1."""
    offsets = transactions.offsets[first : last + 1]
    entries = slice(offsets[0], offsets[-1])
    owners = np.repeat(np.arange(first, last), np.diff(offsets))
    items, values = transactions.items[entries], transactions.values[entries]
    if transactions.unlisted is None:
        return owners, items, values
    more = np.flatnonzero(transactions.unlisted[first:last])
    ends = offsets[more + 1] - offsets[0]
    return (
        np.insert(owners, ends, more + first),
        np.insert(items, ends, -1),
        np.insert(values, ends, transactions.unlisted[more + first]),
    )


def _with_plain_ids(transactions: Transactions) -> Transactions:
    """With the ids in one column. Where several make them, they are joined, and escaped so that no two meet."""
    if not pa.types.is_struct(transactions.ids.type):
        return transactions
    fields = (pc.replace_substring_regex(plain(field), r"([|\\])", r"\\\1") for field in transactions.ids.flatten())
    return replace(transactions, ids=concatenated([part for field in fields for part in ("|", field)][1:]))


def _has_values(transactions: Transactions) -> bool:
    """Whether values are worth writing. Counts of mentions are, once an item is mentioned twice."""
    if transactions.origin.unnamed_values:
        return False
    return transactions.origin.has_values or transactions.unlisted is not None or (transactions.values != 1).any()


def _without_formulas(transactions: Transactions) -> Transactions:
    """A spreadsheet would run such a cell. A name can take an apostrophe, but an id would be another id."""
    for ids in (transactions.item_ids, transactions.ids, transactions.customer_ids, transactions.segment_ids):
        if ids is not None and pa.types.is_string(ids.type):
            formulas = ids.filter(pc.match_substring_regex(ids, _FORMULA))
            if len(formulas):
                raise InputError(
                    f"A spreadsheet would take the id {formulas[0].as_py()!r} in a CSV file for a formula. "
                    "Write .parquet instead."
                )
    if transactions.names is None:
        return transactions
    return replace(transactions, names=pc.replace_substring_regex(transactions.names, _FORMULA, r"'\1"))


def _write_spmf(stream: pa.NativeFile, transactions: Transactions) -> None:
    numbers, header = _spmf_items(transactions)
    totals = _spmf_totals(transactions) if _has_values(transactions) else None
    stream.write(header)
    if totals is not None and transactions.decimals:
        stream.write(f"# The utilities are the input's, times {transactions.unit:.0f}.\n".encode())
    for first, last in _ranges(transactions) if len(transactions) else ():
        offsets = transactions.offsets[first : last + 1]
        entries, starts = slice(offsets[0], offsets[-1]), to_arrow((offsets - offsets[0]).astype(np.int32))
        parts = [_spaced(starts, numbers[transactions.items[entries]])]
        if totals is not None:
            values = _spaced(starts, transactions.values[entries].astype(np.int64))
            parts += [":", plain(to_arrow(totals[first:last])), ":", values]
        stream.write(bytes_of(concatenated([*parts, "\n"])))


def _spaced(starts: pa.Array, numbers: np.ndarray) -> pa.Array:
    return joined(pa.ListArray.from_arrays(starts, to_arrow(numbers)), " ", plain)


def _spmf_items(transactions: Transactions) -> tuple[np.ndarray, bytes | pa.Buffer]:
    """Each item's number, and the lines that name them. An id that gets a number stays in the name."""
    ids, names = transactions.item_ids, transactions.names
    numbers = to_numpy(ids) if pa.types.is_integer(ids.type) else None
    if numbers is None or numbers.min(initial=0) < 0 or numbers.max(initial=0) > _JAVA_INT:
        numbers, texts = np.arange(1, len(ids) + 1), plain(ids)
        both = texts if names is None else concatenated([names, " (", texts, ")"])
        names = both if names is None else pc.if_else(pc.equal(names, texts), texts, both)
    if names is None or not len(names):
        return numbers, b""
    lines = concatenated(
        ["@ITEM=", plain(to_arrow(numbers)), "=", pc.replace_substring_regex(names, r"\p{Cc}+", " "), "\n"]
    )
    return numbers, bytes_of(pa.concat_arrays([strings(["@CONVERTED_FROM_TEXT\n"]), lines]))


def _spmf_totals(transactions: Transactions) -> Counts:
    """The sums of the positive values, which is what SPMF's own files with negative values state."""
    fix = "Round the values first, or write .parquet instead."
    if transactions.decimals is None:
        raise InputError(f"SPMF needs whole utilities, and no power of ten makes these whole. {fix}")
    totals = transactions.per_transaction(np.add, np.maximum(transactions.values, 0))
    if transactions.unlisted is not None:
        totals += np.maximum(transactions.unlisted, 0)
    if (largest := max(totals.max(initial=0), -transactions.values.min(initial=0))) > _JAVA_INT:
        raise InputError(
            f"In whole units of {1 / transactions.unit:g} an amount is {largest:,.0f}, "
            f"and SPMF holds at most {_JAVA_INT:,}. {fix}"
        )
    return totals.astype(np.int64)
