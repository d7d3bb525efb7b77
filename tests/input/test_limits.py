"""What a run doesn't use costs nothing, and what can't fit in --memory is refused with a size that does."""

import gzip
import json
import re
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import huodist
from huodist.cli.commands import command
from huodist.input.readers import json as json_reader
from huodist.input.readers import parquet
from huodist.runtime import memory

LINES = [(1, "tea"), (1, "mug"), (2, "tea")]


def supports(path, **options):
    return {tuple(row["items"]): row["support"] for row in huodist.mine(path, min_support=1, no_values=True, **options)}


SUPPORTS = {("tea",): 2, ("mug",): 1, ("mug", "tea"): 1}


def refused_until_raised(call, match):
    """What the call gives under the --memory that its refusal names."""
    with pytest.raises(huodist.RunError, match=match) as refusal:
        call(memory="300MB")
    return call(memory=re.search(r"Or give --memory (\d+MB)", str(refusal.value))[1])


@pytest.mark.parametrize("unused", ['{"a":' * 2000 + "1" + "}" * 2000, "[" * 2000 + "]" * 2000, '"},\\""'], ids=len)
@pytest.mark.parametrize(
    "record", ['{"x": X, "transaction": %d, "item": "%s"}', '{"transaction":%d,"item":"%s","x":X}']
)
def test_an_unused_json_field_can_hold_anything(write, record, unused):
    text = "".join(record.replace("X", unused) % line + "\n" for line in LINES)
    assert supports(write("a.jsonl", text)) == SUPPORTS


@pytest.mark.parametrize("nest", [lambda keys: keys, lambda keys: {"meta": keys}, lambda keys: {"meta": [keys, keys]}])
def test_unused_json_keys_can_differ_in_each_record(write, nest):
    records = [{"transaction": at, **nest({f"k{at}": "a"}), "item": "tea"} for at in range(6000)]
    records[-1]["late"] = "yes"
    path = write("a.json", json.dumps(records))
    options = {"transaction": "transaction", "item": "item", "memory": "300MB"}
    assert supports(path, **options) == {("tea",): 6000}
    assert supports(path, **options, where="late = yes") == {("tea",): 1}


def test_a_fault_in_an_unused_json_field_is_still_named(write):
    path = write("a.jsonl", '{"transaction": 1, "item": "tea"}\n{"transaction": 1, "x": 1 "item": "mug"}\n')
    with pytest.raises(huodist.InputError, match=r"row 2 .* is no JSON record"):
        supports(path)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_long_list_of_orders_within_one_object_is_read_in_pieces(write, monkeypatch, indent):
    for size in ("_BLOCK", "_SAMPLE"):
        monkeypatch.setattr(json_reader, size, 200)
    monkeypatch.setattr(json_reader, "_LONGEST", 1000)
    orders = [{"id": 2 * copy + id, "sku": item} for copy in range(50) for id, item in LINES]
    path = write("a.json", json.dumps({"page": {"of": [1]}, "orders": orders, "count": 150}, indent=indent))
    found = supports(path, transaction="orders.id", item="orders.sku")
    assert found == {items: 50 * support for items, support in SUPPORTS.items()}
    with pytest.raises(huodist.InputError, match="is no whole JSON record"):  # as one basket, it has to stay whole
        supports(path, item="orders.sku")


def test_a_json_record_beyond_the_memory_is_refused(write, monkeypatch):
    monkeypatch.setattr(json_reader, "_BLOCK", 10)
    monkeypatch.setattr(json_reader, "_BYTES_A_BYTE", 10**6)
    path = write("a.json", json.dumps({"item": ["tea"] * 20}))
    assert refused_until_raised(lambda **limit: supports(path, **limit), "record in row 1") == {("tea",): 1}


@pytest.mark.parametrize(
    ("name", "start"), [("a.csv", "transaction,item\n1,a"), ("a.txt", "1 2"), ("a.jsonl", '{"item": ["a"]}')]
)
def test_endless_empty_lines_are_refused(write, monkeypatch, name, start):
    monkeypatch.setattr("huodist.input.readers.text._CHUNK", 2**12)
    monkeypatch.setattr("huodist.input.readers.text._LONGEST_BLANK", 2**14)
    monkeypatch.setattr(json_reader, "_BLOCK", 2**12)
    with pytest.raises(huodist.InputError, match="over 16,384 bytes of empty lines or spaces in a row"):
        supports(write(f"{name}.gz", gzip.compress(start.encode() + b" \n" * 2**15)))


def workbook(path, sheet, cell, value):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write("A1", "Exported on Monday")
        sales = book.add_worksheet("Sales")
        for row, line in enumerate([("transaction", "item"), *LINES]):
            sales.write_row(row, 0, line)
        book.get_worksheet_by_name(sheet).write(cell, value, book.add_format({"bold": True}))
    return path


@pytest.mark.parametrize(("sheet", "value"), [("Notes", "stray"), ("Sales", None)])
def test_a_far_cell_costs_nothing_if_it_is_empty_or_in_an_unused_sheet(tmp_path, sheet, value):
    assert supports(workbook(tmp_path / "a.xlsx", sheet, "XFD1048576", value), memory="300MB") == SUPPORTS


def test_a_sheet_that_reaches_too_far_is_refused(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", "Sales", "Z100000", "stray")
    assert refused_until_raised(lambda **limit: supports(path, **limit), "column Z and row 100,000") == SUPPORTS
    monkeypatch.setattr(memory, "memory_limit", lambda: 10**10)
    with pytest.raises(huodist.RunError, match=r"column XFD and row 1,048,576, .* can use 10,000 MB\. Delete"):
        supports(workbook(path, "Sales", "XFD1048576", "stray"))


def test_too_many_customers_are_refused(write, monkeypatch):
    monkeypatch.setattr("huodist.input.lines.block._BYTES_AN_ID", 10**6)
    path = write("a.csv", "transaction,item,buyer\n" + "".join(f"{at},tea,c{at}\n" for at in range(200)))
    assert supports(path, memory="300MB") == {("tea",): 200}
    found = refused_until_raised(partial(supports, path, customer="buyer", min_customers=2), "customers and segments")
    assert found == {("tea",): 200}


def test_the_memory_that_is_named_has_room_for_the_ids_that_are_yet_to_come(tmp_path, monkeypatch):
    monkeypatch.setattr("huodist.input.lines.block._BYTES_AN_ID", 10**6)
    monkeypatch.setattr(parquet, "BLOCK_ROWS", 50)
    pq.write_table(pa.table({"transaction": range(600), "item": range(600)}), tmp_path / "a.parquet", row_group_size=50)
    assert len(refused_until_raised(partial(supports, tmp_path / "a.parquet", threads=1), "read so far")) == 600


def test_a_transaction_beyond_the_memory_is_refused(write):
    path = write("a.csv.gz", gzip.compress(b"transaction,item\n" + b"1,tea\n1,mug\n" * 2_000_000, 1))
    assert refused_until_raised(partial(supports, path), "transaction of up to 4,000,000") == dict.fromkeys(SUPPORTS, 1)


def test_thousands_of_columns_are_read(write):
    rows = [
        [f"c{at}" for at in range(3000)],
        *(["1" if at in (7, row) else "0" for at in range(3000)] for row in range(99)),
    ]
    found = supports(write("a.csv", "\n".join(map(",".join, rows))), format="onehot", max_length=1, memory="300MB")
    assert found == {(f"c{at}",): 1 for at in range(99)} | {("c7",): 99}


def test_rows_keep_their_numbers_after_many_empty_lines(write, monkeypatch):
    monkeypatch.setattr("huodist.input.readers.text._MOST_LINES", 100)
    monkeypatch.setattr("huodist.input.readers.text._STRIDE", 1)
    with pytest.raises(huodist.InputError, match="row 1003"):
        huodist.read(write("a.csv", "transaction,item,utility\n1,tea,2\n" + "\n" * 1000 + "2,tea,much\n"))


@pytest.mark.parametrize("name", ["found.parquet", "found.csv"])
def test_a_saved_result_beyond_the_memory_is_refused(tmp_path, monkeypatch, name):
    huodist.mine([["tea", "mug"]], min_support=1, output=tmp_path / name)
    monkeypatch.setattr("huodist.input.saved_results._BYTES_A_ROW", 10**8)
    monkeypatch.setattr("huodist.input.saved_results._BYTES_A_BYTE", 2 * 10**6)
    assert len(refused_until_raised(partial(huodist.evaluate, [["tea"]], patterns=tmp_path / name), "The rows of")) == 3


def test_the_command_line_holds_a_comparison_to_its_memory(write, monkeypatch):
    monkeypatch.setattr("huodist.analyses.compare.miner._ROW_BYTES", 10**8)
    path = write("a.csv", "transaction,item,shop\n1,tea,a\n2,tea,b\n")
    words = ["compare", str(path), "--per", "shop", "--min-support", "1", "--significance", "1", "--memory", "300MB"]
    monkeypatch.setattr("sys.argv", ["huodist", *words])
    with pytest.raises(huodist.RunError, match=r"The 2 rows would take about 200 MB .* Or give --memory 600MB"):
        command("compare").main(words[1:], standalone_mode=False)


def test_patterns_beyond_the_memory_go_to_a_folder_in_smaller_parts(tmp_path):
    with pytest.raises(huodist.TooManyPatterns, match="Over 0 MB of patterns"), pytest.MonkeyPatch.context() as patch:
        patch.setattr(memory, "FIXED_MEMORY", 300 * 10**6 - 1000)
        huodist.mine([range(10)], min_support=1, memory="300MB")
    for name, size in (("small", "300MB"), ("large", "3GB")):
        found = huodist.mine([range(19)], min_support=1, memory=size, threads=2, output=f"{tmp_path / name}/")
        assert len(found) == 2**19 - 1
    assert len(list(tmp_path.glob("small/*.parquet"))) > len(list(tmp_path.glob("large/*.parquet")))


@pytest.mark.parametrize(
    ("function", "items", "asked"),
    [(huodist.mine, 10, {}), (huodist.mine, 9, {"details": True}), (huodist.rules, 6, {"min_confidence": 0.5})],
)
@pytest.mark.parametrize("baskets", [2, 700])  # segments that share a search, and segments with one of their own
def test_the_rows_of_all_segments_must_fit_together(tmp_path, monkeypatch, function, items, asked, baskets):
    ids = np.arange(40 * baskets * items) // items
    lines = pa.table({"transaction": ids, "item": np.arange(len(ids)) % items, "store": ids // baskets})
    data = huodist.read(lines, per="store")
    asked = asked | {"min_support": 2, "memory": "300MB"} | ({"by": "support"} if function is huodist.mine else {})
    rows = len(function(data, **asked))
    monkeypatch.setattr("huodist.runtime.memory.memory_room", lambda: 300_000)
    with pytest.raises(huodist.RunError, match=r"of the 40 segments would take .* -o FOLDER/"):
        function(data, **asked)
    assert len(function(data, **asked, output=f"{tmp_path}/parts/")) == rows


def test_rules_beyond_the_memory_are_refused_before_they_are_listed():
    with pytest.raises(huodist.RunError, match=r"4,750,202 rules would take"):
        huodist.rules([list(range(14))] * 2, min_support=2, min_confidence=0.5, memory="300MB")


def test_text_that_seldom_repeats_is_not_read_as_a_dictionary(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_MUCH_TEXT", 0)
    lines = pa.table({"item": ["tea", "mug"] * 2500, "customer": [f"customer {at}" for at in range(5000)]})
    pq.write_table(lines, tmp_path / "a.parquet")
    assert parquet.text_leaves(pq.ParquetFile(tmp_path / "a.parquet"), but=()) == ["item"]


def test_an_ignored_json_field_is_no_attribute_whatever_it_holds(write):
    records = [
        {"drink": "tea", "Meta": {f"k{at}": [[at]]}, "cup": {"size": "big"}, "o": {"p": 1}} for at in range(3000)
    ]
    found = supports(write("a.json", json.dumps(records)), format="attributes", ignore=["meta", "o"], memory="300MB")
    assert found == dict.fromkeys([("cup.size=big",), ("drink=tea",), ("cup.size=big", "drink=tea")], 3000)
