"""Results as Parquet."""

from base64 import b64encode
from collections.abc import Iterable
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq

from huodist.model.about import About
from huodist.model.columns import decoded
from huodist.model.kinds import is_list
from huodist.results import metadata
from huodist.results.formats.overlap import overlapped


def write_parquet(
    stream: pa.NativeFile, schema: pa.Schema, batches: Iterable[pa.RecordBatch], about: About | None = None
) -> None:
    """Write a row group for each batch, and record what the rows answer."""
    filled = filter(len, batches)
    first = next(filled, pa.RecordBatch.from_struct_array(pa.nulls(0, pa.struct(schema))))
    record = {} if about is None else {metadata.KEY: metadata.encode(about)}
    # Readers take their types from this entry. Arrow's own would make categories of encoded text.
    record[b"ARROW:schema"] = b64encode(decoded(schema).with_metadata(record).serialize()).decode()
    with _writer(stream, first.schema) as writer:
        writer.add_key_value_metadata(record)
        for _ in overlapped(writer.write_batch, chain([first], filled), threads=1):
            pass


def _writer(stream: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    lists = [field.name for field in schema if is_list(field.type)]
    scalars = [field for field in schema if field.name not in lists]
    # Floats are mostly distinct, so a dictionary of them takes long to build and saves nothing.
    repetitive = [field.name for field in scalars if not pa.types.is_floating(field.type)]
    return pq.ParquetWriter(
        stream,
        schema,
        use_dictionary=[f"{name}.list.element" for name in lists] + repetitive,
        write_statistics=[field.name for field in scalars],
        store_schema=False,
    )


def read_parquet(file: pa.NativeFile, source: object) -> tuple[pa.Table, About | None]:
    """The rows, and what they answer if the file records it."""
    parquet = pq.ParquetFile(file)
    record = (parquet.metadata.metadata or {}).get(metadata.KEY)
    about = None if record is None else metadata.decode(record, source)
    return parquet.read(), about
