import csv
import hashlib
import json
import shlex
import subprocess
import sys

import pyarrow as pa
import pytest

import huodist
from huodist.input.generated.shop import BUNDLES, PRODUCTS, shop_lines

THRESHOLDS = {"min_support": "0.5%", "min_occupancy": 0.3, "min_length": 2}
HABIT = {"Cat biscuits", "Lamp oil", "Jigsaw puzzle"}


@pytest.fixture(scope="module")
def lines():
    return pa.table(shop_lines())


@pytest.fixture(scope="module")
def known(lines):
    return huodist.read(lines, where=["customer is not null"], customer="customer")


def names(transactions, **options):
    return [set(row["names"]) for row in huodist.mine(transactions, **THRESHOLDS | options)]


def run(folder, *arguments):
    command = [sys.executable, "-m", "huodist", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def test_the_shop_stays_as_the_docs_show_it(lines):
    assert hashlib.sha256(repr(lines.to_pydict()).encode()).hexdigest()[:12] == "ab3a077f1097"


def test_every_product_has_an_id_of_its_own():
    assert len({product.item for product in PRODUCTS.values()}) == len(PRODUCTS)


def test_postage_leads_until_the_invoices_with_no_customer_are_left_out(lines, known):
    assert sum("Postage" in row for row in names(lines, top=20)) > 10
    assert not any("Postage" in row for row in names(known))


def test_a_voucher_that_is_bought_alone_leads_if_single_items_count(lines):
    assert names(lines, min_length=1, top=1) == [{"Gift voucher"}]


def test_a_cancelled_order_leads_by_utility_only_if_returns_are_ignored(lines):
    for returns, leads in (("match", False), ("ignore", True)):
        [best] = huodist.mine(huodist.read(lines, returns=returns), by="utility", top=1)
        assert ("Glass jar" in best["names"]) == leads


def test_one_households_habit_goes_with_min_customers(known):
    assert HABIT in names(known, top=5)
    assert not any(row <= HABIT for row in names(known, min_customers=10))


def test_best_sellers_that_meet_by_chance_go_with_min_lift(known):
    assert {"Greeting card", "Beeswax candle"} in names(known)
    assert {"Greeting card", "Beeswax candle"} not in names(known, min_lift=2)


def test_the_demo_finds_each_true_bundle_once_and_prints_the_command_that_does(tmp_path):
    demo = run(tmp_path, "demo")
    assert "made-up" in demo.stderr
    assert not list(tmp_path.iterdir())
    commands = [line for line in demo.stderr.replace("\\\n", "").splitlines() if line.startswith("  huodist ")]
    assert [run(tmp_path, *shlex.split(command)[1:]).stdout for command in commands] == ["", demo.stdout, demo.stdout]
    rows = [sorted(json.loads(row["names"])) for row in csv.DictReader(demo.stdout.splitlines())]
    assert rows.pop() == ["Gift voucher", "Wrapping paper"]  # a small tie, and a true one
    assert sorted(rows) == sorted(sorted(bundle) for _, bundle in BUNDLES)


def test_the_shop_mines_the_same_from_csv(tmp_path, lines):
    run(tmp_path, "demo", "-o", "shop.csv")
    assert list(huodist.mine(tmp_path / "shop.csv", **THRESHOLDS)) == list(huodist.mine(lines, **THRESHOLDS))
