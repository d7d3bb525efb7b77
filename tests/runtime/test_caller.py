"""huodist within someone's program, which may fork, and which must find its own settings as it left them."""

import re
import sys
import zipfile

import pytest
from processes import Processes

START = """
import logging, multiprocessing, os, pathlib, signal, sys
import huodist

def mine(data="sales.txt", **options):
    return len(huodist.mine(data, min_support=1, **options))

def in_child(function):
    if not (child := os.fork()):
        signal.alarm(60)
        function()
        sys.exit()  # unlike multiprocessing, this runs the exit handlers that the child has inherited
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.fixture
def run(tmp_path):
    """Runs a script beside a file that has seven patterns, and gives what it printed."""
    (tmp_path / "sales.txt").write_text("1 2 3\n1 2\n")
    with Processes(tmp_path) as processes:
        quiet = "-Wignore::DeprecationWarning"  # from 3.12 on, Python warns of every fork in a process with threads
        yield lambda script: processes.run(sys.executable, quiet, "-uc", START + script, cwd=tmp_path)


def test_a_forked_child_mines_on_threads_of_its_own(run):
    script = """
import dask
print(mine(threads=2))
in_child(lambda: print(mine(threads=2)))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(mine, (), {"threads": 2}).get(60))
    try:
        pool.apply_async(mine, (), {"workers": 1}).get(60)
    except huodist.InputError as error:
        print("ProcessPoolExecutor" in str(error))
"""
    assert run(script) == "7\n7\n7\nTrue\n"


def test_a_forked_child_leaves_its_parents_client_alone_and_can_start_a_cluster(run):
    script = """
from distributed import Client

def child():
    print(mine(), mine(workers=1))
    try:
        mine(client=client)
    except huodist.InputError as error:
        print("of this process" in str(error))
    os._exit(0)

place = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
with Client(processes=False, n_workers=1, **place) as client:
    print(mine())
    in_child(child)
    print(mine())
"""
    assert run(script) == "7\n7 7\nTrue\n7\n"


def test_a_forked_child_shares_no_open_file_or_client_and_removes_only_its_own_scratch(run, tmp_path, bucket):
    with zipfile.ZipFile(tmp_path / "sales.zip", "w") as archive:
        archive.write(tmp_path / "sales.txt", "sales.txt")
    script = f"""
import io
from huodist.runtime.storage import archives
from huodist.runtime.storage.location import locate

def held():
    copy = archives.copied(io.BytesIO(b"1 2"), "a pipe", "scratch")
    return copy, copy.space, archives._directory(locate("sales.zip")), locate("{bucket}").filesystem

def child():
    print([ours is parents for ours, parents in zip(held(), before)], mine("sales.zip"))
    signal.raise_signal(signal.SIGTERM)

before = held()
in_child(lambda: None)
try:
    in_child(child)
except AssertionError:
    print(before[0].read(), len(os.listdir("scratch")))
"""
    assert run(script) == "[False, False, False, False] 7\nb'1 2' 1\n"


def test_a_forked_child_that_cannot_read_a_delta_table_says_so(run):
    script = """
import deltalake, pyarrow
deltalake.write_deltalake("table", pyarrow.table({"transaction": [1], "item": ["tea"]}))
with multiprocessing.get_context("fork").Pool(1) as pool:
    try:
        pool.apply_async(mine, ["table"]).get(60)
    except huodist.InputError as error:
        print(error)
"""
    assert re.search(r"Can't read the log of the Delta table table: Forked process .* `spawn`", run(script))


def test_workers_leave_the_environment_and_the_loggers_as_they_were(run):
    script = """
def settings():
    loggers = map(logging.getLogger, ["", *logging.root.manager.loggerDict])
    changed = [each for each in loggers if each.level or not each.propagate or each.handlers]
    return dict(os.environ), {(each.name, each.level, each.propagate, *each.handlers) for each in changed}

mine()
os.environ.update(MKL_NUM_THREADS="5", PYTHONHASHSEED="0")
logging.getLogger("tornado").setLevel("DEBUG")
environment, loggers = settings()
print(mine(workers=1), settings()[0].items() ^ environment.items(), settings()[1] ^ loggers)
assert not logging.getLogger("distributed.worker").filters
"""
    assert run(script) == "7 set() set()\n"
