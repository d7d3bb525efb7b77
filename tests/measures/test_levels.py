"""Under a hierarchy, `bundles` says a thing once, at the level where it is true."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from layouts import in_partitions

import huodist

LEVELS = {"hierarchy": ["type", "category"]}
BASKETS = 6000


def shop(*planted, seed=0, shuffled=False):
    """Thirty categories with three types of three products, dealt at random into baskets of very different sizes.

    Product `p` is of the type `p // 3` and the category `p // 9`. A planted bundle is a number of baskets, and for
    each side the products of which such a basket gets one.
    """
    draws = np.random.default_rng(seed)
    baskets = np.repeat(np.arange(BASKETS), draws.geometric(0.3, BASKETS))
    weights = draws.uniform(0.3, 1, 270)
    products = draws.choice(270, len(baskets), p=weights / weights.sum())
    for count, *sides in planted:
        chosen = draws.choice(BASKETS, count, replace=False)
        for side in sides:
            baskets, products = np.append(baskets, chosen), np.append(products, draws.choice(side, count))
    baskets, products = np.divmod(np.unique(baskets * 270 + products), 270)
    products = draws.permutation(products) if shuffled else products
    columns = {"transaction": baskets, "item": products, "type": products // 3, "category": products // 9}
    return pa.table(columns | {"utility": 1 + products % 4, "store": baskets % 40})


def found(lines, **options):
    return {" + ".join(row["items"]) for row in huodist.bundles(lines, **LEVELS | options)}


def category(number):
    return range(9 * number, 9 * number + 9)


CATEGORIES, TYPES, PRODUCTS = (500, category(0), category(1)), (300, [18, 19, 20], [27, 28, 29]), (300, [36], [45])


@pytest.mark.parametrize("seed", range(3))
def test_each_planted_bundle_is_said_once_at_its_level(seed):
    lines = shop(CATEGORIES, TYPES, PRODUCTS, (400, [54], category(7)), seed=seed)
    assert found(lines) == {"category=0 + category=1", "type=6 + type=9", "36 + 45", "54 + category=7"}


def test_a_rule_beats_chance_only_at_the_level_where_it_is_true():
    lines, asked = shop(CATEGORIES, PRODUCTS), {"min_support": 10, "max_length": 2, "min_adjusted_lift": 1.5}
    rules = huodist.rules(lines, **LEVELS, **asked, min_confidence=0.01, significance=0.05, details=True)
    lifts = {frozenset([*row["antecedent"], *row["consequent"]]): row["adjusted_lift"] for row in rules}
    assert lifts.keys() == {frozenset(["category=0", "category=1"]), frozenset(["36", "45"])}
    pairs = huodist.evaluate(lines, list(map(list, lifts)), **LEVELS)
    assert [row["adjusted_lift"] for row in pairs] == pytest.approx(list(lifts.values()))


def test_two_products_are_listed_beside_their_categories_if_they_are_more_than_those_predict():
    assert found(shop((900, category(0), category(1)), (120, [0], [9]))) == {"category=0 + category=1", "0 + 9"}


def test_products_that_make_up_most_of_their_categories_are_still_the_finding():
    lines = shop((400, [36], [45])).filter(~pc.field("item").isin([*range(39, 45), *range(48, 54)]))
    assert found(lines) == {"36 + 45"}


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_lines_give_no_bundle(seed):
    assert found(shop(CATEGORIES, TYPES, PRODUCTS, seed=seed, shuffled=True)) == set()


def test_unrelated_categories_meet_about_as_often_as_the_model_expects():
    pairs = [[f"category={one}", f"category={other}"] for one in range(30) for other in range(one)]
    rows = list(huodist.evaluate(shop(), pairs, **LEVELS))
    assert np.mean([row["lift"] for row in rows]) > 1.3
    assert 0.93 < np.mean([row["adjusted_lift"] for row in rows]) < 1.02


def test_two_flavours_of_a_type_are_no_bundle_and_mine_gives_the_same_rows():
    lines = shop((500, [0], [1]), (500, [9], [12]))
    for given, reading in ((lines, LEVELS), (huodist.read(lines, **LEVELS), {})):
        bundles = huodist.bundles(given, **reading)
        assert [row["items"] for row in bundles] == [["12", "9"]] and bundles.about.options["across"] == "type"
        found = {"within": bundles.about.origin.columns["within"]} if given is lines else {}
        assert list(huodist.mine(given, **reading, **found, **bundles.about.options, details=True)) == list(bundles)


def test_an_empty_result_says_that_only_different_types_were_tried():
    hint = huodist.bundles(shop((500, [0], [1])), **LEVELS).about.hint
    assert "no products that differ in type and share" in hint and "within one type, leave out --hierarchy" in hint


def test_the_levels_of_a_charge_and_a_placeholder_are_left_out():
    lines = shop((800, [0], category(5)), (800, category(1), category(6))).to_pydict()
    lines["name"] = ["Postage" if item == 0 else f"Product {item}" for item in lines["item"]]
    lines["type"] = [99 if item == 0 else item // 3 for item in lines["item"]]
    lines["category"] = [
        "other" if item == 0 else "NONE" if item // 9 == 1 else str(item // 9) for item in lines["item"]
    ]
    excluded = huodist.bundles(lines, **LEVELS).about.options["exclude"]
    assert set(excluded) == {"0", "type=99", "category=other", "category=NONE"}


def test_the_measures_are_the_same_in_groups_of_segments_and_in_stored_partitions():
    data = huodist.read(shop((3000, [36], [45]), CATEGORIES), **LEVELS, per="store")
    patterns = [["36", "45"], ["category=4", "category=5"], ["0", "type=3"], ["36", "category=0", "type=15"]]
    rows = list(huodist.evaluate(data, patterns))
    assert list(huodist.evaluate(in_partitions(data, 3, stored=True), patterns)) == rows
    alone = huodist.evaluate(shop((3000, [36], [45]), CATEGORIES), patterns, **LEVELS, where="store = 7")
    own = [row["adjusted_lift"] for row in rows if row["segment"] == 7]
    assert own == pytest.approx([row["adjusted_lift"] for row in alone])
