import json
import random
import signal
import subprocess
import sys
from fractions import Fraction

import numpy as np
import psutil
import pytest
import rule_oracle as oracle
from hypothesis import given, settings
from hypothesis import strategies as st
from processes import until

import huodist
from huodist.analyses.rules import miner
from huodist.analyses.rules.request import Ratio
from huodist.api.rules import count_rules

SHOP = [["tea", "milk"], ["tea", "milk", "jam"], ["tea", "jam"], ["bread"]]


def random_baskets(seed, transactions, items, density=0.6):
    draw = random.Random(seed)
    baskets = ([item for item in range(items) if draw.random() < density] for _ in range(transactions))
    return [basket or [0] for basket in baskets]


def random_options(draw, items):
    roles = draw.sample(items, min(len(items), 5))
    choices = {
        "min_lift": draw.choice([1, 1.1, 1.25, 1.5, Fraction(4, 3)]),
        "max_consequent": draw.randint(1, 3),
        "min_length": draw.randint(1, 3),
        "max_length": draw.randint(3, 5),
        "antecedent": roles[:1],
        "consequent": roles[1 : draw.randint(2, 3)],
        "include": roles[3:4],
        "exclude": roles[4:],
        "top": draw.randint(1, 12),
        "min_improvement": draw.choice([0, 0, 0.05, Fraction(1, 6)]),
        "antecedent_in": f"item in {','.join(map(str, roles[:1] + draw.choices(items, k=4)))}",
        "consequent_in": f"item in {','.join(map(str, roles[:3] + draw.choices(items, k=1)))}",
    }
    options = {name: value for name, value in choices.items() if draw.random() < 0.25}
    return options | {
        "representative": draw.random() < 0.5,
        "by": draw.choice(["confidence", "lift", "leverage", "support"]),
    }


@pytest.mark.parametrize("seed", range(8))
def test_every_mix_of_options_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(miner, "_FIRST_BAND", 2)  # so that a top takes several bands
    draw, rows = random.Random(seed), 0
    for _ in range(10):
        baskets = random_baskets(draw.random(), draw.randint(1, 14), draw.randint(2, 6), draw.uniform(0.4, 0.9))
        data = huodist.read(baskets)
        for _ in range(8):
            thresholds = {"min_support": draw.randint(1, 3), "min_confidence": draw.choice([0, 0.3, 0.5, 0.75, 1])}
            options = thresholds | random_options(draw, data.item_ids.to_pylist())
            expected = oracle.rules(baskets, **options)
            assert oracle.rows_of(huodist.rules(data, **options, threads=1)) == expected, (baskets, options)
            assert count_rules(data, **options, threads=1) == len(expected)
            rows += len(expected)
    assert rows > 100


@pytest.mark.parametrize(
    ("confidence", "found"), [(0.7, 1), ("70%", 1), (Fraction(7, 10), 1), (f"0.7{'0' * 40}1", 0), (f"0.6{'9' * 40}", 1)]
)
def test_a_rule_exactly_on_the_confidence_is_in_and_one_just_below_is_out(confidence, found):
    baskets = [["a", "b"]] * 7 + [["a"]] * 3
    assert len(huodist.rules(baskets, min_support=1, min_confidence=confidence, antecedent="a")) == found


@pytest.mark.parametrize(
    ("lift", "found"), [(Fraction(4, 3), 4), (f"1.{'3' * 40}", 4), (f"1.{'3' * 40}4", 0), ("1e200", 0)]
)
def test_lift_is_compared_exactly(lift, found):
    assert len(huodist.rules(SHOP, min_support=2, min_confidence=0, min_lift=lift)) == found


@settings(max_examples=200)
@given(st.integers(1, 2**62), st.integers(1, 2**62), st.integers(-1, 1))
def test_a_threshold_in_64_bits_decides_as_the_long_one_does(numerator, denominator, nudge):
    least = Ratio.of(Fraction(numerator, denominator) + Fraction(nudge, 10**60))
    assert max(least) <= 2**62
    if numerator < 2**62:
        assert (numerator * least.denominator >= denominator * least.numerator + least.strict) == (nudge <= 0)


def test_rules_equal_those_of_mlxtend_in_every_column():
    import pandas
    from mlxtend.frequent_patterns import association_rules, fpgrowth

    baskets = random_baskets(1, 97, 8)
    table = pandas.DataFrame([[item in basket for item in range(8)] for basket in baskets])
    theirs = association_rules(fpgrowth(table, 9.5 / 97), len(table), min_threshold=0.5 - 1e-9)
    ours = huodist.rules(baskets, min_support=10, min_confidence=0.5).to_mlxtend()
    assert list(ours.columns) == list(theirs.columns)
    mine, other = ({tuple(row[:2]): row[2:] for row in frame.itertuples(index=False)} for frame in (ours, theirs))
    assert len(mine) > 300 and mine.keys() == other.keys()
    assert np.allclose(list(mine.values()), [other[rule] for rule in mine])


@pytest.fixture(scope="module")
def dense():
    return huodist.read(random_baskets(2, 300, 13, 0.8))


@pytest.mark.parametrize("options", [{}, {"top": 200_000}, {"representative": True}, {"consequent": 3}])
def test_threads_and_a_cluster_give_the_same_rows(dense, cluster_client, options):
    options |= {"min_support": 15, "min_confidence": 0.3}
    alone = huodist.rules(dense, **options, threads=1).to_arrow()
    assert len(alone) > 10_000
    assert huodist.rules(dense, **options, threads=3).to_arrow().equals(alone)
    assert huodist.rules(dense, **options, client=cluster_client).to_arrow().equals(alone)


def test_a_top_is_the_first_rows_of_a_result_of_many_blocks(dense):
    whole = huodist.rules(dense, min_support=10, min_confidence=0).to_arrow()
    assert len(whole) > 1_000_000
    assert huodist.rules(dense, min_support=10, min_confidence=0, top=50, threads=1).to_arrow().equals(whole[:50])


def test_a_top_of_certain_rules_needs_only_the_most_frequent_itemsets():
    found = huodist.rules([range(60)] * 3, min_support=1, min_confidence=0.5, top=2)
    assert [row[:2] for row in oracle.rows_of(found)] == [((0,), (1,)), ((0,), (2,))]


def test_a_rare_consequent_needs_only_its_own_itemsets():
    baskets = [[*range(60)]] * 3 + [[0, 1, 99]] * 2
    options = {"min_support": 2, "min_confidence": 0.4, "consequent": [99], "max_consequent": 1}
    found = huodist.rules(baskets, **options)
    assert [row[:4] for row in oracle.rows_of(found)] == [(left, (99,), 2, 0.4) for left in [(0,), (1,), (0, 1)]]


def test_one_long_basket_has_a_representative_rule_for_each_item():
    found = huodist.rules([range(18)], min_support=1, min_confidence=1, representative=True)
    assert [(row["antecedent"], len(row["consequent"])) for row in found] == [([item], 17) for item in range(18)]


def test_each_segment_has_its_own_rules_and_percentages():
    parts = {"north": random_baskets(3, 10, 4), "south": random_baskets(4, 20, 4)}
    lines = [
        (f"{shop}{number}", item, shop)
        for shop, baskets in parts.items()
        for number, basket in enumerate(baskets)
        for item in basket
    ]
    columns = dict(zip(("transaction", "item", "shop"), map(list, zip(*lines, strict=True)), strict=True))
    found = list(huodist.rules(huodist.read(columns, per="shop"), min_support="20%", min_confidence=0.5))
    for shop, baskets in parts.items():
        rows = oracle.rows_of(row for row in found if row["segment"] == shop)
        assert rows and rows == oracle.rules(baskets, len(baskets) // 5, 0.5)


def test_a_rule_of_too_few_customers_is_left_out_and_covers_nothing():
    lines = {"transaction": [1, 1, 1, 2, 2, 2, 3, 3], "item": list("abcabcab"), "customer": [7, 7, 7, 7, 7, 7, 8, 8]}
    data = huodist.read(lines, customer="customer")
    found = huodist.rules(data, min_support=2, min_confidence=0.5, min_customers=2, representative=True)
    assert [row[:3] for row in oracle.rows_of(found)] == [(("a",), ("b",), 3), (("b",), ("a",), 3)]
    assert found.explain(np.array([1]))["customers"].to_pylist() == [2]


@pytest.mark.parametrize("name", ["rules.parquet", "rules.csv", "rules.jsonl", "rules/"])
@pytest.mark.parametrize("confidence", [0.5, 1])
def test_what_is_written_loads_as_the_same_rules(tmp_path, name, confidence):
    baskets = random_baskets(5, 40, 5)
    huodist.rules(baskets, min_support=5, min_confidence=confidence, output=f"{tmp_path}/{name}")
    loaded = oracle.rows_of(huodist.load(f"{tmp_path}/{name}"))
    assert sorted(loaded) == sorted(oracle.rules(baskets, 5, confidence))


def test_workers_write_a_folder_in_parts(dense, cluster_client, tmp_path):
    options = {"min_support": 30, "min_confidence": 0.75}
    written = huodist.rules(dense, **options, output=f"{tmp_path}/rules/", client=cluster_client)
    assert len(list(tmp_path.glob("rules/part-*"))) > 1
    assert sorted(oracle.rows_of(written)) == sorted(oracle.rows_of(huodist.rules(dense, **options)))


@pytest.mark.parametrize("options", [{}, {"top": 5}, {"representative": True}, {"output": "folder/"}])
def test_a_result_past_the_limit_is_refused_and_leaves_nothing(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(huodist.TooManyPatterns, match="more than 3 rules"):
        huodist.rules(SHOP, min_support=2, min_confidence=0.5, max_patterns=3, **options)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(huodist.rules(SHOP, min_support=2, min_confidence=0.5, max_patterns=4, **options)) == 4


def test_too_many_itemsets_are_refused():
    with pytest.raises(huodist.TooManyPatterns, match=r"frequent itemsets.*Raise --min-support"):
        huodist.rules([range(60)], min_support=1, min_confidence=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_confidence": None}, "--min-confidence is missing"),
        ({"min_support": None, "top": 3}, "--min-support is missing"),
        ({"min_confidence": 60}, "Did you mean 60%"),
        ({"max_consequent": 0}, "--max-consequent must be a whole number"),
        ({"max_length": 1}, "--max-length must be a whole number of at least 2"),
        ({"consequent": "mlk"}, "--consequent 'mlk' is no item's id or name. The closest are: milk"),
        ({"antecedent": "tea", "consequent": "tea"}, "both --antecedent and --consequent"),
        ({"antecedent": "tea", "exclude": "tea"}, "both --antecedent and --exclude"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(huodist.InputError, match=message):
        huodist.rules(SHOP, **{"min_support": 1, "min_confidence": 0.5} | options)


@pytest.mark.parametrize(
    ("options", "hint"),
    [
        ({"min_support": 3}, "No two or more items reach a support of 3"),
        ({"antecedent": "tea"}, "The most confident rule has 66.66%"),
        ({"min_lift": 5}, "Loosen --min-lift"),
    ],
)
def test_an_empty_result_has_its_columns_and_a_hint(options, hint):
    found = huodist.rules(SHOP, **{"min_support": 2, "min_confidence": 0.9} | options)
    assert not len(found) and hint in found.about.hint
    assert found.schema == huodist.rules(SHOP, min_support=1, min_confidence=0).schema


def command(*arguments):
    return [sys.executable, "-m", "huodist", "rules", *map(str, arguments)]


def test_the_command_pipes_counts_and_reports(tmp_path):
    huodist.convert(SHOP, tmp_path / "shop.csv")
    rules = command("shop.csv", "--min-support", 2, "--min-confidence", "100%")
    piped = subprocess.check_output([*rules, "--report", "rules.html"], cwd=tmp_path, text=True).splitlines()
    assert piped[0] == "antecedent,consequent,support,confidence,lift,leverage,conviction"
    assert len(piped) == 3 == 1 + json.loads(subprocess.check_output([*rules, "--count"], cwd=tmp_path))
    assert "milk" in (tmp_path / "rules.html").read_text()


def test_an_interrupt_stops_the_kernel():
    script = """if True:
        from huodist.api.rules import count_rules
        from huodist.runtime.progress import Watcher, watching
        class Announcer(Watcher):
            def start(self, phase):
                print(phase, flush=True)
        with watching(Announcer()):
            count_rules([range(21)], min_support=1, min_confidence=1, threads=1)
    """
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "rules\n" in process.stdout
            so_far = psutil.Process(process.pid).cpu_times().user
            until(lambda: psutil.Process(process.pid).cpu_times().user > so_far + 0.5)  # the kernel is running
            process.send_signal(signal.SIGINT)
            assert process.wait(10) == -signal.SIGINT  # the 10 billion rules would take minutes
        finally:
            process.kill()
