"""`recommend` with no rules, which learns them from the transactions."""

import random
import shlex
import tracemalloc
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from layouts import in_partitions
from rule_oracle import learnt_rules

import huodist
from huodist.analyses.recommend import learning, pairs
from huodist.cli import huodist as command
from huodist.runtime.cluster import Cluster


def skewed(seed, count=400, items=150):
    """A few items are in most baskets."""
    draw, weights = random.Random(seed), [1 / rank for rank in range(1, items + 1)]
    return [sorted({*draw.choices(range(items), weights, k=draw.randint(1, 9))}) for _ in range(count)]


def saved(data, folder, **options):
    huodist.recommend(data, each_item=True, save_rules=folder / "rules.parquet", **options)
    return huodist.load(folder / "rules.parquet")


def offered(data, **options):
    return {row["item"] for row in huodist.recommend(data, each_item=True, **options)}


@pytest.mark.parametrize(("seed", "items", "top"), [(0, 150, 5), (1, 12, 2), (2, 60, 7), (3, 600, 5)])
def test_the_rules_equal_brute_force_on_any_layout(seed, items, top, tmp_path, monkeypatch):
    baskets = skewed(seed, items=items)
    monkeypatch.setattr(pairs, "_BYTES_A_PAIR", 10**6)  # so that stored partitions take several ranges of items
    monkeypatch.setattr(learning, "_CANDIDATES", 1000)
    monkeypatch.setattr(pairs, "_HUGE", [7, 1000, 1, 1000][seed])
    for layout in [(1, False), (3, False), (4, True)]:
        rules = saved(in_partitions(huodist.read(baskets), *layout), tmp_path, top=top, memory="1GB")
        assert rules.to_arrow().select(["antecedent", "consequent", "support"]).to_pylist() == learnt_rules(
            baskets, top
        )


def test_the_rules_are_ordinary_ones_with_their_measures(tmp_path):
    mined = huodist.rules(skewed(0), min_support=1, min_confidence=0, max_length=3)
    learnt = saved(skewed(0), tmp_path)
    assert learnt.schema == mined.schema and {len(row["antecedent"]) for row in learnt} == {1, 2}
    assert {repr(row) for row in learnt} < {repr(row) for row in mined}


@pytest.mark.parametrize("name", ["rules.parquet", "rules.csv", "rules.jsonl", "rules/"])
def test_saved_rules_make_the_same_offers(name, tmp_path):
    baskets, path = skewed(0, 80), f"{tmp_path}/{name}"
    assert list(huodist.recommend(baskets, save_rules=path)) == list(huodist.recommend(baskets, path)) != []
    for asked in ({"each_item": True}, {"basket": [3, 7]}):
        assert list(huodist.recommend(baskets, **asked)) == list(huodist.recommend(rules=path, **asked)) != []


def test_two_items_together_get_an_offer_that_neither_has_on_its_page():
    apart = [[left, f"{left} {other}"] for left in ("gin", "tonic") for other in range(12)] * 30
    baskets = apart + [["gin", "tonic"]] * 60 + [["gin", "tonic", "lime"]] * 20
    assert not {"gin", "tonic"} & {
        row["because"][0] for row in huodist.recommend(baskets, each_item=True) if row["item"] == "lime"
    }
    first = next(iter(huodist.recommend(baskets, basket=["tonic", "gin"])))
    assert (first["item"], first["because"], first["confidence"]) == ("lime", ["gin", "tonic"], 0.25)


def test_no_item_is_on_more_than_a_fifth_of_the_pages():
    baskets = skewed(0, 1500)
    assert sum(0 in basket for basket in baskets) > len(baskets) / 2
    rows = list(huodist.recommend(baskets, each_item=True))
    assert Counter(row["because"][0] for row in rows) == dict.fromkeys(range(150), 5)
    assert max(Counter(row["item"] for row in rows).values()) <= 150 / 5


def test_one_pair_among_many_items_that_sell_alone_gets_its_rules():
    assert offered([[0, 1], *([item] for item in range(2, 500))]) == {0, 1}


def test_charges_placeholders_and_items_out_of_focus_are_in_no_rule(tmp_path):
    data = huodist.read([["tea", "mug", "jam", "Postage", "NONE"]] * 3, focus="item != jam")
    assert [(*row["antecedent"], *row["consequent"]) for row in saved(data, tmp_path)] == [
        ("mug", "tea"),
        ("tea", "mug"),
    ]


def test_no_rule_joins_items_that_conflict_and_only_products_are_offered(tmp_path):
    lines = {"transaction": [1] * 3, "item": ["ale", "gin", "nuts"], "aisle": ["drink", "drink", "snack"]}
    across = {("ale", "nuts"), ("gin", "nuts"), ("nuts", "ale"), ("nuts", "gin")}
    over = {("aisle=drink", "nuts"), ("aisle=snack", "ale"), ("aisle=snack", "gin"), ("ale", "gin"), ("gin", "ale")}
    for reading, expected in (({"across": "aisle"}, across), ({"hierarchy": "aisle"}, across | over)):
        rules = saved(huodist.read(lines, **reading), tmp_path)
        assert {(*row["antecedent"], *row["consequent"]) for row in rules} == expected
    with pytest.raises(huodist.InputError, match="would give away"):
        huodist.recommend(lines, hierarchy="aisle", test=True)


def test_an_offer_conflicts_with_neither_of_two_items(tmp_path):
    aisles = {"ale": "drink", "gin": "drink", "nuts": "snack", "cup": "home"}
    baskets = [list(aisles)] * 5 + [[item] for item in aisles] * 20
    rows = [(t, item, aisles[item]) for t, basket in enumerate(baskets) for item in basket]
    lines = dict(zip(("transaction", "item", "aisle"), zip(*rows, strict=True), strict=True))
    found = [{*row["antecedent"], *row["consequent"]} for row in saved(huodist.read(lines, across="aisle"), tmp_path)]
    assert {frozenset(items) for items in found if len(items) == 3} == {
        frozenset({drink, "nuts", "cup"}) for drink in ("ale", "gin")
    }


def test_an_item_that_has_stopped_selling_keeps_its_page_and_is_on_none():
    days = {"tea": range(365), "holly": [5, 200], "rare": [5, 300], "sunhat": range(150, 320), "gap": range(350)}
    sales = [(day, item) for item, own in days.items() for day in own] + [(30_000, "tea")]  # one date is mistyped
    ids, items = zip(*sales, strict=True)
    lines = {"transaction": ids, "item": items, "day": np.datetime64("2024-01-01") + np.array(ids, "m8[D]")}
    for layout in [(1, False), (3, True)]:
        pages = huodist.recommend(in_partitions(huodist.read(lines, time="day"), *layout), each_item=True)
        assert {row["item"] for row in pages} == {"tea", "rare", "gap"}
        assert {row["because"][0] for row in pages} == set(days)
        assert [each.count for each in pages.about.origin.left_out if "no longer sold" in each.reason] == [2]
    assert offered(huodist.read(lines)) == set(days)


def test_only_is_applied_before_the_best_rules_are_kept():
    baskets = skewed(0, 1500)
    pages = huodist.recommend(baskets, each_item=True, only=[40])
    assert {row["item"] for row in pages} == {40}
    assert {row["because"][0] for row in pages} == {item for b in baskets if 40 in b for item in b} - {40}


STOCK = {
    "ids.txt": "007\r\n 3 \r\n\r\n99\r\n",
    "names.txt": "\ufefftea, green\nJAM\n",
    "bare.csv": "007\n3\n",
    "table.csv": "sku;product;left\n007;Tea, green;12\n3;Jam;2\n",
    "headed.csv": "left,Item\n2,007\n4,3\n",
}


@pytest.fixture
def named():
    lines = {"transaction": [1] * 4, "item": ["007", "2", "3", "4"], "name": ["Tea, green", "Mug", "Jam", "3"]}
    return huodist.read(lines)


@pytest.mark.parametrize("name", STOCK)
def test_only_reads_lists_and_tables_of_ids_or_names(name, named, tmp_path):
    (tmp_path / name).write_bytes(STOCK[name].encode())
    assert offered(named, only=tmp_path / name) == {"007", "3"}
    with pytest.raises(huodist.InputError, match="input"):
        offered(named, only=tmp_path / name, output=tmp_path / name)


def test_only_takes_parquet_and_frames_and_refuses_a_table_with_two_columns_of_items(named, tmp_path):
    pq.write_table(table := pa.table({"sku": [2, 3], "fresh": [True, False]}), tmp_path / "stock.parquet")
    for stock in (tmp_path / "stock.parquet", table.to_pandas(), table["sku"], table.to_pandas()["sku"]):
        assert offered(named, only=stock) == {"2", "3"}
    assert offered(named, only=[]) == set()
    with pytest.raises(huodist.InputError, match="Two columns"):
        offered(named, only=pa.table({"sku": [2, 3], "left": [4, 2]}))


SHOPS = {"north": skewed(0, 60, 20), "south": [[item + 15 for item in basket] for basket in skewed(1, 60, 90)]}


def in_two_shops():
    rows = [(f"{shop}{t:02}", shop, i) for shop, own in SHOPS.items() for t, basket in enumerate(own) for i in basket]
    return dict(zip(("transaction", "shop", "item"), zip(*rows, strict=True), strict=True))


def test_each_segment_learns_alone():
    lines = in_two_shops()
    for asked in ({}, {"each_item": True}):
        together = [row | {"rule": 0} for row in huodist.recommend(lines, per="shop", **asked)]
        apart = {shop: huodist.recommend(lines, where=f"shop = {shop}", **asked) for shop in SHOPS}
        assert together == [row | {"rule": 0, "segment": shop} for shop, rows in apart.items() for row in rows]
    hits = sum(huodist.recommend(baskets, test=True).hits for baskets in SHOPS.values())
    assert huodist.recommend(lines, per="shop", test=True).hits == hits > 0


@pytest.mark.parametrize("small", [0, 1000])
@pytest.mark.parametrize("asked", [{}, {"each_item": True}, {"test": True}])
def test_stored_segments_equal_those_in_memory_and_small_ones_stay_on_the_driver(
    asked, small, cluster_client, monkeypatch
):
    monkeypatch.setattr("huodist.database.transactions._SMALL_SEGMENT", small)
    data, sent, submit = huodist.read(in_two_shops(), per="shop"), [], Cluster.unfold
    outcome = (lambda rates: rates.scores) if "test" in asked else list
    expected = outcome(huodist.recommend(data, **asked))
    monkeypatch.setattr(Cluster, "unfold", lambda *given: sent.append(given[1]) or submit(*given))
    assert outcome(huodist.recommend(in_partitions(data, 3, stored=True), client=cluster_client, **asked)) == expected
    assert bool(sent) == (not small)


def peak_bytes(data, **options):
    tracemalloc.start()
    try:
        huodist.recommend(data, threads=1, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def in_shops(count, items):
    """Each shop has one basket, of its own items."""
    ids = np.arange(count * items)
    return huodist.read({"transaction": ids // items, "item": ids, "shop": ids // items}, per="shop")


def test_the_memory_of_a_segment_does_not_grow_with_the_items_of_the_others():
    assert peak_bytes(in_shops(600, 5)) < 600 * 3000 * 8


def test_the_rules_of_all_segments_must_fit_in_memory_together(monkeypatch):
    monkeypatch.setattr(learning, "_BYTES_A_RULE", 10**6)
    with pytest.raises(huodist.RunError, match=r"The first 120 learnt rules .* --memory 600MB"):
        huodist.recommend(in_shops(10, 5), memory="300MB")


def test_offers_name_their_rule_among_those_of_all_segments(tmp_path):
    offers = huodist.recommend(in_two_shops(), per="shop", save_rules=tmp_path / "rules.parquet")
    rules = list(huodist.load(tmp_path / "rules.parquet"))
    assert {offer["segment"] for offer in offers} == set(SHOPS)
    for offer in offers:
        named = [rules[offer["rule"] - 1][column] for column in ("antecedent", "consequent", "segment", "lift")]
        assert named == [offer["because"], [offer["item"]], offer["segment"], offer["lift"]]


def test_one_basket_among_segments_is_refused_before_any_rules_are_saved(tmp_path):
    with pytest.raises(huodist.InputError, match="Leave --per out"):
        huodist.recommend(in_two_shops(), per="shop", basket=1, save_rules=tmp_path / "rules.parquet")
    assert not any(tmp_path.iterdir())


def test_two_items_keep_at_most_a_hundred_rules_however_long_a_page_is(tmp_path):
    baskets = [list(range(130))] * 3 + [[item] for item in range(130)] * 5
    lefts = Counter(tuple(row["antecedent"]) for row in saved(baskets, tmp_path, top=1000))
    assert {(len(left), count) for left, count in lefts.items()} == {(1, 129), (2, 100)}


def test_the_pairs_of_a_huge_basket_are_never_all_in_memory():
    data = huodist.read([list(range(3000)), [1, 2], [1, 2]])
    tracemalloc.start()
    try:
        pages = huodist.recommend(data, each_item=True, threads=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3000**2 * 2  # bytes, where a pair takes 20
    assert Counter(row["because"][0] for row in pages) == dict.fromkeys(range(3000), 5)


def test_beyond_memory_no_partition_returns_the_pairs_of_huge_baskets(monkeypatch):
    data, sent, count = huodist.read([list(range(1000)), [1, 2], [1, 3]] * 3), [], pairs._count
    monkeypatch.setattr(pairs, "_count", lambda *given: sent.append(count(*given)) or sent[-1])
    assert list(huodist.recommend(in_partitions(data, 3, stored=True))) == list(huodist.recommend(data)) != []
    assert 0 < sum(len(each.items) for each in sent) < 100


def test_more_rules_than_fit_in_memory_are_refused_before_they_are_counted():
    with pytest.raises(huodist.RunError, match="Lower --top"):
        huodist.recommend([list(range(300_000))], top=10**6)


def test_with_rules_an_input_chooses_the_pages_and_names_their_items(named):
    rules = [{"antecedent": [left], "consequent": ["3"]} for left in ("2", "absent")]
    pages = huodist.recommend(named, rules, each_item=True)
    assert [(row["because_names"], row["name"]) for row in pages] == [(["Mug"], "Jam")]


def test_baskets_of_one_item_give_no_offers_and_a_hint():
    for asked in ({}, {"each_item": True}, {"basket": 1}):
        offers = huodist.recommend([[1], [2], [1]], **asked)
        assert not len(offers.to_arrow()) and "No basket holds two" in offers.about.hint


def test_the_command_finds_the_columns_and_prints_one_that_gives_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [f"{t},{name[:3].upper()},{name}" for t in range(40) for name in ("Postage", "Teapot", f"{t % 7} mug")]
    (tmp_path / "sales.csv").write_text("\n".join(["Order ID,SKU,Product Name", *lines]))
    done = CliRunner().invoke(command, "recommend sales.csv --each-item --save-rules rules.csv")
    assert done.exit_code == 0 and "Teapot" in done.stdout
    assert "Postage" in done.stderr and "Postage" not in done.stdout
    printed = shlex.split(done.stderr.splitlines()[-1])
    assert "Order ID" in printed and "--save-rules" not in printed
    assert CliRunner().invoke(command, printed[1:]).stdout == done.stdout
    assert CliRunner().invoke(command, "recommend --rules rules.csv --each-item").stdout == done.stdout
    refused = CliRunner().invoke(command, "recommend sales.csv --save-rules sales.csv")
    assert refused.exit_code and (tmp_path / "sales.csv").read_text().startswith("Order ID")
