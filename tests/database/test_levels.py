"""`--hierarchy`, `--bulk` and `--across`, against a brute-force miner that knows which lines each item stands for."""

import random
from collections import defaultdict
from fractions import Fraction
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from layouts import LAYOUTS, laid_out, small_limits

import huodist
from huodist.errors import InputError

# By product: its type, its category and its brand. The type `plain` is in two categories.
PRODUCTS = {
    "penne": ("short", "pasta", "Bari"),
    "orzo": ("short", "pasta", "Own"),
    "linguine": ("plain", "pasta", "Bari"),
    "pesto": ("green", "sauce", "Bari"),
    "passata": ("plain", "sauce", None),
    "wine": (None, "drink", "Own"),
    "bag": (None, None, None),
}
COLUMNS = ("type", "category", "brand")
READINGS = [
    {"hierarchy": ["type", "category"]},
    {"hierarchy": ["category"]},
    {"hierarchy": ["type", "category"], "across": "type"},
    {"hierarchy": ["category"], "across": "brand", "bulk": [3]},
    {"across": "brand"},
    {"bulk": [2, 3]},
]


def shop(seed, count=8, low=1):
    """Baskets of {product: (units, value)}. Some products are in most baskets, so that they are perfect items."""
    draws = random.Random(seed)
    chances = {product: draws.choice([0.2, 0.5, 1]) for product in draws.sample(list(PRODUCTS), 5)}
    drawn = ([it for it in chances if draws.random() < chances[it]] or ["bag"] for _ in range(count))
    return [{it: (draws.randint(1, 3), draws.randint(low, 9)) for it in basket} for basket in drawn]


def lines_of(baskets, stores=1):
    rows = [
        (number, number % stores, f"C{number % 3}", product, units, value, *PRODUCTS[product])
        for number, basket in enumerate(baskets)
        for product, (units, value) in basket.items()
    ]
    names = ("transaction", "store", "buyer", "item", "quantity", "utility", *COLUMNS)
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def items_of(product, units, sold, hierarchy=(), bulk=(), across=None):
    """The items that a line counts for."""
    kind, category, _ = PRODUCTS[product]
    shared = len({PRODUCTS[it][1] for it in sold if PRODUCTS[it][0] == kind}) > 1
    values = {"type": f"{kind} ({category})" if kind and shared else kind, "category": category}
    above = [f"{column}={values[column]}" for column in hierarchy if values[column]]
    return [product, *above, *(f"{product}×{least}+" for least in bulk if units >= least)]


def measures(baskets, reading, whole=None):
    """{pattern: (support, occupancy as reported, utility)}. The items are those of the `whole` shop."""
    sold, under = {product for basket in whole or baskets for product in basket}, defaultdict(set)
    for product in sold:
        for item in items_of(product, 9, sold, **reading):
            under[item].add(product)

    def conflict(one, other):
        values = {PRODUCTS[it][COLUMNS.index(reading.get("across", "type"))] for it in under[one] | under[other]}
        return under[one] & under[other] or ("across" in reading and len(values) == 1 and None not in values)

    sums = defaultdict(lambda: [0, 0, 0])
    for basket in baskets:
        total, values, patterns = sum(value for _, value in basket.values()), defaultdict(int), [()]
        for product, (units, value) in basket.items():
            for item in items_of(product, units, sold, **reading):
                values[item] += value
        for item in sorted(values):
            patterns += [(*it, item) for it in patterns if not any(conflict(item, other) for other in it)]
        for pattern in patterns[1:]:
            sums[pattern][0] += 1
            sums[pattern][1] += sum(-(-values[item] * 2**31 // total) for item in pattern) if total else 0
            sums[pattern][2] += sum(values[item] for item in pattern)
    return {it: (count, min(1.0, shares / (count * 2**31)), value) for it, (count, shares, value) in sums.items()}


def expected_rows(table, by, min_support, include=(), max_length=9, top=None, **options):
    least = options.get("min_occupancy", options.get("min_utility", -99))
    rows = [(it, row[0], row[("support", "occupancy", "utility").index(by)]) for it, row in table.items()]
    rows = [row for row in rows if row[1] >= min_support and row[2] >= least and len(row[0]) <= max_length]
    rows = [row for row in rows if set(include) <= set(row[0])]
    if options.get("closed") or options.get("maximal"):
        sets = [(set(row[0]), row[1] * ("closed" in options)) for row in rows]
        covered = [any(kind == other and own < it for it, other in sets) for own, kind in sets]
        rows = [row for row, redundant in zip(rows, covered, strict=True) if not redundant]
    return sorted(rows, key=lambda row: (-row[2], -row[1], len(row[0]), row[0]))[:top]


def rows_of(result):
    return [(tuple(row["items"]), row["support"], row[result.about.by]) for row in result]


THRESHOLDS = [
    {"by": "support"},
    {"by": "occupancy"},
    {"by": "occupancy", "min_occupancy": 0.6},
    {"by": "utility"},
    {"by": "utility", "min_utility": 25},
]
NARROWING = [{}, {"closed": True}, {"maximal": True}, {"top": 3}, {"top": 6, "closed": True}, {"max_length": 2}]


@settings(max_examples=150)
@given(st.integers(0, 10**6), *map(st.sampled_from, (READINGS, THRESHOLDS, NARROWING)), st.booleans(), LAYOUTS)
def test_patterns_are_those_of_the_oracle_in_every_layout(seed, reading, threshold, narrowing, includes, layout):
    baskets = shop(seed, low=-3 if threshold["by"] == "utility" and seed % 2 else 1)
    table, options = measures(baskets, reading), threshold | narrowing | {"min_support": 1 + seed % 3}
    if includes:
        options["include"] = random.Random(seed).choice([it for it in table if len(it) <= 2])
    expected = expected_rows(table, **options)
    with laid_out(huodist.read(lines_of(baskets), **reading), layout) as data:
        assert rows_of(huodist.mine(data, **options, threads=1)) == expected
        assert huodist.count(data, **options, threads=1) == len(expected)


@pytest.mark.parametrize("reading", READINGS, ids=str)
def test_a_search_that_starts_from_merged_rows_agrees(reading):
    baskets = shop(5, count=20)
    table = {it: (15 * row[0], row[1], 15 * row[2]) for it, row in measures(baskets, reading).items()}
    for by in ("occupancy", "utility"):
        found = huodist.mine(lines_of(baskets * 15), **reading, by=by, min_support=30)
        assert rows_of(found) == expected_rows(table, by, 30)


@pytest.mark.parametrize("stores", [2, 40])  # forty are searched as one group
@pytest.mark.parametrize("reading", READINGS[2:4], ids=str)
def test_each_segment_has_its_own_patterns(reading, stores):
    baskets = shop(3, count=80)
    found = list(huodist.mine(lines_of(baskets, stores), **reading, per="store", min_utility="40%"))
    for store in range(stores):
        own = baskets[store::stores]
        least = Fraction(2, 5) * sum(value for basket in own for _, value in basket.values())
        rows = [(tuple(row["items"]), row["support"], row["utility"]) for row in found if row["segment"] == store]
        assert rows == expected_rows(measures(own, reading, baskets), "utility", 1, min_utility=least)


@pytest.mark.parametrize("reading", READINGS, ids=str)
def test_rules_evaluate_and_compare_agree_with_the_oracle(reading):
    baskets = shop(7, count=12)
    table, lines = measures(baskets, reading), lines_of(baskets, 2)
    expected = {
        (left, tuple(it for it in pattern if it not in left), row[0])
        for pattern, row in table.items()
        for size in range(1, len(pattern))
        for left in combinations(pattern, size)
        if row[0] >= 2 and 2 * row[0] >= table[left][0]
    }
    rules = huodist.rules(lines, **reading, min_support=2, min_confidence=0.5)
    assert {(tuple(row["antecedent"]), tuple(row["consequent"]), row["support"]) for row in rules} == expected

    patterns = list(map(list, table))
    measured = huodist.evaluate(lines, **reading, patterns=patterns)
    assert {tuple(row["items"]): (row["support"], row["occupancy"], row["utility"]) for row in measured} == table
    compared = list(huodist.compare(lines, **reading, patterns=patterns, per="store"))
    for store in range(2):
        own = [row for row in compared if row["segment"] == store and row["support"]]
        found = {tuple(row["items"]): (row["support"], row["occupancy"]) for row in own}
        assert found == {it: row[:2] for it, row in measures(baskets[store::2], reading, baskets).items()}


@pytest.mark.parametrize("negative", ["drop", "zero"])
def test_a_negative_line_is_dealt_with_before_it_joins_its_category(negative):
    baskets = [basket | {"bag": (1, 5)} for basket in shop(11, low=-4)]
    raised = [
        {it: (units, max(value, 0)) for it, (units, value) in basket.items() if value >= 0 or negative == "zero"}
        for basket in baskets
    ]
    found = huodist.mine(lines_of(baskets), **READINGS[3], min_support=1, negative=negative)
    assert rows_of(found) == expected_rows(measures(raised, READINGS[3], baskets), "occupancy", 1)
    assert found.about.origin.left_out[0].count == sum(value < 0 for it in baskets for _, value in it.values())


BASKETS = [{"penne": (1, 2), "orzo": (3, 3), "pesto": (1, 5)}, {"linguine": (2, 4), "passata": (1, 1), "bag": (1, 5)}]


def test_a_baskets_size_and_total_count_each_line_once():
    plain, levels = (huodist.read(lines_of(BASKETS), **it) for it in ({}, {"hierarchy": COLUMNS[:2], "bulk": 2}))
    assert levels.entries > plain.entries and levels.amounts.total == plain.amounts.total == 20
    assert levels.whole().sizes.tolist() == [3, 3] and levels.whole().totals().tolist() == [10, 10]


def test_the_entries_of_the_levels_are_the_same_if_they_are_added_in_pieces(monkeypatch):
    whole = huodist.read(lines_of(shop(1, count=30)), **READINGS[3])
    monkeypatch.setattr("huodist.database.levels._PIECE_ENTRIES", 7)
    assert huodist.read(lines_of(shop(1, count=30)), **READINGS[3]).digest == whole.digest


def test_the_levels_count_towards_the_memory_that_the_lines_need(monkeypatch):
    lines = lines_of(shop(1, count=300))
    for limit in small_limits(100 * len(lines["item"]), 500):
        monkeypatch.setattr(*limit)
    assert not huodist.read(lines).scratch and huodist.read(lines, hierarchy=COLUMNS[:2], bulk=2).scratch


def test_a_type_in_two_categories_is_an_item_in_each_and_a_missing_parent_is_none():
    data = huodist.read(lines_of(BASKETS), hierarchy=["type", "category"])
    names = dict(zip(data.item_ids.to_pylist(), data.names.to_pylist(), strict=True))
    assert {item: name for item, name in names.items() if item not in PRODUCTS} == {
        "category=pasta": "any pasta",
        "category=sauce": "any sauce",
        "type=green": "any green (sauce)",
        "type=plain (pasta)": "any plain (pasta)",
        "type=plain (sauce)": "any plain (sauce)",
        "type=short": "any short (pasta)",
    }


def test_a_type_can_stand_under_a_category_and_under_a_department_of_the_same_name():
    lines = {"transaction": [1, 2], "item": ["fern", "ivy"], "type": ["pot"] * 2, "category": ["garden", None]}
    data = huodist.read(lines | {"department": ["garden"] * 2}, hierarchy=["type", "category", "department"])
    types = [item for item in data.item_ids.to_pylist() if item.startswith("type=")]
    assert types == ["type=pot (department=garden)", "type=pot (garden)"]


@pytest.mark.parametrize("focus", ["item != orzo", "quantity < 3"])
def test_a_line_out_of_focus_counts_for_no_level(focus):
    lines = lines_of([*BASKETS, {"orzo": (2, 1), "bag": (1, 1)}])
    found = huodist.mine(lines, hierarchy="category", bulk=3, focus=focus, min_support=1, max_length=1, by="utility")
    utilities = {row[0][0]: row[2] for row in rows_of(found)}
    assert utilities["category=pasta"] == 6 + ("quantity" in focus) and "orzo×3+" not in utilities


def test_bulk_counts_the_units_that_are_left_after_returns_and_those_of_a_whole_level():
    lines = {"transaction": [1, 1, 2, 3], "item": ["red", "blue", "red", "red"], "quantity": [2, 1.5, 4, -2]}
    lines |= {"price": [1] * 4, "customer": ["a", "a", "b", "b"], "kind": ["cup"] * 4}
    options = {"customer": "customer", "bulk": 3, "min_support": 1, "max_length": 1, "by": "support"}
    assert [row[:2] for row in rows_of(huodist.mine(lines, **options))] == [(("red",), 2), (("blue",), 1)]
    assert [row[:2] for row in rows_of(huodist.mine(lines, level="kind", **options))] == [
        (("cup",), 2),
        (("cup×3+",), 1),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hierarchy": "transaction"}, "'bag' has both '1' and '2' in the column transaction of --hierarchy"),
        ({"level": "type", "across": "category"}, "'plain' has both 'pasta' and 'sauce' .* Add --level category"),
        ({"hierarchy": "aisle"}, r"no column aisle \(for --hierarchy\)"),
        ({"hierarchy": "category", "include": ["penne", "category=pasta"]}, "No row holds both"),
        ({"hierarchy": ["category", "item"]}, "item divides the 2 values of category into 5. Name item first"),
        ({"bulk": 1}, "--bulk must be a whole number of at least 2"),
    ],
)
def test_what_cannot_be_meant_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        huodist.mine(lines_of([*BASKETS, {"bag": (1, 1)}]), min_support=1, **options)


# ----------------------------------------------------------------------------------------------------------------------
# The other commands.

LEVELS = {"hierarchy": ["type", "category"], "bulk": 2}


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_a_type_is_found_in_data_where_its_id_has_or_lacks_the_category(ending, tmp_path):
    both, pasta = lines_of(BASKETS), lines_of([{"linguine": (1, 4), "bag": (1, 1)}])
    for mined, later, expected in ((both, pasta, "type=plain"), (pasta, both, "type=plain (pasta)")):
        path = tmp_path / f"{len(expected)}.{ending}"
        huodist.mine(mined, **LEVELS, min_support=1, max_length=1, output=path)
        rows = {row["names"][0]: row for row in huodist.evaluate(later, **LEVELS, patterns=huodist.load(path))}
        assert (rows["any plain (pasta)"]["items"], rows["any plain (pasta)"]["support"]) == ([expected], 1)


def test_given_rows_need_the_levels_that_they_were_mined_with_and_no_item_beside_its_ancestor():
    lines = lines_of(BASKETS)
    for found in (
        huodist.mine(lines, **LEVELS, min_support=1),
        huodist.rules(lines, **LEVELS, min_support=1, min_confidence=1),
    ):
        with pytest.raises(InputError, match=r"Add --hierarchy type --bulk 2\."):
            huodist.evaluate(lines, hierarchy="CATEGORY", patterns=found)
    with pytest.raises(InputError, match="Add --hierarchy type --hierarchy category --bulk 2"):
        huodist.recommend(lines, rules=found)
    with pytest.raises(InputError, match="has both 'category=pasta' and 'penne'"):
        huodist.evaluate(lines, **LEVELS, patterns=[["pesto"], ["penne", "gone", "category=pasta"]])


@pytest.mark.parametrize("by_customer", [False, True])
def test_a_match_has_its_share_of_the_lines_total(by_customer):
    lines = lines_of(BASKETS) | {"buyer": ["Ann"] * 6}
    patterns = [["category=pasta", "pesto"]]
    [row] = huodist.match(lines, patterns, **LEVELS, customer="buyer", by_customer=by_customer)
    assert (row["occupancy"], row["utility"]) == (pytest.approx(0.7) if by_customer else 1, 14 if by_customer else 10)


def test_a_basket_gets_the_offers_of_the_levels_over_its_items():
    baskets = [{"orzo": (1, 1), "pesto": (1, 1)}] * 10 + [{"wine": (1, 1), "bag": (1, 1)}] * 10 + [{"penne": (1, 1)}]
    [offer] = huodist.recommend(lines_of(baskets), hierarchy="category", basket=["penne", "unheard of"])
    assert (offer["item"], offer["because"]) == ("pesto", ["category=pasta"])


def test_the_commands_for_products_alone_refuse_levels(tmp_path):
    data = huodist.read(lines_of(BASKETS), **LEVELS)
    for command, options in {
        "describe": {},
        "convert": {"output": tmp_path / "a.csv"},
        "hide": {"sensitive": "penne", "min_support": 1, "min_confidence": 0.5, "output": tmp_path / "b.csv"},
    }.items():
        with pytest.raises(InputError, match=f"{command} works on the products alone"):
            getattr(huodist, command)(data, **options)
    assert not list(tmp_path.iterdir())
