"""Acting on a result: offers, matches, and the top of the rules by lift."""

import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

import huodist
from benchmarks.harness import Bench, best_of, command, generated, run_huodist, scratch
from benchmarks.harness.data import is_chosen, standard
from benchmarks.harness.tables import Row
from huodist import Result

_SUPPORT, _CONFIDENCE = 0.001, 0.5
_RULES = {  # short ones have offers for every basket, and long ones for few
    "short": {"min_support": 0.0003, "min_confidence": 0.02, "max_length": 3},
    "long": {"min_support": _SUPPORT, "min_confidence": _CONFIDENCE},
}
_TOPS = (("mushroom", "22%", 0.8), ("chess", "70%", 0.8), ("retail", "0.01%", 0.5), ("t10i4d100k", "0.05%", 0.5))


def offers(bench: Bench) -> None:
    """`recommend` from Parquet to Parquet, against reading the baskets and writing the offers. Target: 3×."""
    lines = _lines(bench)
    bench.table("Offers", (_offers(bench, lines, kind) for kind in _RULES))


def spark(bench: Bench) -> None:
    """`recommend` against Spark's `transform`, with the same rules, each with one item on the right. Target: 50×.

    Spark gives all of a basket's offers, so `recommend` is asked for all too.
    """
    training, baskets = generated("T10I4D100K"), 500 if bench.quick else 10_000
    support, rules, lines = 0.003 if bench.quick else _SUPPORT, scratch("single.parquet"), scratch("some.parquet")
    mined = huodist.rules(training, min_support=support, min_confidence=_CONFIDENCE, max_consequent=1, output=rules)
    table = pq.read_table(training)
    pq.write_table(table.filter(pc.field("transaction") < pc.min(table["transaction"]).as_py() + baskets), lines)
    ours = partial(huodist.recommend, lines, rules, top=10**6, output=scratch("offers.parquet"))
    seconds, found = best_of(bench.repeats, ours)
    output = scratch("spark")
    arguments = training, support, _CONFIDENCE, lines, output, len(os.sched_getaffinity(0))
    program = [sys.executable, "-m", "benchmarks.harness.spark_offers", *map(str, arguments)]
    theirs, their_rules = subprocess.run(program, capture_output=True, text=True, check=True).stdout.split()[-2:]
    row = {
        "baskets": baskets,
        "rules": len(mined),
        "Spark's rules": int(their_rules),
        "offers": len(found),
        "Spark's offers": len(pc.list_flatten(pq.read_table(output)["prediction"])),
    }
    bench.table(
        "Against Spark", [row | {"recommend s": seconds, "Spark s": float(theirs), "times": float(theirs) / seconds}]
    )


def basket(bench: Bench) -> None:
    """One basket's five offers as Python rows, against filtering mlxtend's sorted frame. Target: 100×."""
    rules = huodist.load(_rules(bench.quick, "short"))
    frame = rules.to_mlxtend()
    lines = (
        pq.read_table(generated("T10I4D1K")).group_by("transaction", use_threads=False).aggregate([("item", "list")])
    )
    baskets = lines["item_list"].to_pylist()[: 20 if bench.quick else 200]

    def filtered(items: list[int]) -> list[int]:
        held, offered = frozenset(items), {}
        for consequent in frame.loc[frame["antecedents"].map(held.issuperset), "consequents"]:
            offered |= dict.fromkeys(sorted(consequent - held))
            if len(offered) >= 5:
                break
        return list(offered)[:5]

    def asked(items: list[int]) -> list[int]:
        return [offer["item"] for offer in huodist.recommend(rules=rules, basket=items)]

    first = best_of(1, partial(asked, baskets[0]))[0]
    (ours, mine), (theirs, other) = (best_of(3, lambda way=way: list(map(way, baskets))) for way in (asked, filtered))
    if mine != other:
        raise huodist.RunError("The two ways gave different offers.")
    row = {"rules": len(rules), "first call s": first, "recommend µs": 1e6 * ours / len(baskets)}
    bench.table("One basket", [row | {"frame µs": 1e6 * theirs / len(baskets), "times": theirs / ours}])


def matches(bench: Bench) -> None:
    """`match` from Parquet to Parquet, against `evaluate` and writing the matches. Target: 2×."""
    lines = _lines(bench)
    bench.table("Matches", (_matches(bench, lines, *case) for case in ((20, 0), (2000, 0), (200, 1))))


def top(bench: Bench) -> None:
    """The whole command `rules --by lift --top 20`, against `rules --count`. Target: 2×."""
    cases = [case for case in ((("mushroom", "40%", 0.8),) if bench.quick else _TOPS) if is_chosen(bench, case[0])]
    bench.table("The top by lift", (_top(bench, *case) for case in cases))


def _lines(bench: Bench) -> Path:
    return generated("T10I4D100K" if bench.quick else "T10I4D1000K")


@cache
def _rules(quick: bool, kind: str) -> Path:
    path, count = scratch(f"{kind}.parquet"), 20_000 if quick else 100_000
    huodist.rules(generated("T10I4D100K"), **_RULES[kind], top=count, output=path)
    return path


def _offers(bench: Bench, lines: Path, kind: str) -> Row:
    rules, output = _rules(bench.quick, kind), scratch("offers.parquet")
    seconds, found = best_of(bench.repeats, partial(huodist.recommend, lines, rules, output=output))
    reading, baskets = best_of(bench.repeats, lambda: len(huodist.read(lines)))
    writing = _writing(bench, found)
    row = {"baskets": baskets, "rules": len(huodist.load(rules)), "kind": kind, "offers": len(found)}
    return row | {"recommend s": seconds, "read s": reading, "write s": writing, "ratio": seconds / (reading + writing)}


def _writing(bench: Bench, result: Result) -> float:
    """The seconds to write rows that are built already."""
    batches = list(result.encoded_batches())
    ready = Result(result.schema, len(result), lambda: batches, result.about)
    return best_of(bench.repeats, partial(ready.write, scratch("rows.parquet")))[0]


def _matches(bench: Bench, lines: Path, count: int, missing: int) -> Row:
    patterns, output = huodist.mine(lines, min_support=_SUPPORT, min_length=2, top=count), scratch("matches.parquet")
    seconds, found = best_of(bench.repeats, partial(huodist.match, lines, patterns, missing=missing, output=output))
    measuring = best_of(bench.repeats, partial(huodist.evaluate, lines, patterns))[0]
    writing = _writing(bench, found)
    row = {"patterns": len(patterns), "missing": missing, "matches": len(found), "match s": seconds}
    return row | {"evaluate s": measuring, "write s": writing, "ratio": seconds / (measuring + writing)}


def _top(bench: Bench, name: str, support: str, confidence: float) -> Row:
    data = standard(name, bench.data)
    rules = partial(run_huodist, "rules", data.path, "--min-support", support, "--min-confidence", confidence)
    counting, best = (rules(*more, repeats=bench.repeats).seconds for more in (["--count"], ["--by=lift", "--top=20"]))
    return {"data": data.label, "support": support, "--count s": counting, "top s": best, "ratio": best / counting}


main = command(__name__, offers, spark, basket, matches, top)
