"""The formats of a result file, which its ending picks."""

from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import PurePath

import pyarrow as pa

from huodist.errors import InputError
from huodist.model.about import About
from huodist.model.options import check
from huodist.results.parquet import write_parquet
from huodist.runtime.memory import usable_cores
from huodist.runtime.storage.location import Location
from huodist.runtime.storage.writing import check_output, whole_file

Batches = Callable[[], Iterable[pa.RecordBatch]]

STREAMED = (".parquet", ".csv", ".jsonl", ".txt")  # these are written batch by batch, so any number of rows fits
ENDINGS = (*STREAMED, ".xlsx")


def ending_of(location: Location) -> str:
    return PurePath(location.name).suffix.lower()


def check_result_output(location: Location, inputs: Iterable[str] = (), long: bool = False) -> None:
    """Refuse an output that has no known ending, that can't be written, or that is an input."""
    if not location.is_folder_path and ending_of(location) not in ENDINGS:
        raise InputError(
            f"--output {location} has no known ending. End it in {', '.join(ENDINGS)}, "
            "or in / for a folder of Parquet parts."
        )
    ending = None if location.is_folder_path else ending_of(location)
    if long and ending == ".txt":
        raise InputError("SPMF text has a line for each pattern, so it takes no --long. Write .csv, or leave it out.")
    if ending == ".xlsx":
        from huodist.results.xlsx import check_workbook

        check_workbook()
    check_output(location, inputs)


def write_file(location: Location, schema: pa.Schema, batches: Batches, about: About, threads: int | None) -> None:
    """Write a file of these rows, whole or not at all."""
    with whole_file(location) as stream:
        if ending_of(location) == ".parquet":
            write_parquet(stream, schema, batches(), about)
        else:
            write_text(stream.write, ending_of(location), schema, batches, about, threads)


def write_text(
    write: Callable[[pa.Buffer], object],
    ending: str,
    schema: pa.Schema,
    batches: Batches,
    about: About,
    threads: int | None,
) -> None:
    """Hand the rows to `write` in a text format, piece by piece."""
    # Imported here, so that a run that writes Parquet doesn't pay for them.
    from huodist.results.text_formats import csv_text, jsonl_text, spmf_text

    threads = check("threads", threads) or usable_cores()
    if ending == ".csv":
        pieces = csv_text(schema, batches(), threads)
    elif ending == ".jsonl":
        pieces = jsonl_text(batches(), threads)
    else:
        pieces = spmf_text(schema, batches, about, threads)
    with closing(pieces):
        for piece in pieces:
            write(piece)
