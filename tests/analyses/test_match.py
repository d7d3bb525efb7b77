from collections import Counter, defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, in_partitions, laid_out

import huodist

BASKET = st.dictionaries(st.integers(0, 6), st.integers(1, 9), min_size=1)
SALES = st.lists(st.tuples(BASKET, st.sampled_from([None, 1, 2, 2, 2, 3, 4])), min_size=1, max_size=14)
PATTERNS = st.lists(st.sets(st.integers(0, 7), min_size=1, max_size=5).map(sorted), min_size=1, max_size=10)


def read(sales, **options):
    lines = [(at, *line, who, at % 2) for at, (basket, who) in enumerate(sales) for line in basket.items()]
    columns = zip(("transaction", "item", "utility", "who", "shop"), map(list, zip(*lines, strict=True)), strict=True)
    return huodist.read(dict(columns), customer="who", **options)


def matches(baskets, patterns, missing, key):
    for name, basket in sorted(baskets.items()):
        for pattern in dict.fromkeys(map(tuple, patterns)):
            lacking = [item for item in pattern if item not in basket]
            if len(lacking) < len(pattern) and bool(missing) <= len(lacking) <= missing:
                value = sum(basket.get(item, 0) for item in pattern)
                row = {"items": list(pattern), key: name, "occupancy": value / sum(basket.values()), "utility": value}
                yield row | ({"missing": lacking} if missing else {})


@settings(max_examples=80)
@given(SALES.filter(lambda sales: any(who for _, who in sales)), PATTERNS, st.integers(0, 3), st.booleans(), LAYOUTS)
def test_matches_equal_brute_force_on_any_layout(sales, patterns, missing, by_customer, layout):
    baskets = defaultdict(Counter)
    for at, (basket, who) in enumerate(sales):
        baskets[who if by_customer else at].update(basket)
    baskets.pop(None, None)
    expected = list(matches(baskets, patterns, missing, "customer" if by_customer else "transaction"))
    with laid_out(read(sales), layout) as data:
        found = huodist.match(data, patterns, missing=missing, by_customer=by_customer, threads=1)
        assert (list(found), len(found)) == (expected, len(expected))


MANY = [({at % 3: 2, 3 + at % 4: 1.5, 7 + at % 2: at}, at % 7 or None) for at in range(1, 60)]


def test_the_matches_of_mined_patterns_add_up_to_their_measures_in_each_segment():
    data = read(MANY, per="shop")
    mined, rows = huodist.mine(data, min_support=3, details=True), defaultdict(list)
    for row in huodist.match(data, mined):
        rows[*row["items"], row["segment"]].append(row)
    assert len(rows) == len(mined) > 20
    for pattern in mined:
        own = rows[*pattern["items"], pattern["segment"]]
        assert (len(own), sum(row["utility"] for row in own)) == (pattern["support"], pattern["utility"])
        assert sum(row["occupancy"] for row in own) / len(own) == pytest.approx(pattern["occupancy"])


@pytest.mark.parametrize("by_customer", [False, True])
def test_workers_write_the_same_rows_to_a_folder(by_customer, cluster_client, tmp_path):
    options = {"patterns": [[0, 3, 99], [1, 7], [2, 5, 8]], "missing": 2, "by_customer": by_customer}
    expected = list(huodist.match(read(MANY), **options))
    data = in_partitions(read(MANY), 3, stored=True)
    written = huodist.match(data, **options, output=f"{tmp_path}/matches/", client=cluster_client)
    assert expected and sorted(map(str, written)) == sorted(map(str, expected))


@pytest.mark.parametrize("name", ["matches.csv", "matches.jsonl", "matches.parquet"])
def test_matches_come_back_from_a_file(name, tmp_path):
    found = huodist.match(read(MANY), [[1, 7, 5]], missing=1, output=tmp_path / name)
    assert len(found) and list(huodist.load(tmp_path / name)) == list(found)


def test_a_basket_with_a_loss_has_no_occupancy():
    found = huodist.match([{"a": 3, "b": -1}, {"a": 1, "b": 3}], [["a"]])
    assert [(row["occupancy"], row["utility"]) for row in found] == [(None, 3), (0.25, 1)]


def test_customers_must_be_known_and_strangers_are_counted():
    with pytest.raises(huodist.InputError, match="--customer"):
        huodist.match([[1]], [[1]], by_customer=True)
    left_out = huodist.match(read(MANY), [[1]], by_customer=True).about.origin.left_out
    assert [(part.reason, part.count) for part in left_out] == [("transactions with no known customer", 8)]


def test_rules_in_the_place_of_patterns_get_a_message():
    with pytest.raises(huodist.InputError, match="--patterns holds rules"):
        huodist.match([[1, 2]], huodist.rules([[1, 2]], min_support=1, min_confidence=1))


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    "change",
    [{"bill": ["a", "a", "c"]}, {"bill": ["b", "b", "a"]}, {"till": [2, 2, 2]}, {"who": ["Ann", "Ann", "Cy"]}],
    ids=["other ids", "swapped ids", "a second column of the id", "other customers"],
)
def test_a_folder_resumes_only_with_the_ids_that_its_rows_show(change, stored, tmp_path):
    lines = {"bill": ["a", "a", "b"], "till": [1, 1, 1], "item": ["tea", "cup", "tea"], "who": ["Ann", "Ann", "Bo"]}
    rules = huodist.rules([["tea", "cup"]], min_support=1, min_confidence=0.5)
    first, other = (
        in_partitions(huodist.read(each, transaction=["bill", "till"], customer="who"), 2, stored)
        for each in (lines, lines | change)
    )
    for command, applied in ((huodist.match, [["tea"]]), (huodist.recommend, rules)):
        folder = {"output": f"{tmp_path}/{command.__name__}/", "resume": True}
        assert list(command(first, applied, **folder)) == list(command(first, applied, **folder)) != []
        with pytest.raises(huodist.InputError, match="the ids of the transactions or customers"):
            command(other, applied, **folder)
