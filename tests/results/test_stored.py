"""A stored sample of each kind of result, which every later release must open whole."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import huodist

JAM_AND_TEA = {"items": ["jam", "tea"], "names": ["Jam", "Tea"]}
IN_JANUARY = JAM_AND_TEA | {"segment": "2025-01", "support": 5, "utility": 40}
RULE = {"antecedent": ["jam"], "consequent_names": ["Tea"], "support": 33, "conviction": float("inf"), "p_value": 1}
SAMPLES = {  # the kind, the number of rows, and a part of one of them
    "patterns.parquet": ("patterns", 3, IN_JANUARY | {"customers": 4}),
    "job": ("patterns", 3, IN_JANUARY | {"customers": 4}),
    "rules.parquet": ("rules", 3, RULE),
    "evaluated.parquet": ("rules", 3, RULE | {"earlier_support": 33}),
    "comparisons.parquet": ("comparisons", 10, IN_JANUARY | {"change": 5 / 32, "verdict": "rising"}),
    "offers.parquet": ("offers", 27, {"transaction": 1, "rank": 1, "item": "jam", "because_names": ["Tea"]}),
    "matches.parquet": ("matches", 18, JAM_AND_TEA | {"transaction": 1, "missing": ["jam"], "occupancy": 0.3}),
}


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("every_kind.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_opens_with_all_its_rows_and_columns(name):
    (kind, count, part), loaded = SAMPLES[name], huodist.load(name)
    assert (loaded.about.kind, len(loaded), loaded.about.transactions) == (kind, count, 60)
    assert sorted(loaded, key=str) == sorted(pq.read_table(name).to_pylist(), key=str)
    assert part in [{column: row[column] for column in part} for row in loaded]
    assert loaded.about.ranked == (name != "evaluated.parquet")


@pytest.mark.parametrize("name", ["patterns.parquet", "job"])
def test_a_sample_tells_what_was_mined(name):
    about = huodist.load(name).about
    assert (about.options, about.segment_sizes) == ({"min_support": 3, "min_length": 2}, {"2025-01": 32, "2025-02": 28})
    assert about.origin.chosen["where"] == ["item != gift"]
    assert about.origin.period == ("2025-01-02 00:00:00", "2025-02-27 15:21:36")


def test_the_samples_can_be_put_to_work():
    assert "30 of the 31 days" in huodist.report("comparisons.parquet").html
    assert list(huodist.recommend("sales.parquet", "rules.parquet")) == list(huodist.load("offers.parquet"))
    sales = huodist.read("sales.parquet", per="time:month", customer="customer", time="time", where="item != gift")
    assert len(huodist.mine(sales, min_support=3, min_length=2, details=True, output="job/", resume=True)) == 3


@pytest.mark.parametrize("method", ["plot", "to_mlxtend"])
@pytest.mark.parametrize("name", ["comparisons.parquet", "offers.parquet", "matches.parquet"])
def test_what_is_only_for_patterns_and_rules_says_so(name, method):
    with pytest.raises(huodist.InputError, match=f"`{method}` needs patterns or rules"):
        getattr(huodist.load(name), method)()
