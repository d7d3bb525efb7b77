"""Writing a result to a file or a folder, in the form that was asked for."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from huodist.display.showable import ResultLike, with_details
from huodist.model.columns import sides_of
from huodist.model.measures import MEASURES, measures_in
from huodist.results.folder import write_folder
from huodist.results.formats.endings import check_result_output, ending_of, write_file
from huodist.results.long import long_batches, long_schema
from huodist.runtime.progress import current_watcher, phase
from huodist.storage import Location, whole_file


def write_result(result: ResultLike, location: Location, long: bool, threads: int | None) -> None:
    """Write the rows, whole or not at all."""
    check_result_output(location, result.about.origin.sources, long)
    schema = long_schema(result.schema) if long else result.schema
    batches = partial(_watched, result, long)
    with phase("write"):
        if location.is_folder_path:
            write_folder(location, schema, batches(), result.about, result.ordered)
        elif ending_of(location) == ".xlsx":
            _write_workbook(result, location, long)
        else:
            write_file(location, schema, batches, result.about, threads)


def _watched(result: ResultLike, long: bool) -> Iterator[pa.RecordBatch]:
    """The batches to write. Drawing them advances the progress bar."""
    if long:
        yield from long_batches(_watched(result, False))
        return
    done = 0
    for batch in result.encoded_batches():
        yield batch
        done += len(batch)
        current_watcher().advance("write", done / max(len(result), 1))


def _write_workbook(result: ResultLike, location: Location, long: bool) -> None:
    from huodist.results.formats.xlsx import check_workbook, workbook

    check_workbook(len(result))
    table = pa.Table.from_batches((batch.cast(result.schema) for batch in result.encoded_batches()), result.schema)
    if long:
        check_workbook(sum(len(lists.flatten()) for side in sides_of(table.schema) for lists in table[side].chunks))
    table = _with_every_measure(table, result)
    if long:
        table = pa.Table.from_batches(long_batches(table.to_batches()), long_schema(table.schema))
    content = workbook(table, result.about)
    with whole_file(location) as stream:
        stream.write(content)


def _with_every_measure(table: pa.Table, result: ResultLike) -> pa.Table:
    """The items and the segment, and then the measures that the rows have or the data can still give."""
    detailed = with_details(table, result, np.arange(len(table)))
    measures = [
        measure.name
        for measure in measures_in(detailed.column_names)
        if measure.name in table.column_names or measure.needs != "values" or result.about.origin.has_values
    ]
    return detailed.select([name for name in table.column_names if name not in MEASURES] + measures)
