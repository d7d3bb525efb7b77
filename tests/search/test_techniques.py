import random
from dataclasses import replace

import pytest

import huodist
from huodist.database.scope import Scope
from huodist.model.question import Question
from huodist.runtime.threads import Threads
from huodist.search import driver, packing
from huodist.search.gather import all_in_order
from huodist.search.task import Search
from huodist.search.techniques import Techniques


def rows(data, question, threads=1, **techniques):
    runner = Threads(threads)
    search = replace(Search.of(Scope.of(data), question, runner), techniques=Techniques(**techniques))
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


@pytest.mark.parametrize("question", QUESTIONS, ids=lambda question: question.by)
@pytest.mark.parametrize("width", [9, 46, 47, 48, 110, 174, 175, 236, 240])
def test_keys_of_any_width_sort_as_patterns_do(monkeypatch, width, question):
    monkeypatch.setattr(packing, "_RANGE_KEYS", 100)
    data = mixed(width, 500)
    assert rows(data, question, threads=3) == rows(data, question, packed_keys=False)


@pytest.mark.parametrize("name", ["A12V3D8K", "T12I4D6K"])
def test_tasks_that_share_their_levels_find_the_same_patterns(monkeypatch, name):
    data = huodist.read(huodist.generate(name, **({"items": 100} if name[0] == "T" else {})))
    question, shared, real = Question("occupancy", 200 if name[0] == "A" else 40, 0.3), [], driver.followers
    expected = rows(data, question)
    monkeypatch.setattr(driver, "_LONGEST", 0)
    monkeypatch.setattr(driver, "_shortest_task", lambda runner, cores: 20_000)
    monkeypatch.setattr(driver, "followers", lambda *given: shared.append(given[-1] is not None) or real(*given))
    assert rows(data, question, threads=4) == expected
    assert any(shared)
