"""Frequent itemsets, rules and high-utility itemsets, against other libraries and the classic algorithms.

Every miner runs in a process of its own, on one thread unless a part says otherwise. huodist and the
libraries return their results, while Apriori and Two-Phase only count theirs.
Miners that disagree end the run.
"""

import io
import math
import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import huodist
from benchmarks import baselines
from benchmarks.harness import Bench, Run, command, miners, run_command, run_huodist, scratch
from benchmarks.harness.data import Case, Data, generated_data, is_chosen, nine_cases, standard
from benchmarks.harness.tables import Row, with_mean
from huodist import Transactions
from huodist.model.arrays import short_offsets

_PYFIM = ("fpgrowth", "eclat", "relim", "sam", "apriori")

# The set, the support in percent, and the confidence.
_RULES = (("mushroom", 22, 0.5), ("t10i4d100k", 0.05, 0.5))
# The set, and the minimum utility in percent of all utility.
_UTILITIES = (("mushroom", 2.5), ("t10i4d100k", 0.1))

# The fastest of several queries for each engine. Unlike huodist, they trust that no basket has an item twice.
_PAIRS = {
    "ClickHouse": """
import chdb
chdb.query('''
    INSERT INTO FUNCTION file('{output}', Parquet)
    SELECT a, b, count() AS support
    FROM (SELECT arraySort(groupArray(item)) AS items FROM file('{lines}', Parquet) GROUP BY transaction)
    ARRAY JOIN items AS a, arrayEnumerate(items) AS place
    ARRAY JOIN arraySlice(items, place + 1) AS b
    GROUP BY a, b HAVING support >= {least}
    SETTINGS max_threads = 2, engine_file_truncate_on_insert = 1
''')""",
    "DuckDB": """
import duckdb
duckdb.connect(config=dict(threads=2)).execute('''
    COPY (
        WITH baskets AS (SELECT list_sort(list(item)) AS items FROM '{lines}' GROUP BY transaction),
        firsts AS (SELECT items, unnest(items) AS a, generate_subscripts(items, 1) AS place FROM baskets)
        SELECT a, b, count(*) AS support FROM (SELECT a, unnest(items[place + 1:]) AS b FROM firsts)
        GROUP BY a, b HAVING support >= {least}
    ) TO '{output}'
''')""",
}


def itemsets(bench: Bench) -> None:
    """The nine cases by support alone, against the best of pyfim's algorithms, and Apriori."""
    rows = (_itemsets(bench, case) for case in nine_cases(bench))
    bench.table("Frequent itemsets", with_mean(rows, "× pyfim", "× Apriori"))


def rusket(bench: Bench) -> None:
    """The nine cases by support, on 2 threads, against rusket's FP-growth. Target: never slower, and 3× in the mean."""
    rows = (_against_rusket(bench, case) for case in nine_cases(bench))
    bench.table("Frequent itemsets on 2 threads: a sorted table against unsorted arrays", with_mean(rows, "× rusket"))


def pairs(bench: Bench) -> None:
    """Frequent pairs from Parquet to Parquet, as whole commands on 2 threads. Target: 2.5× ClickHouse."""
    data = generated_data("T10I4D10K" if bench.quick else "T10I4D2M")
    bench.table("Frequent pairs against SQL engines", (_pairs(bench, Case(data, percent)) for percent in (0.05, 0.5)))


def rules(bench: Bench) -> None:
    """From transactions to rules, against mlxtend's FP-growth and association_rules."""
    cases = (("mushroom", 50, 0.8),) if bench.quick else _RULES
    bench.table("Rules", (_rules(bench, Case(data, percent), least) for data, percent, least in _on(bench, cases)))


def utility(bench: Bench) -> None:
    """High-utility itemsets, against PAMI's EFIM and Two-Phase. Target: 130× EFIM on mushroom."""
    cases = (("mushroom", 18),) if bench.quick else _UTILITIES
    bench.table("High-utility itemsets", (_utility(bench, *case) for case in _on(bench, cases)))


def _on(bench: Bench, cases: tuple[tuple, ...]) -> Iterator[tuple]:
    return ((standard(name, bench.data), *rest) for name, *rest in cases if is_chosen(bench, name))


def _itemsets(bench: Bench, case: Case) -> Row:
    data, options = case.data, {"by": "support", "min_support": case.min_support}
    ours = miners.race(bench, data, partial(miners.listing, huodist.mine, **options), len)
    algorithm, theirs = _best_of_pyfim(bench, case)
    apriori = miners.race_baseline(bench, data, baselines.apriori, case.min_support)
    if ours and theirs and ours.value != theirs.value:
        # Most of pyfim's miners omit the itemsets that are in every transaction.
        everywhere = np.count_nonzero(np.bincount(data.transactions.whole().items) == len(data.transactions))
        miners.require_agreement(data, huodist=ours.value, pyfim=theirs.value + 2 ** int(everywhere) - 1)
    if apriori:
        miners.require_agreement(data, huodist=miners.fingerprint(data.transactions, **options), apriori=apriori.value)
    return {
        "data": data.label,
        "support": case.columns["support"],
        "itemsets": ours and ours.value,
        **miners.compared(bench, ours, pyfim=theirs, Apriori=apriori),
        "pyfim's best": algorithm,
    }


def _best_of_pyfim(bench: Bench, case: Case) -> tuple[str | None, Run | None]:
    name, best = None, None
    for algorithm in _PYFIM:
        miner = partial(miners.pyfim, algorithm=algorithm, min_support=case.min_support, report="a")
        to_beat = replace(bench, cap=min(bench.cap, 2 * best.seconds + 0.2)) if best else bench
        run = miners.race(to_beat, case.data, miner, len)
        if run and (not best or run.seconds < best.seconds):
            name, best = algorithm, run
    return name, best


def _against_rusket(bench: Bench, case: Case) -> Row:
    ours = miners.race(bench, case.data, partial(_sorted_itemsets, min_support=case.min_support), len)
    theirs = miners.race(bench, case.data, partial(_rusket, min_support=case.min_support), len)
    if ours and theirs:
        miners.require_agreement(case.data, huodist=ours.value, rusket=theirs.value)
    return {
        "data": case.data.label,
        "support": case.columns["support"],
        "itemsets": ours and ours.value,
        **miners.compared(bench, ours, rusket=theirs),
    }


def _sorted_itemsets(transactions: Transactions, min_support: int) -> miners.Call:
    return lambda: huodist.mine(transactions, by="support", min_support=min_support, threads=2).to_arrow()


def _rusket(transactions: Transactions, min_support: int) -> miners.Call:
    """Its compiled core, from flat arrays to flat arrays, without the data frames of its public functions."""
    os.environ["RAYON_NUM_THREADS"] = "2"
    from rusket._rusket import fpgrowth_from_csr

    whole = transactions.whole()
    arrays = short_offsets(whole.offsets), np.array(whole.items)
    return lambda: fpgrowth_from_csr(*arrays, len(transactions.item_ids), min_support)[0]


def _pairs(bench: Bench, case: Case) -> Row:
    lines, least, output = case.data.path, case.min_support, scratch("pairs.parquet")
    flags = "--by", "support", "--min-support", least, "--min-length", 2, "--max-length", 2, "--threads", 2
    ours = run_huodist("mine", lines, *flags, "-o", output, repeats=bench.repeats)
    found = frozenset((*row["items"], row["support"]) for row in pq.read_table(output).to_pylist())
    runs = {}
    for name, script in _PAIRS.items():
        output = scratch(f"pairs-{name}.parquet")
        code = script.format(lines=lines, least=least, output=output)
        runs[name] = run_command(sys.executable, "-c", code, repeats=bench.repeats)
        if found != {tuple(row.values()) for row in pq.read_table(output).to_pylist()}:
            raise huodist.RunError(f"huodist and {name} find different pairs in {case.data.label}.")
    row = {"data": case.data.label, "support": case.columns["support"], "pairs": len(found)}
    return row | miners.compared(bench, ours, **runs)


def _rules(bench: Bench, case: Case, confidence: float) -> Row:
    thresholds = {"min_support": case.min_support, "min_confidence": confidence}
    ours = miners.race(bench, case.data, partial(miners.listing, huodist.rules, **thresholds), len)
    theirs = miners.race(bench, case.data, partial(_mlxtend, **thresholds), len)
    if ours and theirs:
        miners.require_agreement(case.data, huodist=ours.value, mlxtend=theirs.value)
    return {
        "data": case.data.label,
        "support": case.columns["support"],
        "confidence": confidence,
        "rules": ours and ours.value,
        **miners.compared(bench, ours, mlxtend=theirs),
    }


def _mlxtend(transactions: Transactions, min_support: int, min_confidence: float) -> miners.Call:
    import pandas as pd
    from mlxtend.frequent_patterns import association_rules, fpgrowth

    cells = np.zeros((len(transactions), len(transactions.item_ids)), bool)
    cells[transactions.whole().per_entry(np.arange(len(transactions))), transactions.whole().items] = True
    frame = pd.DataFrame(cells)
    np.seterr(invalid="ignore")  # mlxtend divides by 0 for a measure that isn't compared
    # mlxtend compares floats, so a little slack keeps the rules that are exactly on a threshold.
    support, confidence = (min_support - 0.5) / len(transactions), min_confidence - 1e-12
    return lambda: association_rules(fpgrowth(frame, support), min_threshold=confidence)


def _utility(bench: Bench, data: Data, percent: float) -> Row:
    transactions = data.transactions
    least = math.ceil(transactions.whole().values.sum() * percent / 100)
    options = {"min_utility": least / transactions.unit}
    ours = miners.race(bench, data, partial(miners.listing, huodist.mine, **options), len)
    efim = miners.race(bench, data, partial(_efim, path=scratch("efim.txt"), min_utility=least), len)
    two_phase = miners.race_baseline(bench, data, baselines.two_phase, least)
    if ours and efim:
        miners.require_agreement(data, huodist=ours.value, efim=efim.value)
    if two_phase:
        miners.require_agreement(data, huodist=miners.fingerprint(transactions, **options), two_phase=two_phase.value)
    return {
        "data": data.label,
        "utility": f"{percent:g}%",
        "itemsets": ours and ours.value,
        **miners.compared(bench, ours, **{"EFIM": efim, "Two-Phase": two_phase}),
    }


def _efim(transactions: Transactions, path: Path, min_utility: int) -> miners.Call:
    """PAMI reads its input as it mines, so its time has the reading of a text file."""
    from PAMI.highUtilityPattern.basic.EFIM import EFIM

    items = miners.baskets(transactions, transactions.whole().items)
    values = miners.baskets(transactions, transactions.whole().values.astype(np.int64))
    with path.open("w") as file:
        for basket, utilities in zip(items, values, strict=True):
            print(" ".join(map(str, basket)), sum(utilities), " ".join(map(str, utilities)), sep=":", file=file)

    def mine() -> Any:
        miner = EFIM(str(path), min_utility, " ")
        with redirect_stdout(io.StringIO()):
            miner.mine()
        return miner.getPatterns()

    return mine


main = command(__name__, itemsets, rusket, pairs, rules, utility)
