"""The columns of `--within`, which give each transaction one code."""

import pyarrow as pa
import pytest

import huodist

LINES = pa.table({
    "transaction": [1, 1, 2, 2, 3, 4, 4],
    "item": list("abababc"),
    "store": ["N", "N", None, "S", None, "S", "N"],
    "till": [1, 1, 2, 2, None, 1, 1],
})  # fmt: skip


def within_of(data):
    ids = [*data.column_ids["within"].to_pylist(), None]
    return [ids[code] for code in data.whole().columns["within"]]


def test_a_transaction_takes_the_lowest_known_value_of_its_lines():
    assert within_of(huodist.read(LINES, within="store", no_values=True)) == ["N", "S", None, "N"]


def test_several_columns_count_by_their_combinations():
    data = huodist.read(LINES, within=["store", "till"], no_values=True, where="item != c")
    assert within_of(data) == ["N|1", "S|2", None, "S|1"]


def test_a_converted_file_keeps_the_column(tmp_path):
    huodist.convert(LINES, output=tmp_path / "lines.parquet", within="store", no_values=True)
    assert within_of(huodist.read(tmp_path / "lines.parquet", within="within")) == ["N", "S", None, "N"]


def test_an_unknown_column_is_named():
    with pytest.raises(huodist.InputError, match="--within"):
        huodist.read(LINES, within="shop")
