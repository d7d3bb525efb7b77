import gzip
import json
import subprocess
import sys

import dask.dataframe
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from contents import baskets_of, bits_of, by_id, names_of
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from mlxtend.preprocessing import TransactionEncoder

import huodist
from huodist import InputError

BASKETS = st.lists(st.dictionaries(st.integers(1, 12), st.integers(1, 4), min_size=1), min_size=1, max_size=5)


def lines_of(baskets):
    rows = [(number, *entry) for number, basket in enumerate(baskets, 1) for entry in basket.items()]
    return pd.DataFrame(rows, columns=["transaction", "item", "utility"])


def spaced(numbers):
    return " ".join(map(str, numbers))


def every_source(baskets, folder):
    lines = lines_of(baskets)
    lists = pa.table({"item": [list(b) for b in baskets], "utility": [list(b.values()) for b in baskets]})
    onehot = pd.DataFrame(baskets).fillna(0)
    mentions = [[item for item, count in basket.items() for _ in range(count)] for basket in baskets]
    spmf = "".join(f"{spaced(b)}:{sum(b.values())}:{spaced(b.values())}\n" for b in baskets)

    def file(name, write):
        write(folder / name)
        return folder / name

    table = pa.table(lines)
    yield from (
        (source, {})
        for source in (
            baskets,
            mentions,
            iter(mentions),
            dict(enumerate(baskets, 1)),
            lines.to_dict("list"),
            lines.to_dict("records"),
            lines,
            [lines[:1], lines[1:]],
            lines.set_index("transaction"),
            lines.astype({"item": "category", "transaction": "Int64", "utility": "Float32"}),
            pd.Series(mentions),
            table,
            table.to_reader(),
            pyarrow.dataset.dataset(table),
            pl.from_arrow(table),
            pl.from_arrow(table).lazy(),
            dask.dataframe.from_pandas(lines, npartitions=2),
            duckdb.connect().from_arrow(table),
            duckdb.connect().execute("select * from lines"),
            lists,
            lists.to_pandas(),
            pl.from_arrow(lists),
            file("lines.parquet", lines.to_parquet),
            file("no_ending", lines.to_parquet),
            file("parts", lambda path: lines.to_parquet(path, partition_cols=["item"])),
            file("lists.parquet", lambda path: pq.write_table(lists, path)),
            file("lines.csv", lines.to_csv),
            file("lines.csv.gz", lines.to_csv),
            file("lines.tsv", lambda path: lines.to_csv(path, sep="\t", index=False)),
            file("lines.txt", lambda path: lines.to_csv(path, sep="\t", index=False)),
            file("lines.xlsx", lambda path: lines.to_excel(path, startrow=2, startcol=1, index=False)),
            file("spmf.txt", lambda path: path.write_text(spmf)),
            file("spmf.txt.gz", lambda path: path.write_bytes(gzip.compress(spmf.encode()))),
            file("fimi.dat", lambda path: path.write_text("".join(f"{spaced(b)} \n" for b in mentions))),
        )
    )
    ragged = "".join(f"{json.dumps(basket)[1:-1]}\n" for basket in mentions)
    yield file("baskets.csv", lambda path: path.write_text(ragged)), {"format": "baskets"}
    yield (
        file("bare.csv", lambda path: lines.to_csv(path, header=False, index=False)),
        {"no_header": True, "transaction": 1, "item": 2, "utility": 3},
    )
    for source in (onehot, file("hot.csv", onehot.to_csv), file("hot.parquet", onehot.rename(columns=str).to_parquet)):
        yield source, {"format": "onehot"}


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
@settings(max_examples=6, phases=[Phase.generate])
@given(BASKETS)
def test_one_database_reads_alike_from_every_shape_and_source(tmp_path_factory, baskets):
    expected = list(huodist.mine(baskets, min_support=1, max_length=2))
    for source, options in every_source(baskets, tmp_path_factory.mktemp("sources")):
        read = huodist.read(source, threads=1, **options)
        assert baskets_of(read) == baskets, source
        assert list(huodist.mine(read, min_support=1, max_length=2, threads=1)) == expected


@pytest.mark.parametrize("sparse", [False, True])
def test_a_one_hot_frame_from_mlxtend_is_read(sparse):
    encoder = TransactionEncoder()
    cells = encoder.fit_transform([["tea", "price"], ["tea"]], sparse=sparse)
    make = pd.DataFrame.sparse.from_spmatrix if sparse else pd.DataFrame
    frame = make(cells.astype(int) if sparse else cells, columns=encoder.columns_)
    assert baskets_of(huodist.read(frame, format="onehot")) == [{"price": 1, "tea": 1}, {"tea": 1}]


def test_the_index_of_a_one_hot_frame_is_its_transaction():
    frame = pd.DataFrame({"bill": [7, 7, 3], "sku": ["a", "b", "a"], "n": [1, 2, 3]})
    wide = frame.groupby(["bill", "sku"])["n"].sum().unstack()
    assert by_id(huodist.read(wide, format="onehot")) == {3: {"a": 3}, 7: {"a": 1, "b": 2}}
    assert by_id(huodist.read(wide, format="onehot", transaction="bill")) == {3: {"a": 3}, 7: {"a": 1, "b": 2}}


def test_a_column_of_ids_is_not_mined_as_a_one_hot_item(read_text):
    text = "TID,tea\n" + "".join(f"{number},True\n" for number in range(1, 9))
    with pytest.raises(InputError, match=r"TID .* --transaction"):
        read_text(text, format="onehot")
    assert baskets_of(read_text(text, format="onehot", transaction="TID")) == [{"tea": 1}] * 8


def test_lists_can_mix_numbers_strings_and_padding():
    assert baskets_of(huodist.read([[1, "a", float("nan")], {2.0, ""}, [], None])) == [{"1": 1, "a": 1}, {"2": 1}, {}]
    frame = pd.DataFrame({"transaction": [1, 1, 1], "item": [22, "85123A", None], "utility": [1, "2.5", 4]})
    assert baskets_of(huodist.read(frame)) == [{"22": 1, "85123A": 2.5, None: 4}]


def test_categories_that_no_line_has_are_no_items():
    frame = pd.DataFrame({"transaction": [1], "item": pd.Categorical(["b"], ["c", "b", "a"])})
    assert huodist.read(frame).item_ids.to_pylist() == ["b"]


def test_lists_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="row 2, column utility: the list has 1 values for 2 items"):
        huodist.read(pa.table({"item": [[1], [1, 2]], "utility": [[1], [1]]}))


@pytest.mark.parametrize("source", [7, None, b"a", [1, 2], [["a"], "b"], [{"a": 1}, ["b"]], [[["a"]]], {"item": 1}])
def test_other_values_get_a_message(source):
    with pytest.raises(InputError):
        huodist.read(source)


def test_empty_input_has_no_transactions(write, tmp_path):
    pq.write_table(pa.table(lines_of([{1: 1}]))[:0], tmp_path / "rows.parquet")
    files = [write(name, "") for name in ("a.parquet", "a.csv", "a.txt")]
    for source in ([], {}, [None], pd.DataFrame(), write("b.csv", "transaction,item,utility"), *files, tmp_path):
        assert len(huodist.read(source)) == 0
        assert len(huodist.mine(source, min_support=1)) == 0


@pytest.mark.parametrize("ending", ["parquet", "xlsx", "csv.gz"])
def test_a_truncated_file_is_named(tmp_path, ending):
    path, lines = tmp_path / f"sales.{ending}", lines_of([{1: 1}] * 50)
    {"parquet": lines.to_parquet, "xlsx": lines.to_excel, "csv.gz": lines.to_csv}[ending](path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"Can't read .*sales.{ending}"):
        huodist.read(path)


def test_a_workbook_keeps_ids_as_typed_and_numbers_whole(tmp_path):
    lines = pd.DataFrame(
        {"transaction": 1, "item": [7, "007", "NA", 2.5], "name": "a\nb", "utility": [1.234, 1e-10, 3, 4]}
    )
    lines.to_excel(tmp_path / "s.xlsx", index=False)
    read = huodist.read(tmp_path / "s.xlsx", decimal=",")
    assert baskets_of(read) == [{"7": 1.234, "007": 1e-10, "NA": 3, "2.5": 4}]
    assert set(names_of(read).values()) == {"a\nb"}


def test_several_sheets_with_the_columns_must_be_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "s.xlsx") as book:
        pd.DataFrame({"note": ["hello"]}).to_excel(book, sheet_name="About")
        lines_of([{1: 2}]).to_excel(book, sheet_name="2023")
        lines_of([{2: 3}]).to_excel(book, sheet_name="2024")
    with pytest.raises(InputError, match=r"2023, 2024\. .*--sheet"):
        huodist.read(tmp_path / "s.xlsx")
    assert baskets_of(huodist.read(tmp_path / "s.xlsx", sheet=[2023, 2024])) == [{1: 2, 2: 3}]


@pytest.fixture(scope="module")
def large():
    return huodist.generate("T10I4D60K")


def test_one_large_row_group_reads_alike_on_several_threads(tmp_path, large):
    pq.write_table(large, tmp_path / "one.parquet", row_group_size=len(large))
    assert bits_of(huodist.read(tmp_path, threads=2)) == bits_of(huodist.read(large, threads=1))


def test_many_small_files_read_alike_and_keep_their_names_for_errors(tmp_path, large, cluster_client):
    for number in range(90):
        pq.write_table(large.slice(7 * number, 7), tmp_path / f"{number}.parquet")
    expected = bits_of(huodist.read(large[:630]))
    assert bits_of(huodist.read(tmp_path)) == bits_of(huodist.read(tmp_path, client=cluster_client)) == expected
    pq.write_table(large[:2].set_column(3, "price", [[1.0, None]]), tmp_path / "41.parquet")
    with pytest.raises(InputError, match=r"41\.parquet, row 2, column price"):
        huodist.read(tmp_path, client=cluster_client)


def test_workers_read_text_files_and_number_their_baskets_in_order(write, tmp_path, cluster_client):
    for number in range(5):
        write(f"{number}.dat", f"{number}\n{number} 9\n")
    assert bits_of(huodist.read(tmp_path, client=cluster_client)) == bits_of(huodist.read(tmp_path))
    assert huodist.read(tmp_path).whole().ids.to_pylist() == list(range(1, 11))


def test_objects_in_a_bucket_are_read(bucket):
    huodist.convert([{"a": 2}], f"{bucket}/sales/a.parquet")
    huodist.convert([{"b": 3}], f"{bucket}/sales/b.csv")
    assert baskets_of(huodist.read(f"{bucket}/sales/")) == [{"a": 2, "b": 3}]


def test_more_lines_than_fit_in_memory_are_stored(tmp_path, large, monkeypatch):
    pq.write_table(large, tmp_path / "sales.parquet")
    expected = bits_of(huodist.read(tmp_path))
    monkeypatch.setattr("huodist.input.spill.capacity._FIXED", 299 * 10**6)
    read = huodist.read(tmp_path, memory="300MB")
    assert (read.entries_to_load > 0, bits_of(read)) == (True, expected)


def test_reading_files_imports_no_pandas(tmp_path, write):
    lines = pa.table({"transaction": ["a"], "item": ["b"], "name": ["c"], "price": [1.5], "at": ["2024-01-01"]})
    pq.write_table(lines, tmp_path / "a.parquet")
    write("b.csv", "transaction,item,name,price,at\n" + "1,2,c,€3,2024-01-02\n" * 9000)
    call = f"huodist.read({str(tmp_path)!r}, where=['at > 2020-01-01', 'name = c'], per='at:date')"
    code = f"import huodist, sys; assert len({call}) == 2; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
