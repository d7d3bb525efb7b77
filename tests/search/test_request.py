import pyarrow as pa
import pytest

import huodist

SALES = pa.table(
    {
        "transaction": [1, 1, 2, 2, 3, 3],
        "item": [10, 20, 10, 30, 10, 40],
        "name": ["Green tea", "Milk", "Green tea", "Jam", "Green tea", "Jam"],
    }
)


def items(**options):
    return [row["items"] for row in huodist.mine(SALES, by="support", min_support=1, **options)]


@pytest.mark.parametrize("milk", [20, "20", "Milk", " milk", [20]])
def test_an_item_is_given_by_id_or_by_name(milk):
    assert items(include=milk) == [[20], [10, 20]]


def test_a_shared_name_excludes_all_its_items_and_includes_none():
    assert items(exclude="Jam") == [[10], [20], [10, 20]]
    with pytest.raises(huodist.InputError, match=r"fits 2 items.*30, 40"):
        items(include="Jam")


@pytest.mark.parametrize("typed", ["Gren tea", "tea"])
def test_an_unknown_item_gets_the_closest_matches(typed):
    with pytest.raises(huodist.InputError, match=r"closest are: 10 \(Green tea\)"):
        items(include=typed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--min-support is missing"),
        ({"top": 5}, "--min-support is missing"),
        ({"by": "utility"}, "--top 20"),
        ({"by": "lift", "min_support": 1}, "--by must be"),
        ({"min_utility": 1, "min_occupancy": 0.1}, "--min-occupancy is for a search by occupancy"),
        ({"min_support": 1, "min_length": 3, "max_length": 2}, "above --max-length"),
        ({"min_support": 1, "include": 10, "exclude": "Green tea"}, "in both"),
        ({"min_support": 1, "min_customers": 2}, "--customer"),
        ({"min_support": 1, "negative": "keep"}, "drop or zero"),
        ({"min_support": 1, "resume": True}, "-o FOLDER/"),
        ({"min_support": 1, "workers": 1, "scheduler": "tcp://127.0.0.1:1"}, "Give only one"),
    ],
)
def test_a_wrong_call_says_how_to_mend_it(options, message):
    with pytest.raises(huodist.InputError, match=message):
        huodist.mine(SALES, **options)
