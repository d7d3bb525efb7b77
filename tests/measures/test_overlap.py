import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from huodist._kernels.search import overlap
from huodist.model.arrays import offsets_of


def distinct(rows, most, limit):
    offsets = offsets_of(np.array([len(row) for row in rows], np.int64))
    items = np.array([item for row in rows for item in row], np.int32)
    return overlap.distinct(offsets, items, most.numerator, most.denominator, limit).tolist()


def by_definition(rows, most):
    kept, (above, below) = [], most.as_integer_ratio()
    for at, row in enumerate(rows):
        if all(len(row & rows[k]) * below <= above * min(len(row), len(rows[k])) for k in kept):
            kept.append(at)
    return kept


@given(
    st.lists(st.sets(st.integers(0, 9), min_size=1), max_size=30),
    st.fractions(0, 1, max_denominator=6) | st.just(Fraction(10**50 - 1, 2 * 10**50)),
    st.integers(0, 30),
)
def test_the_kept_rows_are_those_of_the_definition(rows, most, limit):
    assert distinct(rows, most, limit) == by_definition(rows, most)[:limit]


@pytest.mark.parametrize(
    ("items", "lengths", "most"),
    [(16, (7, 8), "0.9"), (24, (6, 12), "0.8"), (300, (2, 6), "0.5"), (200, (60, 130), "0.7")],
)
def test_thousands_of_rows_that_fill_large_files_keep_to_the_definition(items, lengths, most):
    draw = random.Random(0)
    rows = [set(draw.sample(range(items), draw.randint(*lengths))) for _ in range(40_000 // items + 300)]
    expected = by_definition(rows, Fraction(most))
    assert 10 < len(expected) < len(rows)
    assert distinct(rows, Fraction(most), len(rows)) == expected


def test_an_item_in_every_row_does_not_make_the_work_quadratic():
    rows = [(0, item) for item in range(1, 300_000)]
    assert len(distinct(rows, Fraction(1, 2), len(rows))) == len(rows)
