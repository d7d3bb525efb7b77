import threading
from types import SimpleNamespace

import pytest
from dask.callbacks import Callback

from huodist.runtime import threads
from huodist.runtime.threads import Threads


@pytest.fixture(params=["with Dask loaded", "before that"])
def _at_any_time(request, monkeypatch):
    if request.param == "before that":
        _forget_dask(monkeypatch, 0.01)


def _forget_dask(monkeypatch, allowance):
    monkeypatch.setattr(threads, "sys", SimpleNamespace(modules={}))
    monkeypatch.setattr(threads._HeadStart, "allowance", allowance)


def test_each_planned_task_is_a_dask_task_and_values_keep_their_order():
    keys = []
    with Callback(pretask=lambda key, graph, state: keys.append(key)):
        assert Threads(3).map("square", lambda number: number**2, range(20)) == [n**2 for n in range(20)]
    assert sorted(keys) == [("square", turn) for turn in range(20)]


@pytest.mark.parametrize(("count", "allowance"), [(3, 30), (1, 0)])
def test_brief_work_or_one_thread_needs_no_scheduler(monkeypatch, count, allowance):
    _forget_dask(monkeypatch, allowance)
    with Callback(start=lambda graph: pytest.fail("scheduled")):
        assert Threads(count).map("square", lambda number: number**2, range(20)) == [n**2 for n in range(20)]
        with pytest.raises(ZeroDivisionError):
            Threads(count).map("divide", lambda number: 1 / number, [1, 0, 2])


@pytest.mark.usefixtures("_at_any_time")
def test_tasks_that_are_handed_back_spread_over_all_the_threads():
    meeting, seen = threading.Barrier(3, timeout=30), []

    def run(shared, task, stop):
        return None if task == "first" else meeting.wait()

    def collect(task, value):
        seen.append(task)
        return ["a", "b", "c"] if task == "first" else []

    Threads(3).unfold("meet", run, None, ["first"], collect)
    assert sorted(seen) == ["a", "b", "c", "first"]


@pytest.mark.usefixtures("_at_any_time")
def test_a_failure_stops_the_other_tasks_before_it_is_raised():
    running, ended = threading.Event(), []

    def run(shared, task, stop):
        if task == "fail":
            running.wait()
            raise KeyError(task)
        running.set()
        while not stop[0]:
            pass
        ended.append(task)

    with pytest.raises(KeyError):
        Threads(2).unfold("fail", run, None, ["spin", "fail", "never"], lambda task, value: [])
    assert ended == ["spin"]


def test_a_lone_task_of_a_map_needs_no_other_thread():
    assert Threads(2).map("where", lambda _: threading.current_thread(), [0]) == [threading.current_thread()]
    assert Threads(2).map("nothing", str, []) == []
