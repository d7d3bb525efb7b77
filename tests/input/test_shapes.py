import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contents import baskets_of, bits_of, by_id, names_of

import huodist
from huodist import InputError
from huodist.input.options import Options
from huodist.input.plan import ReadPlan
from huodist.input.readers.choice import open_sources


def every_table(frame, folder):
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_csv(folder / "numbered.csv")
    frame.to_parquet(folder / "t.parquet")
    frame.to_excel(folder / "t.xlsx", index=False, startrow=1)
    files = [folder / name for name in ("t.csv", "numbered.csv", "t.parquet", "t.xlsx")]
    return [*files, frame, pl.from_pandas(frame), frame.to_dict("list"), frame.to_dict("records")]


def items_of(transactions):
    return [sorted(basket) for basket in baskets_of(transactions)]


def test_each_filled_cell_of_attributes_is_an_item(tmp_path):
    frame = pd.DataFrame({"id": [5, 6], "name": ["Al", "item"], "price": [3, 4], "ill": [" no", None]})
    for source in every_table(frame, tmp_path):
        read = huodist.read(source, format="attributes", ignore="ID")
        assert baskets_of(read) == [{"name=Al": 1, "price=3": 1, "ill=no": 1}, {"name=item": 1, "price=4": 1}], source


def test_an_attribute_stays_one_under_a_condition_but_not_in_a_role(read_text):
    text = "who,age,price,town\na,old,3,York\nb,young,4,York\nc,old,5,Hull\n"
    read = read_text(text, format="attributes", transaction="who", where=["age = old", "price < 5"], per="town")
    assert by_id(read) == {"a": {"age=old": 1, "price=3": 1}}
    read = read_text(text, format="attributes", ignore=["who", "price", "town"], where="town = Hull")
    assert items_of(read) == [["age=old"]]


def test_attributes_without_a_header_go_by_number(read_text):
    assert items_of(read_text("p,x\ne,x\n", "a.data", format="attributes", no_header=True)) == [
        ["1=p", "2=x"],
        ["1=e", "2=x"],
    ]


def test_each_filled_cell_of_a_wide_table_is_an_item(tmp_path):
    frame = pd.DataFrame({"count": [2, 1], "a": ["tea", "name"], "b": ["mug ", None], "c": None})
    for source in every_table(frame, tmp_path):
        assert items_of(huodist.read(source, format="wide", ignore="count")) == [["mug", "tea"], ["name"]], source


def test_wide_ids_are_alike_in_columns_of_integers_floats_and_text():
    frame = pd.DataFrame({"a": [1, 2], "b": [2.0, None], "c": [None, "1"]})
    assert items_of(huodist.read(frame, format="wide")) == [[1, 2], [1, 2]]


@pytest.mark.parametrize("header", ["bill,items,,", "bill,item,item,item", "bill,items"])
@pytest.mark.parametrize("repeats", [1, 3000])
def test_wide_rows_need_no_name_for_each_column(read_text, header, repeats):
    text = f"{header}\n" + "".join(f"{2 * n},tea,mug,jam\n{2 * n + 1},,tea,\n" for n in range(repeats))
    assert items_of(read_text(text, format="wide", transaction="bill")) == [["jam", "mug", "tea"], ["tea"]] * repeats


def test_a_long_wide_row_far_down_keeps_its_items(read_text):
    read = read_text("1\t7\n" * 200 + "2\t7\t8\t9\n", format="wide", no_header=True, ignore=1)
    assert items_of(read) == [[7]] * 200 + [[7, 8, 9]]


@pytest.mark.parametrize("repeats", [1, 4000])
def test_a_one_hot_table_takes_words_numbers_and_ignored_columns(read_text, repeats):
    text = "note,tea,mug,jam\n" + "hello,1,yes,\nthere,0,2.5,TRUE\n" * repeats
    read = read_text(text, format="onehot", ignore="note")
    assert baskets_of(read) == [{"tea": 1, "mug": 1}, {"mug": 2.5, "jam": 1}] * repeats


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "wide", "ignore": "nope"}, r"sales.csv has no column nope \(for --ignore\).* a, total"),
        ({"format": "wide", "utility": "total"}, "can't say what each is worth"),
        ({"format": "onehot"}, "sales.csv, row 2, column a: 'tea' is neither"),
        ({"ignore": "a"}, "--ignore needs --format"),
        ({"format": "wide", "item_separator": ","}, "takes no --format wide"),
        ({"item": "a", "item_separator": ""}, "must be text"),
    ],
)
def test_options_that_do_not_fit_the_shape_are_refused(read_text, options, message):
    with pytest.raises(InputError, match=message):
        read_text("a,total\ntea,3\n", **options)


def test_items_joined_in_a_cell_are_split(tmp_path):
    frame = pd.DataFrame({"bill": [8, 9], "name": ["Al", "Bo"], "cart": ["tea, mug,", "tea"], "n": ["2,1", "3"]})
    for source in every_table(frame, tmp_path):
        read = huodist.read(source, transaction="bill", item="cart", quantity="n", item_separator=",")
        assert by_id(read) == {8: {"tea": 2, "mug": 1}, 9: {"tea": 3}}, source
        assert read.names is None or "Al" not in names_of(read).values()


CELLS = {
    "['tea', 'mug']": ["mug", "tea"],
    '["tea","mug"]': ["mug", "tea"],
    "{tea,big mug}": ["big mug", "tea"],
    "('tea',)": ["tea"],
    "frozenset({'tea', 'mug'})": ["mug", "tea"],
    "['tea' 'big mug']": ["big mug", "tea"],
    "['salt, fine', \"Al's tea\", None]": ["Al's tea", "salt, fine"],
    '["caf\\u00e9", "5\\" pot"]': ['5" pot', "café"],
    "[new] tea, mug [XL]": ["[new] tea", "mug [XL]"],
    "(new) tea, mug (XL)": ["(new) tea", "mug (XL)"],
    "'n' roll, 5\" pot": ["'n' roll", '5" pot'],
}


def test_a_printed_list_gives_its_members_whatever_its_neighbours_are():
    for cells in (*([cell] for cell in CELLS), list(CELLS)):
        assert items_of(huodist.read({"item": cells}, item_separator=",")) == [CELLS[cell] for cell in cells]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("item\na;b;c\n", {}),
        ('id;item\n1;"a;b;c"\n', {}),
        ("1,a;b;c\n", {"no_header": True, "item": 2}),
        ("item\n\"['a', 'b', 'c']\"\n", {}),
    ],
)
def test_the_separator_of_items_is_not_taken_for_that_of_cells(read_text, text, options):
    assert items_of(read_text(text, item_separator=";", **options)) == [["a", "b", "c"]]


def test_one_total_for_several_joined_items_is_refused(read_text):
    with pytest.raises(InputError, match="row 2, column total: the list has 1 values for 2 items"):
        read_text("item,total\ntea + mug,9\n", item_separator=" + ", utility="total")


ORDERS = [
    {"id": 1, "buyer": {"town": "York"}, "lines": [{"sku": "tea", "cost": {"net": 2.5}, "tags": ["a"]}] * 2},
    {"id": 2, "buyer": None, "lines": [{"sku": "jam", "cost": {"net": 1.0}, "tags": []}]},
    {"id": 3, "buyer": {"town": "York"}, "lines": [{"sku": "mug", "cost": {"net": 6.0}, "tags": None}]},
]
NESTED = {"transaction": "id", "item": "lines.sku", "utility": "Lines.Cost.net", "where": "buyer.town = York"}


def test_dotted_names_reach_into_structs_and_lists_of_structs(tmp_path, cluster_client):
    table = pa.Table.from_pylist(ORDERS)
    pq.write_table(table, tmp_path / "orders.parquet", row_group_size=2)
    for source in (table, pa.concat_tables([table[:1], table])[1:], pl.from_arrow(table), table.to_pandas(), ORDERS):
        assert by_id(huodist.read(source, **NESTED)) == {1: {"tea": 5}, 3: {"mug": 6}}
    assert bits_of(huodist.read(tmp_path, **NESTED, client=cluster_client)) == bits_of(huodist.read(table, **NESTED))


def test_a_map_has_keys_and_values(tmp_path):
    carts = pa.array([[("tea", 2), ("mug", 1)], [("tea", 4)]], pa.map_(pa.string(), pa.int64()))
    pq.write_table(pa.table({"cart": carts}), tmp_path / "carts.parquet")
    read = huodist.read(tmp_path, item="cart.key", utility="cart.value")
    assert baskets_of(read) == [{"tea": 2, "mug": 1}, {"tea": 4}]


def test_a_missing_field_is_named_with_those_that_there_are(tmp_path):
    # Older versions of Arrow sort the fields of a record.
    with pytest.raises(InputError, match=r"lines\.sku, lines\.cost\.net|lines\.cost\.net, lines\.sku"):
        huodist.read(ORDERS, item="lines.code")
    pq.write_table(pa.Table.from_pylist(ORDERS), tmp_path / "a.parquet")
    pq.write_table(pa.table({"lines": [[{"code": 1}]]}), tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"b\.parquet has no column lines\.sku"):
        huodist.read(tmp_path, item="lines.sku", no_values=True)


def test_a_block_of_a_wide_or_nested_table_has_fewer_rows(tmp_path):
    wide = pa.table({f"c{at}": np.zeros(60_000, np.int8) for at in range(200)})
    pq.write_table(wide, tmp_path / "wide.parquet")
    for source in (
        tmp_path / "wide.parquet",
        pa.table({"item": pa.FixedSizeListArray.from_arrays(np.zeros(6 * 10**6), 100)}),
    ):
        options = Options.of(format="onehot")
        [reader] = open_sources(source, options, threads=1)[0]
        sizes = [len(block()) for block in reader.blocks(ReadPlan(options))]
        assert sum(sizes) == 60_000 and max(sizes) < 25_000


@pytest.mark.parametrize(
    ("shape", "text", "message"),
    [
        ("wide", "tea,mug\ntea,\nmug,jam\n", "row 1 would be the header.*--no-header"),
        ("attributes", "p,x,s\ne,x,y\np,b,s\n", "row 1 would be the header.*--no-header"),
        ("attributes", "Person,,Health\nname,age,ill\nAl,3,no\n", "row 2: the header has no name.*two rows"),
        ("attributes", "name,kids\nAl,1\nBo,2\nTotal,3\n", "row 4 holds the totals"),
        ("onehot", "tea,mug\n1,0\n1,1\n1,1\n3,2\n", "row 5 holds the totals"),
        ("onehot", "transaction,tea,mug\n7,1,\n8,,1\nGrand Total,1,1\n", "row 4 holds the totals"),
        ("onehot", "tea,mug,Grand Total\n1,0,1\n1,1,2\n", "Grand Total is the sum of the others"),
    ],
)
def test_what_only_passes_for_a_header_a_transaction_or_an_item_is_refused(read_text, shape, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text, format=shape)


@pytest.mark.parametrize("header", ["items", "0,1", "Our report\n\nfirst,second"])
def test_a_wide_table_keeps_its_first_baskets(read_text, header):
    assert items_of(read_text(f"{header}\n1\n1,0\n0\n", format="wide")) == [[1], [0, 1], [0]]


def test_an_attribute_is_alike_however_its_number_or_accent_was_saved(read_text):
    read = read_text("kids,drink\n1,caf\u00e9\n1.0,cafe\u0301\n", format="attributes")
    assert items_of(read) == [["drink=caf\u00e9", "kids=1"]] * 2


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,a,b\n1,x,y\n\n2,,\n,,\n", {"format": "attributes", "ignore": "id"}),
        ("id,a,b\n1,x,y\n\n2,,\n,,\n", {"format": "wide", "ignore": "id"}),
        ("a,b\n1,1\n\n0,0\n,\n", {"format": "onehot"}),
        ("transaction,item\n1,x y\n\n2,\n", {"item_separator": " "}),
        ("item\n['x']\n\n[]\n", {"item_separator": ","}),
    ],
)
def test_a_row_with_no_item_is_a_transaction_and_an_empty_row_of_text_is_none(read_text, text, options):
    assert len(read_text(text, **options)) == 2


def test_an_empty_row_of_a_frame_or_a_matrix_is_a_transaction():
    for shape in ("attributes", "wide", "onehot"):
        assert len(huodist.read({"a": [1, None]}, format=shape)) == 2
    assert len(huodist.read(np.array([[1, 1], [0, 0]]))) == 2
