"""The model of chance, on data whose truth is known."""

import numpy as np
import pytest

import huodist
from benchmarks.harness.shops import SHOPS
from benchmarks.harness.shuffling import shuffled

SEARCH = {"by": "support", "min_support": 4, "min_length": 2, "max_length": 3}


def shop(*bundles, count=2000, share=0.05):
    """Unrelated items in baskets of very different sizes. Each bundle is in a share of them, on its own account."""
    random = np.random.default_rng(0)
    odds = 1 / np.arange(3, 63)
    sizes = np.minimum(random.geometric(0.25, count), 30)
    baskets = [random.choice(len(odds), size, replace=False, p=odds / odds.sum()).tolist() for size in sizes]
    return huodist.read(
        [[*basket, *(item for bundle in bundles if random.random() < share for item in bundle)] for basket in baskets]
    )


@pytest.fixture(scope="module")
def planted():
    return shop((100, 101), (102, 103, 104))


@pytest.mark.parametrize("width", [None, 2, 1.15])
def test_hardly_any_shuffled_copy_gives_a_pattern_though_lift_gives_many(planted, width):
    copies = [shuffled(planted, seed, width) for seed in range(20)]
    assert np.array_equal(np.bincount(copies[0].whole().items), np.bincount(planted.whole().items))
    assert huodist.count(copies[0], min_lift=2, **SEARCH) > 500
    assert sum(huodist.count(copy, significance=0.05, **SEARCH) > 0 for copy in copies) <= 1


def test_planted_bundles_are_found_and_nothing_else(planted):
    found = huodist.mine(planted, significance=0.05, **SEARCH)
    assert sorted(row["items"] for row in found) == [[100, 101], [102, 103], [102, 103, 104], [102, 104], [103, 104]]


@pytest.mark.parametrize("half", [2, 3, 4, 7])
def test_two_unrelated_bundles_do_not_pass_as_one(half):
    first, second = range(100, 100 + 2 * half, 2), range(101, 101 + 2 * half, 2)
    data = shop(first, second, count=6000, share=0.15)
    one, both = huodist.evaluate(data, [first, [*first, *second]])
    assert one["p_value"] < 1e-6
    assert both["lift"] > 4
    assert both["p_value"] == 1


@pytest.mark.parametrize("name", SHOPS)
def test_a_made_up_shop_gives_only_its_true_bundle(name):
    shop = SHOPS[name]
    assert [tuple(row["items"]) for row in huodist.bundles(shop.drawn(0))] == [shop.pair] * bool(shop.pair)
