"""Transactions as clean Parquet or CSV, or as text that SPMF accepts."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from operator import or_

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from huodist.database.partition import AnyPartition, Partition
from huodist.database.transactions import Transactions
from huodist.errors import InputError
from huodist.model.arrays import Counts, is_text, short_offsets, strings, to_arrow, to_numpy
from huodist.model.rows import EMPTY_BASKET, EMPTY_BASKET_LINE
from huodist.model.spelling import flat_ids, guarded, has_formula
from huodist.results.parquet import write_dataset
from huodist.results.text_formats import bytes_of, concatenated, each_distinct, joined, plain
from huodist.runtime.runner import Runner
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.writing import check_output, whole_file

ENDINGS = (".parquet", ".csv", ".txt")

_BATCH_LINES = 2**19
_JAVA_INT = 2**31 - 1


def check_transactions_output(location: Location, inputs: Iterable[str] = ()) -> None:
    """Refuse an output that has no known ending, that can't be written, or that is an input."""
    if not location.is_folder_path and not location.name.lower().endswith(ENDINGS):
        raise InputError(f"--output {location} must end in {', '.join(ENDINGS)}, or / for a Parquet dataset.")
    check_output(location, inputs)


def write_transactions(transactions: Transactions, location: Location, runner: Runner) -> None:
    """Write the transactions in the format that the location's ending names. Read back, they give the same patterns."""
    transactions.require_all_lines("convert")
    transactions.items.refuse_levels("convert")
    check_transactions_output(location, transactions.origin.sources)
    name, any_empty = location.name.lower(), transactions.total("write", _has_empty, runner, or_)
    if location.is_folder_path:
        # Whoever loads a partition writes it, so on a cluster the workers do.
        tables, tasks = partial(_tables_of_partition, transactions, any_empty), len(transactions.partitions)
        runner = transactions.runner_for(runner)
        write_dataset(location, "write", tables, tasks, "{:05}-{:05}", runner, driver_may_write=True)
        return
    with whole_file(location) as stream:
        if name.endswith(".txt"):
            _write_spmf(stream, transactions)
        elif name.endswith(".csv"):
            from pyarrow.csv import CSVWriter

            _write_tables(
                CSVWriter, stream, map(_without_formulas, _tables(transactions, any_empty, transactions.partitions))
            )
        else:
            _write_tables(pq.ParquetWriter, stream, _tables(transactions, any_empty, transactions.partitions))


def _tables_of_partition(transactions: Transactions, any_empty: bool, partition: int) -> Iterator[pa.Table]:
    return _tables(transactions, any_empty, [transactions.partitions[partition]])


def _has_empty(partition: Partition) -> bool:
    return not partition.lengths.all()


def _write_tables(writer_type: type, stream: pa.NativeFile, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    with writer_type(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _batches(parts: Iterable[AnyPartition]) -> Iterator[Partition]:
    """The partitions, cut between transactions into batches of lines. Even an empty partition gives a batch."""
    for part in parts:
        yield from part.load().cut(1 + part.entries // _BATCH_LINES)


def _tables(transactions: Transactions, any_empty: bool, parts: Iterable[AnyPartition]) -> Iterator[pa.Table]:
    valued = _has_values(transactions)
    for batch in _batches(parts):
        owners, items, values = _lines(batch)
        item = to_arrow(items, items >= 0)
        columns = {
            "transaction": flat_ids(batch.ids).take(to_arrow(owners)),
            "item": transactions.item_ids.take(item),
        }
        if transactions.names is not None:
            columns["name"] = transactions.names.take(item)
        if valued:
            whole = transactions.decimals == 0
            columns["utility"] = to_arrow(values.astype(np.int64) if whole else values / transactions.unit)
        for role in ("customer", "within"):
            if role in transactions.column_ids:
                codes = batch.columns[role][owners]
                columns[role] = transactions.column_ids[role].take(to_arrow(codes, codes >= 0))
        if batch.segments is not None and transactions.segment_ids is not None:
            columns["segment"] = transactions.segment_ids.take(to_arrow(batch.segments[owners]))
        if batch.times is not None:
            times = batch.times[owners]
            columns["time"] = to_arrow(times, ~np.isnat(times.view("datetime64[us]"))).view(pa.timestamp("us"))
        if any_empty:
            columns[EMPTY_BASKET] = to_arrow((batch.lengths == 0)[owners].view(np.int8))
        yield pa.table(columns)


def _lines(batch: Partition) -> tuple[Counts, np.ndarray, np.ndarray]:
    """Each line's transaction, item and value. An unlisted value, and an empty basket, get a line with the item -1."""
    owners = batch.per_entry(np.arange(len(batch)))
    unlisted = np.zeros(len(batch)) if batch.unlisted is None else batch.unlisted
    if not len(more := np.flatnonzero((unlisted != 0) | (batch.lengths == 0))):
        return owners, batch.items, batch.values
    ends = batch.offsets[more + 1]
    return (
        np.insert(owners, ends, more),
        np.insert(batch.items, ends, -1),
        np.insert(batch.values, ends, unlisted[more]),
    )


def _has_values(transactions: Transactions) -> bool:
    """Whether to write values. If the input had none, they count mentions, and matter only if one is above 1."""
    origin = transactions.origin
    return not origin.unnamed_values and (origin.has_values or transactions.amounts.largest > 1)


def _without_formulas(table: pa.Table) -> pa.Table:
    """Guard names against being read as formulas, and refuse ids that could be.

    Reading removes the guard from a name. An id with an apostrophe added would be another id.
    """
    for at, (name, cells) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if name == "name":
            table = table.set_column(at, name, each_distinct(guarded, cells.combine_chunks()))
        elif is_text(cells.type) and len(formulas := (ids := cells.unique()).filter(has_formula(ids))):
            raise InputError(
                f"A spreadsheet could find a formula in the id {formulas[0].as_py()!r} in a CSV file. "
                "Write .parquet instead."
            )
    return table


def _write_spmf(stream: pa.NativeFile, transactions: Transactions) -> None:
    numbers, header = _spmf_items(transactions)
    stream.write(header)
    if (valued := _has_values(transactions)) and transactions.decimals:
        stream.write(f"# The utilities are the input's, times {transactions.unit:.0f}.\n".encode())
    for batch in filter(len, _batches(transactions.partitions)):
        starts = to_arrow(short_offsets(batch.offsets))
        parts = [_spaced(starts, numbers[batch.items])]
        if valued:
            totals = _spmf_totals(batch, transactions)
            parts += [":", plain(to_arrow(totals)), ":", _spaced(starts, batch.values.astype(np.int64))]
        lines = concatenated([*parts, "\n"])
        if not batch.lengths.all():
            lines = pc.replace_substring_regex(lines, "^(:0:)?\n", f"{EMPTY_BASKET_LINE}\n")
        stream.write(bytes_of(lines))


def _spaced(starts: pa.Array, numbers: np.ndarray) -> pa.Array:
    return joined(pa.ListArray.from_arrays(starts, to_arrow(numbers)), " ", plain)


def _spmf_items(transactions: Transactions) -> tuple[np.ndarray, bytes | pa.Buffer]:
    """Each item's SPMF number, and the header lines that name the items.

    Ids that SPMF can't take as numbers are replaced by 1, 2, ..., and are then kept in the names.
    """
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


def _spmf_totals(batch: Partition, transactions: Transactions) -> Counts:
    """The sums of the positive values, which is what SPMF's own files with negative values state."""
    fix = "Round the values first, or write .parquet instead."
    if transactions.decimals is None:
        raise InputError(f"SPMF needs whole utilities, and no power of ten makes these whole. {fix}")
    totals = batch.per_transaction(np.add, np.maximum(batch.values, 0))
    if batch.unlisted is not None:
        totals += np.maximum(batch.unlisted, 0)
    if (largest := max(totals.max(initial=0), -batch.values.min(initial=0))) > _JAVA_INT:
        raise InputError(
            f"In whole units of {1 / transactions.unit:g} an amount is {largest:,.0f}, "
            f"and SPMF holds at most {_JAVA_INT:,}. {fix}"
        )
    return totals.astype(np.int64)
