import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import rule_oracle as oracle
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist.api import hide as api

METHODS = ("move", "delete")
THRESHOLDS = {"min_support": 2, "min_confidence": 0.7}


def checked(baskets, sensitive, method, **thresholds):
    """Hide, and test every promise with the brute-force miner."""
    hidden = huodist.hide(baskets, sensitive=sensitive, method=method, threads=1, **thresholds)
    edited, secret = oracle.baskets_of(hidden.transactions), set(sensitive)
    rules = oracle.rules(baskets, **thresholds)
    harmless = [rule for rule in rules if secret.isdisjoint(rule[0] + rule[1])]
    assert oracle.rules(edited, **thresholds) == harmless
    assert hidden.hidden_rules == len(rules) - len(harmless)
    assert bool(hidden.hidden_rules) == (edited != baskets)
    for before, after in zip(baskets, edited, strict=True):
        assert after and set(before) ^ set(after) <= secret
        assert all(after[item] == before[item] for item in after.keys() & before.keys())
        assert method == "move" or after.keys() <= before.keys()
    for report in hidden.items:
        was, now = ([basket[report.item] for basket in part if report.item in basket] for part in (baskets, edited))
        assert Counter(now) <= Counter(was)
        assert (report.support_before, report.support_after) == (len(was), len(now))
        assert report.deleted_value == sum(was) - sum(now)
    assert [tuple(row.values()) for row in hidden.edits.to_pylist()] == [
        (number, item, 1 if item in after else -1)
        for number, before, after in zip(hidden.transactions.whole().ids.to_pylist(), baskets, edited, strict=True)
        for item in sorted(before.keys() ^ after.keys())
    ]
    return hidden


def lettered(text):
    return [dict.fromkeys(basket, number + 1) for number, basket in enumerate(text.split())]


@settings(max_examples=150)
@given(
    st.lists(st.dictionaries(st.sampled_from("ABCDEF"), st.integers(-3, 9), min_size=1), min_size=1, max_size=14),
    st.sampled_from(METHODS),
    st.integers(1, 4),
    st.sampled_from([0, 0.3, 0.5, 0.7, 0.9, 1]),
    st.data(),
)
def test_the_promise_holds_for_any_sensitive_items(baskets, method, support, confidence, data):
    sensitive = data.draw(st.sets(st.sampled_from(sorted(set().union(*baskets))), min_size=1))
    checked(baskets, sensitive, method, min_support=support, min_confidence=confidence)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(6))
def test_the_promise_holds_where_many_edits_are_needed(seed, method):
    draw = random.Random(seed)
    baskets = [{item: draw.randint(1, 9) for item in draw.choices(range(9), range(9, 0, -1), k=5)} for _ in range(200)]
    hidden = checked(baskets, [0, 1, 4], method, min_support=4 + seed, min_confidence=0.3 + seed / 20)
    assert hidden.hidden_rules


@pytest.mark.parametrize(
    ("baskets", "method", "moved", "deleted"),
    [
        ("AH AH B B", "move", 1, 0),  # moving both would make rules between B and H
        ("AH AH B B", "delete", 0, 1),
        ("ABH ABH ABH B", "move", 0, 2),  # one move leaves the rules standing
        ("ABH ABH ABH B", "delete", 0, 2),
        ("AH AH AH AH", "move", 0, 3),  # there is nowhere to move it
        ("AH AH AH AH AH AH AH A A A B B B B", "delete", 0, 6),  # A → H is exactly on the threshold
        ("H H H A", "move", 0, 0),
    ],
)
def test_the_cases_that_defeat_the_published_algorithm_take_the_fewest_edits(baskets, method, moved, deleted):
    (report,) = checked(lettered(baskets), ["H"], method, **THRESHOLDS).items
    assert (report.moved, report.deleted) == (moved, deleted)


@pytest.mark.parametrize("method", METHODS)
def test_a_deleted_item_has_no_safe_place_left(method):
    draw, deleted = random.Random(0), 0
    for _ in range(20):
        baskets = [dict.fromkeys(draw.choices("ABCHH", k=4), 1) for _ in range(10)]
        hidden = checked(baskets, ["H"], method, **THRESHOLDS)
        edited = oracle.baskets_of(hidden.transactions)
        deleted += hidden.items[0].deleted
        for at, basket in enumerate(edited) if hidden.items[0].deleted else ():
            if "H" not in basket and (method == "move" or "H" in baskets[at]):
                rules = oracle.rules([*edited[:at], [*basket, "H"], *edited[at + 1 :]], **THRESHOLDS)
                assert any("H" in rule[0] + rule[1] for rule in rules)
    assert deleted > 20


@pytest.mark.parametrize("method", METHODS)
def test_a_basket_of_sensitive_items_keeps_one(method):
    checked(lettered("GHI GHI GH"), ["G", "H", "I"], method, min_support=1, min_confidence=0)


def test_the_report_says_why_it_deleted_and_counts_the_itemsets():
    hidden = huodist.hide(lettered("AH AH AH"), sensitive="H", **THRESHOLDS)
    assert "H: support 3 → 1; 2 deleted" in str(hidden) and "as no safe move was left" in str(hidden)
    assert (hidden.itemsets, hidden.lost_itemsets, hidden.new_itemsets) == (2, 2, 0)
    hidden = huodist.hide(lettered("AH AH AH BH B B B B"), sensitive="H", **THRESHOLDS)
    assert (hidden.itemsets, hidden.lost_itemsets, hidden.new_itemsets) == (2, 0, 1)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("hide") / "sales.parquet"
    huodist.generate("T10I4D3K", items=60, output=path)
    return huodist.read(path)


def test_the_edits_depend_on_the_data_and_the_seed_alone(shop, cluster_client):
    def edits(data=shop, **options):
        return huodist.hide(data, sensitive=[3, 5, 8], min_support=15, min_confidence=0.4, **options).edits

    first = edits(threads=1)
    assert len(first) > 50
    assert edits(threads=3).equals(first) and edits(client=cluster_client).equals(first)
    assert not edits(seed=1).equals(first)
    assert not edits(replace(shop, partitions=(replace(shop.whole(), values=shop.whole().values + 1),))).equals(first)


@pytest.mark.parametrize("name", ["shared.parquet", "shared.csv", "shared.txt"])
@pytest.mark.parametrize("support", [1, 2])
def test_the_output_is_byte_for_byte_what_convert_makes_of_the_edited_baskets(tmp_path, name, support):
    baskets = [{"A": 1, "H": 2.25}] * 3 + [{"B": 5}, {"A": 3, "C": 1}]
    hidden = huodist.hide(baskets, sensitive="H", min_support=support, min_confidence=0.5, output=tmp_path / name)
    huodist.convert(oracle.baskets_of(hidden.transactions), tmp_path / f"plain-{name}")
    assert (tmp_path / name).read_bytes() == (tmp_path / f"plain-{name}").read_bytes()
    assert ("H" in hidden.transactions.item_ids.to_pylist()) == (support == 2)


@pytest.mark.parametrize(
    ("baskets", "fault"),
    [("AH AH B B", "a sensitive rule is left"), ("AH H B B", "another item"), ("AH A BH", "a transaction is gone")],
)
def test_nothing_is_written_if_the_edits_break_the_promise(tmp_path, monkeypatch, baskets, fault):
    monkeypatch.setattr(api, "edit", lambda *_: (huodist.read(lettered(baskets)), []))
    with pytest.raises(huodist.RunError, match=fault):
        huodist.hide(lettered("AH AH B B"), sensitive="H", output=tmp_path / "out.csv", **THRESHOLDS)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitive": []}, "--sensitive is missing"),
        ({"sensitive": "Z"}, "--sensitive 'Z' is no item's id or name"),
        ({"method": "swap"}, "--method must be move or delete"),
        ({"min_confidence": None}, "--min-confidence is missing"),
        ({"output": "shared.jsonl"}, "must end in"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(huodist.InputError, match=message):
        huodist.hide(lettered("AH AH"), **{"sensitive": "H"} | THRESHOLDS | options)


def test_segments_are_refused():
    data = huodist.read({"transaction": [1], "item": ["H"], "shop": ["north"]}, per="shop")
    with pytest.raises(huodist.InputError, match="--per"):
        huodist.hide(data, sensitive="H", **THRESHOLDS)


def test_the_command_hides_every_item_of_a_name_and_leaves_other_columns_behind(tmp_path):
    lines = {
        "transaction": [4, 4, 3, 3, 2, 2, 1, 1, 5, 6],
        "item": [7, 1, 7, 1, 8, 2, 8, 2, 3, 3],
        "name": ["Gin", "Tea", "Gin", "Tea", "Gin", "Jam", "Gin", "Jam", "Ham", "Ham"],
        "utility": [9, 1, 9, 1, 8, 2, 8, 2, 3, 3],
        "basket total": [10] * 8 + [3, 3],
    }
    pq.write_table(pa.table(lines, metadata={"note": "private"}), tmp_path / "sales.parquet")
    hide = [sys.executable, "-m", "huodist", "hide", "sales.parquet", "--sensitive", "gin"]
    hide += ["--min-support", "2", "--min-confidence", "0.7", "-o"]
    done = subprocess.run([*hide, "shared/"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "4 rules, with 2 edits" in done.stderr
    shared = pq.read_table(tmp_path / "shared")
    assert shared.column_names == ["transaction", "item", "name", "utility"] and not shared.schema.metadata
    assert len(shared) == 10 and shared.equals(shared.sort_by([("transaction", "ascending"), ("item", "ascending")]))
    assert not len(huodist.rules(tmp_path / "shared", **THRESHOLDS))
    assert subprocess.run([*hide, "sales.parquet"], cwd=tmp_path, capture_output=True).returncode == 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("support", [40, 700])
def test_the_promise_holds_where_edits_are_chosen_in_batches(method, support):
    draw = random.Random(support)
    baskets = [{item: 1 for item in "ABCDEF" if draw.random() < 0.7} or {"G": 1} for _ in range(4000)]
    assert checked(baskets, ["A", "B"], method, min_support=support, min_confidence=0.69).hidden_rules
