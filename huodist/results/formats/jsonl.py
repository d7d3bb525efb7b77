"""Results as JSON Lines: an object for each row."""

import json
from collections.abc import Generator, Iterable

import pyarrow as pa

from huodist.results.formats.lines import concatenated, json_parts, lines_of


def jsonl_text(batches: Iterable[pa.RecordBatch], threads: int) -> Generator[pa.Buffer]:
    return lines_of(_lines, batches, threads)


def _lines(batch: pa.RecordBatch) -> pa.StringArray:
    parts = []
    for name in batch.schema.names:
        parts += [",", json.dumps(name), ":", *json_parts(batch[name])]
    return concatenated(["{", *parts[1:], "}\n"])
