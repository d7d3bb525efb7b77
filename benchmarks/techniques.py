"""What each of the search's main speed ideas gains: the time without it, over the time with all of them.

Runs take turns in one process, and the times are the processor's. A result that differs ends the run.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from benchmarks.harness import Bench, command, profiles
from benchmarks.harness.data import Case, generated_data, is_chosen, standard
from benchmarks.harness.miners import require_agreement
from benchmarks.harness.tables import Row
from huodist.database.segments import Scope
from huodist.model.patterns import ANY_LENGTH, By, Question
from huodist.pipeline.miner import BATCH_ROWS
from huodist.runtime.threads import Threads
from huodist.search.gather import all_in_order
from huodist.search.tasks import ALL_TECHNIQUES, Search, Techniques, count_patterns

_OF_THE_WALK = ("dropping_infrequent", "lubuo", "ubuo", "merged_rows", "perfect_items", "avx2")
# The set, the support in percent, and the occupancy.
_CASES = (
    ("mushroom", 12, 0.3),
    ("accidents", 30, 0.3),
    ("chess", 60, 0.3),
    ("kosarak", 0.119, 0.3),
    ("retail", 0.01, 0.3),
    ("t10i4d100k", 0.05, 0.25),
)

Job = Callable[[Search], int]


def walk(bench: Bench) -> None:
    """Counting on one thread, with the building of the lists."""
    rows = (_row(bench, case, _OF_THE_WALK, _count) for case in _cases(bench))
    bench.table("Counting: times slower without each technique", rows)


def leaves(bench: Bench) -> None:
    """Counting patterns of one item and of two in sparse data, where no tail needs a copy at the last level."""
    rows = (
        {**_row(bench, case, ["uncopied_leaves"], _count, length), "max length": length}
        for case in _cases(bench)
        if case.percent <= 1
        for length in (1, 2)
    )
    bench.table("Counting short patterns: times slower with copies", rows)


def pairs(bench: Bench) -> None:
    """Listing the frequent items and pairs of sparse data, with and without a table of the pairs."""
    case = Case(generated_data("T10I4D100K" if bench.quick else "T10I4D1000K"), 0.5)
    bench.table("Frequent pairs: times slower with lists", [_row(bench, case, ["pair_table"], _list, 2, "support")])


def keys(bench: Bench) -> None:
    """Listing and sorting the patterns of dense data, with no threshold on occupancy."""
    dense = (replace(case, min_occupancy=0) for case in _cases(bench) if case.percent > 1)
    bench.table("Listing: times slower without keys", (_row(bench, case, ["packed_keys"], _list) for case in dense))


def sharing(bench: Bench) -> None:
    """Simulated efficiency at 64 cores, with and without tasks that share their levels."""
    case = Case(generated_data("A23V5D2K"), 5, 0.3) if bench.quick else Case(generated_data("A40V4D100K"), 14, 0.3)
    rows = (
        {**row, "shared levels": "on" if shared else "off"}
        for shared in (True, False)
        for row in profiles.simulated(bench, case, [64], Techniques(shared_levels=shared))
    )
    bench.table("A simulation of 64 cores", rows)


def _cases(bench: Bench) -> Iterator[Case]:
    cases = (("mushroom", 30, 0.3), ("t10i4d100k", 1, 0.05)) if bench.quick else _CASES
    return (Case(standard(name, bench.data), *rest) for name, *rest in cases if is_chosen(bench, name))


def _row(
    bench: Bench, case: Case, names: Sequence[str], job: Job, length: int = ANY_LENGTH, by: By = "occupancy"
) -> Row:
    scope = Scope.of(case.data.transactions)
    question = Question(by, case.min_support, case.min_occupancy, max_length=length)
    choices = {"all": ALL_TECHNIQUES} | {name: Techniques(**{name: False}) for name in names}
    seconds, found = dict.fromkeys(choices, float("inf")), {}
    for _ in range(bench.repeats):
        for name, techniques in choices.items():
            started = time.process_time()
            found[name] = job(Search.of(scope, question, Threads(1), techniques=techniques))
            seconds[name] = min(seconds[name], time.process_time() - started)
    require_agreement(case.data, **found)
    gains = {name.replace("_", " "): seconds[name] / seconds["all"] for name in names}
    return {**case.columns, "patterns": found["all"], "seconds with all": seconds["all"], **gains}


def _count(search: Search) -> int:
    return count_patterns(search, Threads(1))


def _list(search: Search) -> int:
    ordered = all_in_order(search, Threads(1))
    return sum(len(ordered.take(slice(start, start + BATCH_ROWS))) for start in range(0, len(ordered), BATCH_ROWS))


main = command(__name__, walk, leaves, pairs, keys, sharing)
