import random

import pytest
import rule_oracle as oracle
from layouts import in_partitions

import huodist

BASKETS = [sorted(random.Random(seed).sample(range(6), 1 + seed % 5)) for seed in range(40)]
LINES = {
    "transaction": [at for at, basket in enumerate(BASKETS) for _ in basket],
    "item": [item for basket in BASKETS for item in basket],
    "aisle": ["tea" if item < 3 else "cups" for basket in BASKETS for item in basket],
}
THRESHOLDS = {"min_support": 3, "min_confidence": 0.3}


def test_each_side_can_be_held_to_a_column_of_the_input():
    conditions = {"antecedent_in": "aisle = tea", "consequent_in": ["aisle = cups", "item != 5"]}
    expected = oracle.rules(BASKETS, **THRESHOLDS, antecedent_in="item in 0,1,2", consequent_in="item in 3,4")
    found = huodist.rules(LINES, **THRESHOLDS, **conditions)
    assert expected and oracle.rows_of(found) == expected
    assert found.about.options["antecedent_in"] == ["aisle = tea"]
    data = in_partitions(huodist.read(LINES, **conditions), 3, stored=True)
    assert oracle.rows_of(huodist.rules(data, **THRESHOLDS)) == expected
    assert huodist.count_rules(data, **THRESHOLDS, **conditions) == len(expected)


def test_transactions_that_are_read_already_have_lost_the_other_columns():
    with pytest.raises(huodist.InputError, match="give consequent_in= to `read`"):
        huodist.rules(huodist.read(LINES), **THRESHOLDS, consequent_in="aisle = tea")


def test_a_required_item_must_meet_its_side_s_condition():
    with pytest.raises(huodist.InputError, match="item 4, and it doesn't meet --consequent-in"):
        huodist.rules(LINES, **THRESHOLDS, consequent=4, consequent_in="aisle = tea")
