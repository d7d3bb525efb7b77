"""The long form of a result: a row for each item, which is what BI tools and pivot tables take."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from huodist.errors import InputError
from huodist.model.arrays import strings, to_arrow, to_numpy
from huodist.model.columns import NAMES_OF, decoded, kind_of, sides_of

_NUMBERS = {"patterns": "pattern", "rules": "rule"}  # other kinds have several rows for a pattern, and get "row"


def is_long(schema: pa.Schema) -> bool:
    return "item" in schema.names and schema.names[0] in (*_NUMBERS.values(), "row")


def long_schema(schema: pa.Schema) -> pa.Schema:
    """The number of the row, an item in the place of the lists, and the other columns as they were."""
    if not sides_of(schema):
        raise InputError("These rows have one item each already. Leave out --long.")
    return decoded(_lengthened(pa.RecordBatch.from_struct_array(pa.nulls(0, pa.struct(schema))), 1).schema)


def long_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    first = 1
    for batch in batches:
        yield _lengthened(batch, first)
        first += len(batch)


def _lengthened(batch: pa.RecordBatch, first: int) -> pa.RecordBatch:
    sides = sides_of(batch.schema)
    owners = [np.repeat(np.arange(len(batch)), np.diff(to_numpy(batch[side].offsets))) for side in sides]
    order = np.argsort(np.concatenate(owners), kind="stable")
    rows = np.concatenate(owners)[order]
    columns = {_NUMBERS.get(kind_of(batch.schema), "row"): to_arrow(rows + first)}
    if len(sides) > 1:
        columns["side"] = strings(sides).take(to_arrow((order >= len(owners[0])).astype(np.int8)))
    lists = {"item": sides, "name": tuple(NAMES_OF[side] for side in sides)}
    for name, sources in lists.items():
        if sources[0] in batch.schema.names:
            columns[name] = pa.concat_arrays([batch[source].flatten() for source in sources]).take(to_arrow(order))
    others = [name for name in batch.schema.names if name not in (*lists["item"], *lists["name"])]
    return pa.record_batch(columns | {name: batch[name].take(to_arrow(rows)) for name in others})
