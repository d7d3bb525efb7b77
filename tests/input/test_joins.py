import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contents import baskets_of, by_id, names_of
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError, RunError
from huodist.input import reading
from huodist.runtime import memory

LINES = {"order": [1, 1, 2, 3, 4], "item": ["tea", "mug", "tea", "jam", "jam"]}
ORDERS = {
    "order": [3, 2, 1],
    "buyer": ["A", "B", "A"],
    "price": [70, 80, 90],
    "at": ["2024-03-01"] * 2 + ["2024-03-02"],
}
PEOPLE = {"id": ["A", "B"], "name": ["Ann", "Bo"], "town": ["Leeds", "York"]}
PRODUCTS = {"item": ["tea", "mug", "jam"], "name": ["Tea", "Mug", "Jam"], "aisle": [1, 2, 1]}
KEYS = st.sampled_from(
    [None, "", " a", "a", "b", "é", "a long key of many bytes", "a long key of many byteS", "7", "07"]
)


def read(**options):
    return huodist.read(LINES, transaction="order", **{"join": {"order": ORDERS, "buyer": PEOPLE}} | options)


@settings(max_examples=40)
@given(st.lists(KEYS, min_size=1), st.lists(KEYS, min_size=1, unique_by=lambda key: (key or "").strip()))
def test_each_line_gets_the_row_of_its_key(keys, listed):
    lines = pa.table({"transaction": range(len(keys)), "item": [0] * len(keys), "key": pa.array(keys, pa.string())})
    table = pa.table({"key": pa.array(listed, pa.string()), "row": range(len(listed))})
    rows = {key.strip(): row for row, key in enumerate(listed) if key}
    expected = {at: {rows[key.strip()]: 1} for at, key in enumerate(keys) if key and key.strip() in rows}
    assert by_id(huodist.read(lines, join={"key": table}, level="row", where="row >= 0")) == expected


def test_later_joins_use_the_columns_of_earlier_ones():
    assert list(by_id(read(where="town = Leeds"))) == [1, 3]
    assert read(per="at:weekday").segment_ids.to_pylist() == ["5 Friday", "6 Saturday"]
    aisles = {"aisle": [1, 2], "floor": ["up", "down"]}
    assert read(products=PRODUCTS, join={"aisle": aisles}, level="floor").item_ids.to_pylist() == ["down", "up"]
    weather = {"date": ["2024-03-01", "2024-03-02"], "sky": ["rain", "sun"]}
    assert list(by_id(read(join={"order": ORDERS, "at:date": weather}, where="sky = sun"))) == [1]
    with pytest.raises(InputError, match="--join buyer finds no column buyer in the input or an earlier table"):
        read(join={"buyer": PEOPLE, "order": ORDERS})


def test_only_the_table_of_items_gives_names_and_prices_unasked():
    assert (read().names, baskets_of(read())[0]) == (None, {"mug": 1, "tea": 1})
    assert names_of(read(products=PRODUCTS))["tea"] == "Tea"
    assert names_of(read(join={"item": PRODUCTS}))["tea"] == "Tea"


def test_a_name_that_two_tables_have_goes_with_its_key():
    with pytest.raises(InputError, match=r"Name item\.name or buyer\.name"):
        read(products=PRODUCTS, where="name = Bo")
    assert list(by_id(read(products=PRODUCTS, where="buyer.name = Bo"))) == [2]


def test_messages_name_the_table():
    kept = read(products={"item": ["tea"]}).origin.kept
    assert [(part.count, part.reason.partition(",")[0]) for part in kept] == [
        (3, "lines with no match in --products"),
        (1, "lines with no match in --join order"),
    ]
    with pytest.raises(InputError, match="row 1, column town from --join buyer: can't read 'Leeds' as a date"):
        read(per="town:month")


def test_a_repeated_key_is_refused_with_both_rows(write):
    orders = write("orders.csv", "order,buyer\n1,A\n2,B\n,\n,\n1.0,A\n")
    with pytest.raises(InputError, match=r"row 6: --join order finds '1' a second time, after .*orders.csv, row 2"):
        read(join=f"order={orders}")


@pytest.mark.parametrize("ours", [[1, 2], [1.0, 2.0], ["1", "2"], ["1.0", "2.00"]])
@pytest.mark.parametrize("theirs", [[2, 1], [2.0, 1.0], ["2", "1"], ["2.0", "1.0"]])
def test_whole_numbers_match_however_they_are_held(ours, theirs):
    lines = {"transaction": [1, 2], "item": ["a", "b"], "shop": ours}
    read = huodist.read(lines, join={"shop": {"shop": theirs, "town": ["York", "Leeds"]}}, where="town = York")
    assert read.item_ids.to_pylist() == ["b"]


def test_workers_get_the_index_that_the_driver_built(tmp_path, cluster_client, monkeypatch):
    for part in range(3):
        pq.write_table(pa.table(LINES)[2 * part : 2 * part + 2], tmp_path / f"{part}.parquet")
    built, build = [], reading.JoinedTable.of
    monkeypatch.setattr(reading.JoinedTable, "of", lambda *given: built.append(given[0]) or build(*given))
    join = {"order": ORDERS, "buyer": PEOPLE}
    read = huodist.read(tmp_path, transaction="order", join=join, where="town = Leeds", client=cluster_client)
    assert (list(by_id(read)), built) == ([1, 3], ["--join order", "--join buyer"])


def test_a_table_that_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 100)
    with pytest.raises(RunError, match="The table of --join order would take"):
        read()


@pytest.mark.parametrize("join", ["orders.csv", "order=", "s3://key:secret@shop/orders.csv?a=b", 7])
def test_a_join_needs_a_column_and_a_table(join):
    with pytest.raises(InputError, match="--join takes COLUMN=FILE") as refusal:
        read(join=join)
    assert "secret" not in str(refusal.value)


def test_several_levels_keep_equal_names_apart():
    lines = {
        "transaction": [1] * 6,
        "item": [*"uvwxyz"],
        "aisle": ["Food", "Home", "a|b", "a", "Food", None],
        "shelf": ["Other", "Other", "c", "b|c", None, None],
    }
    read = huodist.read(lines, level=["aisle", "shelf"])
    assert set(baskets_of(read)[0]) == {"Food|Other", "Home|Other", r"a\|b|c", r"a|b\|c", "Food|", None}


SKUS = {"transaction": [1, 1, 2, 2], "sku": ["hat-s", "bag-l", "hat-l", "hat-s"], "quantity": [1, 2, 1, 3]}
VARIANTS = {"sku": ["hat-s", "hat-l", "bag-l"], "model": ["hat", "hat", "bag"], "price": [5, 6, 20]}
MODELS = {1: {"bag": 40, "hat": 5}, 2: {"hat": 21}}


def test_the_item_can_come_from_a_joined_table(tmp_path):
    options = {"join": {"sku": VARIANTS}, "item": "model"}
    pq.write_table(pa.table(SKUS), path := tmp_path / "lines.parquet")
    assert by_id(huodist.read(path, price="price", **options)) == MODELS
    assert "price might hold it" in huodist.read(SKUS, **options).origin.unnamed_values
    lists = {"sku": [["hat-s", "bag-l"], ["hat-l"]]}
    assert baskets_of(huodist.read(lists, no_values=True, **options)) == [{"bag": 1, "hat": 1}, {"hat": 1}]
    names = {"model": ["hat", "bag"], "name": ["Hat", "Bag"]}
    assert names_of(huodist.read(SKUS, products=names, **options)) == {"bag": "Bag", "hat": "Hat"}
    with pytest.raises(InputError, match="must hold one item in each cell"):
        huodist.read(SKUS, item_separator=",", **options)


def test_the_item_can_come_from_the_products():
    lines, products = ({"item" if name == "sku" else name: it[name] for name in it} for it in (SKUS, VARIANTS))
    assert by_id(huodist.read(lines, products=products, item="model")) == MODELS


@pytest.mark.parametrize(
    "options", [{"join": {"sku": VARIANTS}, "item": "modle"}, {"products": VARIANTS, "item": "model"}]
)
def test_the_error_for_a_joined_item_advises_no_other(options):
    with pytest.raises(InputError, match=r"From --.*: .*price\n.*--join KEY=FILE\.$"):
        huodist.read(SKUS, **options)


@pytest.mark.parametrize("key", ["shop,item", "Shop, item", ("shop", "item")])
def test_a_key_can_have_several_columns(key):
    lines = {"transaction": [1, 1, 2, 3], "shop": [7.0, 7.0, 8.0, 9.0], "item": ["tea", "mug", "tea", "tea"]}
    prices = {"item": ["tea", "tea", "mug"], "shop": ["8", "7", "7"], "price": [4, 5, 6]}
    assert by_id(huodist.read(lines, join={key: prices}, skip_invalid=True)) == {1: {"mug": 6, "tea": 5}, 2: {"tea": 4}}
    with pytest.raises(InputError, match=r"row 4: the shop '?9.* and item 'tea' has no usable price"):
        huodist.read(lines, join={key: prices})
    with pytest.raises(InputError, match=r"finds '7\|tea' a second time.*each shop and item"):
        huodist.read(lines, join={key: prices | {"shop": [7, 7, 7]}})


def test_a_key_can_hold_a_period_or_a_comma(write):
    lines = write("a.csv", 'transaction,item,at,"town, state"\n1,tea,2024-03-01 09:00,x\n2,tea,2024-03-02 09:00,y\n')
    offers = write("offers.csv", "item,date,offer\ntea,2024-03-01,no\ntea,2024-03-02,yes\n")
    assert list(by_id(huodist.read(lines, join=f"item,at:date={offers}", where="offer = yes"))) == [2]
    towns = {"town, state": ["x", "y"], "size": [1, 2]}
    assert list(by_id(huodist.read(lines, join={"town, state": towns}, where="size = 1"))) == [1]


def test_a_name_can_come_from_several_columns_of_the_lines_and_of_the_products():
    products = {"item": ["tea", "mug"], "brand": ["Acme", None], "kind": ["Green|tea", "Mug"], "size": [None, 250]}
    data = huodist.read(LINES, transaction="order", products=products, name=["brand", "kind", "size"], no_values=True)
    assert names_of(data) == {"tea": "Acme Green|tea", "mug": "Mug 250", "jam": "jam"}
    cells = {"item": ["1,2"], "brand": ["A,B"], "kind": ["tea,mug"]}
    assert names_of(huodist.read(cells, item_separator=",", name=["brand", "kind"])) == {1: "A tea", 2: "B mug"}
