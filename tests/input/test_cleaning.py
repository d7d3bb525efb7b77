"""Subtotals, ids that don't identify, empty baskets, times, and a summary that is true."""

from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest
from contents import baskets_of, by_id, kept, left_out

import huodist
from huodist import InputError
from huodist.results.display.summary import about_input

HEADER = "transaction,item,utility\n"
SUBTOTALS = HEADER + "1,tea,5\n1,mug,6\n1,,11\n2,tea,2.5\n2,jam,12\n2,,14.5\nGrand total,,25.5\n"


def test_subtotals_are_left_out_of_the_totals(read_text):
    read = read_text(SUBTOTALS)
    assert by_id(read) == {"1": {"tea": 5, "mug": 6}, "2": {"tea": 2.5, "jam": 12}}
    assert (left_out(read, "subtotals"), read.origin.kept) == ((3, 51), ())


def test_a_subtotal_stays_one_when_a_condition_cuts_its_basket(read_text):
    assert baskets_of(read_text(SUBTOTALS, where="item != mug")) == [{"tea": 5}, {"tea": 2.5, "jam": 12}]


def test_postage_stays_in_the_total_between_a_subtotal_and_a_total(read_text):
    read = read_text(HEADER + "1,tea,5.004\n1,mug,6\n1,,11\n1,,2\n1,,13\n")
    assert (baskets_of(read), kept(read, "no item")) == ([{"tea": 5.004, "mug": 6, None: 2}], (1, 2))


def test_a_fee_that_equals_its_basket_by_chance_is_no_subtotal(read_text):
    assert baskets_of(read_text(HEADER + "1,tea,5\n1,,5\n2,mug,6\n2,,5\n")) == [
        {"tea": 5, None: 5},
        {"mug": 6, None: 5},
    ]
    assert baskets_of(read_text("1:10:5\n", "a.txt")) == [{1: 5, None: 5}]
    no_kind = read_text("transaction,item,kind,utility\n1,tea,Food,5\n1,mug,,5\n", level="kind")
    assert baskets_of(no_kind) == [{"Food": 5, None: 5}]


def test_a_line_with_no_item_is_said_to_stay_only_if_it_does(read_text):
    read = read_text("transaction,item,quantity,price\n1,a,1,9\n1,,-1,2\n2,a,1,9\n2,,1,3\n3,,1,4\n")
    assert baskets_of(read) == [{"a": 9}, {"a": 9, None: 3}]
    assert (left_out(read, "no item"), kept(read, "no item")) == ((2, 2), (1, 3))


def test_an_id_with_two_customers_is_refused_until_a_second_column_tells_them_apart(read_text):
    text = "transaction,item,till,who\n1,a,1,A\n1,b,1,\n2,a,1,A\n1,a,2,B\n"
    with pytest.raises(
        InputError, match=r"Transaction '1' has lines of two customers, 'A' and 'B'.*second --transaction"
    ):
        read_text(text, customer="who", no_values=True)
    assert read_text(text, customer="who", transaction=["transaction", "till"]).whole().customers.tolist() == [0, 1, 0]


@pytest.mark.parametrize("lines", ["1,a,1\n1,b,1\n,b,1\n,c,1\n,d,1\n", "1,a,1\n,b,1\n2,a,1\n3,a,1\n4,a,1\n,c,1\n"])
def test_merged_cells_are_named_as_the_cause(read_text, lines):
    with pytest.raises(InputError, match=r"merged cells.*--fill-down.*--where 'transaction is not null'"):
        read_text(HEADER + lines)
    assert len(read_text(HEADER + lines, where="transaction is not null"))


@pytest.mark.parametrize("ending", [None, "parquet", "csv", "txt"])
@pytest.mark.parametrize("baskets", [[[], [1, 2], [], [2], []], [{}, {1: 2.0, 2: 1.0}, {}, {2: 3.0}, {}]])
def test_an_empty_basket_is_a_transaction_also_after_convert(tmp_path, baskets, ending):
    if ending:
        huodist.convert(baskets, path := tmp_path / f"baskets.{ending}")
    read = huodist.read(path if ending else baskets)
    assert [list(basket) for basket in baskets_of(read)] == [[], [1, 2], [], [2], []]
    assert (kept(read, "no item"), read.origin.left_out) == ((3, None), ())


def test_a_one_hot_row_with_no_item_counts_towards_lift_and_a_blank_line_does_not(read_text):
    read = read_text("a,b\n1,1\n1,1\n0,1\n\n" + "0,0\n" * 5, format="onehot")
    [rule] = huodist.rules(read, min_support=0.2, min_confidence=0.9).to_arrow().to_pylist()
    assert (len(read), rule["lift"]) == (8, pytest.approx(8 / 3))
    assert len(read_text("a,b\n\nb\n", format="baskets")) == 2
    assert len(huodist.read([[], ["a"]], min_basket_items=1)) == 1


def test_a_transaction_has_the_earliest_time_of_its_lines():
    times = [datetime(2024, 3, 2, 9), None, datetime(2024, 3, 1, 18), None, datetime(2023, 1, 1)]
    lines = pa.table({"transaction": [1, 1, 1, 2, 3], "item": [1, 2, 3, 1, 1], "at": times})
    read = huodist.read(lines, time="at")
    assert read.whole().times.view("datetime64[us]").tolist() == times[2:]
    assert (read.whole().times.dtype, read.origin.period) == (np.int64, ("2023-01-01 00:00:00", "2024-03-01 18:00:00"))


def test_a_stored_result_and_its_report_say_what_chose_the_data(read_text, write, tmp_path):
    text = "transaction,item,at\n1,a,2024-03-01\n1,b,2024-03-01\n2,a,2024-03-04\n2,z,2024-03-04\n"
    products = write("kinds.csv", "item,kind\na,x\nb,y\n")
    read = read_text(text, time="at", where="kind != y", products=products, returns="ignore", min_basket_items=1)
    huodist.mine(read, min_support=1).write(tmp_path / "found.parquet")
    origin = huodist.load(tmp_path / "found.parquet").about.origin
    assert origin.chosen == {
        "where": ["kind != y"],
        "products": ["kinds.csv"],
        "returns": "ignore",
        "min_basket_items": 1,
    }
    assert [line for line in about_input(origin) if line[0] != "Columns"] == [
        ("Period", "2024-03-01 to 2024-03-04"),
        ("Where", "kind != y"),
        ("Left out", "1 line that --where ruled out"),
        ("Kept", "1 line with no match in --products, without its columns"),
    ]
    huodist.report(tmp_path / "found.parquet", tmp_path / "found.html")
    assert all(words in (tmp_path / "found.html").read_text() for words in ("kind != y", "--returns ignore"))
