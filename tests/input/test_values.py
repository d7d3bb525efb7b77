"""Cells as databases, pandas and Spark write them mean what they meant there."""

import uuid
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from contents import baskets_of, by_id
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError
from huodist.input import reading

BIG = 1234567890123456789


def csv(column, *cells):
    return f"transaction,item,{column}\n" + "".join(f"{at},a,{cell}\n" for at, cell in enumerate(cells, 1))


def table(**columns):
    count = len(next(iter(columns.values())))
    return pa.table({"transaction": range(1, count + 1), "item": ["a"] * count} | columns)


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        ([["123", "123.0", "-4.00"]], [-4, 123]),
        ([["123"], ["123.0", "456.0"]], [123, 456]),
        ([["123", "85A"], ["123.0"]], ["123", "85A"]),
        ([["2.0", "USB"]], ["2.0", "USB"]),
        ([["1", "1.0"], ["1.5"]], ["1", "1.0", "1.5"]),
        ([["1", "1.000", "01.0"]], ["01.0", "1", "1.000"]),
    ],
)
def test_a_whole_number_is_one_id_however_it_is_written(write, files, ids):
    paths = [write(f"{at}.csv", csv("id", *cells).replace(",a,", f"{at},a,")) for at, cells in enumerate(files)]
    assert huodist.read(paths, level="id").item_ids.to_pylist() == ids
    assert huodist.read(paths, per="id").segment_ids.to_pylist() == ids
    assert huodist.read(paths, transaction="id").whole().ids.to_pylist() == ids


@pytest.mark.parametrize("word", ["NULL", "NA", "NaN", "\\N", " nan "])
def test_a_word_for_null_is_no_customer_transaction_number_or_time(read_text, word):
    saved = csv("who", word, "7", "8.0")
    assert read_text(saved, customer="who").customer_ids.to_pylist() == [7, 8]
    assert read_text(saved, transaction="who").whole().ids.to_pylist() == [7, 8]
    for where, kept in {"is null": [1], "is not null": [2, 3], "< 8": [2], f"= {word}": [1], "!= 8": [1, 2]}.items():
        assert list(by_id(read_text(saved, where=f"who {where}"))) == kept
    assert list(by_id(read_text(csv("at", word, "2024-01-01"), where="at < 2025-01-01"))) == [2]
    assert word.strip() in read_text(saved, level="who").item_ids.to_pylist()


def test_a_condition_finds_an_id_however_it_is_written(read_text):
    saved = csv("id", "123.0", "POST", "Zu\u0308rich", "1234")
    for where, kept in {"in POST,123": [1, 2], "= Zürich": [3], "contains ZÜR": [3], "not contains 23": [2, 3]}.items():
        assert list(by_id(read_text(saved, where=f"id {where}"))) == kept


def test_na_can_be_a_region_beside_a_receipt_s_number(read_text):
    assert len(read_text(csv("region", "NA", "EU", "NULL"), transaction=["region", "transaction"])) == 2


def test_spark_s_timestamps_reach_the_year_9999(tmp_path):
    times = [datetime(1, 1, 2), datetime(2024, 3, 1), datetime(9999, 12, 31)]
    pq.write_table(table(at=times), tmp_path / "a.parquet", use_deprecated_int96_timestamps=True)
    assert huodist.read(tmp_path, per="at:date").segment_ids.to_pylist() == [time.date() for time in times]
    pq.write_table(table(at=pa.array([datetime(2000, 1, 1)], pa.timestamp("ms"))), tmp_path / "b.parquet")
    assert huodist.read(tmp_path, per="at").segment_ids[-1].as_py() == times[-1]


@pytest.mark.parametrize(
    ("cell", "form"),
    [
        ("02.03.2024 00:30 +0100", "%d.%m.%Y %H:%M %z"),
        ("02.03.2024 00:30-08:00", "%d.%m.%Y %H:%M%z"),
        ("Sat Mar  2 00:30:00 +0900 2024", "%a %b %e %T %z %Y"),
        ("02-03-2024 00:30:00.125 CET", "%d-%m-%Y %H:%M:%S.%f %Z"),
        ("3/2/24 12:30 AM", "%m/%d/%y %I:%M %p"),
        ("20240302", "%Y%m%d"),
        ("2024-03-02T00:30:00+01:00", None),
        ("2024/3/2 0:05", None),
        ("2024.3.2 12:05:09 am", None),
        ("2032024 030", "%d%m%Y %H%M"),
    ],
)
def test_a_time_is_what_its_own_clock_showed(read_text, cell, form):
    read = read_text(csv("at", cell, ""), per="at:date", where="at:hour = 0", date_format=form)
    assert read.segment_ids.to_pylist() == [date(2024, 3, 2)]


@pytest.mark.parametrize(("cell", "form"), [("12/1/10", "%m/%d/%Y"), ("10-12-01", "%F"), ("30.02.2024", "%d.%m.%Y")])
def test_a_date_that_does_not_fit_its_form_is_refused(read_text, cell, form):
    with pytest.raises(InputError, match=f"row 2, column at: can't read '{cell}' .* one of two is %y"):
        read_text(csv("at", cell), per="at:date", date_format=form)


@pytest.mark.parametrize("spell", [str, "{}.0".format, lambda number: Decimal(number * 10**10)])
def test_conditions_tell_apart_numbers_that_floats_would_round(spell):
    lines = table(buyer=[spell(BIG - 1), spell(BIG), spell(BIG + 1), None])
    for test, kept in {"=": [2], ">": [3], "<=": [1, 2], "!=": [1, 3, 4]}.items():
        assert list(by_id(huodist.read(lines, where=f"buyer {test} {int(Decimal(spell(BIG)))}"))) == kept


@pytest.mark.parametrize(("yes", "no"), [("true", "false"), ("True", "False"), ("TRUE", "FALSE")])
def test_folders_can_be_booleans_and_start_with_an_underscore(tmp_path, yes, no):
    for at, value in enumerate((yes, no)):
        (folder := tmp_path / f"_day={at}" / f"b={value}").mkdir(parents=True)
        pq.write_table(pa.table({"transaction": [at], "item": ["a"]}), folder / "part.parquet")
    (tmp_path / "_temporary").mkdir()
    (tmp_path / "_temporary" / "part.parquet").write_bytes(b"half")
    for where, kept in {"b = True": [0], "b = true": [0], "b != TRUE": [1], "_day = 1": [1]}.items():
        assert list(by_id(huodist.read(tmp_path, where=where))) == kept
    assert len(huodist.read(tmp_path / "*/*/*.parquet")) == 2


def test_a_uuid_is_its_usual_text_in_any_role(tmp_path):
    ids = [uuid.UUID(int=number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128) for number in (1, 2)]
    texts, cells = sorted(map(str, ids)), pa.array([each.bytes for each in ids] + [None], pa.uuid())
    pq.write_table(table(id=cells), path := tmp_path / "a.parquet")
    for source in (path, table(id=pa.concat_arrays([cells, cells]))[3:]):
        assert huodist.read(source, transaction="id").whole().ids.to_pylist() == texts
        assert huodist.read(source, item="id", name="id").item_ids.to_pylist() == texts
        assert huodist.read(source, per="id", where=f"id = {texts[0]}").segment_ids.to_pylist() == texts[:1]
    lists = pa.table({"item": pa.ListArray.from_arrays([0, 2], cells)})
    assert baskets_of(huodist.read(lists)) == [dict.fromkeys(texts, 1)]


@pytest.mark.parametrize(
    ("saved", "options"),
    [
        ('transaction,item,quantity,price\n1,"12 pizza,1,2\n1,mug,1,3\nC2,ruler 12",1,3\n3,tea,1,3\n', {}),
        ('transaction,item,name\r\n1,a,"Pizza\r\n2,b,Ruler 12"\r\n', {}),
        ('transaction;item;name\n1;"a;Pizza\n2;b";c\n', {}),
        ('transaction,item,name\n1,a,"Pizza\n2,b",Ruler\n', {}),
        ('tea,jam\ntea,"12 pizza\nmug,ruler 12",jam\n', {"format": "baskets"}),
    ],
)
def test_a_quote_that_swallows_rows_is_refused(read_text, saved, options):
    with pytest.raises(InputError, match="row 2: a quote opens"):
        read_text(saved, **options)


@pytest.mark.parametrize(
    "row", ['1,"Main Street, 12\n75001 Paris, France",5', '1,5,"Dear all,\nthanks,and,bye"', '1,"a\n\nb",5']
)
def test_a_cell_of_several_lines_can_hold_separators(read_text, row):
    assert len(read_text(f"transaction,item,note\n{row}\n2,b,c\n")) == 2


CELLS = {
    "whole": (st.integers(-3, 3), pa.int16(), ["0", "1.5", "-2", "99999", "x"]),
    "real": (st.sampled_from([0.1, 0.3, 1.0, -0.0, float("nan")]), pa.float32(), ["0.1", "0.3", "0"]),
    "word": (st.sampled_from(["a", " b", "b ", "\u2003b", "b\u00a0", "c", "NA"]), pa.string(), ["a", "b"]),
    "at": (
        st.datetimes(datetime(2024, 2, 27), datetime(2024, 3, 3)),
        pa.timestamp("ms", "Asia/Tokyo"),
        ["2024-03-01", "2024-02-29 18:00"],
    ),
}
CONDITIONS = [
    *(f"{name} {sign} {value}" for name, it in CELLS.items() for sign in ("=", "<", ">=") for value in it[2]),
    *("at:month = 2024-03", "at:week < 2024-W09", "at:date > 2024-02-29", "at:year = 2024", "at:hour = 3"),
    *(pc.field("real") != 1, ~(pc.field("real") > 0), pc.field("real").is_nan(), pc.field("whole") > 0),
]


@settings(max_examples=3, phases=[Phase.generate])
@given(st.lists(st.fixed_dictionaries({name: it[0] | st.none() for name, it in CELLS.items()}), min_size=12))
def test_skipping_row_groups_keeps_the_same_lines(tmp_path_factory, rows):
    rows += [rows[0] | {"real": real} for real in (1.0, 1.0, float("nan"), 1.0, 1.0)]
    lines = table(**{name: pa.array([row[name] for row in rows], it[1]) for name, it in CELLS.items()})
    pq.write_table(lines, path := tmp_path_factory.mktemp("groups") / "a.parquet", row_group_size=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "_LARGE", 0)
        for where in (where for where in CONDITIONS if str(where) not in ("whole < x", "whole >= x")):
            pruned, whole = (
                huodist.read(each, item="item", where=where).whole().ids.to_pylist() for each in (path, lines)
            )
            assert pruned == whole
