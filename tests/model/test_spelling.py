import csv
import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import huodist
from huodist.errors import InputError
from huodist.model.spelling import guarded, joined_id, unguarded

RISKY = ["Tea;=1+1", "Tea\t=1+1", "Tea\n@A1", "Tea\r-1", 'Tea;"+1', "Tea; =1", "Tea;'=1", "=1;=2", "'tis", "a;'b", "a;"]


def texts_of(letters, longest):
    return ["".join(text) for size in range(longest + 1) for text in itertools.product(letters, repeat=size)]


def formulas_in(path):
    found = []
    for separator in ",;\t":
        with path.open(newline="", encoding="utf-8") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        found += [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    return found


def test_different_ids_have_different_texts():
    pairs = list(itertools.product(texts_of("a|\\ ", 3), repeat=2))
    assert len(joined_id([pa.array(part) for part in zip(*pairs, strict=True)]).unique()) == len(pairs)


@pytest.mark.parametrize(
    ("tills", "expected"),
    [
        (["A", "A | 1"], ["A|1", r"A \| 1|1"]),
        ([False, True], ["false|1", "true|1"]),
        ([b"\xfe", b"\xff"], ["fe|1", "ff|1"]),
    ],
)
def test_every_command_spells_an_id_of_several_columns_alike(tmp_path, tills, expected):
    data = huodist.read({"till": tills, "number": [1, 1], "item": ["x", "x"]}, transaction=["till", "number"])
    huodist.convert(data, tmp_path / "lines.parquet")
    assert pq.read_table(tmp_path / "lines.parquet")["transaction"].to_pylist() == expected
    assert [row["transaction"] for row in huodist.match(data, [["x"]])] == expected
    offers = huodist.recommend(data, [{"antecedent": ["x"], "consequent": ["y"], "confidence": 1.0}])
    assert [row["transaction"] for row in offers] == expected
    assert [basket.id for basket in huodist.describe(data).baskets] == expected


def test_messages_spell_an_id_of_several_columns_as_files_do():
    lines = {"till": ["A", "A"], "number": [1, 1], "item": ["x", "y"], "utility": [2, -1], "who": [1, 2]}
    with pytest.raises(InputError, match=r"Transaction 'A\|1' has lines of two customers"):
        huodist.read(lines, transaction=["till", "number"], customer="who")
    with pytest.raises(InputError, match=r"Transaction 'A\|1' has both"):
        huodist.mine(huodist.read(lines, transaction=["till", "number"]), min_support=1)


def test_every_guarded_text_is_restored():
    texts = pa.array(texts_of("a=;'\"\t\n ", 5))
    assert unguarded(guarded(texts)).equals(texts)


@pytest.mark.parametrize("long", [False, True])
def test_a_result_has_no_formula_at_any_separator(tmp_path, long):
    lines = {"transaction": RISKY, "item": RISKY, "name": RISKY[::-1], "shop": RISKY}
    data = huodist.read(lines, per="shop")
    for result in huodist.mine(data, min_support=1), huodist.match(data, [[text] for text in RISKY]):
        result.write(tmp_path / "out.csv", long=long)
        assert len(result) == len(RISKY)
        assert formulas_in(tmp_path / "out.csv") == []
        if not long:
            assert list(huodist.load(tmp_path / "out.csv")) == list(result)


def test_converted_names_are_no_formulas_and_read_back(tmp_path):
    numbers = list(range(len(RISKY)))
    huodist.convert({"transaction": numbers, "item": numbers, "name": RISKY}, tmp_path / "out.csv")
    assert formulas_in(tmp_path / "out.csv") == []
    assert huodist.read(tmp_path / "out.csv").names.to_pylist() == RISKY


@pytest.mark.parametrize("item", RISKY[:6])
def test_convert_refuses_an_id_with_a_formula_within_it(tmp_path, item):
    with pytest.raises(InputError, match="formula"):
        huodist.convert([[item]], tmp_path / "out.csv")
