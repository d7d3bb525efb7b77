import random
import shlex
from collections import Counter
from unittest.mock import patch

import pyarrow as pa
import pyarrow.csv
import pytest
from click.testing import CliRunner
from layouts import in_partitions

import huodist
from benchmarks.harness.shuffling import shuffled
from huodist.analyses import bundles as thresholds
from huodist.analyses.charges import Charges
from huodist.cli import huodist as command
from huodist.input.generated.shop import BUNDLES, shop_lines

HEADINGS = {"transaction": "Invoice No", "item": "SKU", "name": "Description", "price": "Unit Price"}


@pytest.fixture(scope="module")
def lines():
    return pa.table(shop_lines())


@pytest.fixture(scope="module")
def shop(lines):
    return huodist.read(lines, customer="customer")


@pytest.fixture
def export(lines, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pa.csv.write_csv(lines.rename_columns([HEADINGS.get(name, name) for name in lines.column_names]), "my export.csv")
    return "my export.csv"


def run(*words):
    done = CliRunner().invoke(command, words, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return done


def planted(pairs, times, noise=2000):
    draw = random.Random(0)
    others = [draw.sample(range(1000, 1040), draw.randint(1, 4)) for _ in range(noise)]
    return [list(pair) for pair in pairs] * times + others


def test_the_shop_gives_its_true_bundles_and_no_habit_postage_or_near_copy(shop):
    found = [set(row["names"]) for row in huodist.bundles(shop)]
    assert len(found) == len(BUNDLES)
    assert all(any(row >= set(bundle) for row in found) for _, bundle in BUNDLES)


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--per country --top 3",
        "--level category --min-adjusted-lift 1.1",
        "--focus 'Description contains e' --by utility --exclude 'Tin cups'",
        "--min-support 40 --max-length 2 --where 'country != France' --details",
    ],
)
def test_the_printed_command_gives_the_same_rows(export, flags):
    done = run("bundles", export, *shlex.split(flags))
    program, *words = shlex.split(done.stderr.splitlines()[-1])
    assert (program, words[0]) == ("huodist", "mine")
    assert "transaction=Invoice No, item=SKU" in done.stderr
    assert len(done.stdout.splitlines()) > 1
    assert run(*words).stdout == done.stdout


def test_files_are_written_and_the_printed_command_leaves_them_alone(export, tmp_path):
    done = run("bundles", export, "-o", "job/", "--report", "bundles.html")
    assert "Postage" in done.stderr
    assert {"job/", "bundles.html"}.isdisjoint(shlex.split(done.stderr.splitlines()[-1]))
    assert sorted(map(str, huodist.load("job/"))) == sorted(map(str, huodist.bundles(export)))
    assert "× chance" in (tmp_path / "bundles.html").read_text()


def test_a_file_of_options_leaves_the_columns_to_be_found(export, tmp_path):
    (tmp_path / "shop.toml").write_text('where = "country != France"\n[bundles]\ntop = 2')
    found = list(huodist.bundles(export, config="shop.toml"))
    assert found == list(huodist.bundles(export, where="country != France"))[:2]


def test_the_recorded_options_give_the_same_rows_and_so_do_stored_partitions(shop):
    found = huodist.bundles(shop)
    assert list(huodist.mine(shop, details=True, **found.about.options)) == list(found)
    stored = huodist.bundles(in_partitions(shop, 3, stored=True))
    assert (list(stored), stored.about.options) == (list(found), found.about.options)


def test_data_without_bundles_says_so(shop):
    found = huodist.bundles(shuffled(shop, 0))
    assert not len(found)
    assert found.about.hint.startswith("No bundle beats chance: no products that share at least 9 transactions of 9")


@pytest.mark.parametrize("baskets", [[["a"]], [["a", "b"]], [["a", "b"]] * 9])
def test_too_little_data_has_none(baskets):
    assert "No bundle beats chance" in huodist.bundles(baskets).about.hint


def test_no_data_has_none():
    assert huodist.bundles([]).about.hint.startswith("No transactions")


def test_the_support_falls_only_until_the_list_is_full():
    baskets = planted([(0, 1), (2, 3)], 30) + planted([(4, 5), (6, 7)], 10)
    supports = [huodist.bundles(baskets, top=top).about.options["min_support"] for top in (2, 4, 20)]
    assert supports == ["0.5%", "0.2%", "0.2%"]


def test_no_item_is_in_more_than_three():
    found = huodist.bundles(planted([(0, other) for other in range(1, 9)], 20, noise=4000))
    assert Counter(item for row in found for item in row["items"]).most_common(1) == [(0, 3)]


@pytest.mark.parametrize(("most", "length"), [(1000, 6), (200, 3), (60, 2)])
def test_patterns_are_as_long_as_their_number_allows(most, length):
    others = [random.Random(at).sample(range(100, 900), 1 + at % 10) for at in range(3000)]
    with patch.object(thresholds, "_MOST_PATTERNS", most):
        found = huodist.bundles([list(range(10))] * 40 + others, min_support=20)
    assert [len(row["items"]) for row in found][:1] == [length]


def test_segments_that_are_too_small_are_counted_and_left_out():
    baskets = planted([(0, 1)], 30, noise=500)
    rows = [("large", at, item) for at, basket in enumerate(baskets) for item in basket]
    rows += [("tiny", 9000, item) for item in range(200)]
    found = huodist.bundles(
        dict(zip(("store", "transaction", "item"), zip(*rows, strict=True), strict=True)), per="store"
    )
    assert [(row["segment"], row["items"]) for row in found] == [("large", [0, 1])]
    assert [part.count for part in found.about.origin.left_out if "segment" in part.reason] == [1]


def test_charges_are_told_from_products_by_name():
    fees = ["POSTAGE", "Dotcom postage", "Next Day Carriage", "Bank Charges", "Shipping & Handling", "Discount 10%"]
    fees += ["Delivery fee", "shopping bags", "Versandkosten", "Frais de port", "Bottle deposit", "Sales tax"]
    goods = ["Carriage clock", "Baby carriage", "Coffee", "Toffees", "Postage stamp album", "Shipping box", "Q-tips"]
    goods += ["Phone charger", "Manual grinder", "Jumbo shopping bag red", "Taxi model", "Miscellaneous", "Home", "12"]
    data = huodist.read([fees + goods])
    assert set(Charges.of(data).ids) == set(fees)


def test_placeholders_are_told_from_products():
    blanks = ["NONE", "(not set)", "N/A", "#N/A", "Unknown item", "?", "--", "NO COMMODITY DESCRIPTION", "null"]
    goods = [
        "None such mincemeat",
        "N/A DEOD SPRAY",
        "Nan bread",
        "Unknown Pleasures LP",
        "No 5",
        "12",
        "🍎",
        "Blanket",
    ]
    assert set(Charges.of(huodist.read([blanks + goods])).ids) == set(blanks)
    for names, ids in ((["Tea", "NONE", "Mug"], ["7", "NONE"]), (["Tea", "Unknown", "Unknown"], ["NONE"])):
        named = huodist.read({"transaction": [1, 1, 1], "item": ["NONE", "7", "8"], "name": names})
        assert Charges.of(named).ids == ids


def test_a_charge_comes_back_if_it_is_included():
    baskets = [[str(item) for item in basket] for basket in planted([("postage", "card")], 30)]
    assert not len(huodist.bundles(baskets))
    assert [row["items"] for row in huodist.bundles(baskets, include="postage")] == [["card", "postage"]]


def test_wrong_options_are_refused_before_any_reading(shop):
    with pytest.raises(huodist.InputError, match="--significance"):
        huodist.bundles("no such file.csv", significance=5)
    with pytest.raises(huodist.InputError, match="level= to `read`"):
        huodist.bundles(shop, level="category")


@pytest.mark.parametrize(
    ("options", "cause"), [({"where": "item = no"}, "No transactions are left"), ({"focus": "item = a"}, "leaves 1")]
)
def test_chance_is_not_blamed_where_there_was_nothing_to_search(options, cause):
    data = huodist.read({"transaction": [1, 1], "item": ["a", "b"]}, **options)
    hint = huodist.bundles(data).about.hint
    assert cause in hint and "chance" not in hint
