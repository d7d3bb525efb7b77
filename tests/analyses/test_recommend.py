import random
from collections import Counter
from itertools import permutations
from math import ceil, sqrt

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, in_partitions, laid_out
from rule_oracle import learnt_rules

import huodist
from huodist.analyses import applying

BASKETS = st.lists(st.sets(st.integers(0, 8), max_size=6).map(sorted), min_size=1, max_size=12).filter(any)
SIDE = st.sets(st.integers(1, 10), min_size=1, max_size=3).map(sorted)
RULES = st.lists(st.fixed_dictionaries({"antecedent": SIDE, "consequent": SIDE}), min_size=1, max_size=25)


def offers_for(basket, rules, top):
    """Each offer's item, with the number of its rule."""
    offers = {}
    for number, rule in enumerate(rules, 1):
        if set(rule["antecedent"]) <= set(basket):
            offers |= {item: number for item in rule["consequent"] if item not in basket and item not in offers}
    return list(offers.items())[:top]


def expected_rows(baskets, ids, rules, top):
    return [
        {"transaction": name, "rank": rank, "item": item, "because": rules[rule - 1]["antecedent"], "rule": rule}
        for name, basket in zip(ids, baskets, strict=True)
        for rank, (item, rule) in enumerate(offers_for(basket, rules, top), 1)
    ]


def shop(seed, count=300):
    draw = random.Random(seed)
    baskets = [{draw.randrange(12) for _ in range(draw.randint(1, 4))} for _ in range(count)]
    return [sorted(basket | {item + 12 for item in basket if draw.random() < 0.6}) for basket in baskets]


@pytest.fixture(scope="module")
def rules():
    return huodist.rules(shop(0), min_support=4, min_confidence=0.2)


@settings(max_examples=60)
@given(BASKETS, RULES, st.integers(1, 12), LAYOUTS)
def test_offers_equal_brute_force_on_any_layout(baskets, rules, top, layout):
    data = huodist.read(baskets)
    expected = expected_rows(baskets, data.whole().ids.to_pylist(), rules, top)
    with laid_out(data, layout) as spread:
        offers = huodist.recommend(spread, rules, top=top, threads=1)
        assert (list(offers), len(offers)) == (expected, len(expected))
    alone = huodist.recommend(rules=rules, basket=baskets[0] * 2, top=top)
    assert list(alone) == alone.to_arrow().to_pylist() == expected_rows(baskets[:1], [1], rules, top)


@settings(max_examples=40)
@given(RULES, st.integers(1, 4))
def test_each_item_gets_the_offers_of_a_basket_of_it_alone(rules, top):
    expected = expected_rows([[item] for item in range(11)], range(11), rules, top)
    pages = huodist.recommend(rules=rules, each_item=True, top=top)
    assert list(pages) == [{key: row[key] for key in ("because", "rank", "item")} for row in expected]


@settings(max_examples=40)
@given(BASKETS, RULES, st.sets(st.integers(1, 10)))
def test_only_listed_items_are_offered_and_the_next_best_take_the_place_of_others(baskets, rules, listed):
    listed.add(rules[0]["antecedent"][0])
    cut = [rule | {"consequent": [item for item in rule["consequent"] if item in listed]} for rule in rules]
    ids = huodist.read(baskets).whole().ids.to_pylist()
    assert list(huodist.recommend(baskets, rules, only=listed, top=2)) == expected_rows(baskets, ids, cut, 2)
    alone = huodist.recommend(rules=rules, basket=baskets[0], only=listed, top=2)
    assert list(alone) == expected_rows(baskets[:1], [1], cut, 2)


def test_one_basket_follows_a_list_of_stock_that_changes(rules, tmp_path):
    first, second, *_ = (row["item"] for row in huodist.recommend(rules=rules, basket=[3, 4, 5]))
    for item in (first, second):
        (path := tmp_path / "stock.txt").write_text(f"{item}\n")
        assert [row["item"] for row in huodist.recommend(rules=rules, basket=[3, 4, 5], only=path)] == [item]


def test_offers_that_are_too_many_to_keep_are_found_again(rules, monkeypatch):
    kept = huodist.recommend(shop(1), rules).to_arrow()
    for name, value in {"_MOST_KEPT": 0, "BATCH_ROWS": 7, "_PIECE_ENTRIES": 200}.items():
        monkeypatch.setattr(applying, name, value)
    assert len(kept) > 1000 and huodist.recommend(shop(1), rules).to_arrow() == kept


@pytest.mark.parametrize("name", ["rules.parquet", "rules.csv", "rules.jsonl", "rules/"])
def test_stored_rules_give_the_same_offers_even_from_unsorted_parts(rules, name, tmp_path):
    huodist.rules(shop(0), min_support=4, min_confidence=0.2, output=f"{tmp_path}/{name}")
    offers, table = huodist.recommend(shop(1), f"{tmp_path}/{name}"), list(rules)
    assert list(offers) == list(huodist.recommend(shop(1), rules))
    assert all(row[key] == table[row["rule"] - 1][key] for row in offers for key in ("support", "confidence", "lift"))


def test_frames_serve_as_rules_in_their_own_order(rules):
    frame = rules.to_mlxtend().sort_values("lift", ascending=False)
    sides = [{"antecedent": left, "consequent": sorted(right)} for left, right in frame.iloc[:, :2].to_numpy()]
    offers = huodist.recommend(rules=frame, basket=[3, 4, 5])
    assert [(row["item"], row["rule"]) for row in offers] == offers_for([3, 4, 5], sides, 5)
    assert list(huodist.recommend(shop(1), rules.to_pandas())) == list(huodist.recommend(shop(1), rules))


@pytest.mark.parametrize("name", ["offers.parquet", "offers.csv", "offers.jsonl"])
def test_named_offers_come_back_from_a_file(name, tmp_path):
    lines = {"day": [1, 1, 1, 1, 2], "till": list("aabba"), "item": list("xyxyx"), "name": ["=X", "Y"] * 2 + ["=X"]}
    data = huodist.read(lines, transaction=["day", "till"])
    offers = huodist.recommend(data, huodist.rules(data, min_support=2, min_confidence=0.5), output=tmp_path / name)
    assert list(offers[0].values())[:7] == ["2|a", 1, "y", "Y", ["x"], ["=X"], 2]
    assert list(huodist.load(tmp_path / name)) == list(offers)


def test_workers_write_a_folder_that_resumes_only_with_the_same_rules(rules, cluster_client, tmp_path):
    data, folder = in_partitions(huodist.read(shop(1)), 3, stored=True), f"{tmp_path}/offers/"
    expected = list(huodist.recommend(data, rules))
    assert list(huodist.recommend(data, rules, client=cluster_client)) == expected
    written = huodist.recommend(data, rules, output=folder, client=cluster_client)
    assert len(list((tmp_path / "offers").glob("part-*"))) == 3
    assert sorted(written, key=lambda row: (row["transaction"], row["rank"])) == expected
    assert len(huodist.recommend(data, rules, output=folder, resume=True)) == len(expected)
    with pytest.raises(huodist.InputError, match="differs from this one in --rules"):
        huodist.recommend(data, rules[1:], output=folder, resume=True)
    with pytest.raises(huodist.InputError, match="differs from this one in --only"):
        huodist.recommend(data, rules, only=[12], output=folder, resume=True)


def test_each_segment_gets_its_own_rules():
    lines = {"transaction": [1, 1, 2, 3, 3, 4], "item": list("abaaca"), "shop": list("xxxyyy")}
    rules = huodist.rules(lines, per="shop", min_support=1, min_confidence=0.5)
    offers = huodist.recommend(lines, rules, per="shop")
    assert [(row["transaction"], row["item"], row["segment"]) for row in offers] == [(2, "b", "x"), (4, "c", "y")]
    with pytest.raises(huodist.InputError, match="same --per"):
        huodist.recommend(lines, rules)


def test_a_basket_names_items_by_id_or_name_and_unknown_ones_are_counted():
    lines = {"transaction": [1, 1, 2, 2], "item": [7, 8, 7, 8], "name": ["Tea", "Cup"] * 2}
    rules = huodist.rules(lines, min_support=2, min_confidence=1)
    for basket in ([7, "fig", 9], ["7", "fig", 9], [" tea", "fig", 9]):
        offers = huodist.recommend(rules=rules, basket=basket)
        assert [(row["item"], row["name"], row["because_names"]) for row in offers] == [(8, "Cup", ["Tea"])]
        assert list(offers) == offers.to_arrow().to_pylist()
        assert offers.about.origin.left_out[0].count == 2
    assert huodist.recommend([[7, 1, 2, 3]], rules).about.origin.left_out[0].count == 3


def trials_of(baskets, seed):
    """Each basket without its hidden item, that item or None, and the one item that --each-item shows."""
    for basket, draw in zip(baskets, np.random.PCG64(seed).random_raw(len(baskets)).tolist(), strict=True):
        rest, at = divmod(draw, len(basket))
        shown = basket[:at] + basket[at + 1 :]
        yield (shown, basket[at], [shown[rest % 2**32 % len(shown)]]) if shown else (basket, None, None)


def scores_of(trials, rules, known, top, each_item=False):
    """The hits, the baskets with an offer and the distinct items of each method. The usual two learn from `known`."""
    sold = Counter(item for basket in known for item in basket)
    both = Counter(pair for basket in known for pair in permutations(basket, 2))
    near = {a: {b: n / sqrt(sold[b]) / sqrt(sold[a]) for (own, b), n in both.items() if own == a} for a in sold}

    def best(values, shown, count):
        return sorted(values.keys() - shown, key=lambda item: (-values[item], item))[:count]

    def cosine(shown):
        sums = Counter()
        for a in sold.keys() & shown:
            sums.update({b: ceil(2**40 * cosine) for b, cosine in near[a].items()})
        return best(sums, shown, top)

    methods = {
        "rules": lambda shown: dict(offers_for(shown, rules, top)),
        "cosine": cosine,
        "bestsellers": lambda shown: best(sold, shown, top),
    }
    cases = [(one if each_item else shown, hidden) for shown, hidden, one in trials if hidden is not None]
    made = {name: [(method(shown), hidden) for shown, hidden in cases] for name, method in methods.items()}
    return {
        name: (sum(h in o for o, h in own), sum(bool(o) for o, _ in own), len({i for o, _ in own for i in o}))
        for name, own in made.items()
    }


@pytest.mark.parametrize(("seed", "top", "each_item"), [(0, 1, False), (5, 3, False), (1, 2, True)])
def test_hit_rates_equal_brute_force_on_any_layout(rules, seed, top, each_item, monkeypatch):
    if seed:  # so that cosine takes several ranges of items, and several batches of baskets
        monkeypatch.setattr("huodist.analyses.recommend.pairs._BYTES_A_PAIR", 10**7)
        monkeypatch.setattr("huodist.analyses.recommend.hit_rates._BYTES_AN_OFFER", 3 * 10**6)
    baskets = shop(1)
    trials = list(trials_of(baskets, seed))
    expected = scores_of(trials, list(rules), [shown for shown, *_ in trials], top, each_item)
    for layout in [(1, False), (3, False), (4, True)]:
        data = in_partitions(huodist.read(baskets), *layout)
        rates = huodist.recommend(data, rules, test=True, seed=seed, top=top, each_item=each_item, memory="1GB")
        assert (rates.baskets, rates.scores, rates.caution) == (sum(len(b) > 1 for b in baskets), expected, None)
    assert rates.hit_rate > 2 * rates.bestseller_hit_rate > 0


@settings(max_examples=40)
@given(st.lists(st.sets(st.integers(0, 6), min_size=1).map(sorted), min_size=1, max_size=20), st.data())
def test_with_no_rules_a_test_learns_from_the_first_four_fifths_by_time(baskets, draws):
    baskets, top = [*baskets, [0, 1]], draws.draw(st.integers(1, 5))
    hours = [*(draws.draw(st.sampled_from([0, 1, 2, 30, 31])) for _ in baskets[1:]), 32]
    timed, layout = draws.draw(st.booleans()), draws.draw(LAYOUTS)
    ids = np.array([t for t, basket in enumerate(baskets) for _ in basket])
    lines = {"transaction": ids, "item": np.concatenate(baskets), "at": np.array(hours, "M8[h]").astype("M8[s]")[ids]}
    order = sorted(range(len(baskets)), key=lambda t: hours[t] * timed)
    early, late = ([baskets[t] for t in sorted(part)] for part in np.split(order, [len(baskets) * 4 // 5]))
    expected = scores_of(trials_of(late, 0), learnt_rules(early), early, top)
    with laid_out(huodist.read(lines, time="at" if timed else None), layout) as data:
        rates = huodist.recommend(data, test=True, top=top, threads=1)
    assert (rates.learnt_from, rates.scores) == (len(early), expected)


def test_a_test_on_the_rules_own_data_says_so(rules, tmp_path):
    rules.write(tmp_path / "rules.csv")
    assert "same data" in str(huodist.recommend(shop(0), tmp_path / "rules.csv", test=True))
    lines = pa.table({"transaction": [t for t, b in enumerate(shop(0)) for _ in b], "item": np.concatenate(shop(0))})
    huodist.convert(lines, path := tmp_path / "sales.parquet")
    early, late = (huodist.read(path, where=f"transaction {sign} 200") for sign in ("<", ">="))
    for source, warns in ((path, True), (early, False)):
        mined = huodist.rules(source, min_support=4, min_confidence=0.2)
        assert bool(huodist.recommend(late, mined, test=True).caution) == warns


@pytest.mark.parametrize(
    ("mined", "tested", "time", "warning"),
    [
        ("day < 2025-01-20", "day >= 2025-01-10", "day", "from 2025-01-10 to 2025-01-19"),
        ("day < 2025-01-20", "day >= 2025-01-10", None, "same input"),
        ("day <= 2025-01-20", "day >= 2025-01-20", None, "same input"),
        ("transaction < 100", "transaction > 90", None, "same input"),
        ("day <= 2025-01-20", "day > 2025-01-20", None, None),
        ("day > 2025-01-20", "day = 2025-01-20", None, None),
        ("transaction < 90", "transaction >= 100", "day", None),
        ("day != 2025-01-20", "day = 2025-01-20", "day", None),
    ],
)
def test_a_test_says_so_if_it_overlaps_the_rules_data_in_part(tmp_path, mined, tested, time, warning):
    ids = np.array([t for t, basket in enumerate(shop(0)) for _ in basket])
    lines = pa.table({"transaction": ids, "item": np.concatenate(shop(0)), "day": (ids % 30 + 20_089).astype("M8[D]")})
    pq.write_table(lines, path := tmp_path / "sales.parquet")
    rules = huodist.rules(huodist.read(path, where=mined, time=time), min_support=2, min_confidence=0.2)
    caution = huodist.recommend(huodist.read(path, where=tested, time=time), rules, test=True).caution
    assert warning in caution if warning else caution is None


def test_wrong_calls_get_a_message(rules, tmp_path):
    huodist.mine(shop(0), min_support=20, output=tmp_path / "patterns.csv")
    rules.write(tmp_path / "rules.csv")
    for options, message in [
        ({"rules": tmp_path / "patterns.csv", "basket": 1}, "--rules holds patterns"),
        ({"rules": rules}, "either INPUT"),
        ({"rules": rules, "transactions": [[1]], "basket": 1}, "either INPUT"),
        ({"basket": 1}, "Give INPUT, to learn"),
        ({"rules": rules, "basket": 1, "each_item": True}, "Keep one"),
        ({"rules": rules, "each_item": True, "test": True}, "--test prints"),
        ({"rules": rules, "each_item": True, "save_rules": tmp_path / "new.csv"}, "--save-rules keeps"),
        ({"transactions": [[1]], "save_rules": tmp_path / "new.csv", "output": tmp_path / "new.csv"}, "same file"),
        ({"transactions": [[1, 2]], "only": ["fig"]}, "--only lists none"),
        ({"rules": rules, "basket": 1, "test": True}, "--test prints"),
        ({"rules": rules, "basket": 1, "top": 0}, "--top must be"),
        ({"rules": tmp_path / "rules.csv", "basket": 1, "output": tmp_path / "rules.csv"}, "input"),
        ({"rules": tmp_path / "rules.csv", "transactions": [[1]], "output": tmp_path / "rules.csv"}, "input"),
    ]:
        with pytest.raises(huodist.InputError, match=message):
            huodist.recommend(**options)


def test_no_rules_make_no_offers(rules):
    for offers in (huodist.recommend(shop(1), rules[:0]), huodist.recommend(rules=rules[:0], basket=1)):
        assert not len(offers.to_arrow()) and offers.about.hint
