import io
import shlex
from dataclasses import replace
from datetime import date

import pyarrow as pa
import pyte
import pytest
from made_results import HOSTILE, patterns, rules
from rich.console import Console

from huodist.cli.terminal import show_table


def screen_of(result, width=120):
    """The lines that a terminal of this width shows."""
    console = Console(file=io.StringIO(), width=width, force_terminal=True)
    show_table(result, console)
    screen = pyte.Screen(width, 300)
    pyte.Stream(screen).feed(console.file.getvalue().replace("\n", "\r\n"))
    return [" ".join(line.split()) for line in screen.display if line.strip()]


def explaining(**details):
    return lambda positions: pa.table(details).take(positions)


def apart(count):
    return [[2 * number, 2 * number + 1] for number in range(count)]


def cautions_of(result):
    return " ".join(screen_of(result)).partition("!")[2]


def test_bundles_come_first_by_name_and_with_their_details():
    explain = explaining(utility=[5000.4, 1200.0], lift=[None, 3.456])
    assert screen_of(patterns([[1], [1, 2]], explain, names=[["tea"], ["tea", "jam"]])) == [
        "Bundles support occupancy utility lift",
        "1 tea + jam 3 30.0% 1,200 3.46",
        "Single items support occupancy utility lift",
        "2 tea 4 90.0% 5,000 –",
    ]


def test_rules_have_their_own_measures():
    assert screen_of(rules()) == ["Rules support confidence lift", "1 1 → 2 2 100.0% 2.50", "2 2 + 3 → 1 4 50.0% 1.25"]


def test_it_says_how_many_more_there_are_and_shows_all_that_top_asked_for():
    assert screen_of(patterns(apart(50)))[21:] == ["30 more patterns not shown. -o FILE writes them all."]
    assert screen_of(patterns(apart(50), options={"top": 50}))[-1].startswith("50 98 + 99")


def test_each_segment_has_its_best_rows_shown():
    lines = screen_of(patterns(apart(60), segment=["north"] * 30 + ["south"] * 30))
    assert [sum(segment in line for line in lines) for segment in ("north", "south")] == [10, 10]


@pytest.mark.parametrize("width", [30, 50, 80])
def test_a_narrow_terminal_loses_no_word_and_no_digit(width):
    names = ["ROSES REGENCY TEACUP AND SAUCER", "GREEN REGENCY TEAPOT"]
    result = patterns([names], explaining(utility=[1234567.0], lift=[12.5], customers=[3]))
    words = " ".join(screen_of(result, width)).split()
    assert all(word in words for word in [*" ".join(names).split(), "90.0%", "1,234,567", "12.50"])


def test_hostile_names_stay_text():
    shown = "\n".join(screen_of(patterns([[name] for name in HOSTILE], segment=HOSTILE), 200))
    for text in ("Single items", HOSTILE[0], "=1+1", "[red]:smile:[/red]", r"\x1b[2J\x9b2J\x07"):
        assert text in shown


def test_distinct_sound_bundles_get_no_cautions():
    explain = explaining(lift=[2.0] * 9, largest_transaction=[0.5] * 9, largest_customer=[0.5] * 9)
    assert cautions_of(patterns(apart(9), explain)) == ""


def test_an_item_in_most_rows_gets_an_option_that_is_safe_to_paste():
    items = [["post; rm $HOME", str(number)] for number in range(6)]
    assert f"is in 6 of these 6 bundles. --exclude {shlex.quote(items[0][0])}" in cautions_of(patterns(items))
    assert cautions_of(patterns(items, options={"include": [items[0][0]]})) == ""


def test_near_copies_are_pointed_out():
    items = [[base, base + 1, 100 + extra] for base in (0, 10) for extra in range(3)]
    assert "4 of these 6 bundles are near-copies of a better one. --max-overlap 0.5" in cautions_of(patterns(items))


def test_rows_with_hardly_a_known_customer_are_named():
    cautions = cautions_of(patterns(apart(2), explaining(largest_customer=[0.1, 0.1], customers=[30, 1])))
    assert "At most one known customer bought no. 2. --min-customers 2" in cautions


def test_rows_from_one_transaction_one_customer_or_chance_are_named():
    explain = explaining(
        largest_transaction=[0.1, 0.9, 0.1],
        largest_customer=[0.6, 0.1, 0.7],
        customers=[2, 4, 3],
        p_value=[1e-9, 0.05, 0.06],
    )
    cautions = cautions_of(patterns(apart(3), explain))
    assert "half of the utility of no. 2. --max-customer-share 0.5" in cautions
    assert "half of nos. 1 and 3. --max-customer-share 0.5" in cautions
    assert "No. 3 could be chance. --significance 0.05" in cautions


def test_a_bundle_that_stopped_selling_is_named_and_a_rare_one_is_not():
    found = patterns(apart(3), last_sold=[date(2025, 3, 1), date(2025, 12, 30), date(2025, 9, 1)])
    origin = replace(found.about.origin, period=("2025-01-01 09:00:00", "2025-12-31 17:00:00"), columns={"time": "at"})
    found.about = replace(found.about, origin=origin)
    said = "No. 1 stopped selling before 2025-03-02, and the data runs to 2025-12-31. --where 'at >= 2025-03-02'"
    assert said in cautions_of(found)
