import datetime
import os
import sys
import tempfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
from made_results import HOSTILE, generated, patterns, rules

import huodist
from huodist import InputError
from huodist.results import xlsx


@pytest.fixture
def opened(tmp_path):
    def open_workbook(result):
        result.write(tmp_path / "out.xlsx")
        return openpyxl.load_workbook(tmp_path / "out.xlsx")

    return open_workbook


def test_a_workbook_has_readable_bundles_every_measure_and_what_was_mined(opened, tmp_path):
    sales = "transaction,item,name,utility\n1,7,tea,3\n1,8,jam,1.5\n2,7,tea,1\n2,8,jam,1\n2,9,cup,2\n3,9,cup,1\n"
    (tmp_path / "sales.csv").write_text(sales)
    book = opened(huodist.mine(tmp_path / "sales.csv", min_support=2, min_length=2))
    assert book.sheetnames == ["Patterns", "What was mined"]
    cells = {title.value: (cell.value, cell.number_format) for title, cell in book["Patterns"].columns}
    assert (
        cells.items()
        >= {
            "Bundle": ("tea + jam", "General"),
            "Size": (2, "General"),
            "Support": (2, "#,##0"),
            "Occupancy": (pytest.approx(0.75), "0.0%"),
            "Utility": (6.5, "#,##0.00"),
            "Lift": (1.5, "#,##0.00"),
            "Item ids": ("7, 8", "General"),
        }.items()
    )
    said = " ".join(cell for row in book["What was mined"].values for cell in row if cell)
    assert "3 transactions of 3 items, from 6 lines of sales.csv" in said
    assert "At least 2 items" in said


def test_a_rule_has_a_column_for_each_side(opened):
    assert list(opened(rules())["Rules"].values)[:2] == [
        ("With", "People also take", "Support", "Confidence", "Lift", "Leverage", "Conviction"),
        ("1", "2", 2, 1, 2.5, 0.012, "∞"),
    ]


def test_text_stays_text(opened):
    texts = [text for text in HOSTILE if "\x1b" not in text]
    texts += ["{=1+1}", "https://example.com", "007", "<r><t>x</t></r></is><f>1+1</f><is><r><t>y</t></r>"]
    sheet = opened(patterns([[text] for text in texts], segment=texts))["Patterns"]
    for column in ("A", "C"):
        assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet[column][1:]] == [
            (text, "s", None) for text in texts
        ]


@pytest.mark.parametrize(
    ("segment", "cell"),
    [(7, 7), (2**60 + 1, str(2**60 + 1)), (None, None), (datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2))],
)
def test_a_segment_keeps_its_value(opened, segment, cell):
    assert opened(patterns([[1]], segment=[segment]))["Patterns"]["C2"].value == cell


def test_an_empty_result_has_its_headings(opened):
    assert list(opened(generated(range(3), rows=0))["Patterns"].values) == [("Bundle", "Size", "Support", "Occupancy")]


@pytest.mark.parametrize(
    ("result", "long", "message"),
    [
        (lambda: generated(range(9), rows=2**20, length=1), False, "1,048,575 rows, and there are 1,048,576"),
        (lambda: generated(range(9), rows=2**19, batch_rows=2**19), True, "there are 1,572,864"),
        (lambda: patterns([["x" * 2**15]]), False, "has 32,768"),
        (lambda: patterns([["🍵" * 2**14]]), False, "has 32,768"),
    ],
)
def test_what_excel_cannot_hold_is_refused_before_writing(tmp_path, result, long, message):
    with pytest.raises(InputError, match=message):
        result().write(tmp_path / "out.xlsx", long=long)
    assert not list(tmp_path.iterdir())


def test_a_missing_library_is_named_before_the_data_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"huodist\[xlsx\]"):
        huodist.mine(pa.table({"unreadable": [1]}), min_support=1, output=tmp_path / "out.xlsx")


def test_items_of_one_name_are_told_apart_in_a_workbook_a_preview_and_a_frame(opened):
    found = patterns([[1, 2], [1, 3], [4, 5]], names=[["cola", "Chips"], ["cola", "CHIPS"], ["tea", "jam"]])
    titles = ["cola + Chips (2)", "cola + CHIPS (3)", "tea + jam"]
    assert [cell.value for cell in opened(found)["Patterns"]["A"][1:]] == titles
    assert all(title in repr(found) for title in titles)
    assert list(found.to_mlxtend(names=True).itemsets) == [set(title.split(" + ")) for title in titles]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("files_that_fit", [0, 2], ids=["while rows are written", "while sheets are packed"])
def test_a_workbook_is_put_together_in_the_scratch_and_says_when_that_is_full(tmp_path, monkeypatch, files_that_fit):
    def make_file(dir):
        made.append(path := Path(dir, f"file-{len(made)}"))
        if len(made) > files_that_fit:
            path.symlink_to("/dev/full")
        return os.open(path, os.O_RDWR | os.O_CREAT), str(path)

    made = []
    monkeypatch.setattr(tempfile, "mkstemp", make_file)
    with pytest.raises(huodist.RunError, match=r"The disk is full, so .*/spare/.* --scratch"):
        huodist.mine([list("abcdefgh")], min_support=1, output=tmp_path / "out.xlsx", scratch=tmp_path / "spare")
    assert {path.parents[1] for path in made} == {tmp_path / "spare"}
    assert list(tmp_path.rglob("*")) == [tmp_path / "spare"]
