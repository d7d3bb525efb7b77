import random

import pytest

import huodist
from huodist.database.segments import Scope
from huodist.model.patterns import Question
from huodist.runtime.threads import Threads
from huodist.search import gather, pair_table, tasks
from huodist.search.gather import all_in_order
from huodist.search.tasks import Search, Techniques


def rows(data, question, threads=1, **techniques):
    runner = Threads(threads)
    search = Search.of(Scope.of(data), question, runner, techniques=Techniques(**techniques))
    found = all_in_order(search, runner).take(slice(None))
    return [column.tolist() for column in (found.offsets, found.items, found.support, found.score)]


def mixed(width, count):
    """Common items, a pair that always comes together, and rare ones."""
    chance = random.Random(width)
    baskets = [
        {
            0,
            *chance.sample(range(1, 9), 4),
            *chance.sample(range(width), 3),
            *[width, width + 1] * (chance.random() < 0.3),
        }
        for _ in range(count)
    ]
    return huodist.read([{item: chance.randint(1, 9) for item in basket} for basket in baskets])


QUESTIONS = [Question("occupancy", 2, 0.4), Question("utility", 1, 90, max_length=4), Question("support", 3)]


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.by)
@pytest.mark.parametrize("technique", Techniques._fields)
def test_no_technique_changes_a_result(technique, question):
    data = mixed(100, 400)
    assert rows(data, question, **{technique: False}) == rows(data, question)


@pytest.mark.parametrize(
    "asked",
    [{}, {"min_length": 2}, {"exclude": (0, 5, 70)}, {"condensed": "closed"}, {"condensed": "maximal"}],
    ids=str,
)
def test_a_table_of_pairs_gives_what_the_lists_do(monkeypatch, asked):
    monkeypatch.setattr(pair_table, "_PIECE", 5000)
    data, question = mixed(100, 9000), Question("support", 12, max_length=2, **asked)
    assert pair_table.frequent_pairs(Scope.of(data), question, Threads(3)) is not None
    assert rows(data, question, threads=3) == rows(data, question, pair_table=False)


@pytest.mark.skipif(not tasks.HAS_AVX2, reason="The second build of the walk can't run here.")
def test_the_two_builds_of_the_walk_can_both_be_loaded():
    assert tasks._walker_type(True) is not tasks._walker_type(False)


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.by)
@pytest.mark.parametrize("width", [9, 46, 47, 48, 110, 174, 175, 236, 240])
def test_keys_of_any_width_sort_as_patterns_do(monkeypatch, width, question):
    monkeypatch.setattr(gather, "_RANGE_KEYS", 100)
    data = mixed(width, 500)
    assert rows(data, question, threads=3) == rows(data, question, packed_keys=False)


@pytest.mark.parametrize(("name", "items", "support"), [("A40V4D30K", None, 11_000), ("T12I4D30K", 100, 300)])
def test_tasks_that_share_their_levels_find_the_same_patterns(monkeypatch, name, items, support):
    data, shared, real = huodist.read(huodist.generate(name, items=items)), [], tasks.followers
    question = Question("occupancy", support, 0.3)
    expected, best = rows(data, question), list(huodist.mine(data, min_support=support, top=500, threads=1))
    monkeypatch.setattr(tasks, "_GROWTH", 10**6)
    monkeypatch.setattr(tasks, "_shortest_task", lambda runner, cores: 100_000)
    monkeypatch.setattr(tasks, "followers", lambda *given: shared.append(given[-1] is not None) or real(*given))
    assert rows(data, question, threads=4) == expected
    assert any(shared)
    assert list(huodist.mine(data, min_support=support, top=500, threads=4)) == best


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.by)
def test_a_merged_first_level_gives_the_same_rows_and_top(any_budget, question):
    data = mixed(14, 300)
    [wave] = Search.of(Scope.of(data), question, Threads(1)).waves
    assert wave.shards()[0].merged
    assert rows(data, question, threads=2) == rows(data, question, merged_rows=False)
    options = {"by": question.by, "min_support": question.min_support}
    assert list(huodist.mine(data, **options, top=40, threads=2)) == list(huodist.mine(data, **options))[:40]
