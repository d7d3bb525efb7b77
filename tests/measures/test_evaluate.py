import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from oracle import PAPER

import huodist
from huodist.cli import huodist as command

TIES = ("lift", "adjusted_lift", "excess", "p_value")
LINES = {
    "transaction": [1, 1, 2, 2, 3, 4, 4],
    "item": [7, 10, 7, 10, 7, 7, 9],
    "name": ["tea", "jam", "tea", "jam", "tea", "tea", "cup"],
    "utility": [1, 3, 2, 2, 5, 1, 1],
    "shop": ["n", "n", "s", "s", "n", "s", "s"],
}


def column(result, name):
    return result.to_arrow()[name].to_pylist()


@pytest.mark.parametrize("ending", [".parquet", ".csv", ".jsonl", "/"])
@pytest.mark.parametrize("by", ["occupancy", "utility", "support"])
def test_a_written_result_gets_its_mined_values_back(tmp_path, ending, by):
    mined = huodist.mine(PAPER, by=by, min_support=2, details=True)
    mined.write(f"{tmp_path}/found{ending}")
    assert huodist.evaluate(PAPER, f"{tmp_path}/found{ending}").to_arrow().equals(mined.to_arrow())


@pytest.mark.parametrize(
    "patterns",
    [
        [[10, 7], (9,)],
        [["7", "10", "7"], {"9"}],
        [{"items": [7, 10]}, {"items": [9]}],
        pa.table({"items": [[7, 10], [9]]}),
        pa.array([["10", "7"], ["9"]]),
        pl.DataFrame({"items": [["7", "10"], ["9"]]}),
        pl.Series([[7, 10], [9]]),
        pd.DataFrame({"itemsets": [frozenset({7, 10}), frozenset({9})]}),
        pd.Series([[7, 10], [9]]),
    ],
)
def test_patterns_come_in_any_form_and_keep_their_order(patterns):
    assert list(huodist.evaluate(LINES, patterns)) == [
        {"items": [7, 10], "names": ["tea", "jam"], "support": 2, "occupancy": 1, "utility": 8}
        | dict.fromkeys(TIES, 1)
        | {"excess": 0},
        {"items": [9], "names": ["cup"], "support": 1, "occupancy": 0.5, "utility": 1} | dict.fromkeys(TIES),
    ]


def test_integer_ids_match_text_ids_only_as_typed():
    result = huodist.evaluate([["7", "007", "x"], ["007"]], [[7], ["007"], [0]])
    assert column(result, "support") == [1, 2, 0]


def test_an_unknown_item_gives_no_measures_and_known_items_apart_give_zeros():
    unknown, apart = huodist.evaluate(LINES, [[7, "fig"], [9, 10]])
    assert unknown == {"items": ["7", "fig"], "names": ["tea", "fig"], "support": 0} | dict.fromkeys(
        ["occupancy", "utility", *TIES]
    )
    assert [apart[name] for name in ("support", "occupancy", "utility", "lift")] == [0, None, 0, 0]


def test_no_patterns_and_no_transactions_give_the_usual_columns():
    nothing = huodist.read(LINES, where="utility > 99", per="shop")
    assert huodist.evaluate(LINES, []).schema == huodist.evaluate(LINES, [[7]]).schema
    assert len(huodist.evaluate(LINES, huodist.mine(LINES, min_support=99))) == 0
    assert column(huodist.evaluate(nothing, [[7]]), "support") == [0]


def test_each_pattern_is_measured_in_each_segment():
    result = huodist.evaluate(huodist.read(LINES, per="shop"), [[9], [7, 10]])
    assert [(row["segment"], row["utility"]) for row in result] == [("n", 0), ("n", 4), ("s", 1), ("s", 4)]


def test_a_pattern_that_was_mined_in_a_segment_stays_with_it():
    shops = huodist.read(LINES, per="shop")
    mined = huodist.mine(shops, min_support=1, details=True)
    assert huodist.evaluate(shops, mined).to_arrow().equals(mined.to_arrow())
    north = huodist.evaluate(huodist.read(LINES, per="shop", where="shop = n"), mined)
    assert column(north, "segment") == column(mined, "segment")
    assert column(north, "support") == [row["support"] * (row["segment"] == "n") for row in mined]
    with pytest.raises(huodist.InputError, match="--per gives none"):
        huodist.evaluate(huodist.read(LINES, per="transaction"), mined)


@pytest.mark.parametrize("negative", ["drop", "zero"])
def test_patterns_count_negative_values_as_their_search_did(negative, tmp_path):
    baskets = [{"a": 3, "b": -1, "c": 1}, {"a": 2, "b": 2}]
    found = huodist.mine(baskets, min_support=1, negative=negative, details=True, output=tmp_path / "found.parquet")
    assert list(huodist.evaluate(baskets, tmp_path / "found.parquet")) == list(found)
    assert len(huodist.match(baskets, found)) == sum(column(found, "support"))


def test_mixed_signs_have_no_occupancy_until_negative_says_how():
    baskets = [{"a": 3, "b": -1}, {"c": 2, "a": 2}]
    assert column(huodist.evaluate(baskets, [["a"], ["c"]]), "occupancy") == [None, 0.5]
    assert column(huodist.evaluate(baskets, [["a"], ["b"]], negative="zero"), "occupancy") == [0.75, 0]
    assert column(huodist.evaluate(baskets, [["a"], ["b"]], negative="drop"), "support") == [2, 0]


@pytest.mark.parametrize(("by", "support"), [("occupancy", 1), ("utility", 2), ("support", 2)])
def test_credit_notes_count_as_they_did_in_the_search(by, support):
    baskets = [{"a": 3}, {"a": -1}]
    assert column(huodist.evaluate(baskets, huodist.mine(baskets, by=by, min_support=1)), "support") == [support]


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["tea", "jam"], "where a list belongs"),
        (7, "where a list belongs"),
        ([[7], []], "no item"),
        ([[7, None]], "missing one"),
        (pa.table({"items": [7]}), "lists of item ids"),
        (pd.DataFrame({"sku": [[7]]}), "no column `items`"),
    ],
)
def test_what_is_no_list_of_patterns_is_refused(patterns, message):
    with pytest.raises(huodist.InputError, match=message):
        huodist.evaluate(LINES, patterns)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(LINES).to_parquet("sales.parquet")
    (tmp_path / "bundles.csv").write_text('items\n"[7, 10]"\n"[8]"\n')


def test_the_command_prints_the_rows_and_counts_the_absent_ones(files):
    run = CliRunner().invoke(command, "evaluate sales.parquet --patterns bundles.csv", catch_exceptions=False)
    assert [line.rpartition('"')[2] for line in run.stdout.splitlines()[1:]] == [",2,1,8,1,1,0,1", ",0,,,,,,"]
    assert "1 of 2 rows" in run.stderr
    assert "--level" not in run.stderr


def test_the_command_says_what_to_check_if_no_pattern_is_in_the_data(files, tmp_path):
    (tmp_path / "aisles.csv").write_text('items\n["drinks"]\n')
    run = CliRunner().invoke(command, "evaluate sales.parquet --patterns aisles.csv", catch_exceptions=False)
    assert "--item or --level" in run.stderr


def test_the_output_never_replaces_the_patterns(files):
    with pytest.raises(huodist.InputError, match="input"):
        huodist.evaluate("sales.parquet", "bundles.csv", output="./bundles.csv")
    huodist.evaluate("sales.parquet", "bundles.csv", output="out.jsonl")
    assert column(huodist.load("out.jsonl"), "support") == [2, 0]


def test_evaluating_and_describing_do_not_import_pandas(files):
    huodist.mine("sales.parquet", min_support=1, output="found.parquet")
    calls = "huodist.evaluate('sales.parquet', 'found.parquet').to_arrow(); huodist.describe('sales.parquet')"
    subprocess.run(
        [sys.executable, "-c", f"import huodist, sys; {calls}; sys.exit('pandas' in sys.modules)"], check=True
    )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeffItems;Support;Occupancy\r\n[7,10];2;0,5\r\n;;\r\n[8];1;1\r\n",
        'Our items,,\n,,\nnote, items ,\nold,"[7, 10]",\n,[8],\n',
        "items\tnote\n[7, 10]\t\n[8]\tnew\n",
        "items\n[7, 10]\n\n[8]",
        "items;names;support;occupancy\n[7,10];Tea and jam;n/a;#DIV/0!\n[8];;1;0,5\n",
    ],
)
def test_patterns_can_be_typed_or_saved_by_a_spreadsheet(files, tmp_path, saved):
    (tmp_path / "saved.csv").write_bytes(saved.encode())
    assert column(huodist.evaluate("sales.parquet", "saved.csv"), "support") == [2, 0]


def test_a_cell_that_is_no_list_is_named(files, tmp_path):
    (tmp_path / "saved.csv").write_text("items\n[8]\n7 + 10\n")
    with pytest.raises(huodist.InputError, match=r"in `items`, '7 \+ 10' is no JSON array"):
        huodist.evaluate("sales.parquet", "saved.csv")


def test_a_comparison_gives_each_pattern_once_and_for_any_segments():
    sales = pa.table({"transaction": [1, 1, 2, 2, 3], "item": list("ababa"), "x": list("NNSSW"), "y": list("PPPPQ")})
    compared = huodist.compare(sales, per="x", min_support=1, significance=1)
    assert [(row["items"], row["support"]) for row in huodist.evaluate(sales, compared)] == [
        (row["items"], 2 if "b" in row["items"] else 3) for row in compared[::3]
    ]
    for given in (compared, compared.to_pandas(), compared.to_arrow()):
        assert len(huodist.evaluate(huodist.read(sales, per="y"), given)) == 3 * 2
    with pytest.raises(huodist.InputError, match="holds matches"):
        huodist.evaluate(sales, huodist.match(sales, [["a"]]))
