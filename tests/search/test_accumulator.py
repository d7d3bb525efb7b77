import math

import numpy as np
import pytest

import huodist
from huodist.model.patterns import Patterns
from huodist.search import gather
from huodist.search import gather as accumulator


def singles(scores):
    count = len(scores)
    return Patterns(np.arange(count + 1), np.zeros(count, np.int32), np.ones(count, np.int64), np.array(scores, float))


@pytest.mark.parametrize("few", [0, 1000])
def test_an_accumulator_keeps_the_best_and_their_ties(monkeypatch, few):
    monkeypatch.setattr(accumulator, "_FEW", few)
    scores = np.random.default_rng(0).integers(0, 50, 400)
    top = accumulator.Accumulator(30)
    top.extend(map(singles, np.split(scores, 80)))
    cut = np.sort(scores)[-30]
    assert sorted(top.settle().score) == sorted(scores[scores >= cut])
    assert top.last == (cut, 1, 1)


@pytest.mark.parametrize(
    ("baskets", "tied"),
    [([[item] for item in range(1000)], 1000), ([range(16)], math.comb(16, 4))],
    ids=["of many families", "of one family"],
)
def test_ties_for_the_last_place_are_refused_only_past_the_limit(monkeypatch, baskets, tied):
    monkeypatch.setattr(gather, "MOST_PATTERNS", tied - 10)
    assert len(huodist.mine(baskets, min_support=1, max_length=4, top=10)) == 10
    monkeypatch.setattr(gather, "MOST_PATTERNS", 900)
    with pytest.raises(huodist.TooManyPatterns, match="Over 900 patterns tie for the last place of --top"):
        huodist.mine(baskets, min_support=1, max_length=4, top=10)


def test_the_endless_ties_of_one_family_are_refused_before_any_is_listed(monkeypatch):
    monkeypatch.setattr(accumulator.Accumulator, "add", lambda *_: pytest.fail("patterns were listed"))
    with pytest.raises(huodist.TooManyPatterns, match="Over 20,000,000 patterns tie for the last place of --top"):
        huodist.mine([range(60)] * 3, min_support=3, max_length=30, top=10)
