"""Formats of dates, and time zones."""

import random
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import huodist
from huodist import InputError
from huodist.input.cells.arrow import Rows, Span
from huodist.input.cells.times import Clock, times
from huodist.results.display.summary import about_input

INSTANT = datetime(2024, 3, 31, 23, 30, tzinfo=timezone(timedelta(hours=-5)))  # it is April in UTC


def read_times(cells, *formats, zone=None):
    rows = Rows({"at": pa.array(cells)}, (Span("a.csv", 2, len(cells)),))
    return times(rows, "at", Clock(formats, zone)).to_pylist()


@pytest.mark.parametrize(
    "form",
    [
        *("%G-W%V-%u", "%G %V %a", "%Y %W %w", "%Y %U %A", "%Y-%j", "%y%m%d%H%M%S", "%d %B %Y %I:%M %p", "%c"),
        *("%a, %d %b %Y %H:%M:%S.%f", "%m/%Y", "%H:%M", "%Y%% %m"),
    ],
)
def test_each_code_means_what_it_does_in_python(form):
    draw = random.Random(form)
    moments = [datetime(1969, 1, 1) + timedelta(microseconds=draw.randrange(3 * 10**15)) for _ in range(200)]
    moments += [datetime(year, 1, 1) + timedelta(days) for year in range(2000, 2029) for days in range(-4, 8)]
    cells = [moment.strftime(form) for moment in moments]
    assert read_times([*cells, None, " ", "NA"], form) == [datetime.strptime(it, form) for it in cells] + [None] * 3


@pytest.mark.parametrize("cell", ["45352", "45352.375", " 45352,5"])
def test_a_spreadsheets_number_for_a_day_is_named_as_one(cell):
    with pytest.raises(InputError, match=r"row 2, column at: .* a spreadsheet's number for a day"):
        read_times([cell])


def test_a_week_without_a_weekday_is_its_first_day():
    assert read_times(["2025-W01"], "%G-W%V") == [datetime(2024, 12, 30)]
    assert read_times(["2025 00", "2025 01"], "%Y %W") == [datetime(2025, 1, 1), datetime(2025, 1, 6)]


def test_pm_counts_beside_either_code_for_the_hour():
    read = read_times(["1:30 PM", "13:30 PM", "12:30 AM", "12:30 PM"], "%H:%M %p")
    assert [moment.hour for moment in read] == [13, 13, 0, 12]


@pytest.mark.parametrize(
    ("cell", "formats"),
    [
        *(("2024-W53-1", ["%G-W%V-%u"]), ("2023-366", ["%Y-%j"]), ("Mon 02.03.2024", ["%a %d.%m.%Y"])),
        *(("13:00 AM", ["%H:%M %p"]), ("2024111", ["%Y%m%d"]), ("2024/13/1", []), ("2024-1-1 24:00", [])),
    ],
)
def test_a_time_that_does_not_exist_is_refused(cell, formats):
    with pytest.raises(InputError, match=f"row 3, column at: can't read '{cell}'"):
        read_times([None, cell], *formats)


@pytest.mark.parametrize(
    "form", ["%Y-W%V", "%G-%m-%d", "%F %I:%M", "%F %p", "%F %H:%m", "%Y-%M-%d", "%Y %a", "%F %W", "%Q", "%F %", "DD.MM"]
)
def test_a_format_with_a_code_that_would_be_ignored_is_refused(form):
    with pytest.raises(InputError, match=f"--date-format '{form}' has"):
        huodist.read([["tea"]], date_format=form)


def test_the_first_format_that_fits_a_cell_counts(read_text):
    text = "transaction,item,at\n1,a,02/03/2024\n2,a,02/13/2024\n3,a,2024-04-05\n"
    read = read_text(text, per="at:date", date_format=["%d/%m/%Y", "%m/%d/%Y", "%F"])
    assert read.segment_ids.to_pylist() == [date(2024, 2, 13), date(2024, 3, 2), date(2024, 4, 5)]


@pytest.mark.parametrize("zone", ["America/Chicago", "Europe/Paris", "UTC", "+02:00", "-0930"])
def test_an_instant_shows_the_same_time_in_every_form(zone):
    instants = [INSTANT + timedelta(days) for days in range(-40, 300, 10)]
    clock = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
    expected = [instant.astimezone(clock).replace(tzinfo=None) for instant in instants]
    assert read_times([instant.isoformat() for instant in instants], zone=zone) == expected
    assert read_times([f"{instant:%c %z}" for instant in instants], "%c %z", zone=zone) == expected
    assert read_times([f"{instant.astimezone(UTC):%c} GMT" for instant in instants], "%c %Z", zone=zone) == expected
    assert read_times([int(instant.timestamp()) for instant in instants], "%s", zone=zone) == expected
    assert read_times(pa.array([*instants, None], pa.timestamp("ns", "UTC")), zone=zone) == [*expected, None]
    assert read_times(pa.array(instants, pa.timestamp("s", zone))) == expected
    assert read_times(expected, zone=zone) == read_times(list(map(str, expected)), zone=zone) == expected


def test_the_summary_names_the_zone_of_the_periods(write, tmp_path):
    text = write("a.csv", f"transaction,item,at\n1,a,{INSTANT.isoformat()}\n")
    parquet = tmp_path / "a.parquet"
    pq.write_table(pa.table({"transaction": [2], "item": ["a"], "at": [INSTANT.astimezone(UTC)]}), parquet)

    def months(source, **options):
        read = huodist.read(source, per="at:month", **options)
        return read.segment_ids.to_pylist(), dict(about_input(read.origin)).get("Zone", "").split(";")[0]

    assert months(text) == (["2024-03"], "the offsets in the text")
    assert months(parquet) == (["2024-04"], "UTC")
    assert months([text, parquet]) == (["2024-03", "2024-04"], "UTC and the offsets in the text")
    assert months([text, parquet], timezone="America/Chicago") == (["2024-03"], "America/Chicago")
    assert months(write("z.csv", "transaction,item,at\n1,a,2024-04-01T04:30:00Z\n")) == (["2024-04"], "UTC")
    naive = write("b.csv", "transaction,item,at\n1,a,2024-04-01 00:30\n")
    assert months(naive) == (["2024-04"], "")
    assert months(naive, timezone="UTC")[1].endswith("--timezone changed nothing")
    assert len(huodist.read(parquet, where="at < 2024-04-01", timezone="-05:00")) == 1


def test_a_timestamp_with_an_offset_can_be_an_id(tmp_path):
    lines = pa.table({"at": pa.array([INSTANT], pa.timestamp("s", "+02:00")), "item": ["tea"]})
    huodist.mine(huodist.read(lines, transaction="at", per="at"), min_support=1).write(tmp_path / "a.csv")
    assert csv.read_csv(tmp_path / "a.csv")["segment"].to_pylist() == [INSTANT]


def test_a_condition_on_words_has_no_zone(read_text):
    assert not read_text("transaction,item,slot\n1,a,10:30-12:00\n", where="slot = 10:30-12:00").origin.zone


def test_a_zone_that_is_not_known_is_refused():
    with pytest.raises(InputError, match="'Paris' is not known"):
        huodist.read([["tea"]], timezone="Paris")
    with pytest.raises(InputError, match="not from a name such as CST"):
        read_times(["2024-03-01 10:00 CST"], "%F %R %Z", zone="UTC")


def test_the_command_line_takes_an_offset_that_starts_with_a_minus(write):
    path = write("a.csv", "transaction,item,at\n1,a,2024-04-01T04:30:00Z\n")
    command = ["mine", path, "--per", "at:month", "--min-support", "1", "--timezone", "-05:00"]
    done = subprocess.run([sys.executable, "-m", "huodist", *command], capture_output=True, text=True, check=True)
    assert "2024-03" in done.stdout
