import csv
import io
import random
import re

import pytest
from contents import baskets_of, by_id, left_out, names_of
from hypothesis import given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError
from huodist._kernels.input import records
from huodist.input.readers import text
from huodist.input.readers import text as delimited

CLEAN = 'transaction,item,quantity,price\n1,tea,2,2.5\n1,"mug, big",1,4\n2,tea,1,2.5\n'
EXPECTED = {1: {"tea": 5, "mug, big": 4}, 2: {"tea": 2.5}}


@pytest.fixture(params=["one small block", "tiny blocks", "Arrow"])
def any_path(request, monkeypatch):
    """Small files take the paths of large ones too."""
    if request.param == "tiny blocks":
        monkeypatch.setattr(text, "_CHUNK", 70)
    if request.param != "one small block":
        monkeypatch.setattr(delimited, "_SMALL", 0)


def separated(mark):
    return CLEAN.replace(",", mark).replace(f"mug{mark}", "mug,")


@pytest.mark.parametrize(
    "saved",
    [
        *map(separated, ";\t|"),
        separated(" , "),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("5\n", "5,,\n"),
        CLEAN.rstrip(),
        "Sales; all shops\n\n" + CLEAN,
        "sep=;\n" + separated(";").replace("2.5", "2,5"),
        CLEAN.replace("\n2,", "\ntransaction,item,quantity,price\n2,"),
        CLEAN.replace("transaction,item", " Transaction ,ITEM"),
    ],
)
def test_a_file_saved_in_another_way_reads_like_the_clean_one(read_text, any_path, saved):
    read = read_text(saved)
    assert (by_id(read), read.origin.lines, read.origin.left_out) == (EXPECTED, 3, ())


CELLS = st.text('ab ,;"\n\r|é', min_size=1, max_size=6).map(lambda cell: f"<{cell}>")


@settings(max_examples=40)
@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), min_size=1, max_size=9), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, baskets, separator):
    folder = tmp_path_factory.mktemp("written")
    lines = [("transaction", "item"), *((at, item) for at, basket in enumerate(baskets) for item in basket)]
    for name, rows in (("lines", lines), ("baskets", baskets)):
        written = io.StringIO()
        csv.writer(written, delimiter=separator).writerows(rows)
        (folder / name).write_bytes(written.getvalue().encode())
    expected = [{item: basket.count(item) for item in basket} for basket in baskets]
    for chunk, small in ((2**22, 2**15), (17, 0), (2**22, 0)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(text, "_CHUNK", chunk)
            patch.setattr(delimited, "_SMALL", small)
            assert baskets_of(huodist.read(folder / "lines")) == expected
            if not any(re.search(rf"(?s)(?=.*[\r\n]).*\{separator}\S", item) for _, item in lines):  # as rows would be
                assert baskets_of(huodist.read(folder / "baskets", format="baskets", separator=separator)) == expected


def test_ids_that_are_digits_for_a_million_rows_can_end_in_text(read_text):
    read = read_text("transaction,item\n" + "536365,1\n" * 1_000_000 + "C536379,2\n")
    assert by_id(read) == {"536365": {1: 1_000_000}, "C536379": {2: 1}}


def test_ids_stay_as_typed(read_text, any_path):
    for ids in (
        ["007", "7"],
        ["1E5", "100000"],
        ["NA", "None", "null", "nan"],
        ["-0", "0"],
        ["+1", "1"],
        ["1.0", "1", "1.5"],
    ):
        assert read_text("transaction,item\n" + "".join(f"1,{each}\n" for each in ids)).item_ids.to_pylist() == sorted(
            ids
        )
    assert read_text("transaction,item\n1,10\n1, 9\n1,-1\n").item_ids.to_pylist() == [-1, 9, 10]


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl"])
def test_a_quoted_name_survives_input_and_output(read_text, tmp_path, ending):
    read = read_text('transaction,item,name\n1,1,"Mug, 12"" tall\r\nred"\n')
    huodist.mine(read, min_support=1, output=tmp_path / f"out.{ending}")
    assert [row["names"] for row in huodist.load(tmp_path / f"out.{ending}")] == [['Mug, 12" tall\r\nred']]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "1.234,5", "1.234"], [1.5, 1234.5, 1234]),
        (["1,234", "2,5"], [1.234, 2.5]),
        (["1,234", "2.5", "1,23,456.5"], [1234, 2.5, 123456.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["0,125", "1234,567"], [0.125, 1234.567]),
        (["1 234,5", "1\u00a0234", "1'234.50", " 7 "], [1234.5, 1234, 1234.5, 7]),
        (["$1,200.50", "-£3", "€ -4", "5.5 EUR", "R$ 2", "(6.00)", "7-", "−8"], [1200.5, -3, -4, 5.5, 2, -6, -7, -8]),
        (["1E3", "2.5e-2", ".5", "+4."], [1000, 0.025, 0.5, 4]),
        (["0.1234567890123456789012", "12345678901234567890123"], [0.1234567890123456789, 1.2345678901234568e22]),
    ],
)
def test_numbers_are_read_as_meant(read_text, any_path, cells, values):
    for separator in ",;":
        rows = [("transaction", "item", "utility"), *((1, at, f'"{cell}"') for at, cell in enumerate(cells))]
        read = read_text("".join(separator.join(map(str, row)) + "\n" for row in rows))
        assert list(baskets_of(read)[0].values()) == values


@pytest.mark.parametrize("cell", ["1,2,3", "1 2", "12%", "1-2", "e5", "1e", "-", "1.2.3", "0x10", "5 kg", "1e999"])
def test_text_that_is_no_number_is_named(read_text, any_path, cell):
    with pytest.raises(InputError, match=r"sales\.csv, row 14, column utility: .* --skip-invalid"):
        read_text("Title\ntransaction;item;utility\n" + '1;"a\nb";1\n' * 10 + f"\n1;b;{cell}\n")


def test_a_column_that_can_be_read_two_ways_needs_the_decimal_mark(read_text):
    saved = "transaction;item;utility\n1;a;5\n1;b;1,234\n"
    with pytest.raises(InputError, match=r"row 3, column utility: '1,234' .* --decimal"):
        read_text(saved)
    assert baskets_of(read_text(saved, decimal=",")) == [{"a": 5, "b": 1.234}]
    assert baskets_of(read_text(saved, decimal=".")) == [{"a": 5, "b": 1234}]
    with pytest.raises(InputError, match=r"'2,5' .* with --decimal \."):
        read_text(saved + "1;c;2,5\n", decimal=".")


def test_the_decimal_mark_is_settled_across_files_and_columns(write, tmp_path):
    write("a.csv", "transaction;item;quantity;price\n1;a;1,000;1.234\n")
    write("b.csv", "transaction;item;quantity;price\n2;a;1;2.5\n")
    assert baskets_of(huodist.read(tmp_path)) == [{"a": 1234}, {"a": 2.5}]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_text_that_is_not_utf8_needs_its_encoding(read_text, encoding):
    saved = "transaction,item\n1,café\n".encode(encoding)
    with pytest.raises(InputError, match="--encoding"):
        read_text(saved)
    assert baskets_of(read_text(saved, encoding=encoding)) == [{"café": 1}]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('3,"tea,1,1\n', "row 5: a quote opens"),
        ('3,"tea,1,1\n4,"b",1,1\n', "row 5: a quote"),
        ("3,a,1,2,5\n", "row 5: '5' lies"),
    ],
)
def test_a_broken_row_is_named(read_text, any_path, row, message):
    with pytest.raises(InputError, match=message):
        read_text(CLEAN + row)


def test_a_quote_within_a_cell_is_plain_text(read_text, any_path):
    assert baskets_of(read_text('transaction,item\n1,7" pot\n1,9" pot\n')) == [{'7" pot': 1, '9" pot': 1}]


def test_baskets_gain_no_empty_item_and_lose_none_on_a_long_line(read_text, any_path):
    long = [f"item {number}" for number in range(500)]
    read = read_text("a,b,\n\na,, c \n" + ",".join(long), format="baskets")
    assert baskets_of(read) == [{"a": 1, "b": 1}, {"a": 1, "c": 1}, dict.fromkeys(long, 1)]
    assert baskets_of(read_text("a, b;c\nd;e\n", format="baskets")) == [{"a, b": 1, "c": 1}, {"d": 1, "e": 1}]


def test_spmf_text_gives_names_totals_and_line_numbers(read_text, any_path):
    saved = "@CONVERTED_FROM_TEXT\r\n@ITEM=1=tea = good\r\n# note\r\n\r\n"
    saved += "2 1:10.1:6 4\r\n1 3 :5: 5 -2\r\n1 3:3:5 -2\r\n"
    read = read_text(saved, "db.txt")
    assert by_id(read) == {5: {1: 4, 2: 6, None: 0.1}, 6: {1: 5, 3: -2}, 7: {1: 5, 3: -2}}
    assert names_of(read) == {1: "tea = good", 2: "2", 3: "3"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:3:2 2", "below the sum"),
        ("1 2:3:3", "one utility for each"),
        ("1:3:1 2", "one utility for each"),
        ("1:3:x", "unreadable"),
        ("1 2", "like the first"),
        ("1:3:3:1", "like the first"),
    ],
)
def test_a_bad_spmf_line_is_named_unless_it_is_to_be_skipped(read_text, any_path, line, message):
    saved = "1:1:1\n" * 30 + line
    with pytest.raises(InputError, match=f"db.txt, row 31 .*{message}"):
        read_text(saved, "db.txt")
    read = read_text(saved, "db.txt", skip_invalid=True)
    assert (len(read), left_out(read, "unreadable")[0]) == (30, 1)


@pytest.mark.parametrize("saved", ["1 -3 2\n", "1,2,3\n", "Our sales\n1 2\n", "1 2\n1 x\n", "<a> 1 -1 -2\n", "9" * 19])
def test_other_text_is_no_spmf(read_text, saved):
    with pytest.raises(InputError, match="--format baskets"):
        read_text(saved, "db.txt")


SEEDS = [
    (CLEAN.replace("price\n", "price,at\n") + "3,x,1,1,2024-01-02\n", "a.csv", {"where": "at != 2024-01-01"}),
    ('a,"b ""c""",d\n\n1;2\n', "a.csv", {"format": "baskets"}),
    ("a,b\n1,0\nTrue,2.5\n", "a.csv", {"format": "onehot"}),
    ("@ITEM=1=a\n1 2 3:13:6 6 1\n2:1.5e1:-1\n", "a.txt", {}),
    ("1 2:3:1 2\n4:1:1", "a.txt", {"skip_invalid": True}),
    ("1 2 3\n4\n", "a.dat", {}),
    ("a b\tc:3:1\t2:7\nc:1:1:8\n", "a.txt", {"skip_invalid": True}),
    ("a -1 b -1 -2|4\n", "a.txt", {}),
    ('[{"item": [1, "a\\"]"], "utility": [1, 2]}, {"item": []}]', "a.json", {}),
    ("item\n\"['a, b', 'c']\"\nd\n", "a.csv", {"item_separator": ","}),
    ("a,b\n1,x\n2\n", "a.csv", {"format": "wide"}),
]


@pytest.mark.parametrize(("seed", "name", "options"), SEEDS)
def test_damaged_text_is_read_or_refused_with_a_message(read_text, any_path, seed, name, options):
    draws, pieces = random.Random(seed), [*'"\r\n,;\t :-.e019@#\0é', "9" * 20, "1e308", "\ufeff", ""]
    outcomes = set()
    for _ in range(40):
        damaged = list(seed)
        for _ in range(draws.randint(1, 5)):
            damaged[draws.randrange(len(damaged))] = draws.choice(pieces)
        try:
            read = read_text("".join(damaged), name, threads=1, **options)
        except InputError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert read.whole().offsets[-1] == len(read.whole().items)
            assert set(read.whole().items) == set(range(len(read.item_ids)))
    assert "read" in outcomes


def test_comments_above_baskets_are_no_baskets(read_text):
    read = read_text("# Exported; today; by hand\r\n\r\n# Shop\r\n#1 mug,tea\r\n# 2\r\n", format="baskets")
    assert by_id(read) == {4: {"#1 mug": 1, "tea": 1}, 5: {"# 2": 1}}


def test_a_title_above_baskets_is_refused_unless_it_is_an_item(read_text):
    with pytest.raises(InputError, match="row 1: 'Weekly report' looks like a title"):
        read_text("Weekly report,\n,\ntea,jam\n", format="baskets")
    assert len(read_text("# Weekly report,\n,\ntea,jam\n", format="baskets")) == 1
    assert len(read_text("green tea\n\ngreen tea,jam\n", format="baskets")) == 2


@given(st.lists(st.sampled_from(['"', '"', ",", "\n", "\r", " ", "a", "b" * 31, '"c",']), max_size=40).map("".join))
def test_the_scan_counts_the_records_that_are_split(content):
    end, count, _ = records.scan(data := f"{content}\n".encode(), ord(","), 3)
    assert count == len(text.split(data[:end], ",")[0])
    assert end == len(data) or '"' in content
