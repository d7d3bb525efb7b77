"""From dirty files on, every command gives the same bits in memory, spilled while reading, and on real workers.

A seed draws a shop's files, a command and its options. To cover a new option, add a row to `READING`, or to its
command in `COMMANDS`. To try more seeds than the suite does, set HUODIST_SEEDS=300.
"""

import os
import random
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from layouts import in_one_pass, packing, spilling

import huodist

STORES = 4
PATTERNS = [[f"I{first}", f"I{second}"] for first in range(8) for second in (first + 1, first + 2)]


def maybe(*values, chance=0.3):
    """The values of an option that is given with this chance."""
    return chance, values


def always(*values):
    return 1, values


# The keywords of `read`. A value that is a dict holds several keywords that go together.
READING = {
    "per": maybe(
        "store", "store", "at:date", {"per": "at:date", "window": 2}, {"per": "at:date", "window": 3}, chance=0.75
    ),
    "customer": always("buyer"),
    "time": maybe("at", chance=0.5),
    "within": maybe("store", ["till", "at:weekday"], "kind"),
    "name": maybe("label", ["kind", "label"]),
    "level": maybe("kind", chance=0.1),
    "hierarchy": maybe("kind", chance=0.4),
    "bulk": maybe(3, [2, 4]),
    "across": maybe("kind", chance=0.2),
    "transaction": maybe(["store", "transaction"]),
    "min_basket_items": maybe(2),
    "returns": maybe("ignore", chance=0.15),
    "where": maybe("item != I3", "store != S2", "quantity > 0", "at < 2024-03-08"),
    "focus": maybe("kind != K1", "quantity >= 2", "price > 1"),
    "duplicates": maybe("drop", "latest"),  # the first file is then sent again
    "fill_down": maybe(True),  # a line then lacks the id and the buyer that the one above it has
    "timezone": maybe("Pacific/Auckland", "America/Los_Angeles"),  # the times are then stored as instants
}
SEARCH = {
    "min_support": always(2, 3, "5%"),
    "max_length": always(2, 3),
    "top": maybe(1, 5),
    "min_segment": maybe(8, chance=0.15),
    "min_customers": maybe(2, chance=0.15),
}
COMMANDS = {
    "mine": SEARCH
    | {
        "by": maybe("utility", "support", "excess"),
        "max_customer_share": maybe(0.6, chance=0.2),
        "closed": maybe(True, chance=0.15),
        "details": maybe(True),
        "negative": always("drop", "zero"),
    },
    "rules": SEARCH | {"min_confidence": always(0.3), "details": maybe(True), "consequent_in": maybe("item != I4")},
    "evaluate": {"patterns": always(PATTERNS), "negative": always("drop", "zero")},
    "compare": {
        "patterns": maybe(PATTERNS),
        "significance": always(1),
        "recent": maybe(1),
        "negative": always("drop", "zero"),
    },
    "match": {"patterns": always(PATTERNS), "missing": maybe(1), "by_customer": maybe(True, chance=0.7)},
    "recommend": {
        "rules": maybe("mined", chance=0.4),
        "top": maybe(1),
        "each_item": maybe(True, chance=0.4),
        "only": maybe(["I1", "I2", "I4", "I5", "K0", "K1", "K2"]),
    },
    "bundles": {"significance": always(1), "min_adjusted_lift": always(0), "negative": always("drop", "zero")},
}


def drawn(seed, table):
    """Each option has its own draws, so a new row leaves the other options of a seed as they were."""
    keywords = {}
    for name, (chance, values) in table.items():
        draws = random.Random(f"{seed} {name}")
        if draws.random() < chance:
            value = draws.choice(values)
            keywords |= value if isinstance(value, dict) else {name: value}
    return keywords


def dirty_lines(draws, divisor, zone):
    """Each store has favourite items. The first has only a return, and the second only baskets of one item.

    Two days have no sales. There are returns, repeated lines, lines with no item and unknown customers.
    """
    lines, spell = [], draws.choice([int, "R{}".format])

    def add(number, store, day, buyer, item, quantity):
        lines.append({
            "transaction": spell(number), "store": f"S{store}", "till": number % 36, "buyer": buyer,
            "at": datetime(2024, 3, 1, 9, tzinfo=zone) + timedelta(days=day, minutes=7 * number),
            "item": None if item is None else f"I{item}", "label": None if item is None else f"Product {item}",
            "kind": None if item is None else f"K{item % 5}",
            "quantity": quantity, "price": draws.choice([100, 250, 1999, 333]) / divisor,
        })  # fmt: skip

    add(0, 0, 0, "C0", 11, -1)
    for number in range(1, 80):
        store, day = 1 if number < 4 else draws.randint(2, STORES), draws.choice([1, 2, 4, 5, 7])
        buyer = draws.choice([None, "walk-in", "walk-in", *(f"C{each}" for each in range(5))])
        items = draws.choices([*range(2 * store - 4, 2 * store + 2), None], k=draws.randint(2, 5)) if store > 1 else [9]
        for item in items:
            add(number, store, day, buyer, item, draws.randint(1, 4))
        if draws.random() < 0.1:
            add(100 + number, store, 7, buyer, items[0], -1)
    return lines


def merged_cells(table):
    lines = table.to_pylist()
    for above, line in zip(table.to_pylist(), lines[1:], strict=False):
        if line["transaction"] == above["transaction"] and line["item"]:
            line.update(transaction=None, buyer=None)
    return pa.Table.from_pylist(lines, table.schema)


def dirty_files(draws, folder, reading, divisor):
    lines = dirty_lines(draws, divisor, UTC if "timezone" in reading else None)
    if draws.random() < 0.5:
        draws.shuffle(lines)
    table, (count, ending) = pa.Table.from_pylist(lines), draws.choice([(1, "parquet"), (3, "parquet"), (2, "csv")])
    parts = [table[number * len(table) // count : (number + 1) * len(table) // count] for number in range(count)]
    parts = [merged_cells(part) for part in parts] if "fill_down" in reading else parts
    if "duplicates" in reading:
        prices = pc.multiply(parts[0]["price"], 2 if reading["duplicates"] == "latest" else 1)
        parts.append(parts[0].drop_columns("price").append_column("price", prices))
    paths = [folder / f"{number}.{ending}" for number in range(len(parts))]
    for part, path in zip(parts, paths, strict=True):
        (pq.write_table if ending == "parquet" else pyarrow.csv.write_csv)(part, path)
    return paths


def bits(result, arranged=list):
    """Floats are compared as text, which tells every two apart but NaNs."""
    table = result.to_arrow()
    rows = arranged(map(repr, table.to_pylist()))
    return table.schema.remove_metadata(), rows, result.about.transactions, result.about.segment_sizes


def check_layouts(paths, reading, command, options, client, folder=None):
    """With a folder, the workers write their rows there, in no order."""
    print(f"{command} with {options}, read with {reading}")  # pytest shows it on a failure
    in_memory, run = huodist.read(paths, **reading, threads=1), getattr(huodist, command)
    if "rules" in options:
        options = options | {"rules": huodist.rules(in_memory, min_support=2, min_confidence=0.3, max_length=2)}
    expected = run(in_memory, **options, threads=1)
    assert len(expected)
    for lines, place in ((60, {"threads": 2}), (130, {"client": client})):
        with spilling(lines):
            spilled = huodist.read(paths, **reading, **place)
        assert spilled.scratch and len(spilled.partitions) > 1
        if folder and "client" in place:
            assert bits(run(spilled, **options, **place, output=f"{folder}/"), sorted) == bits(expected, sorted)
        else:
            assert bits(run(spilled, **options, **place)) == bits(expected)
    if command in ("mine", "rules"):
        with packing(20):
            assert bits(run(paths, **reading, **options, threads=2)) == bits(expected)
        with spilling(60), in_one_pass():
            assert bits(run(paths, **reading, **options, threads=2)) == bits(expected)


@pytest.mark.parametrize("seed", range(int(os.environ.get("HUODIST_SEEDS", "14"))))
def test_a_drawn_command_gives_the_same_bits_in_every_layout(seed, tmp_path, cluster_client):
    draws, command = random.Random(seed), list(COMMANDS)[seed % len(COMMANDS)]
    reading, options = drawn(seed, READING), drawn(seed, COMMANDS[command])
    if command == "compare":
        reading.setdefault("per", "store")
        if not reading["per"].endswith((":date", ":week", ":month")):
            options.pop("recent", None)
    if command == "bundles" and "per" in reading:
        options["min_support"] = 2  # the segments are too small for the support that it would choose
    if "per" not in reading:
        options.pop("min_segment", None)
    if "level" in reading and "patterns" in options:
        options["patterns"] = [["K0", "K1"], ["K2", "K3"], ["K4"]]
    paths = dirty_files(draws, tmp_path, reading, divisor=draws.choice([100, 7]))  # sevenths are summed as floats
    folder = tmp_path / "found" if draws.random() < 0.4 else None
    check_layouts(paths, reading, command, options, cluster_client, folder)


CASES = {
    "a store loses all its transactions": ({"per": "store"}, "mine", {"top": 1, "min_support": 2}),
    "a window meets a day with no sales": ({"per": "at:date", "window": 2}, "evaluate", {"patterns": PATTERNS}),
    "small segments are mined in groups": ({"per": "till", "min_basket_items": 3}, "mine", {"min_support": 1}),
    "a customer's floats are summed": ({"customer": "buyer"}, "match", {"patterns": PATTERNS, "by_customer": True}),
    "rules are learnt for each item's page": ({"time": "at"}, "recommend", {"each_item": True}),
    "each window learns its own rules": ({"per": "at:date", "window": 2}, "recommend", {}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_delicate_case_gives_the_same_bits(case, tmp_path, cluster_client):
    check_layouts(dirty_files(random.Random(0), tmp_path, {}, divisor=7), *CASES[case], cluster_client)


@pytest.mark.parametrize("reading", [{"time": "at"}, {"per": "store"}])
def test_learnt_rules_have_the_same_hit_rates_on_workers(reading, tmp_path, cluster_client):
    paths = dirty_files(random.Random(0), tmp_path, {}, divisor=7)
    with spilling(60):
        spilled = huodist.read(paths, **reading, client=cluster_client)
    expected = huodist.recommend(huodist.read(paths, **reading), test=True)
    assert expected.hits and huodist.recommend(spilled, test=True, client=cluster_client) == expected
