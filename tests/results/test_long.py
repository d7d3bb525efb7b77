import pandas as pd
import pytest
from click.testing import CliRunner
from made_results import generated, rules

import huodist
from huodist import InputError
from huodist.cli import huodist as command

READERS = {
    "out.csv": pd.read_csv,
    "out.parquet": pd.read_parquet,
    "out/": pd.read_parquet,
    "out.jsonl": lambda path: pd.read_json(path, lines=True),
    "out.xlsx": lambda path: pd.read_excel(path).rename(columns=str.lower),
}


@pytest.mark.parametrize("name", READERS)
def test_each_item_gets_a_row_with_the_number_of_its_pattern(tmp_path, name):
    result = generated(list("abcdef"), list("uvwxyz"), rows=50, batch_rows=7)
    result.write(path := f"{tmp_path}/{name}", long=True)
    expected = result.to_pandas().explode(["items", "names"]).rename(columns={"items": "item", "names": "name"})
    expected.insert(0, "pattern", expected.index + 1)
    pd.testing.assert_frame_equal(READERS[name](path), expected.reset_index(drop=True), check_dtype=False)
    with pytest.raises(InputError, match="export only"):
        huodist.load(path)


def test_the_items_of_a_rule_say_which_side_they_are_on():
    assert rules().to_pandas(long=True)[["rule", "side", "item", "support"]].to_numpy().tolist() == [
        [1, "antecedent", 1, 2],
        [1, "consequent", 2, 2],
        [2, "antecedent", 2, 4],
        [2, "antecedent", 3, 4],
        [2, "consequent", 1, 4],
    ]


def test_an_empty_result_keeps_its_columns():
    assert rules()[:0].to_arrow(long=True).schema == rules().to_arrow(long=True).schema


@pytest.mark.parametrize(
    "words", ["mine --min-support 2", "rules --min-support 2 --min-confidence 1", "evaluate --patterns found.csv"]
)
def test_each_command_writes_the_same_long_rows_to_a_pipe_a_file_and_a_folder(tmp_path, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text("transaction,item\n1,tea\n1,jam\n2,tea\n2,jam\n3,tea\n")
    (tmp_path / "found.csv").write_text('items\n["tea", "jam"]\n')
    piped, *_ = (
        CliRunner().invoke(command, f"{words} sales.csv --long {output}", catch_exceptions=False).stdout
        for output in ("", "-o out.csv", "-o out/")
    )
    assert piped == (tmp_path / "out.csv").read_text()
    assert set(pd.read_csv("out.csv")["item"]) == {"tea", "jam"}
    pd.testing.assert_frame_equal(pd.read_parquet("out"), pd.read_csv("out.csv"), check_dtype=False)


def test_spmf_text_has_no_long_form(tmp_path):
    with pytest.raises(InputError, match="takes no --long"):
        rules().write(tmp_path / "out.txt", long=True)
