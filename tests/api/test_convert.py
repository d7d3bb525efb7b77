import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from contents import baskets_of, by_id, names_of

import huodist
from huodist import InputError
from huodist.cli import huodist as command

LINES = {
    "transaction": ["b", "b", "a", "b", "a", "c"],
    "item": ["mug", "007", "mug", None, "mug", "007"],
    "name": ["Mug\nred", "Tea", "Mug\nred", None, None, "Tea"],
    "quantity": [1, 7, 2, 1, 1, -1],
    "price": [4, 0.1, 4, 0.25, 4, 0.1],
}


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out/"])
def test_a_converted_table_reads_back_equal_with_no_options(tmp_path, name):
    huodist.convert(LINES, f"{tmp_path}/{name}")
    before, after = huodist.read(LINES), huodist.read(tmp_path / name)
    assert (by_id(after), names_of(after)) == (by_id(before), names_of(before))


def test_a_table_is_sorted_and_has_the_default_names(tmp_path):
    huodist.convert([{2: 1, 1: 3}, {1: 2}], tmp_path / "out.parquet")
    expected = {"transaction": [1, 1, 2], "item": [1, 2, 1], "utility": [3, 1, 2]}
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == expected


def test_spmf_text_has_integer_ids_names_and_whole_utilities(tmp_path):
    huodist.convert(LINES, tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text().splitlines() == [
        "@CONVERTED_FROM_TEXT",
        "@ITEM=1=Tea (007)",
        "@ITEM=2=Mug red (mug)",
        "# The utilities are the input's, times 100.",
        "2:1200:1200",
        "1 2:495:70 400",
    ]


@pytest.mark.parametrize("name", ["out.parquet", "out.txt", "out/"])
def test_converted_data_mines_to_the_same_patterns(tmp_path, name):
    lines = huodist.generate("T10I4D60K")
    huodist.convert(lines, f"{tmp_path}/{name}")
    before, after = (huodist.mine(data, min_support="0.5%").to_arrow() for data in (lines, tmp_path / name))
    assert after.to_pylist() == before.to_pylist() != []


@pytest.mark.parametrize("baskets", [[], [[3, 1], [1]], [[1, 1]], [{1: 5, 2: -2}]])
@pytest.mark.parametrize("name", ["out.parquet", "out.txt"])
def test_empty_plain_and_signed_data_read_back_equal(tmp_path, baskets, name):
    huodist.convert(baskets, tmp_path / name)
    assert baskets_of(huodist.read(tmp_path / name)) == baskets_of(huodist.read(baskets))


@pytest.mark.parametrize(
    ("data", "name", "message"),
    [
        ([{1: 1 / 3}], "out.txt", "whole utilities"),
        ([{1: 30_000_000.01}], "out.txt", "at most 2,147,483,647"),
        ([["=1+1"]], "out.csv", "formula"),
        ([[1]], "out.xlsx", "must end in"),
        ({"transaction": [1], "item": [1], "Sales": [2]}, "out.parquet", "--utility"),
    ],
)
def test_what_the_format_cannot_hold_is_refused_and_leaves_no_file(tmp_path, data, name, message):
    with pytest.raises(InputError, match=message):
        huodist.convert(data, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_command_converts_and_never_replaces_its_input(tmp_path):
    source = tmp_path / "baskets.csv"
    source.write_text("tea,jam\ntea\n")
    arguments = ["convert", str(source), "--format", "baskets", "-o"]
    assert "2 transactions" in CliRunner().invoke(command, [*arguments, str(tmp_path / "out.txt")]).stderr
    assert (tmp_path / "out.txt").read_text().endswith("@ITEM=2=tea\n1 2\n2\n")
    assert "would replace" in str(CliRunner().invoke(command, [*arguments, str(source)]).exception)


VISITS = {"who": ["a|b", "a|b", "a", "a\\"], "till": ["c", "c", "b|c", "c"], "item": [1, 2, 1, 1]}


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out/"])
def test_customers_and_ids_of_several_columns_are_kept(tmp_path, name):
    huodist.convert(huodist.read(VISITS, transaction=["who", "till"], customer="who"), f"{tmp_path}/{name}")
    after = huodist.read(tmp_path / name, customer="customer")
    buyers = dict(
        zip(after.whole().ids.to_pylist(), after.customer_ids.take(after.whole().customers).to_pylist(), strict=True)
    )
    assert buyers == {r"a\|b|c": "a|b", r"a|b\|c": "a", r"a\\|c": "a\\"}


def test_hidden_transactions_are_written_without_their_customers_ids(tmp_path):
    visits = huodist.read(VISITS, transaction=["who", "till"], customer="who")
    hidden = huodist.hide(visits, sensitive=2, min_support=2, min_confidence=0.5)
    huodist.convert(hidden.transactions, tmp_path / "out.parquet")
    expected = {"transaction": [1, 2, 3, 3], "item": [1, 1, 1, 2], "customer": [1, 2, 3, 3]}
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == expected


def test_a_converted_customer_or_segment_is_not_taken_for_a_value(tmp_path):
    lines = {"transaction": [1, 1, 2], "item": [1, 2, 1], "who": [70, 70, None], "shop": [5, 5, 5]}
    huodist.convert(huodist.read(lines, customer="who", per="shop"), tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["customer"].to_pylist() == [70, 70, None]
    assert huodist.count(tmp_path / "out.parquet", min_support=1) == 3
