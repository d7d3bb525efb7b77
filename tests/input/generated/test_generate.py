from collections import Counter
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import huodist
from huodist.input.generated import databases


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(databases, "_BLOCK_LINES", 2000)


def baskets_of(table):
    return np.split(table["item"].to_numpy(), np.flatnonzero(np.diff(table["transaction"])) + 1)


@pytest.mark.parametrize(
    ("name", "items", "size"),
    [
        ("T10I4D2K", None, 2000),
        ("t2.5.i1.d1.5k", 100_000, 1500),
        ("T1I1D1", 1, 1),
        ("T5I5D300", 5, 300),
        ("T1I900D40", None, 40),
        ("T900I2D7", None, 7),
        ("A7V3D900", None, 900),
        ("A1V1D3", None, 3),
    ],
)
def test_every_transaction_is_there_with_distinct_items_in_order(small_blocks, name, items, size):
    table = huodist.generate(name, items=items)
    transactions, codes = table["transaction"].to_numpy(), table["item"].to_numpy()
    assert np.array_equal(np.unique(transactions), np.arange(size))
    assert np.all(np.diff(transactions.astype(np.int64) << 32 | codes) > 0)
    assert 0 <= codes.min() <= codes.max() < (items or 1000)


def test_utilities_are_the_papers():
    lines = huodist.generate("T10I4D20K").to_pandas()
    assert set(lines.quantity) == set(range(1, 11))
    assert lines.price.between(0.01, 10).all()
    assert lines.price.equals(lines.price.round(2))
    assert lines.groupby("item").price.nunique().max() == 1


def test_quest_data_resembles_the_standard_t10i4d100k():
    # The standard file has 870 items, lengths of 10.1 ± 3.7, and 385 and 27,532 itemsets at 1% and 0.1%.
    table = huodist.generate("T10I4D100K")
    lengths = np.bincount(table["transaction"])
    assert len(table["item"].unique()) == pytest.approx(870, rel=0.1)
    assert (lengths.mean(), lengths.std()) == pytest.approx((10.1, 3.7), rel=0.05)
    assert huodist.count(table, by="support", min_support="1%") == pytest.approx(385, rel=0.2)
    assert huodist.count(table, by="support", min_support="0.1%") == pytest.approx(27_532, rel=0.3)


@pytest.mark.parametrize("length", [3, 40, 700])
def test_baskets_have_about_t_items(length):
    table = huodist.generate(f"T{length}I2D500", items=100_000)
    assert table.num_rows / 500 == pytest.approx(length, rel=0.1, abs=0.5)


def test_dense_rows_have_one_value_of_each_attribute_and_attributes_are_correlated():
    rows = np.array(baskets_of(huodist.generate("A10V4D4K")))
    assert np.all(rows // 4 == np.arange(10))
    singles = Counter(rows.ravel())
    pairs = Counter(pair for row in rows for pair in combinations(row, 2))
    assert max(4000 * both / (singles[a] * singles[b]) for (a, b), both in pairs.items() if both > 200) > 2


@pytest.mark.parametrize("name", ["T10I4D3K", "A12V4D3K"])
def test_only_the_seed_changes_the_data(small_blocks, name):
    table = huodist.generate(name, seed=5, threads=1)
    assert table == huodist.generate(name, seed=5, threads=3)
    assert table != huodist.generate(name, seed=6, threads=1)


def test_a_smaller_database_is_the_start_of_a_larger_one(small_blocks):
    smaller = huodist.generate("T10I4D750")
    assert smaller == huodist.generate("T10I4D2K").slice(0, smaller.num_rows)


def test_a_file_a_csv_and_a_dataset_hold_the_same_lines(small_blocks, tmp_path):
    table = huodist.generate("T10I4D1K")
    for output in ("lines.parquet", "lines.csv", "parts/"):
        assert huodist.generate("T10I4D1K", output=f"{tmp_path}/{output}") is None
    assert pq.read_table(tmp_path / "lines.parquet") == table
    assert pyarrow.csv.read_csv(tmp_path / "lines.csv").cast(table.schema) == table
    assert pq.read_table(tmp_path / "parts") == table
    assert len(list((tmp_path / "parts").iterdir())) == 5


def test_workers_write_what_threads_make(tmp_path, cluster_client):
    huodist.generate("T10I4D120K", output=f"{tmp_path}/parts/", client=cluster_client)
    assert pq.read_table(tmp_path / "parts") == huodist.generate("T10I4D120K", threads=1)


def test_a_folder_that_holds_anything_is_left_alone(tmp_path):
    (tmp_path / "part-00000000.parquet").write_text("mine")
    with pytest.raises(huodist.InputError, match="not empty"):
        huodist.generate("T10I4D10", output=f"{tmp_path}/")
    assert (tmp_path / "part-00000000.parquet").read_text() == "mine"


@pytest.mark.parametrize("output", ["lines.parquet", "parts/"])
def test_a_failed_run_leaves_no_lines(small_blocks, monkeypatch, tmp_path, output):
    def block(self, number):
        if number == 3:
            raise MemoryError
        return pa.RecordBatch.from_pylist([], databases.SCHEMA)

    monkeypatch.setattr(databases.Database, "block", block)
    with pytest.raises(MemoryError):
        huodist.generate("T10I4D1K", output=f"{tmp_path}/{output}")
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and "UNFINISHED" not in path.name]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("retail", {}, "such as T10I4D100K"),
        ("T10I4D0", {}, "D must be a whole number of at least 1"),
        ("T10I4D1.5", {}, "D must be a whole number of at least 1, and is 1.5"),
        ("T10I4D3B", {}, "D can be at most"),
        ("T0I4D1K", {}, "T must be from 1"),
        ("T10I4D1K", {"items": 5}, "Raise --items"),
        ("A5V2.5D1K", {}, "V must be a whole number"),
        ("A5V2D1K", {"items": 5}, "Leave out --items"),
        ("T10I4D1K", {"seed": -1}, "--seed"),
        ("T10I4D1K", {"output": "lines.xlsx"}, "must end in .parquet or .csv"),
    ],
)
def test_a_wrong_call_names_its_fix(name, options, message):
    with pytest.raises(huodist.InputError, match=message):
        huodist.generate(name, **options)


def test_a_table_too_large_for_memory_is_refused():
    with pytest.raises(huodist.RunError, match="--output"):
        huodist.generate("T1000I4D2B")
