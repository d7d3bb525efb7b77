import re

import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist.analyses.hints import PatternCount

databases = st.lists(st.dictionaries(st.integers(0, 6), st.integers(1, 9), min_size=1), min_size=2, max_size=20)
questions = st.one_of(
    st.fixed_dictionaries({"min_occupancy": st.sampled_from([0, 0.45, 1])}),
    st.fixed_dictionaries({"by": st.just("utility"), "min_utility": st.sampled_from([1, 40, 10**9])}),
    st.just({"by": "support"}),
)


def promises(hint):
    """Each set of thresholds that the hint names, with its number of patterns."""
    for flags, found in re.findall(r"((?:--min-\w+ [\d.]+ )+)finds ([\d,]+)", hint):
        changes = {f"min_{name}": float(value) for name, value in re.findall(r"--min-(\w+) (\S+)", flags)}
        yield changes, int(found.replace(",", ""))


@settings(max_examples=60)
@given(databases, questions, st.integers(1, 25), st.integers(1, 3))
def test_an_empty_result_points_to_thresholds_that_give_patterns(baskets, asked, support, length):
    asked = asked | {"min_support": support, "min_length": length}
    result = huodist.mine(baskets, threads=1, **asked)
    if len(result):
        assert result.about.hint is None
    elif max(map(len, baskets)) < length:
        assert "No threshold would help" in result.about.hint
    else:
        promised = list(promises(result.about.hint))
        assert promised
        assert all(len(oracle.mine(baskets, **asked | changes)) == found > 0 for changes, found in promised)


@pytest.mark.parametrize("asked", [{"min_occupancy": 0.1}, {"by": "utility", "min_utility": 2}, {"by": "support"}])
def test_too_many_patterns_point_to_thresholds_that_give_fewer(asked):
    asked = asked | {"min_support": 1}
    with pytest.raises(huodist.TooManyPatterns) as error:
        huodist.mine(oracle.PAPER, max_patterns=12, **asked)
    promised = list(promises(str(error.value)))
    assert len(promised) == (1 if asked.get("by") == "support" else 2)
    for changes, found in promised:
        assert 0 < len(oracle.mine(oracle.PAPER, **asked | changes)) == found <= 12


def test_no_threshold_is_promised_where_none_works():
    with pytest.raises(huodist.TooManyPatterns, match="--max-length") as error:
        huodist.mine([range(40)] * 3, by="support", min_support=3, max_patterns=100)
    assert not list(promises(str(error.value)))


def test_included_items_that_never_meet_are_named_as_the_cause():
    assert "--include" in huodist.mine([["a"], ["b"]], min_support=1, include=["a", "b"]).about.hint


@pytest.mark.parametrize(
    ("tally", "text"),
    [
        (PatternCount(1234), "1,234"),
        (PatternCount(1_000_001, False), "more than 1,000,000"),
        (PatternCount(4500, False), "more than 4,400"),
        (PatternCount(0, False), "unknown"),
    ],
)
def test_a_count_that_was_cut_off_shows_a_round_number_below_it(tally, text):
    assert str(tally) == text
