import csv
import datetime
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_results import ABOUT, HOSTILE, generated, patterns, rules

import huodist
from huodist import InputError
from huodist.results import text_formats
from huodist.results.result import Result

LOADABLE = [".parquet", ".csv", ".jsonl"]

RESULTS = {
    "integers": lambda: generated(range(-5, 30)),
    "text": lambda: generated(sorted(HOSTILE)),
    "names": lambda: generated(range(10), HOSTILE),
    "repeated names": lambda: generated(list("abcdef"), list("xxyyzz")),
    "rules": rules,
    "text like other things": lambda: patterns([["007", "2020-01-01"], ["1E5", "NA", "null"]]),
    "dates as text": lambda: patterns([["2020-01-01"]], segment=["2020-01-01"]),
    "details": lambda: patterns(
        [[1], [1, 2**62]], occupancy=[None, 1.0], utility=[24.0, 1e-9], lift=[None, 3.0], customers=[1, 2]
    ),
    "text segments": lambda: patterns([[1]] * 14, segment=[None, "", "007", "'quoted", *HOSTILE]),
    "digits as segments": lambda: patterns([[1], [2]], segment=["1", "02"]),
    "integer segments": lambda: patterns([[1], [2], [3]], segment=[None, -1, 2]),
    "boolean segments": lambda: patterns([[1], [2]], segment=[False, True]),
}


def written(result, path):
    result.write(path)
    return path.read_text("utf-8")


@pytest.mark.parametrize("ending", LOADABLE)
@pytest.mark.parametrize("name", RESULTS)
def test_a_file_loads_back_with_equal_rows(tmp_path, name, ending):
    result = RESULTS[name]()
    result.write(tmp_path / f"out{ending}")
    loaded = huodist.load(tmp_path / f"out{ending}")
    assert loaded.to_arrow().equals(result.to_arrow())
    assert (loaded.about.kind, len(loaded)) == (result.about.kind, len(result))


@settings(max_examples=60)
@given(
    rows=st.lists(
        st.tuples(
            st.lists(st.text(), min_size=1, max_size=3), st.floats(allow_nan=False, allow_infinity=False), st.text()
        ),
        min_size=1,
        max_size=5,
    ),
    ending=st.sampled_from(LOADABLE),
)
def test_any_text_and_any_float_survive(tmp_path_factory, rows, ending):
    items, utility, segment = map(list, zip(*rows, strict=True))
    result = patterns(items, utility=utility, segment=segment)
    path = tmp_path_factory.getbasetemp() / f"any{ending}"
    result.write(path)
    assert list(huodist.load(path)) == list(result)


@pytest.mark.parametrize("ending", LOADABLE)
def test_an_empty_result_loads_back_empty(tmp_path, ending):
    result = generated(list("abc"), list("xyz"), rows=0)
    result.write(tmp_path / f"out{ending}")
    loaded = huodist.load(tmp_path / f"out{ending}")
    assert list(loaded) == []
    assert ending == ".jsonl" or loaded.schema == result.schema


@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".txt"])
def test_text_is_the_same_in_any_pieces_and_on_any_threads(tmp_path, monkeypatch, ending):
    whole = written(generated(sorted(HOSTILE), HOSTILE, batch_rows=1000), tmp_path / f"whole{ending}")
    monkeypatch.setattr(text_formats, "_PIECE_BYTES", 2000)
    generated(sorted(HOSTILE), HOSTILE, batch_rows=130).write(tmp_path / f"pieces{ending}", threads=5)
    assert (tmp_path / f"pieces{ending}").read_text("utf-8") == whole


def test_other_tools_read_parquet_with_plain_types(tmp_path):
    result, path = generated(list("abcdef"), list("uvwxyz")), tmp_path / "out.parquet"
    result.write(path)
    expected = [row["names"] for row in result]
    assert pq.read_schema(path).field("names").type == pa.list_(pa.string())
    assert pl.read_parquet(path).schema["names"] == pl.List(pl.String)
    assert list(map(list, pd.read_parquet(path)["names"])) == expected
    assert [names for (names,) in duckdb.read_parquet(str(path)).select("names").fetchall()] == expected


def test_parquet_holds_no_name_that_is_in_no_row(tmp_path):
    result = generated(range(4), ["first", "second", "third", "confidential"])
    result.write(tmp_path / "out.parquet")
    stored = pq.read_table(tmp_path / "out.parquet", read_dictionary=["names.list.element"])["names"]
    assert sorted(stored.chunk(0).values.dictionary.to_pylist()) == ["first", "second", "third"]


def test_parquet_keeps_what_was_asked_and_the_type_of_the_segment(tmp_path):
    result = patterns([[1]], segment=pa.array([datetime.datetime(2020, 1, 1)], pa.timestamp("ms", "+02:00")))
    result.write(tmp_path / "out.parquet")
    loaded = huodist.load(tmp_path / "out.parquet")
    assert (loaded.about, loaded.schema) == (ABOUT, result.schema)


def test_a_stored_file_of_version_1_still_loads():
    loaded = huodist.load(Path(__file__).with_name("version_1.parquet"))
    assert loaded.about == ABOUT
    assert list(loaded) == [
        {"items": [1, 3], "names": ["tea", "jam"], "support": 4, "occupancy": 0.9},
        {"items": [2], "names": ["milk"], "support": 3, "occupancy": 0.3},
    ]


@pytest.mark.parametrize(
    ("record", "message"),
    [('{"format_version": 2}', "version 2 .* Upgrade huodist"), ('{"format_version": 1}', "damaged")],
)
def test_a_later_or_damaged_record_is_refused(tmp_path, record, message):
    table = patterns([[1]]).to_arrow().replace_schema_metadata({"huodist": record})
    pq.write_table(table, tmp_path / "out.parquet")
    with pytest.raises(InputError, match=message):
        huodist.load(tmp_path / "out.parquet")


def test_csv_has_lists_as_json_arrays(tmp_path):
    text = written(patterns([[1, 3], [2]], names=[["a", 'b"'], ["c"]], lift=[1.5, None]), tmp_path / "out.csv")
    assert text.splitlines() == [
        "items,names,support,occupancy,lift",
        '"[1,3]","[""a"",""b\\""""]",4,0.9,1.5',
        '"[2]","[""c""]",3,0.3,',
    ]


def test_csv_spells_floats_that_repeat_as_it_spells_them_once(tmp_path):
    def lifts(times):
        values = [0.0, -0.0, 1 / 3, None, float("inf"), float("nan")] * times
        ones = [1] * len(values)
        result = patterns([[1]] * len(values), support=ones, occupancy=ones, lift=values)
        return [line.rpartition(",")[2] for line in written(result, tmp_path / "out.csv").splitlines()[1:]]

    assert lifts(1000) == lifts(1) * 1000


def test_no_cell_of_csv_is_a_formula(tmp_path):
    texts = [*HOSTILE, "+1", "-1", "@SUM(A1)", "\t=1", " =1"]
    patterns([[text] for text in texts], segment=texts).write(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [json.loads(row["items"]) for row in rows] == [[text] for text in texts]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for row in rows for cell in row.values())
    assert not any(risk in row["items"] for row in rows for risk in ("\x1b", "\x9b", ";="))


def test_jsonl_is_strict_json(tmp_path):
    text = written(rules(), tmp_path / "out.jsonl")
    rows = [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]
    assert [row["conviction"] for row in rows] == [None, 1.2]


def by_columns(**columns):
    return Result.of(pa.table(columns), ABOUT)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (patterns([[1, 3]], occupancy=[0.677489]), "1 3 #SUP: 3 #UO: 0.6775\n"),
        (by_columns(items=[[7]], support=[2], utility=[24.0]), "7 #UTIL: 24\n"),
        (by_columns(items=[[7]], support=[2], segment=["a\nb"]), "7 #SUP: 2 #SEGMENT: a\\nb\n"),
        (rules(), "1 ==> 2 #SUP: 2 #CONF: 1\n2 3 ==> 1 #SUP: 4 #CONF: 0.5\n"),
        (patterns([[1]], utility=[2.5], lift=[None]), "1 #SUP: 3 #UO: 0.9 #UTIL: 2.5 #LIFT: null\n"),
        (patterns([[9]], names=[["tea\n"]]), "@ITEM=9=tea\\n\n9 #SUP: 3 #UO: 0.9\n"),
        (patterns([["T1"]], names=[["tea"]]), "@ITEM=1=tea (T1)\n1 #SUP: 3 #UO: 0.9\n"),
        (
            by_columns(items=[["tea"], ["jam", "tea"]], support=[3, 2]),
            "@ITEM=1=jam\n@ITEM=2=tea\n2 #SUP: 3\n1 2 #SUP: 2\n",
        ),
    ],
)
def test_txt_has_the_layout_of_spmf(tmp_path, result, expected):
    assert written(result, tmp_path / "out.txt") == expected


@pytest.mark.parametrize("ending", [*LOADABLE, ".txt"])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, ending):
    good = generated(range(9))

    def failing():
        yield from good.encoded_batches()
        raise KeyboardInterrupt

    path = tmp_path / f"out{ending}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        Result(good.schema, len(good), failing, ABOUT).write(path)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "old")]


def test_an_unknown_ending_and_an_input_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sales.csv").write_text("input")
    with pytest.raises(InputError, match=r"\.parquet, \.csv, \.jsonl, \.txt"):
        rules().write("out.xls")
    with pytest.raises(InputError, match="replace"):
        rules().write("sales.csv")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("out.txt", "1 #SUP: 2", "export only"),
        ("out.parquet", "PAR1", "damaged"),
        ("out.csv", "transaction,item\n1,2\n", "lists in `items`.* transaction, item"),
        ("out.csv", "items,support\ntea,2\n", "damaged"),
        ("out.csv", "items,support\n,2\n", "damaged"),
        ("out.csv", "", "damaged"),
        ("out.jsonl", "[1, 2]\n", "damaged"),
        ("out.jsonl", '{"items": 3}\n', "lists in `items`"),
    ],
)
def test_a_file_that_is_no_result_gets_a_message(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        huodist.load(tmp_path / name)


def test_writing_and_showing_do_not_import_pandas(tmp_path):
    patterns([["a", "b"], ["c"]], names=[["x", "y"], ["z"]], segment=["s", None]).write(tmp_path / "in.parquet")
    script = """if True:
        import sys, huodist, huodist.cli.terminal
        found = huodist.load("in.parquet")
        for ending in ("parquet", "csv", "jsonl", "txt"):
            found.write("out." + ending)
        huodist.cli.terminal.show_table(found)
        sys.exit("pandas" in sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
@pytest.mark.parametrize("rare", [pa.array([2**63 + 1, 2**63 + 2], pa.uint64()), pa.array([0.5, 1.5])])
def test_ids_that_no_int64_holds_load_back_even_if_they_come_late(tmp_path, monkeypatch, ending, rare):
    monkeypatch.setattr("huodist.input.saved_results._BLOCK_BYTES", 256)
    items = pa.concat_arrays([pa.array(range(2, 52), rare.type), rare])
    found = huodist.mine(pa.table({"transaction": [*range(51), 50], "item": items}), min_support=1)
    found.write(tmp_path / f"found.{ending}")
    assert list(huodist.load(tmp_path / f"found.{ending}")) == list(found)


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
@pytest.mark.parametrize("shops", [pa.array([2**63 + 1, 2**63 + 2], pa.uint64()), pa.array([0.5, 2.0])])
def test_segments_that_no_int64_holds_load_back(tmp_path, ending, shops):
    found = huodist.mine(pa.table({"transaction": [1, 2], "item": [7, 8], "shop": shops}), min_support=1, per="shop")
    found.write(tmp_path / f"found.{ending}")
    assert [row["segment"] for row in huodist.load(tmp_path / f"found.{ending}")] == shops.to_pylist()


def test_segments_that_are_not_text_are_refused_as_they_are_read():
    with pytest.raises(huodist.InputError, match="UTF-8 text"):
        huodist.read(pa.table({"transaction": [1], "item": [7], "shop": [b"\xff"]}), per="shop")


@pytest.mark.parametrize(
    "saved",
    [
        '"items","support","occupancy","utility","lift"\n"[7,8]","1200","0.826","1234.5",""\n',
        'items, support, occupancy, utility, lift\n   \n"[7,8]", 1200.0, 0.826, 1234.5, \n',
        'items,support,occupancy,utility,lift\r\n"[7,8]","1,200",82.6%,"$1,234.50",\r\n',
        "items;support;occupancy;utility;lift\n[7,8];1.200;82,6 %;1\u00a0234,50 €;\n",
    ],
)
def test_a_result_that_a_spreadsheet_has_formatted_keeps_its_numbers(tmp_path, saved):
    (tmp_path / "saved.csv").write_bytes(saved.encode())
    row = {"items": [7, 8], "support": 1200, "occupancy": 0.826, "utility": 1234.5, "lift": None}
    assert list(huodist.load(tmp_path / "saved.csv")) == [row]


@pytest.mark.parametrize("asked", [{"by": "lift"}, {"options": {"min_lift": 1.2}}])
def test_a_rule_in_spmf_text_has_its_lift_if_that_was_asked_for(tmp_path, asked):
    result = rules()
    result.about = replace(result.about, **asked)
    assert written(result, tmp_path / "out.txt").startswith("1 ==> 2 #SUP: 2 #CONF: 1 #LIFT: 2.5\n")


OTHER_KINDS = {
    "offers": {"transaction": ["007", "1"], "rank": [1, 2], "item": [7, 8], "name": ["1", "=2"], "because": [[1], [2]]},
    "matches": {"items": [["a"], ["b"]], "customer": [None, "02"], "missing": [["c"], ["d"]]},
    "comparisons": {"items": [[1], [1]], "segment": ["01", "02"], "transactions": [5, 6], "verdict": ["new", "new"]},
}


@pytest.mark.parametrize("ending", LOADABLE)
@pytest.mark.parametrize("kind", OTHER_KINDS)
def test_other_kinds_of_result_are_shown_stored_and_loaded(tmp_path, kind, ending):
    result = Result.of(pa.table(OTHER_KINDS[kind] | {"support": [3, 2]}), replace(ABOUT, kind=kind, by="support"))
    result.write(tmp_path / "out.xlsx")
    result.write(tmp_path / f"out{ending}")
    loaded = huodist.load(tmp_path / f"out{ending}")
    assert (loaded.about.kind, list(loaded)) == (kind, list(result))
    assert set(repr(loaded).splitlines()[1].split()) == set(result.schema.names)
