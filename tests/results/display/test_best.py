import numpy as np
import pyarrow as pa
from made_results import ABOUT, generated, patterns

from huodist.results.display.best import BestRows
from huodist.results.result import Result


def titles(rows):
    return [row.title(9) for row in rows]


def test_a_sorted_result_is_built_only_as_far_as_needed():
    source = generated(range(30), batch_rows=100)
    batches = source.encoded_batches()
    best = BestRows(Result(source.schema, len(source), lambda: batches, ABOUT), 150)
    assert (len(best), len(list(batches))) == (150, 8)


def test_the_best_of_unsorted_parts_are_found_with_their_own_details():
    table = generated(range(30)).to_arrow()
    order = np.random.default_rng(0).permutation(len(table))
    shuffled = table.take(order)

    def explain(positions):
        return pa.table({"utility": order[positions]})

    parts = Result(table.schema, len(table), lambda: shuffled.to_batches(7), ABOUT, explain, ordered=False)
    rows = BestRows(parts, 20).rows()
    assert [row.values["items"] for row in rows] == table["items"][:20].to_pylist()
    assert [row.values["utility"] for row in rows] == list(range(20))


def test_near_copies_are_skipped_within_a_segment_only():
    best = BestRows(patterns([[1, 2, 3], [1, 2, 4], [3, 4], [1, 2, 3]], segment=list("aaab")), 9)
    rows = best.rows(best.distinct(best.bundles, 9))
    assert [(row.segment, row.title(9)) for row in rows] == [("a", "1 + 2 + 3"), ("b", "1 + 2 + 3"), ("a", "3 + 4")]


def test_a_rule_and_its_reverse_are_near_copies():
    sides = {"antecedent": [["b"], ["a"], ["a"]], "consequent": [["a"], ["b"], ["c"]]}
    best = BestRows(Result.of(pa.table(sides), ABOUT), 9)
    assert titles(best.rows(best.distinct(best.bundles, 9))) == ["b → a", "a → c"]
