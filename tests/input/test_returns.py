"""Returns cancel their sales."""

from collections import defaultdict
from datetime import datetime, timedelta
from fractions import Fraction

import pyarrow as pa
import pytest
from contents import bits_of, by_id, left_out
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError

HEADER = "transaction,item,quantity,price,customer,time\n"


def netted(lines, customers, times):
    """The rules, one return at a time."""
    sums = defaultdict(lambda: [0, 0])
    for transaction, item, quantity, price in lines:
        sums[transaction, item][0] += quantity
        sums[transaction, item][1] += quantity * price
    trades = sorted(sums, key=lambda key: (times[key[0]], key))
    left = {key: sums[key][0] for key in trades if sums[key][0] > 0}
    returns = [key for key in trades if sums[key][0] < 0]

    def amount(key):
        return key[1], abs(sums[key][0]), abs(sums[key][1])

    for back in sorted(returns, key=lambda key: customers[key[0]] is None):
        earlier = [sale for sale in reversed(left) if sale[1] == back[1] and times[sale[0]] <= times[back[0]]]
        untouched = [sale for sale in earlier if left[sale] == sums[sale][0] == -sums[back][0]]
        if customers[back[0]] is None:
            unique = all([amount(key) for key in keys].count(amount(back)) == 1 for keys in (left, returns))
            order = [sale for sale in untouched if unique and amount(sale) == amount(back)]
        else:
            order = [*(sale for sale in untouched if amount(sale) == amount(back)), *untouched, *earlier]
            order = [sale for sale in order if customers[sale[0]] == customers[back[0]]]
        wanted = -sums[back][0]
        for sale in order:
            taken = min(wanted, left[sale])
            left[sale], wanted = left[sale] - taken, wanted - taken
    baskets = defaultdict(dict)
    for (transaction, item), quantity in left.items():
        if quantity:
            sold, value = sums[transaction, item]
            baskets[transaction][item] = pytest.approx(float(Fraction(value * quantity, sold)), abs=0.00501)
    return baskets


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 2), st.integers(-4, 4), st.integers(1, 2)), min_size=1),
    st.lists(st.sampled_from([None, "A", "B"]), min_size=10, max_size=10),
    st.none() | st.lists(st.integers(0, 4), min_size=10, max_size=10),
    st.randoms(use_true_random=False),
)
def test_returns_are_matched_as_one_would_by_hand_in_any_order(lines, customers, days, draws):
    def read():
        columns = dict(zip(["transaction", "item", "quantity", "price"], zip(*lines, strict=True), strict=True))
        columns["customer"] = pa.array([customers[line[0]] for line in lines], pa.string())
        columns["time"] = [datetime(2024, 3, 1) + timedelta(days[line[0]] if days else 0) for line in lines]
        return huodist.read(pa.table(columns), customer="customer", time="time" if days else None)

    first = read()
    assert by_id(first) == netted(lines, customers, days or [0] * 10)
    assert first.item_ids.to_pylist() == sorted({item for basket in by_id(first).values() for item in basket})
    draws.shuffle(lines)
    assert bits_of(read()) == bits_of(first)


def test_the_summary_has_the_matched_the_cancelled_and_the_unmatched(read_text):
    text = HEADER + "1,mug,10,3,A,\n2,mug,10,3,B,\nC3,mug,-4,3,A,\nC4,jug,-1,5,A,\n5,tea,0,2,A,\n"
    read = read_text(text, customer="customer")
    assert by_id(read) == {"1": {"mug": 18}, "2": {"mug": 30}}
    words = ("matched with", "a return cancels", "no sale", "sums to 0")
    assert [left_out(read, word) for word in words] == [(1, -12), (1, 12), (1, -5), (1, 0)]
    ignored = read_text(text, customer="customer", returns="ignore")
    assert (by_id(ignored), left_out(ignored, "returns")) == ({"1": {"mug": 30}, "2": {"mug": 30}}, (2, -17))


def test_a_return_cancels_no_later_sale_and_one_of_unknown_time_any(read_text):
    text = HEADER + "1,mug,1,3,A,2024-03-05\n2,mug,-1,3,A,{}\n"
    assert len(read_text(text.format("2024-03-04"), customer="customer", time="time")) == 1
    assert len(read_text(text.format(""), customer="customer", time="time")) == 0


def test_a_part_of_a_whole_amount_is_given_cents(read_text):
    read = read_text("transaction,item,quantity,utility,who\n1,a,3,10,A\n1,,1,2,A\n2,a,-1,-3,A\n", customer="who")
    assert (by_id(read), read.decimals) == ({1: {"a": 6.67, None: 2}}, 2)


def test_without_values_a_sale_that_partly_comes_back_still_counts_as_one(read_text):
    read = read_text(HEADER + "1,a,3,1,A,\n1,b,1,1,A,\n2,a,-1,1,A,\n2,b,-1,1,A,\n", customer="customer", no_values=True)
    assert by_id(read) == {1: {"a": 1}}


def test_a_return_in_a_later_segment_cancels_its_sale(read_text):
    text = HEADER + "1,a,1,3,A,2024-03-31\n2,b,1,3,A,2024-04-01\n3,a,-1,3,A,2024-04-02\n"
    read = read_text(text, per="time:month")
    assert (by_id(read), read.segment_ids.to_pylist()) == ({2: {"b": 3}}, ["2024-04"])


@pytest.mark.parametrize("returns", ["match", "ignore"])
def test_under_a_level_a_return_is_decided_for_the_product(read_text, returns):
    text = "transaction,item,kind,quantity,price\n1,tv,E,1,500\n1,cable,E,-2,5\n1,fan,E,1,20\n2,fan,,-1,20\n"
    assert by_id(read_text(text, level="kind", returns=returns)) == {1: {"E": 500 if returns == "match" else 520}}


def test_another_way_with_returns_is_refused():
    with pytest.raises(InputError, match="--returns must be match or ignore"):
        huodist.read([["a"]], returns="net")
