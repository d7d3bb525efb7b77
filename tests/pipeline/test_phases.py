"""A run beyond memory loses a worker, or its driver, in each of its phases."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from distributed import Client
from layouts import in_shards
from processes import Processes
from rows import same_rows

import huodist
from huodist.input import reading
from huodist.input.grouping import spilling
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.storage.scratch import Scratch
from huodist.search.lists import Sizes

ASKED = {"min_support": 10, "min_occupancy": 0.3}
PHASES = ["read", "sort", "group", "support", "pairs", "project", "search"]


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    """Shuffled lines in several files."""
    folder, lines = tmp_path_factory.mktemp("sales"), huodist.generate("T10I4D4K", items=300, threads=1)
    for number, rows in enumerate(np.array_split(np.random.default_rng(0).permutation(len(lines)), 12)):
        pq.write_table(lines.take(rows), folder / f"{number:02}.parquet")
    return folder


@pytest.fixture(scope="module")
def expected(sales):
    return huodist.mine(sales, **ASKED, details=True, threads=1)


@pytest.fixture
def beyond_memory(expected, monkeypatch):
    for module in (spilling, reading):
        monkeypatch.setattr(module, "room", lambda runner: 0)
    monkeypatch.setattr(spilling, "range_lines", lambda runner: 4000)
    with in_shards(Sizes(whole=0, label=10**6, shard=20_000, slots=2**16, part=4000)):
        yield


class AtEachPhase(Watcher):
    """Acts when the first task of one of these phases is done."""

    def __init__(self, phases, act):
        self.left, self.act = set(phases), act

    def task_done(self, phase, task, seconds, followers):
        if phase in self.left:
            self.left.remove(phase)
            self.act()


def test_a_worker_is_killed_in_every_phase(sales, expected, beyond_memory, tmp_path):
    def replace_a_worker():
        workers.pop(0).kill()
        workers.append(processes.worker())

    with Processes(tmp_path) as processes:
        processes.scheduler()
        workers = [processes.worker() for _ in range(2)]
        with Client(processes.address, set_as_default=False) as client:
            client.wait_for_workers(2)
            with watching(watcher := AtEachPhase([*PHASES, "measure"], replace_a_worker)):
                found = huodist.mine(sales, **ASKED, details=True, client=client)
    assert not watcher.left and found.to_arrow().equals(expected.to_arrow())


def test_a_driver_that_stops_in_every_phase_repeats_no_finished_one(sales, beyond_memory, tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    stored, put_each = [], Scratch.put_each
    monkeypatch.setattr(
        Scratch, "put_each", lambda own, name, values: stored.append(name) or put_each(own, name, values)
    )
    options = ASKED | {"resume": True, "scratch": tmp_path, "threads": 1}
    whole = huodist.mine(sales, **options, output=f"{tmp_path}/whole/")
    once, stored[:] = sorted(stored), []
    for phase in PHASES:
        with watching(AtEachPhase([phase], interrupt)), pytest.raises(KeyboardInterrupt):
            huodist.mine(sales, **options, output=f"{tmp_path}/job/")
    assert same_rows(huodist.mine(sales, **options, output=f"{tmp_path}/job/"), whole)
    assert len(stored) == len(once) > 20
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job", "whole"]
