import os
import pickle
import signal
import sys
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from processes import Processes, until

from huodist import InputError, RunError
from huodist.results.parquet import PartFile
from huodist.runtime.storage.location import locate
from huodist.runtime.storage.scratch import Scratch, remove_abandoned
from huodist.runtime.storage.stored import Stored
from huodist.runtime.storage.unfinished import mark_finished
from huodist.runtime.storage.writing import whole_file
from huodist.runtime.threads import Threads, open_runner


def opened(root, job=None):
    return Scratch.open(Threads(1, scratch=root, job=job))


def files_in(folder):
    return [name for name, info in folder.contents(recursive=True).items() if info.is_file]


def test_values_come_back_equal_aligned_and_read_only(folder):
    cell = np.dtype([("item", "i4"), ("value", "f8")], align=True)
    arrays = [np.ones(3, "i1"), np.arange(2**16), np.arange(9.0)[::2], np.ones(2, cell), np.empty((0, 2)), np.eye(2).T]
    table = pa.table({"id": pa.array(["a", None]).dictionary_encode(), "at": pa.array([1, 2], pa.timestamp("s"))})
    plain = {"part": PartFile("part-0-0.parquet", 1, 2), "numbers": (np.int32(3), Fraction(1, 3), None), "table": table}
    with opened(folder) as scratch:
        loaded, rest = scratch.put("a/b", (arrays, plain)).load()
    assert rest == plain
    for got, array in zip(loaded, arrays, strict=True):
        assert np.array_equal(got, array) and got.dtype == array.dtype and not got.flags.writeable
        assert not got.size or got.ctypes.data % 64 == 0
    assert not files_in(folder)


def test_sections_hold_only_their_slices_and_can_be_stored_in_turn(folder):
    texts = pa.array([str(number) for number in range(10_000)])
    with opened(folder) as scratch:
        sections = scratch.put_each("lines/0", (pa.table({"a": texts[at : at + 2]}) for at in range(50)))
        again = scratch.put("index", sections).load()
        assert [section.load()["a"][1].as_py() for section in again[-2:]] == ["49", "50"]
        assert len(list(sections)) == 50 and max(section.nbytes for section in sections) < 1000
        scratch.remove("lines")
        with pytest.raises(RunError, match="--scratch"):
            sections[0].load()


def test_only_the_owner_can_read_it_and_only_the_drivers_object_removes_it(tmp_path):
    scratch = opened(tmp_path)
    copy = pickle.loads(pickle.dumps(scratch))
    stored = copy.put("a/b", 1)
    copy.close()
    file = Path((stored.folder / stored.name).path)
    assert [path.stat().st_mode & 0o777 for path in (file, *file.parents[:3])] == [0o600, 0o700, 0o700, 0o700]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("_lease*")} == {0o600}
    del scratch
    with pytest.raises(RunError, match="Can't write"):
        copy.put("late", 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    [
        "os\nmkdir",
        "pathlib\nPath",
        "huodist.runtime.storage.unfinished\nPath",
        "huodist.runtime.storage.unfinished\nos.mkdir",
    ],
)
def test_a_planted_file_runs_no_code(tmp_path, name):
    head = b"\x80\x05" + f"c{name}\n(V{tmp_path}/ran\ntR.".encode()
    data = np.array([1, len(head), 0, 0, 0, 0, 0, 0]).tobytes() + head
    (tmp_path / "planted").write_bytes(data)
    with pytest.raises(RunError, match="not plain data"):
        Stored(locate(tmp_path), "planted", 0, len(data)).load()


def test_what_could_not_be_loaded_is_not_stored(tmp_path):
    with opened(tmp_path) as scratch, pytest.raises(pickle.PickleError, match="not plain data"):
        scratch.put("a", tmp_path)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_names_the_option(tmp_path, monkeypatch):
    with opened(tmp_path) as scratch, monkeypatch.context() as patch:
        patch.setattr(os, "open", lambda path, flags, mode, real=os.open: real("/dev/full", os.O_WRONLY))
        with pytest.raises(RunError, match=r"is full.*--scratch"):
            scratch.put("a", 1)


def test_workers_store_and_load(cluster_client, tmp_path):
    with open_runner(client=cluster_client, scratch=tmp_path) as runner, Scratch.open(runner) as scratch:
        stored = runner.map("put", partial(scratch.put, "same"), [np.arange(3), np.arange(5)])
        assert runner.map("load", lambda each: int(each.load().sum()), stored) == [3, 10]


def test_a_folder_that_workers_do_not_see_is_refused(cluster_client, tmp_path, unshared, monkeypatch):
    with open_runner(client=cluster_client, scratch=unshared) as runner, pytest.raises(InputError, match="--scratch"):
        Scratch.open_if_shared(runner)
    monkeypatch.setattr("tempfile.tempdir", unshared.path)
    with open_runner(client=cluster_client) as runner:
        assert Scratch.open_if_shared(runner) is None
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_it_goes_with_its_process_or_else_with_the_next_run(tmp_path, ending):
    script = """if True:
        import signal, sys, time
        from huodist.runtime.threads import Threads
        from huodist.runtime.storage.scratch import Scratch
        signal.signal(signal.SIGINT, signal.default_int_handler)
        scratch = Scratch.open(Threads(1, scratch=sys.argv[1]))
        scratch.put("ready", 1)
        time.sleep(60)
    """
    root = tmp_path / "scratch"
    with Processes(tmp_path) as processes:
        driver = processes.start(sys.executable, "-c", script, root)
        until(lambda: list(root.glob("*/ready/*")))
        opened(root).close()
        assert list(root.glob("*/ready/*"))
        driver.send_signal(ending)
        assert driver.wait(60) == -ending
    assert bool(list(root.iterdir())) == (ending == signal.SIGKILL)
    opened(root).close()
    assert not list(root.iterdir())


def test_a_run_on_another_machine_keeps_its_folder_while_it_is_heard_from(tmp_path):
    other = tmp_path / f"_huodist-scratch-{'0' * 16}"
    with whole_file(locate(lease := other / f"_lease-{'0' * 16}.json")) as stream:
        stream.write(b'{"machine": "another", "pid": 1, "started": 0}')
    remove_abandoned(Threads(1, scratch=tmp_path))
    assert lease.exists()
    for path in (lease, other):
        os.utime(path, (1, 1))
    remove_abandoned(Threads(1, scratch=tmp_path))
    assert not other.exists()


def test_a_jobs_scratch_stays_until_its_folder_is_finished_or_removed(folder):
    root, job = folder / "scratch", folder / "out/"
    with opened(root, job) as scratch, opened(root, job) as same:
        assert scratch.once("read", lambda: same.put("lines", [7])).load() == [7]
    with opened(root) as unrelated:
        assert unrelated.once("read", lambda: 1) == 1 and unrelated.once("read", lambda: 2) == 2
    with opened(root, job) as resumed:
        assert resumed.once("read", pytest.fail).load() == [7]
    mark_finished(job)
    remove_abandoned(Threads(1, scratch=root))
    assert not files_in(root)
