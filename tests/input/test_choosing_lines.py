"""`--where`, `--per` and `--focus` choose among the lines after returns are matched, in any layout."""

import random
from datetime import datetime, timedelta

import layouts
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from contents import baskets_of, bits_of, by_id, left_out

import huodist
from huodist.results.display.summary import about_input

HEADER = "transaction,item,quantity,price,who,at\n"


def sales(seed):
    """Baskets with returns and repeated lines. `shop` is the same within a basket, and `side` and `till` are not."""
    draws, rows = random.Random(seed), []
    for basket in range(25):
        own = {"transaction": f"T{basket}" if seed % 2 else basket, "shop": draws.choice(["A", "B", "C", None])}
        own |= {"who": draws.choice([None, "x", "y"]), "at": datetime(2024, 3, 1) + timedelta(draws.randrange(5))}
        for item in draws.choices(range(5), k=draws.randint(1, 4)):
            line = {"item": item, "quantity": draws.choice([-2, -1, 1, 1, 2, 3, 3]), "price": 1 + item % 2}
            rows.append(own | line | {"side": "ABC"[item % 3], "till": draws.choice("AB"), "kind": item // 2})
    draws.shuffle(rows)
    return pa.Table.from_pylist(rows)


def options_for(seed):
    draws = random.Random(seed)
    return {
        flag: column
        for flag, column in [("customer", "who"), ("time", "at"), ("level", "kind")]
        if draws.random() < 0.5
    }


def segments_of(data):
    found = {}
    for code, name, basket in zip(data.whole().segments, data.whole().ids.to_pylist(), baskets_of(data), strict=True):
        found.setdefault(data.segment_ids[code].as_py(), {})[name] = basket
    return found


def tills(seed):
    """Three tills that reuse each other's ids. `type` tells returns from sales."""
    rows = []
    for till in "ABC":
        for row in sales(100 * ord(till) + 2 * seed).to_pylist():
            rows.append(row | {"till": till, "type": "sale" if row["quantity"] > 0 else "return"})
    return pa.Table.from_pylist(rows)


@pytest.mark.parametrize("where", [[], ["quantity > 0"], ["type = sale"]], ids=str)
def test_tills_that_reuse_ids_keep_their_baskets_apart(where):
    for seed in range(8):
        table, options = tills(seed), options_for(seed)
        segments = segments_of(huodist.read(table, per="till", where=where, **options))
        for till, baskets in segments.items():
            assert by_id(huodist.read(table, where=[*where, f"till = {till}"], **options)) == baskets
        if "customer" not in options:  # or the order of the tills would decide which sale is the latest
            named = huodist.read(table, transaction=["transaction", "till"], **options)
            for name, basket in zip(named.whole().ids.to_pylist(), baskets_of(named), strict=True):
                assert segments[name["till"]].pop(name["transaction"]) == pytest.approx(basket, abs=0.011)
            assert not any(segments.values())


def test_a_till_that_is_left_out_cancels_nothing_through_a_reused_id():
    for seed in range(8):
        table = tills(seed).filter(pa.compute.field("till") != "C")
        assert by_id(huodist.read(table, where="till != B")) == by_id(huodist.read(table, where="till = A"))


@pytest.mark.parametrize("where", ["type = sale", "type not in void,fee"])
def test_a_type_of_line_is_not_taken_for_a_store(read_text, where):
    lines = [f"{number},{line}" for number in range(5) for line in ("tea,2,3,sale\n", "bag,1,1,fee\n")]
    data = read_text("".join(["transaction,item,quantity,price,type\n", *lines, "4,tea,-1,3,void\n"]), where=where)
    assert by_id(data) == {number: {"tea": 6} for number in range(4)} | {4: {"tea": 3}}


def test_a_return_under_the_id_of_its_sale_cancels_it_from_another_month(read_text):
    text = HEADER + "1,mug,10,3,,2024-03-30\n1,mug,-4,3,,2024-04-02\n1,mug,-1,3,,2024-05-02\n2,mug,4,3,,2024-03-30\n"
    expected = {1: {"mug": 15}, 2: {"mug": 12}}
    assert by_id(read_text(text, where="at:month = 2024-03")) == by_id(read_text(text, per="at:month")) == expected


def test_where_gives_a_segment_of_per_if_a_basket_spans_three_segments_and_several_days():
    for seed in range(16):
        table, options = sales(seed), options_for(seed)
        draws = random.Random(seed)
        table = pa.Table.from_pylist(
            [
                row | {"lane": draws.choice("ABC"), "at": row["at"] + timedelta(draws.randrange(3))}
                for row in table.to_pylist()
            ]
        )
        for value, baskets in segments_of(huodist.read(table, per="lane", **options)).items():
            assert by_id(huodist.read(table, where=f"lane = {value}", **options)) == baskets


@pytest.mark.parametrize("column", ["shop", "side"])
def test_where_gives_a_segment_of_per_and_both_cancel_what_a_plain_read_does(column):
    for seed in range(16):
        table, options = sales(seed), options_for(seed)
        data = huodist.read(table, per=column, **options)
        segments = segments_of(data)
        for value, baskets in segments.items():
            assert by_id(huodist.read(table, where=f"{column} = {value}", **options)) == baskets
        whole = by_id(huodist.read(table, **options))
        for name in {name for baskets in segments.values() for name in baskets} | set(
            whole if column != "shop" else ()
        ):
            parts = [baskets.get(name, {}) for baskets in segments.values()]
            summed = {item: sum(part.get(item, 0) for part in parts) for each in parts for item in each}
            assert summed == pytest.approx(whole[name], abs=0.021)
        values = {}
        for row in table.to_pylist():
            values.setdefault(row["transaction"], set()).add(row[column])
        assert data.origin.cut_baskets == sum(len(own) > 1 for own in values.values())


def test_leaving_out_the_returns_brings_no_sale_back():
    for seed in range(16):
        table, options = sales(seed), options_for(seed)
        assert by_id(huodist.read(table, where="quantity > 0", **options)) == by_id(huodist.read(table, **options))


def test_a_focus_leaves_each_basket_its_value_and_its_size():
    for seed in range(16):
        table, options = sales(seed), options_for(seed) | {"returns": "ignore" if seed % 4 == 3 else "match"}
        whole, focused = huodist.read(table, **options), huodist.read(table, focus="till = A", **options)
        assert focused.whole().sizes.tolist() == whole.whole().lengths.tolist()
        assert focused.whole().totals() / focused.unit == pytest.approx(whole.whole().totals() / whole.unit, abs=0.05)
        if options["returns"] == "match":
            listed = {
                name: {item: basket[item] for item in basket.keys() - {None}} for name, basket in by_id(focused).items()
            }
            assert {name: own for name, own in listed.items() if own} == by_id(
                huodist.read(table, where="till < B", **options)
            )


@pytest.mark.parametrize(
    "choice",
    [
        {"where": "till = A"},
        {"where": ["quantity > 0", "till != A"]},
        {"per": "till"},
        {"focus": "till = A"},
        {"per": "shop", "where": "side != B", "focus": "quantity > 1"},
    ],
    ids=str,
)
def test_the_choice_is_the_same_from_files_beyond_memory_and_on_workers(choice, tmp_path, monkeypatch, cluster_client):
    for seed in range(4):
        table, options = sales(seed).sort_by("quantity"), options_for(seed) | choice | {"duplicates": "sum"}
        table = table.filter(pa.compute.field("quantity") > 0) if seed == 3 else table
        for start in range(4):  # only the first file has returns
            pq.write_table(table.slice(25 * start, 25), tmp_path / f"{start}.parquet")
        with monkeypatch.context() as patch:
            for owner, name, limit in layouts.small_limits(0, 12):
                patch.setattr(owner, name, limit)
            stored = huodist.read(tmp_path, client=cluster_client if seed == 1 else None, **options)
        expected = huodist.read(table, **options)
        assert bits_of(stored) == bits_of(expected)
        assert stored.digest == expected.digest
        assert about_input(stored.origin) == about_input(expected.origin)


def test_a_line_that_is_ruled_out_is_never_an_error_and_counts_once_in_the_summary(read_text):
    text = HEADER + "1,mug,10,3,A,2024-03-30\n2,mug,-4,3,A,soon\n2,jug,-1,3,B,\n3,mug,x,,A,\n,mug,1,3,A,\n4,,1,3,A,\n"
    data = read_text(text, customer="who", time="at", per="at:month", where="transaction = 1")
    assert by_id(data) == {1: {"mug": 18}}
    assert [(part.count, part.value) for part in data.origin.left_out] == [(5, -9), (1, 12)]
    assert data.item_ids.to_pylist() == ["mug"]


@pytest.mark.parametrize(("quantity", "worth", "value"), [(4, None, 30), (-4, -12, 18)])
def test_a_folder_is_skipped_unread_only_if_there_are_no_returns(tmp_path, quantity, worth, value):
    lines = {"transaction": [1, 2], "item": ["mug"] * 2, "quantity": [10, quantity], "price": [3, 3], "who": ["A"] * 2}
    pq.write_to_dataset(pa.table(lines | {"month": [3, 4]}), tmp_path, ["month"])
    data = huodist.read(tmp_path, customer="who", where="month = 3")
    assert (by_id(data), left_out(data, "ruled out")) == ({1: {"mug": value}}, (1, worth))


def test_the_summary_says_how_many_baskets_were_cut(read_text):
    text = "transaction,item,till\n1,a,X\n2,a,X\n2,b,Y\n3,a,Y\n3,b,Z\n1,b,Y\n4,a,X\n"
    assert dict(about_input(read_text(text, where="till = X").origin))["Cut"].startswith("2 baskets")
    assert dict(about_input(read_text(text, per="till").origin))["Cut"].startswith("3 baskets")
    assert "Cut" not in dict(about_input(read_text(text, where="transaction < 3").origin))


def test_a_line_that_is_ruled_out_does_not_turn_segments_or_customers_into_text(read_text):
    text = "transaction,item,store,who\n1,a,10,7\n2,a,9,8\n3,a,online,guest\n"
    data = read_text(text, per="store", customer="who", where="store != online")
    assert (data.segment_ids.to_pylist(), data.customer_ids.to_pylist()) == ([9, 10], [7, 8])
