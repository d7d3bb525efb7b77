import os
import signal
import time
import zlib

import numpy as np
import psutil
import pytest
from distributed import Client
from processes import HUODIST, until
from rows import same_rows

import huodist
from huodist.database.items import ItemTable
from huodist.database.partition import Partition
from huodist.database.transactions import Transactions
from huodist.model.arrays import to_arrow
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.threads import open_runner

MB = 2**20


@pytest.fixture
def client(processes):
    """A client of a scheduler and two workers, each in a process of its own."""
    processes.scheduler()
    for _ in range(2):  # with the allocator's setting that `dask worker` gives its processes
        processes.worker("--memory-limit", "6GB", env={"MALLOC_TRIM_THRESHOLD_": "65536"})
    with Client(processes.address, set_as_default=False) as client:
        client.wait_for_workers(2)
        yield client


def memory(processes):
    return np.array([psutil.Process(process.pid).memory_info().rss // MB for process in processes.started[:3]])


def test_memory_is_flat_over_100_jobs(processes, client):
    sales = huodist.read(huodist.generate("T10I4D100K", threads=1), threads=1)
    expected = huodist.mine(sales, min_support=200, threads=1).to_arrow()
    after = []
    for _ in range(100):
        assert huodist.mine(sales, min_support=200, client=client).to_arrow().equals(expected)
        after.append(memory(processes))
    print("\nMB after every tenth job:", *after[9::10])
    early, late = np.median(after[10:30], axis=0), np.median(after[-20:], axis=0)
    print(f"MB in the scheduler and each worker: {early} at jobs 11 to 30, and {late} at jobs 81 to 100")
    assert (late - early < 25).all()  # keeping each job's lists would add about 1,000


def test_lists_of_over_2_gb_arrive_and_are_freed(processes, client):
    """All transactions have two of the items, so the lists are large and the search is short."""
    count, items = 60_000_000, 1000
    codes = np.empty((count, 2), np.int32)
    codes[:, 0] = np.arange(count, dtype=np.int32) % (items // 2)
    codes[:, 1] = codes[:, 0] + items // 2
    ids = to_arrow(np.arange(count, dtype=np.int32))
    partition = Partition(np.arange(0, 2 * count + 1, 2), codes.ravel(), np.ones(2 * count), ids)
    sales = Transactions((partition,), decimals=0, items=ItemTable(to_arrow(np.arange(items))))
    before, held = memory(processes), []

    class Meter(Watcher):
        def task_done(self, phase, task, seconds, followers):
            if phase == "search":
                held.append(memory(processes) - before)

    with watching(Meter()):
        found = huodist.mine(sales, min_support=1, min_occupancy=1, client=client).to_arrow()
    print(f"\nMB that the lists took in the scheduler and each worker: {np.max(held, axis=0)}")
    assert np.max(held, axis=0).min() > 2048
    assert found["items"].to_pylist() == [[item, item + items // 2] for item in range(items // 2)]
    assert set(found["support"].to_pylist()) == {count // (items // 2)}
    until(lambda: (memory(processes) - before < 300).all())


def test_one_array_of_over_2_gb_arrives_intact(client):
    shared, sums = np.arange(2**28 + 2**24), []
    with open_runner(client=client) as runner:
        runner.unfold("sum", lambda array, *_: zlib.crc32(array), shared, [0], lambda _, crc: sums.append(crc) or [])
    assert sums == [zlib.crc32(shared)]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_to_the_driver_stops_the_kernels(processes, client, ending):
    def busy():
        return all(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    def idle():
        return not any(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    huodist.generate("T40I10D50K", output=processes.folder / "long.parquet")
    search = ("mine", processes.folder / "long.parquet", "--min-support", 2, "--min-occupancy", 0.2, "--count")
    driver = processes.start(*HUODIST, *search, "--scheduler", processes.address)
    until(lambda: any("search" in key[0] for keys in client.processing().values() for key in keys))
    until(busy)
    started = time.monotonic()
    driver.send_signal(ending)
    assert driver.wait(60) == (-ending if ending == signal.SIGKILL else 130)
    until(idle)
    print(f"\n{ending.name}: driver and kernels had stopped after {time.monotonic() - started:.2f} s")
    assert "Traceback" not in driver.log.read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_disk_ends_in_a_message_and_the_job_resumes(processes, sales, expected):
    disk = processes.folder / "disk"
    disk.mkdir()
    script = """
        disk=$1; shift
        mount -t tmpfs -o size=256k none "$disk"
        "$@"; echo "exit $?"
        mount -o remount,size=1g "$disk" && "$@" --resume && cp -r "$disk/job" "$disk-job"
    """
    mine = (*HUODIST, "mine", sales, "--min-support", 10, "--workers", 2, "-o", f"{disk}/job/")
    log = processes.run("unshare", "--mount", "sh", "-c", script, "sh", disk, *mine)
    assert "The disk is full" in log and "exit 1" in log and "Traceback" not in log
    assert same_rows(huodist.load(f"{disk}-job/"), expected)


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_a_full_scratch_ends_in_a_message_and_a_temporary_folder_in_memory_is_avoided(processes):
    (disk := processes.folder / "disk").mkdir()
    huodist.generate("T10I4D1000K", output=(sales := processes.folder / "sales.parquet"))
    script = """
        disk=$1; shift
        mount -t tmpfs -o size=1m none "$disk"
        "$@" --scratch "$disk"; echo "exit $?, left: [$(ls -A "$disk")]"
        TMPDIR=$disk "$@"
    """
    stored = ("--min-basket-items", 1)  # or the input would be mined in place
    mine = (*HUODIST, "mine", sales, "--min-support", "1%", *stored, "--count", "--memory", "400MB")
    log = processes.run("unshare", "--mount", "sh", "-c", script, "sh", disk, *mine)
    assert "The disk is full" in log and "--scratch" in log and "exit 1, left: []" in log and "Traceback" not in log
