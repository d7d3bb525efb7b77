import pytest

import huodist
from huodist.analyses import patterns


@pytest.mark.parametrize("least", [0, 100, 10**9], ids=["by the tasks", "by both", "by the driver"])
def test_the_same_rows_pass_wherever_their_blocks_are_filtered(monkeypatch, least):
    sales = huodist.read(huodist.generate("T10I4D5K"))
    monkeypatch.setattr(patterns, "_ENTRIES_A_PATTERN", 1e-9)
    monkeypatch.setattr(patterns, "_ALWAYS_SIFTED", least)
    every = huodist.mine(sales, min_support=40, details=True).to_arrow().to_pylist()
    expected = [row for row in every if (row["lift"] or 0) >= 20]
    assert 0 < len(expected) < len(every)
    assert huodist.mine(sales, min_support=40, min_lift=20, details=True, threads=2).to_arrow().to_pylist() == expected
