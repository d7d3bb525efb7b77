import random
import zipfile
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contents import baskets_of, bits_of, by_id, kept, left_out, names_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError


def table(*rows, columns="transaction item quantity price"):
    return pa.table(dict(zip(columns.split(), zip(*rows, strict=True), strict=True)))


def utilities(values):
    return huodist.read(pa.table({"transaction": [1] * len(values), "item": range(len(values)), "utility": values}))


LINES = st.lists(
    st.tuples(st.none() | st.integers(0, 6), st.none() | st.integers(0, 70), st.integers(-3, 5), st.integers(-50, 999)),
    min_size=1,
    max_size=200,
)


@settings(max_examples=100)
@given(LINES, st.sampled_from([int, "id{}".format, "a long id, {:020}".format, lambda number: number * 10**15]))
def test_lines_are_grouped_and_summed_as_in_exact_fractions(lines, spell):
    lines = [(None if t is None else spell(t), None if i is None else spell(i), q, p) for t, i, q, p in lines]
    sums = defaultdict(lambda: [0, Fraction(0)])
    for transaction, item, quantity, cents in lines:
        sums[transaction, item][0] += quantity
        sums[transaction, item][1] += Fraction(quantity * cents, 100)
    expected = defaultdict(dict)
    for (transaction, item), (quantity, value) in sums.items():
        if transaction is not None and quantity > 0 and (item is not None or value):
            expected[transaction][item] = float(value)
    expected = {key: basket for key, basket in expected.items() if set(basket) - {None}}

    priced = table(*[(t, i, q, cents / 100) for t, i, q, cents in lines])
    read = huodist.read(
        priced, transaction="transaction", item="item", returns="ignore", where="transaction is not null"
    )
    assume(not any("subtotal" in part.reason for part in read.origin.left_out))

    assert by_id(read) == expected
    assert read.whole().ids.to_pylist() == sorted(expected)
    assert read.item_ids.to_pylist() == sorted({item for basket in expected.values() for item in basket} - {None})
    assert all(list(basket.keys() - {None}) for basket in baskets_of(read))
    assert all((np.diff(codes) > 0).all() for codes in np.split(read.whole().items, read.whole().offsets[1:-1]))


@pytest.mark.parametrize("value", [lambda draw: round(draw * 9, 2), lambda draw: draw**9, lambda draw: 1e15 * draw])
def test_the_arrays_are_equal_bit_for_bit_in_any_order_split_and_thread_count(tmp_path, value):
    draws = random.Random(1)
    lines = [(draws.randrange(20), draws.randrange(6), draws.randint(-1, 4), value(draws.random())) for _ in range(900)]
    lines += [(99, item, 1, 0.5) for item in range(6)]
    expected = bits_of(huodist.read(table(*lines), threads=1))
    lines.sort(key=lambda line: (line[0] == 99, draws.random()))
    for number, part in enumerate([lines[:1], lines[1:400], lines[400:900], lines[900:]]):
        pq.write_table(table(*part), tmp_path / f"{number}.parquet", row_group_size=70)
    assert bits_of(huodist.read(tmp_path, threads=2)) == expected


def test_many_blocks_with_repeats_and_returns_equal_numpy():
    draws = np.random.default_rng(0)
    owner, item, quantity = (
        draws.integers(0, 3000, 700_000),
        draws.integers(0, 300, 700_000),
        draws.integers(-2, 9, 700_000),
    )
    sums = np.zeros((3000, 300))
    np.add.at(sums, (owner, item), quantity)
    read = huodist.read(
        pa.table({"transaction": owner, "item": item * 10**9, "quantity": quantity}), threads=2, returns="ignore"
    )
    assert np.array_equal(read.whole().items, np.nonzero(sums > 0)[1])
    assert np.array_equal(read.whole().values, sums[sums > 0])
    assert np.array_equal(np.diff(read.whole().offsets), (sums > 0).sum(axis=1))


def test_one_huge_basket_of_distinct_text_ids_is_sorted():
    ids = [f"{number * 7919 % 100_003:x}" for number in range(100_000)]
    read = huodist.read(pa.table({"transaction": [1] * len(ids), "item": ids, "utility": range(len(ids))}))
    assert list(baskets_of(read)[0].items()) == sorted(zip(ids, range(len(ids)), strict=True))


@pytest.mark.parametrize(
    ("values", "units", "decimals"),
    [
        ([7 * 0.1, 0.7], [7, 7], 1),
        (np.float32([7, 1]) * np.float32([0.1, 0.7]), [7, 7], 1),
        (np.float32([12345.67, 0.01]), [1234567, 1], 2),
        ([Decimal("2.550"), Decimal("100.000")], [255, 10000], 2),
        ([3 * 19.99 * (1 - 0.15), -0.0], [509745, 0], 4),
        ([2**52, 1], [2**52, 1], None),
        ([10**15, 1], [10**15, 1], 0),
        ([1e-9, 1e15], [1e-9, 1e15], None),
        ([1 / 3, 7 * 0.1], [1 / 3, 0.7], None),
    ],
)
def test_decimals_become_whole_units_and_other_floats_stay(values, units, decimals):
    read = utilities(values)
    assert (read.whole().values.tolist(), read.decimals) == (units, decimals)


def test_fractional_quantities_that_cancel_are_a_return():
    read = huodist.read(table((1, "a", 0.1, 1), (1, "a", 0.2, 1), (1, "a", -0.3, 1), (1, "b", 1, 2)))
    assert baskets_of(read) == [{"b": 2}]


def test_the_summary_counts_and_values_what_was_left_out():
    read = huodist.read(table((1, "a", 2, 1.5), (1, None, 1, 4), (None, "a", 1, 0.25), (2, "b", -3, 2), (3, "a", 1, 0)))
    assert by_id(read) == {1: {"a": 3, None: 4}, 3: {"a": 0}}
    assert [left_out(read, word) for word in ("no transaction", "returns")] == [(1, 0.25), (1, -6)]
    assert kept(read, "no item") == (1, 4)
    assert (read.origin.lines, read.origin.columns["price"]) == (5, "price")


def test_a_quantity_beside_a_utility_only_marks_returns():
    read = huodist.read(table((1, "a", 3, -2), (1, "b", -1, 5), columns="Transaction ITEM Quantity Utility"))
    assert baskets_of(read) == [{"a": -2}]


def test_a_lone_quantity_is_the_value_unless_another_column_might_be():
    lines = table((1, "a", 3, 9.5), (1, "b", -1, 2), columns="transaction item quantity Sales")
    assert baskets_of(huodist.read(lines.drop_columns("Sales"))) == [{"a": 3}]
    assert baskets_of(huodist.read(lines, quantity="quantity")) == [{"a": 3}]
    doubtful = huodist.read(lines)
    assert baskets_of(doubtful) == [{"a": 1}]
    assert "utility='Sales'" in doubtful.origin.unnamed_values
    assert huodist.read(lines, no_values=True).origin.unnamed_values is None


def test_without_values_each_mention_counts_as_one():
    read = huodist.read(table((1, "a"), (1, "a"), (1, "b"), (1, None), columns="transaction item"))
    assert (baskets_of(read), read.origin.has_values) == ([{"a": 2, "b": 1}], False)


@pytest.mark.parametrize(("price", "cause"), [(None, "missing"), (np.inf, "not a finite"), (1e200, "too large")])
def test_a_bad_number_is_named_unless_it_is_to_be_skipped(tmp_path, price, cause):
    pq.write_table(table((1, "a", 1, 2.0), (1, "b", 1, 1.0), (1, "c", 1, price)), tmp_path / "s.parquet", 2)
    with pytest.raises(InputError, match=f"s.parquet, row 3, column price: .*{cause}.*--skip-invalid"):
        huodist.read(tmp_path)
    read = huodist.read(tmp_path, skip_invalid=True)
    assert (baskets_of(read), left_out(read, "unreadable")[0]) == ([{"a": 2, "b": 1}], 1)


def test_an_item_gets_its_most_frequent_name_or_else_its_id():
    pairs = [(1, "tea"), (1, "Tea "), (1, "tea"), (2, "mug"), (2, "cup"), (3, None), (3, " "), (4, "jam")]
    read = huodist.read(table(*[(1, *pair) for pair in pairs], columns="transaction item name"))
    assert names_of(read) == {1: "tea", 2: "cup", 3: "3", 4: "jam"}
    assert read.origin.renamed == {0: ("tea", "Tea"), 1: ("cup", "mug")}


def test_several_columns_and_a_timestamps_day_make_an_id():
    times = pa.array(["2024-03-01 22:30", "2024-03-01 23:30", "2024-03-02 09:00", "2024-03-01 08:00"])
    paris = times.cast("timestamp[s]").cast(pa.timestamp("s", "Europe/Paris"))
    lines = pa.table({"who": ["x", "x", "x", "y"], "at": paris, "item": [1, 2, 3, 4]})
    read = huodist.read(lines, transaction=["who", "at:date"])
    assert [(key["who"], key["at:date"].day) for key in read.whole().ids.to_pylist()] == [("x", 1), ("x", 2), ("y", 1)]
    assert [list(basket) for basket in baskets_of(read)] == [[1], [2, 3], [4]]


def test_ids_above_2_to_the_53_stay_apart(read_text):
    for ids in ([2**53, 2**53 + 1], [2**64 - 2, 2**64 - 1]):
        typed = pa.array(ids, pa.uint64())
        assert list(by_id(huodist.read(pa.table({"transaction": typed, "item": typed})))) == ids
        read = read_text("transaction,item\n" + "".join(f"{each},{each}\n" for each in ids))
        assert list(map(int, read.item_ids.to_pylist())) == ids
        assert len(huodist.read([[*ids, None]]).item_ids) == 2


def test_files_with_other_types_and_orders_of_columns_are_one_data_set(tmp_path, write):
    pq.write_table(
        pa.table({"transaction": pa.array([1], "int8"), "item": [10], "utility": [1]}), tmp_path / "a.parquet"
    )
    pq.write_table(
        pa.table({"Item": ["10", "9"], "utility": [2.5, 1], "transaction": [1.0, 2.0]}), tmp_path / "b.parquet"
    )
    write("c.csv", "utility;transaction;item\n0,25;2;9\n")
    assert by_id(huodist.read(tmp_path)) == {1: {10: 3.5}, 2: {9: 1.25}}
    write("d.csv", "transaction,item,utility\n2,09,1\n")
    assert by_id(huodist.read(tmp_path)) == {1: {"10": 3.5}, 2: {"09": 1, "9": 1.25}}


def test_files_that_differ_in_their_columns_of_values_are_refused(write):
    bare, priced = (write("a.csv", "transaction,item\n1,a\n"), write("b.csv", "transaction,item,price\n1,a,2\n"))
    with pytest.raises(InputError, match=r"b\.csv has a column price"):
        huodist.read([bare, priced])
    with pytest.raises(InputError, match=r"a\.csv has no column price"):
        huodist.read([priced, bare])


def test_a_file_that_is_named_twice_counts_once(write, tmp_path):
    path = write("a.csv", "transaction,item,price\n1,a,2\n")
    assert baskets_of(huodist.read([path, tmp_path, f"{tmp_path}/*.csv"])) == [{"a": 2}]


def test_urls_that_differ_only_in_what_is_not_shown_are_both_read(tmp_path):
    for month in ("may", "june"):
        with zipfile.ZipFile(tmp_path / f"{month}.zip", "w") as archive:
            archive.writestr("sales.csv", f"transaction,item,price\n{month},tea,{len(month)}\n")
    urls = [f"zip://sales.csv::file://{tmp_path}/{month}.zip" for month in ("may", "june", "may")]
    assert baskets_of(huodist.read(urls)) == [{"tea": 4}, {"tea": 3}]


def test_short_and_long_ids_that_differ_only_in_length_stay_apart():
    ids = [f"a{fill * length}" for fill in ("\0", "a") for length in range(1, 20)] * 2
    read = huodist.read(pa.table({"transaction": range(len(ids)), "item": ids}))
    assert read.item_ids.take(read.whole().items).to_pylist() == ids
    assert len(read.item_ids) == len(ids) // 2


def test_decimal_ids_are_one_set_though_one_file_has_only_whole_ones():
    frames = [pa.table({"transaction": [Decimal(text)], "item": [text]}) for text in ("1.50", "2.00")]
    assert list(by_id(huodist.read(frames))) == [Decimal("1.5"), 2]
