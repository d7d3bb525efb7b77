import gzip
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import combinations

import dask.dataframe
import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
import xlsxwriter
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
    for source in (
        [],
        {},
        [None],
        pd.DataFrame(),
        write("b.csv", "transaction,item,utility"),
        *files,
        tmp_path / "rows.*",
    ):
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


def workbook(path, *rows):
    """A cell that starts with # is an error, and a tuple is a number with its format."""
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if isinstance(cell, tuple):
                    sheet.write(row, column, cell[0], book.add_format({"num_format": cell[1]}))
                elif str(cell).startswith("#"):
                    sheet.write_formula(row, column, "=nothing()", None, cell)
                else:
                    sheet.write(row, column, cell)
    return path


@pytest.mark.parametrize("decimal", [None, ","])
def test_only_a_text_cell_of_a_workbook_has_a_decimal_mark(tmp_path, decimal):
    cells = {"a": 1.125, "b": "2,5", "c": "1.125", "d": 0.5, "e": "1,125", "f": 3, "g": 1e-12}
    values = {"a": 1.125, "b": 2.5, "c": 1125, "d": 0.5, "e": 1.125, "f": 3, "g": 1e-12}
    rows = [[1, item, cell, 1.125 if item == "b" else 2.25] for item, cell in cells.items()]
    path = workbook(tmp_path / "a.xlsx", ["transaction", "item", "price", "kg"], *rows)
    assert baskets_of(huodist.read(path, price="price", decimal=decimal)) == [values]
    assert baskets_of(huodist.read(path, price="price", where="kg < 2", decimal=decimal)) == [{"b": 2.5}]
    lines = {"transaction": [1] * len(cells), "item": list(cells)}
    assert baskets_of(huodist.read(lines, products=path, price="price", decimal=decimal)) == [values]
    onehot = workbook(tmp_path / "b.xlsx", ["tea", "mug"], [1.125, "2,5"], [0.5, 1.125])
    assert baskets_of(huodist.read(onehot, format="onehot", decimal=decimal)) == [
        {"tea": 1.125, "mug": 2.5},
        {"tea": 0.5, "mug": 1.125},
    ]


@pytest.mark.parametrize("odd", ["#NAME?", "#DIV/0!", (1.5, "[h]:mm:ss"), (45000, "yyyy-mm-dd"), True])
def test_an_odd_cell_of_a_workbook_matters_only_in_a_column_that_is_used(tmp_path, odd):
    rows = [["transaction", "item", "utility", "other"], [1, "tea", 1.5, odd], [1, "mug", 2, 7]]
    path = workbook(tmp_path / "a.xlsx", *rows)
    assert baskets_of(huodist.read(path)) == [{"tea": 1.5, "mug": 2}]
    with pytest.raises(InputError, match="row 2, column other"):
        huodist.read(path, utility="other")


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table sales (bill, sku, sold, paid)")
        lines = [("A", "tea", "2024-03-01", 2.5), ("A", "mug", "2024-03-01", 6), ("B", "tea", "2024-03-02", 5)]
        database.executemany("insert into sales values (?, ?, ?, ?)", lines)
        yield database


@pytest.mark.parametrize(
    "factory",
    [None, sqlite3.Row, lambda cursor, row: dict(zip(next(zip(*cursor.description)), row))],  # noqa: B905
)
def test_a_cursor_is_a_table(database, factory):
    database.row_factory = factory
    columns = {"transaction": "bill", "item": "sku", "utility": "paid"}
    read = huodist.read(database.execute("select * from sales"), **columns)
    assert by_id(read) == {"A": {"tea": 2.5, "mug": 6}, "B": {"tea": 5}}
    assert len(huodist.read(database.execute("select * from sales where paid > 9"), **columns)) == 0
    shelves = database.execute("select 'tea' as sku, 'drinks' as shelf union select 'mug', 'china'")
    read = huodist.read(database.execute("select * from sales"), products=shelves, level="shelf", **columns)
    assert by_id(read)["A"] == {"drinks": 2.5, "china": 6}
    with pytest.raises(InputError, match="Execute a SELECT"):
        huodist.read(database.cursor())


def test_a_cursor_of_products_outlasts_the_search_for_columns(database):
    database.executemany("insert into sales values (?, ?, '', 1)", [(n // 3, f"p{n * 7 % 11}") for n in range(300)])
    lines = database.execute("select bill as order_id, sku, paid as amount from sales order by bill")
    products = database.execute("select distinct sku, 'the ' || sku as name from sales")
    found = huodist.bundles(lines, products=products, name="name", significance=1, min_adjusted_lift=0)
    assert {name[:4] for names in found.to_arrow()["names"].to_pylist() for name in names} == {"the "}


@pytest.mark.parametrize("columns", ["*", "bill, sku, sold", "rowid, sku", "rowid, paid"])
def test_records_are_not_mined_as_baskets(database, columns):
    rows = database.execute(f"select {columns} from sales").fetchall()
    for source in (rows, iter(rows), pd.DataFrame(rows).itertuples(), pd.DataFrame(rows).astype(object).to_numpy()):
        with pytest.raises(InputError, match="records of a table"):
            huodist.read(source)
    assert len(huodist.read(rows, format="baskets")) == 3


@pytest.mark.parametrize(
    "rows",
    [
        [("A", "tea"), ("A", "mug"), ("B", "tea"), ("C", "jam"), ("C", "tea")],
        [(7, 1001), (8, 1001), (7, 1002), (9, 1003), (7, 1003)],
        [(1, 1), (1, 2), (2, 1), (3, 2), (3, 1)],
    ],
)
def test_records_of_only_text_or_only_integers_are_told_by_their_ids(rows):
    with pytest.raises(InputError, match="holds ids that repeat"):
        huodist.read(rows)


def test_baskets_of_one_length_are_no_records():
    assert len(huodist.read(list(combinations("abcde", 2)))) == 10
    for baskets in ([("tea", "mug"), ("jam", "mug")], [(4, 2), (4, 3)], [(1, "mug"), ("tea", 2)], [(1, "mug")]):
        assert len(huodist.read(baskets)) == len(baskets)


def test_a_pivot_table_can_have_two_levels_of_columns(tmp_path):
    lines = pd.DataFrame({"order": [7, 7, 9], "shelf": list("aba"), "sku": ["tea", "mug", "tea"], "n": [2, 1, 3]})
    table = lines.pivot_table(index="order", columns="sku", values=["n"])
    expected = {7: {"tea": 2, "mug": 1}, 9: {"tea": 3}}
    assert by_id(huodist.read(table, format="onehot")) == expected
    assert by_id(huodist.read(table.reset_index(), format="onehot", transaction="order")) == expected
    table.to_csv(tmp_path / "a.csv")
    table.to_excel(tmp_path / "a.xlsx")
    table.to_parquet(tmp_path / "a.parquet")
    table["n"].to_parquet(tmp_path / "b.parquet")
    for name in ("a.parquet", "b.parquet"):
        assert baskets_of(huodist.read(tmp_path / name, format="onehot")) == list(expected.values())
    for name in ("a.csv", "a.xlsx", "a.parquet"):
        assert by_id(huodist.read(tmp_path / name, format="onehot", transaction="order")) == expected
    shelved = lines.pivot_table(index="order", columns=["shelf", "sku"], values="n")
    assert by_id(huodist.read(shelved, format="onehot")) == {7: {"a|tea": 2, "b|mug": 1}, 9: {"a|tea": 3}}
    with pytest.raises(InputError, match=r"each item twice.*table\['n'\]"):
        huodist.read(
            lines.assign(paid=1).pivot_table(index="order", columns="sku", values=["n", "paid"]), format="onehot"
        )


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
    monkeypatch.setattr("huodist.input.grouping.spilling.FIXED_MEMORY", 299 * 10**6)
    read = huodist.read(tmp_path, memory="300MB")
    assert (read.entries_to_load > 0, bits_of(read)) == (True, expected)


def test_reading_files_imports_no_pandas(tmp_path, write):
    lines = pa.table({"transaction": ["a"], "item": ["b"], "name": ["c"], "price": [1.5], "at": ["2024-01-01"]})
    pq.write_table(lines, tmp_path / "a.parquet")
    write("b.csv", "transaction,item,name,price,at\n" + "1,2,c,€3,2024-01-02\n" * 9000)
    call = f"huodist.read({str(tmp_path)!r}, where=['at > 2020-01-01', 'name = c'], per='at:date')"
    code = f"import huodist, sys; assert len({call}) == 2; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_small_files_that_differ_from_their_neighbours_are_read_as_each_is_alone(tmp_path, large):
    changes = [
        lambda lines: lines.select(lines.column_names[::-1]),
        lambda lines: lines.set_column(2, "quantity", lines["quantity"].cast(pa.float64())),
        lambda lines: lines.set_column(1, "item", lines["item"].dictionary_encode()),
        lambda lines: lines.append_column("notes", [[[1]] * len(lines)]),
    ]
    for number in range(400):
        change = changes[number // 7 % len(changes)] if number % 7 in (0, 1) else pa.table
        pq.write_table(change(large.slice(7 * number, 7)), tmp_path / f"{number:03}.parquet")
    pq.write_table(large[:0], tmp_path / "003b.parquet")
    assert bits_of(huodist.read(tmp_path, threads=1)) == bits_of(huodist.read(large[:2800]))
    (tmp_path / "004.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(InputError, match=r"004\.parquet as Parquet"):
        huodist.read(tmp_path, threads=1)
