import shlex
from datetime import date, datetime, time
from decimal import Decimal

import contents
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from contents import baskets_of, by_id, left_out, names_of

import huodist
from huodist import InputError
from huodist.cli import huodist as command
from huodist.input import reading

SALES = pa.table(
    {
        "transaction": [1, 2, 3, 4, 5],
        "item": ["007", "7", "a, b", "POST", "x"],
        "utility": [0.1 + 0.2, 2.0, 3.5, 10.0, -1.0],
        "Ship to": ["France", " France ", "Spain", None, "Trinidad and Tobago"],
        "who": [17850.0, None, 12.0, 12.0, 2.0],
        "at": [
            datetime(2011, 6, 30, 23),
            datetime(2011, 7, 1),
            datetime(2011, 7, 1, 18, 30),
            datetime(2011, 7, 2),
            None,
        ],
        "paid": [True, False, True, None, True],
    }
)
PRODUCTS = {"item": ["a", "b", "c"], "price": [2, 3, 5], "name": ["Tea", "Jam", "Cup"], "aisle": ["food", "food", None]}
BOUGHT = {"transaction": [1, 1, 1, 2, 2], "item": ["a", "b", "c", "a", "c"], "quantity": [1, 2, 1, 4, 1]}


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("Ship to = France", [1, 2]),
        ("'ship to'!='France'", [3, 4, 5]),
        ("Ship to = Trinidad and Tobago", [5]),
        ("Ship to in (France, Spain)", [1, 2, 3]),
        ("Ship to > France", [3, 5]),
        ("Ship to IS NULL", [4]),
        ("item = 7", [2]),
        ('item not in POST,"a, b",007', [2, 5]),
        ("who is not null", [1, 3, 4, 5]),
        ("who == 17850", [1]),
        ("who < 12.5", [3, 4, 5]),
        ("utility = 0.3", [1]),
        ("utility>=3.5", [3, 4]),
        ("transaction in 2,4,C5,9999999999999999999999", [2, 4]),
        ("at >= 2011-07-01", [2, 3, 4]),
        ("at <= 2011-07-01", [1, 2, 3]),
        ("at > 2011-07-01 18:00", [3, 4]),
        ("at:date = 2011-07-01", [2, 3]),
        ("paid = true", [1, 3, 5]),
        (["utility > 0", "who <> 12"], [1, 2]),
        (pc.field("utility") > 3, [3, 4]),
        ((pc.field("Ship to") == "Spain") | pc.field("who").is_null(), [2, 3]),
    ],
)
def test_where_keeps_the_same_lines_of_a_table_a_parquet_file_and_a_csv_file(tmp_path, where, kept):
    pq.write_table(SALES, tmp_path / "rows.parquet", row_group_size=1)
    pq.write_table(SALES, tmp_path / "pairs.parquet", row_group_size=2)
    pyarrow.csv.write_csv(SALES, tmp_path / "sales.csv")
    for source in (SALES, *tmp_path.iterdir()):
        read = huodist.read(source, where=where)
        assert (read.whole().ids.to_pylist(), left_out(read, "--where")[0], read.origin.lines) == (
            kept,
            5 - len(kept),
            5,
        )


@pytest.mark.parametrize(
    "where", ["at <= 2011-06-30", "at:month = 2011-06", "Ship to = Austria", "who > 100", pc.field("transaction") < 2]
)
def test_row_groups_that_where_rules_out_are_not_read(tmp_path, monkeypatch, where):
    monkeypatch.setattr(reading, "_LARGE", 0)
    path = tmp_path / "sales.parquet"
    first = SALES[:1].set_column(3, "Ship to", [["Austria"]])
    pq.write_table(pa.concat_tables([first, SALES[2:3]]), path, row_group_size=1)
    start = pq.read_metadata(path).row_group(1).column(0).dictionary_page_offset
    content = path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 20 + content[start + 20 :])
    assert huodist.read(path, where=where).whole().ids.to_pylist() == [1]
    with pytest.raises(InputError, match="damaged"):
        huodist.read(path)


def test_the_folders_of_a_partitioned_dataset_are_columns(tmp_path):
    pq.write_to_dataset(SALES.select([0, 1, 3]), tmp_path, partition_cols=["Ship to"])
    assert huodist.read(tmp_path, where="Ship to in Spain,Trinidad and Tobago").whole().ids.to_pylist() == [3, 5]
    assert huodist.read(tmp_path, where="Ship to is null").whole().ids.to_pylist() == [4]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("__import__('os').getcwd()", "can't read"),
        ("who =", "can't read"),
        ("who => 1", "can't read"),
        ("who > 1 and who < 5", "its own --where"),
        ("whom = 1", "no column whom"),
        ("who = many", "holds numbers"),
        ("at > July", "holds dates"),
        ("item > 5", "row 3, column item: 'a, b' is no number"),
        (pc.field("whom") == 1, "can't apply"),
        (7, "can't read"),
    ],
)
def test_a_bad_condition_gets_a_message(where, message):
    with pytest.raises(InputError, match=message):
        huodist.read(SALES, where=where)


def test_dates_in_another_form_need_that_form(read_text):
    saved = "transaction,item,day\n1,a,01.02.2024\n2,a,\n3,a,02.01.2024\n"
    with pytest.raises(InputError, match=r"row 2, column day: .* --date-format"):
        read_text(saved, where="day >= 2024-02-01")
    assert list(by_id(read_text(saved, where="day >= 2024-02-01", date_format="%d.%m.%Y"))) == [1]


@pytest.mark.parametrize(
    "value", ["01.02.2024", "1/2/24 18:00", "1-Feb-2024", "2024/02/01", "2024-2-1", "2,50", "$5", "5 €"]
)
def test_a_local_date_or_number_is_not_ordered_as_text(read_text, value):
    saved = f"transaction;item;cell\n1;a;{value}\n2;a;x\n"
    with pytest.raises(InputError, match=r"as text\. Write a number as 1234\.5"):
        read_text(saved, where=f"cell >= {value}")
    assert list(by_id(read_text(saved, where=f"cell = {value}"))) == [1]


@pytest.mark.parametrize(("low", "high"), [("09:30", "14:00"), ("2024-03", "2024-11"), ("85123A", "85123B")])
def test_other_text_is_ordered_as_text(read_text, low, high):
    assert list(by_id(read_text(f"transaction,item,cell\n1,a,{low}\n2,a,{high}\n", where=f"cell > {low}"))) == [2]


def test_a_column_is_found_however_its_accents_are_encoded(read_text):
    assert baskets_of(read_text("transaction,item,Quantite\u0301\n1,a,3\n", quantity="Quantité")) == [{"a": 3}]


def test_products_give_prices_names_filters_and_levels(write):
    read = huodist.read(BOUGHT, products=PRODUCTS)
    assert (baskets_of(read), names_of(read)["b"]) == ([{"a": 2, "b": 6, "c": 5}, {"a": 8, "c": 5}], "Jam")
    assert baskets_of(huodist.read(BOUGHT, products=PRODUCTS, where="name != Cup")) == [{"a": 2, "b": 6}, {"a": 8}]
    aisles = huodist.read(BOUGHT, products=PRODUCTS, level="aisle")
    assert (baskets_of(aisles), aisles.names) == ([{"food": 8, None: 5}, {"food": 8, None: 5}], None)
    prices = write("prices.csv", "Item;Price\n1;0,5\n2;4\n2;4\n")
    priced = huodist.read([[1, 1, 2]], products=prices)
    assert (baskets_of(priced), priced.origin.sources) == ([{1: 1, 2: 4}], (str(prices),))


def test_lines_with_no_match_in_products_are_counted_or_refused_for_their_price():
    named = huodist.read(BOUGHT, products={"item": ["a"], "name": ["Tea"]})
    assert (names_of(named), contents.kept(named, "--products")[0]) == ({"a": "Tea", "b": "b", "c": "c"}, 3)
    prices = {"item": ["a", "c"], "price": [1, 1]}
    with pytest.raises(InputError, match=r"row 2: the item 'b' has no usable price .* --skip-invalid"):
        huodist.read(BOUGHT, products=prices)
    assert huodist.read(BOUGHT, products=prices, skip_invalid=True).item_ids.to_pylist() == ["a", "c"]


def test_products_that_disagree_or_lack_the_item_are_refused():
    with pytest.raises(InputError, match="gives the item 'a' both '1' and '2'"):
        huodist.read(BOUGHT, products={"item": ["a", "a"], "price": [1, 2]})
    with pytest.raises(InputError, match="no column item to join on"):
        huodist.read(BOUGHT, products=pa.table({"sku": ["a"]}))


def test_small_baskets_are_judged_after_summing_and_take_their_items_with_them():
    read = huodist.read([["a", "b"], ["c", "c"], ["b", "d", "a"]], min_basket_items=2)
    assert (read.item_ids.to_pylist(), list(by_id(read)), left_out(read, "fewer")[0]) == (["a", "b", "d"], [1, 3], 1)


def test_each_segment_is_what_where_would_give():
    lines = BOUGHT | {"shop": ["x", "y", "x", "y", None], "who": [5, None, 5, 3, 3]}
    read = huodist.read(lines, per="shop", customer="who")
    assert (read.segment_ids.to_pylist(), read.whole().segments.tolist()) == (["x", "y"], [0, 1, 1])
    apart = [huodist.read(lines, where=f"shop = {shop}", customer="who") for shop in "xy"]
    assert baskets_of(read) == baskets_of(apart[0]) + baskets_of(apart[1])
    assert (read.whole().ids.to_pylist(), read.whole().customers.tolist(), left_out(read, "--per")) == (
        [1, 1, 2],
        [1, -1, 0],
        (1, 1),
    )


CELLS = [
    1,
    1.5,
    Decimal("1.5"),
    True,
    "a",
    b"\xff",
    b" ",
    date(2024, 1, 1),
    datetime(2024, 1, 1),
    time(1),
    None,
    [1],
    {"a": 1},
]


@pytest.mark.parametrize(
    "role", ["transaction", "item", "name", "utility", "quantity", "level", "customer", "per", "where"]
)
def test_a_column_of_any_type_in_any_role_is_read_or_refused_with_a_message(role):
    outcomes = set()
    for cell in CELLS:
        for odd in (pa.array([cell, cell, None]), pa.array([cell] * 3)):
            for column in (odd,) if pa.types.is_nested(odd.type) else (odd, odd.dictionary_encode()):
                lines = pa.table({"transaction": [1, 1, 2], "item": [1, 2, 1], "name": ["a", "b", "a"], "odd": column})
                try:
                    outcomes.add(len(huodist.read(lines, **{role: "odd = 1" if role == "where" else "odd"})) > 0)
                except InputError:
                    outcomes.add("refused")
    assert {True, "refused"} <= outcomes


@pytest.mark.parametrize(
    "options",
    [
        {"format": "json"},
        {"decimal": ";"},
        {"separator": "::"},
        {"encoding": "hex"},
        {"min_basket_items": 0},
        {"item": ["a", "b"]},
        {"utility": "a", "price": "b"},
    ],
)
def test_a_bad_option_is_named_by_its_flag(options):
    with pytest.raises(InputError, match="--" + next(iter(options)).replace("_", "-")):
        huodist.read([], **options)


@pytest.mark.parametrize(
    ("saved", "flags"),
    [
        (
            "Invoice No,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID\n1,a,Tea,2,2024-01-01,3,9\n",
            "--transaction 'Invoice No' --item StockCode --name Description --quantity Quantity --price UnitPrice "
            "--time InvoiceDate",
        ),
        ("Row;Transaction;Item;Sales\n1;1;a;2,5\n", "--utility Sales"),
        ("citrus fruit,bread,margarine\nyogurt,coffee\nmilk\n", "--format baskets"),
        ("tea,jam\nTrue,False\nTrue,True\n", "--format onehot"),
    ],
)
def test_the_command_that_a_message_suggests_works(write, saved, flags):
    path = write("my sales.csv", saved)
    failed = CliRunner().invoke(command, ["mine", str(path), "--min-support", "1", "--count"])
    suggested = str(failed.exception).splitlines()[-1]
    assert "The columns are: " in str(failed.exception)
    assert suggested.endswith(flags)
    assert int(CliRunner().invoke(command, shlex.split(suggested)[1:]).stdout) > 0


@pytest.mark.parametrize("kind", [pa.int64(), pa.uint64(), pa.decimal128(38, 0)])
def test_where_tells_apart_ids_above_2_to_the_53(kind):
    buyer = 1234567890123456789
    lines = pa.table({"transaction": [1, 2, 3], "item": [*"abc"], "buyer": pa.array([buyer, buyer + 1, None], kind)})
    for test, kept in {"=": ["a"], ">": ["b"], "!=": ["b", "c"]}.items():
        assert huodist.read(lines, where=f"buyer {test} {buyer}").item_ids.to_pylist() == kept
