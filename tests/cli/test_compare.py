import csv
import io
import shlex

import pyarrow.parquet as pq
import pyte
import pytest
from click.testing import CliRunner
from made_results import HOSTILE
from planted import PLANTED, planted_sales
from rich.console import Console

import huodist
from huodist.cli import huodist as command
from huodist.cli.terminal import show_sparklines


def drawn(result, width):
    console, screen = Console(file=io.StringIO(), width=width, force_terminal=True), pyte.Screen(width, 200)
    show_sparklines(result, console)
    pyte.Stream(screen).feed(console.file.getvalue().replace("\n", "\r\n"))
    return list(filter(None, map(str.split, screen.display)))


@pytest.mark.parametrize("width", [80, 160])
@pytest.mark.parametrize("per", ["day:month", "day:week"])
def test_the_planted_bundles_are_the_first_lines(per, width):
    lines = drawn(huodist.compare(planted_sales(0), per=per, min_support="2%"), width)
    first = [" ".join(line) for line in lines if line[0] in PLANTED.values()][:5]
    for items, verdict in PLANTED.items():
        assert sum(line.startswith(verdict) and f" {' + '.join(items)} " in line for line in first) == 1


def test_a_line_has_the_verdict_the_change_and_rates_in_the_place_of_counts():
    months = {"2025-01": (0, 100), "2025-02": (100, 1000), "2025-03": (80, 200), "2025-04": (20, 100)}
    sales = [
        {"month": month, "item": [HOSTILE[5]] if number < holders else ["tea"]}
        for month, (holders, size) in months.items()
        for number in range(size)
    ]
    lines = drawn(huodist.compare(sales, per="month", patterns=[[HOSTILE[5]]]), 100)
    assert lines[1] == ["peak", "×4.0", "·▂█▄", HOSTILE[5], "in", "2025-03"]


def test_the_command_pipes_the_rows_of_the_function_and_takes_them_back_as_patterns(tmp_path):
    pq.write_table(planted_sales(0), path := tmp_path / "sales.parquet")
    flags = [str(path), "--per", "day:week", "--window", "2"]
    done = CliRunner().invoke(command, ["compare", *flags, "--min-support", "5%", "--top", "3"])
    expected = huodist.compare(path, per="day:week", window=2, min_support="5%", top=3)
    assert [int(row["support"]) for row in csv.DictReader(io.StringIO(done.stdout))] == [r["support"] for r in expected]
    assert "3 patterns, each measured in 53 segments" in done.stderr
    assert "covers only 5 of the 7 days of the first week" in done.stderr
    (tmp_path / "found.csv").write_text(done.stdout)
    again = CliRunner().invoke(command, ["compare", *flags, "--patterns", str(tmp_path / "found.csv")])
    assert [line.split(",")[:6] for line in again.stdout.splitlines()] == [
        line.split(",")[:6] for line in done.stdout.splitlines()
    ]


def test_the_change_that_moves_the_most_value_leads_without_its_near_copies():
    def baskets(month, items, count, value=1):
        return [(month, items, value)] * count

    sold = baskets("2025-01", ["tea"], 1000) + baskets("2025-02", ["tea"], 600) + baskets("2025-02", ["gum"], 360)
    sold += baskets("2025-02", ["desk", "lamp"], 40, 100) + baskets("2025-01", ["tea", "jam"], 50)
    sales = [
        {"transaction": number, "month": month, "item": item, "utility": value}
        for number, (month, items, value) in enumerate(sold)
        for item in items
    ]
    found = huodist.compare(sales, per="month", utility="utility", min_support=20)
    assert next(iter(found))["items"] != ["desk", "lamp"]
    lines = [" ".join(line) for line in drawn(found, 120)]
    assert lines[1].startswith("new from 0 +4,098 ·█ desk + lamp")
    assert sum("desk" in line or "lamp" in line for line in lines) == 1


def test_with_no_threshold_it_prints_a_command_that_gives_the_same_rows(tmp_path):
    CliRunner().invoke(command, ["demo", "-o", path := str(tmp_path / "shop.parquet")])
    done = CliRunner().invoke(command, ["compare", path, "--per", "date:month", "--recent", "4"])
    assert "Kept out, as no products: Postage" in done.stderr
    again = CliRunner().invoke(command, shlex.split(done.stderr.splitlines()[-1])[1:])
    assert "Fountain pen" in again.stdout
    assert (again.stdout, "Command" in again.stderr) == (done.stdout, False)
