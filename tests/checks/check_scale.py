import re
import sys
import time
from pathlib import Path

import pytest
from processes import HUODIST, until
from rows import same_rows
from seaweedfs import start_seaweedfs
from throttle import throttled

import huodist

DATA, MEMORY = "T10I4D2000K", 400  # 20 million lines, which take more megabytes than these
ASKED = ("--min-support", "0.05%", "--min-occupancy", 0.25)
STORED = ("--min-basket-items", 1)  # it changes no transaction, but takes the input through the scratch space

LIST = """
import sys
from huodist.runtime.storage.location import locate
print(*(name for name, info in locate(sys.argv[1]).contents(True).items() if info.is_file))
"""


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 // 10**6


class Site:
    """A host for the store and the scheduler, and one for each worker, whose temporary folders are their own."""

    def __init__(self, host, processes):
        self.processes, self.here = processes, host()
        self.env = start_seaweedfs(processes, self.here, "10.0.0.1") | {"TMPDIR": str(processes.folder / "tmp")}
        (processes.folder / "tmp").mkdir()
        self.scheduler = processes.scheduler(host="10.0.0.1", within=self.here)
        own_disk = ("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$TMPDIR" && exec "$@"', "sh")
        self.workers = [
            processes.worker(host=f"10.0.0.{number}", within=(*host(), *own_disk), env=self.env) for number in (2, 3)
        ]
        until(lambda: all("Registered to" in worker.log.read_text() for worker in self.workers))
        self.run(*HUODIST, "generate", DATA, "-o", "s3://shop/sales/")
        place = ("--scheduler", processes.address, "--memory", f"{MEMORY}MB")
        self.mine = (*HUODIST, "mine", "s3://shop/sales/", *ASKED, *place)

    def run(self, *command, **options):
        return self.processes.run(*self.here, *command, env=self.env, **options)

    def files(self, folder):
        return self.run(sys.executable, "-c", LIST, folder).split()

    def load(self, url):
        copy = self.processes.folder / "copy.parquet"
        self.run(sys.executable, "-c", "import huodist, sys; huodist.load(sys.argv[1]).write(sys.argv[2])", url, copy)
        return huodist.load(copy)


@pytest.fixture
def site(host, processes):
    return Site(host, processes)


@pytest.fixture(scope="module")
def expected():
    return huodist.mine(huodist.generate(DATA), min_support=ASKED[1], min_occupancy=ASKED[3])


def test_hosts_that_share_only_a_bucket_mine_more_than_their_memory(site, expected):
    site.run(*site.mine, "-o", "s3://shop/in-place.parquet")
    assert same_rows(site.load("s3://shop/in-place.parquet"), expected)
    assert "--scratch" in site.run(*site.mine, *STORED, code=2)
    site.run(*site.mine, *STORED, "--scratch", "s3://shop/scratch/", "-o", "s3://shop/found.parquet")
    peaks = [peak_megabytes(process) for process in (site.scheduler, *site.workers)]
    print(f"\nMB at most in the scheduler and each worker: {peaks}")
    assert same_rows(site.load("s3://shop/found.parquet"), expected)
    assert max(peaks) < 1.1 * MEMORY and not site.files("s3://shop/scratch/")


def test_a_job_outlives_its_driver_and_a_worker(site, expected):
    job = (*site.mine, *STORED, "--scratch", "s3://shop/scratch/", "-o", "s3://shop/job/", "--resume")
    driver = site.processes.start(*site.here, *job, env=site.env)
    until(lambda: any("done" in name for name in site.files("s3://shop/scratch/")), 300)
    driver.kill()
    driver.wait()
    assert any("UNFINISHED" in name for name in site.files("s3://shop/job/"))
    kept = set(site.files("s3://shop/scratch/"))
    driver = site.processes.start(*site.here, *job, env=site.env)
    until(lambda: any("done" in name for name in set(site.files("s3://shop/scratch/")) - kept), 300)
    site.workers[0].kill()
    assert driver.wait(900) == 0, driver.log.read_text()
    assert same_rows(site.load("s3://shop/job/"), expected) and not site.files("s3://shop/scratch/")


def test_a_job_outlasts_a_minute_of_slow_down(processes, bucket, s3_endpoint, sales):
    def is_busy(path):
        if not started and "part-" in path:  # the workers have begun to write
            started.append(time.monotonic())
        return bool(started) and time.monotonic() < started[0] + 61

    started = []
    with throttled(s3_endpoint, is_busy) as endpoint:
        mine = (*HUODIST, "mine", sales, "--min-support", 10, "--workers", 2, "-o", f"{bucket}/job/")
        processes.run(*mine, env={"AWS_ENDPOINT_URL": endpoint})
    assert time.monotonic() > started[0] + 61
    assert same_rows(huodist.load(f"{bucket}/job/"), huodist.mine(sales, min_support=10, threads=1))
