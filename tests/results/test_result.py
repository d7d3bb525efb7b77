import gc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from made_results import HOSTILE, generated, patterns, rules
from mlxtend.frequent_patterns import association_rules, fpgrowth

import huodist
from huodist import InputError


@pytest.fixture(scope="module")
def baskets():
    """The same baskets as lists, and as the one-hot frame that mlxtend takes."""
    held = pd.DataFrame(np.random.default_rng(3).random((64, 6)) < 0.6, columns=list("abcdef"))
    held["always"] = True
    return [list(held.columns[row]) for row in held.to_numpy()], held


def in_order(frame, *sets):
    return frame.sort_values(list(sets), key=lambda column: column.map(sorted).map(str), ignore_index=True)


def test_every_view_has_the_same_rows_in_plain_types():
    result = generated(pa.array(list("abcdef"), pa.large_string()), list("uvwxyz"))
    texts = pa.list_(pa.string())
    assert result.schema.types == result.to_arrow().schema.types == [texts, texts, pa.int64(), pa.float64()]
    assert list(result) == result.to_arrow().to_pylist() == result.to_pandas().to_dict("records")
    assert len(result) == len(list(result)) == 1000
    assert gc.isenabled()


def test_an_empty_result_keeps_its_columns():
    result = generated(range(3), rows=0)
    assert list(result.to_pandas()) == ["items", "support", "occupancy"]
    assert list(result.to_mlxtend()) == ["support", "itemsets", "occupancy"]
    assert repr(result) == "0 patterns by occupancy, from 100 transactions"
    assert not any(trace.x for trace in result.plot().data)


def test_the_repr_has_the_first_rows():
    assert repr(rules()).splitlines() == [
        "2 rules by confidence, from 100 transactions",
        "rule       support  confidence  lift",
        "1 → 2            2      100.0%  2.50",
        "2 + 3 → 1        4       50.0%  1.25",
    ]
    assert repr(generated(range(9), batch_rows=3)).splitlines()[12:] == ["and 990 more"]


@pytest.mark.parametrize("key", [slice(5), slice(-3, None), slice(290, 620, 7), slice(None, None, -301), slice(0)])
def test_a_slice_is_a_result_with_those_rows(key):
    result = generated(list("abcdef"), list("uvwxyz"))
    assert list(result[key]) == list(result)[key]
    assert result[key].schema == result.schema


def test_rows_are_picked_by_position_or_by_a_mask_and_keep_their_details():
    result = patterns([[1], [2], [3]], lambda places: pa.table({"utility": 100.0 * (places + 1)}))
    rows = list(result)
    assert (result[0], result[-1], result[np.int64(1)]) == (rows[0], rows[2], rows[1])
    assert list(result[[2, 0]]) == [rows[2], rows[0]]
    assert repr(result[result.to_pandas()[::-1].support < 4]).splitlines() == [
        "1 of 3 patterns by occupancy, from 100 transactions",
        "items  support  occupancy  utility",
        "3            3      30.0%      300",
    ]
    with pytest.raises(IndexError, match="no row 3"):
        result[3]
    with pytest.raises(TypeError, match="to_pandas"):
        result["support"]


def test_items_with_one_name_are_told_apart():
    assert "tea (1) + tea (2) + jam" in repr(patterns([[1, 2, 3]], names=[["tea", "tea", "jam"]]))


def test_a_notebook_and_a_prompt_get_names_as_text():
    result = patterns([[name] for name in HOSTILE])
    assert "&lt;script&gt;" in result._repr_html_()
    assert not any(tag in result._repr_html_() for tag in ("<script", "<img", "<a "))
    assert all(line.isprintable() for line in repr(result).split("\n"))


def test_the_plot_has_a_point_for_each_of_the_best_rows():
    figure = patterns([[1], [1, 2], [3], [4]], occupancy=[0.9, 0.7, 0.5, 0.3]).plot(limit=3)
    points = {trace.name: list(zip(trace.x, trace.y, strict=True)) for trace in figure.data if trace.x}
    assert points == {"1 item": [(6, 0.9), (4, 0.5)], "2 items": [(5, 0.7)]}


def test_itemsets_become_the_frame_that_mlxtend_mines(baskets):
    lists, held = baskets
    ours = huodist.mine(lists, by="support", min_support=0.125).to_mlxtend()
    theirs = fpgrowth(held, min_support=0.125, use_colnames=True)
    pd.testing.assert_frame_equal(in_order(ours, "itemsets"), in_order(theirs, "itemsets"))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_rules_become_the_frame_that_mlxtend_derives(baskets):
    lists, held = baskets
    ours = huodist.rules(lists, min_support=0.125, min_confidence=0.51).to_mlxtend()
    theirs = association_rules(fpgrowth(held, min_support=0.125, use_colnames=True), min_threshold=0.51)
    sides = ("antecedents", "consequents")
    pd.testing.assert_frame_equal(in_order(ours, *sides), in_order(theirs, *sides))


def test_mlxtend_frames_can_hold_names_and_need_the_number_of_transactions(tmp_path):
    patterns([[1, 2]], names=[["tea", "jam"]]).write(tmp_path / "out.csv")
    loaded = huodist.load(tmp_path / "out.csv")
    with pytest.raises(InputError, match="transactions="):
        loaded.to_mlxtend()
    frame = loaded.to_mlxtend(names=True, transactions=6)
    assert (frame.support[0], frame.itemsets[0]) == (0.5, {"tea", "jam"})


def test_a_folder_loads_back_and_is_read_only_when_asked(tmp_path):
    result = generated(list("abcdef"), list("uvwxyz"))
    result.write(f"{tmp_path}/parts/")
    loaded = huodist.load(tmp_path / "parts")
    assert (loaded.about, len(loaded), list(loaded)) == (result.about, 1000, list(result))
    next((tmp_path / "parts").glob("*.parquet")).unlink()
    with pytest.raises(InputError, match="no such file"):
        loaded.to_arrow()


def test_polars_duckdb_and_pyarrow_take_a_result_as_it_is():
    import duckdb
    import polars

    found = huodist.mine([["tea", "jam"], ["tea"]], min_support=1, details=True)
    assert pa.table(found).equals(found.to_arrow())
    assert polars.DataFrame(found).to_dicts() == list(found)
    assert duckdb.sql("select items from found where support = 2").fetchall() == [(["tea"],)]
    assert duckdb.sql("select count(*) from found a, found b").fetchall() == [(9,)]
    assert polars.DataFrame(found[:0]).columns == found.schema.names
