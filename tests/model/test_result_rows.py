import math
import random

import numpy as np
import pyarrow as pa
import pytest

import huodist
from huodist.model.rows import best_first


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("spell", [int, "item {}".format])
def test_shuffled_rows_come_back_in_the_order_of_the_search(seed, spell):
    chance = random.Random(seed)
    baskets = [[spell(item) for item in chance.sample(range(12), 5)] for _ in range(8)]
    for result in huodist.mine(baskets, min_support=1), huodist.rules(baskets, min_support=1, min_confidence=0.3):
        table = result.to_arrow()
        shuffled = table.take(np.random.default_rng(seed).permutation(len(table)))
        assert shuffled.take(best_first(shuffled, result.about.by)).equals(table)


def test_missing_measures_come_last_and_equal_rows_keep_their_order():
    lifts = [None, math.nan, -1.0, *[2.0] * 100, math.inf]
    table = pa.table({"items": [["tea"]] * len(lifts), "support": [3] * len(lifts), "lift": lifts})
    assert best_first(table, "lift").tolist() == [103, *range(3, 103), 2, 0, 1]
