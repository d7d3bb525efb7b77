"""Real processes are killed in the middle of a search, and the rows stay those of one thread."""

import signal
import sys

import pytest
from distributed import Client, get_task_stream
from processes import Processes, until
from rows import same_rows

import huodist
from huodist.runtime.progress import Watcher, watching

ASKED = {"min_support": 8, "min_occupancy": 0.5}
BUDGET = 3_000_000

# The command line, which is killed on the n-th call of a function of the package.
DOOMED_DRIVER = f"""
import itertools, os, pkgutil, signal, sys
import huodist.cli, huodist.analyses.patterns

(owner, name), fatal = sys.argv.pop(1).rsplit(".", 1), int(sys.argv.pop(1))
owner, calls = pkgutil.resolve_name(owner), itertools.count(1)
original = getattr(owner, name)

def call(*arguments, **keywords):
    if next(calls) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)
    return original(*arguments, **keywords)

setattr(owner, name, call)
huodist.analyses.patterns._FIRST_BUDGET = {BUDGET}
huodist.cli.main()
"""


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    file = tmp_path_factory.mktemp("sales") / "sales.parquet"
    huodist.generate("T20I6D20K", output=file, threads=1)
    return file


@pytest.fixture(scope="module")
def expected(sales):
    return huodist.mine(sales, **ASKED, threads=1)


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as processes:
        yield processes


@pytest.fixture(autouse=True)
def short_tasks(monkeypatch):
    """So that a short search has many tasks, and hands some back after the failure."""
    monkeypatch.setattr("huodist.search.tasks.WORK_PER_SECOND", 20 * BUDGET)
    monkeypatch.setattr("huodist.analyses.patterns._FIRST_BUDGET", BUDGET)


class Midway(Watcher):
    """Acts once, when the search's first task is done and the others are not."""

    def __init__(self, act):
        self.act, self.tasks = act, 0

    def task_done(self, phase, task, seconds, followers):
        self.tasks += phase == "search"
        if phase == "search" and self.tasks == 1:
            self.act()


@pytest.mark.parametrize(
    ("first", "killed", "joining", "to_folder"),
    [(2, 1, 0, False), (2, 2, 1, False), (2, 2, 1, True), (1, 0, 1, True)],
    ids=["one killed", "all replaced", "all replaced, to a folder", "one joins late"],
)
def test_workers_come_and_go(processes, sales, expected, first, killed, joining, to_folder):
    def change():
        for worker in workers[:killed]:
            worker.kill()
            worker.wait()
        for _ in range(joining):
            processes.worker("--name", "late")
            until(lambda: "late" in names().values())

    def names():
        return client.run_on_scheduler(lambda dask_scheduler: {a: w.name for a, w in dask_scheduler.workers.items()})

    processes.scheduler()
    workers = [processes.worker() for _ in range(first)]
    output = f"{processes.folder}/job/" if to_folder else None
    with Client(processes.address, set_as_default=False) as client:
        client.wait_for_workers(first)
        with watching(midway := Midway(change)), get_task_stream(client) as ran:
            found = huodist.mine(sales, **ASKED, output=output, client=client)
        assert same_rows(found, expected) and midway.tasks > 16
        assert not joining or "late" in {names().get(task["worker"]) for task in ran.data}


def test_a_driver_that_is_killed_again_and_again_resumes(processes, sales, expected, cluster_client):
    folder = processes.folder / "job"

    def parts():
        return {file.name: file.stat().st_ino for file in folder.glob("part-*")}

    flags = [f"--{name.replace('_', '-')}={value}" for name, value in ASKED.items()]
    mine = ("mine", sales, *flags, "--output", f"{folder}/", "--resume")
    finished = {}
    for function, call, place, in_a_part in [
        ("huodist.analyses.patterns.plan", 1, "--threads=2", False),
        ("pyarrow.parquet.ParquetWriter.close", 2, "--threads=1", True),
        ("huodist.pipeline.job._write_receipt", 4, "--threads=2", False),
        ("huodist.pipeline.job._Ledger.enter", 12, f"--scheduler={cluster_client.scheduler.address}", False),
        ("huodist.pipeline.run.seal_folder", 1, "--threads=3", False),
    ]:
        processes.run(sys.executable, "-c", DOOMED_DRIVER, function, call, *mine, place, code=-signal.SIGKILL)
        assert not (folder / "_SUCCESS").exists() and (not in_a_part or any(folder.glob(".huodist-*")))
        assert finished.items() <= parts().items()
        finished = parts()

    found = huodist.mine(sales, **ASKED, output=f"{folder}/", resume=True, threads=1)
    assert same_rows(found, expected)
    assert finished == parts() and not any(folder.glob(".huodist-*"))
