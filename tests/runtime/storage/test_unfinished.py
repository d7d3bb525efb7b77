import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import duckdb
import pandas as pd
import pyarrow.parquet as pq
import pytest
from processes import Processes, until

import huodist
from huodist import InputError, RunError
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.storage import unfinished
from huodist.runtime.storage.location import locate
from huodist.runtime.storage.unfinished import new_folder, only_writer
from huodist.runtime.storage.writing import discard, whole_file

BASKETS = [["tea", "jam"], ["tea"]]


@pytest.fixture
def quick_leases(monkeypatch):
    monkeypatch.setattr(unfinished, "RENEW_EVERY", 0.02)
    monkeypatch.setattr(unfinished, "EXPIRES_AFTER", 0.3)


@pytest.mark.parametrize("name", ["out/", "out/*.parquet"])
def test_every_reader_fails_on_an_unfinished_folder_and_says_why(tmp_path, name):
    readers = [huodist.read, lambda path: duckdb.sql(f"from read_parquet('{path}')").fetchall()]
    readers += [] if "*" in name else [pq.read_table, pd.read_parquet]
    with new_folder(locate(f"{tmp_path}/out/")):
        huodist.convert(BASKETS, tmp_path / "out/part-0.parquet")
        for read in readers:
            with pytest.raises(Exception, match="is unfinished" if read is huodist.read else "UNFINISHED-huodist"):
                read(f"{tmp_path}/{name}")
    assert all(len(read(f"{tmp_path}/{name}")) >= 2 for read in readers)


def test_a_second_driver_is_refused_while_the_first_works(folder):
    def mine():
        return huodist.mine(BASKETS, min_support=1, output=f"{folder}/out/", resume=True, threads=1)

    class Second(Watcher):
        refused = False

        def start(self, phase):
            if phase == "search":
                with watching(Watcher()), pytest.raises(InputError, match="Another run is writing"):
                    mine()
                self.refused = True

    with watching(second := Second()):
        assert len(mine()) == 3 and second.refused
    assert len(mine()) == 3


def test_of_writers_that_start_together_at_most_one_is_in(folder):
    def write(_):
        start.wait()
        with suppress(InputError), only_writer(folder / "out/"):
            inside.append(1)
            time.sleep(0.05)
            seen.append(len(inside))
            inside.pop()

    start, inside, seen = threading.Barrier(3), [], []
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    with only_writer(folder / "out/"):
        assert set(seen) <= {1}


def test_a_killed_writer_blocks_nobody(folder, tmp_path):
    script = """if True:
        import sys, time
        from huodist.runtime.storage.location import locate
        from huodist.runtime.storage.unfinished import new_folder
        with new_folder(locate(sys.argv[1])):
            time.sleep(60)
    """
    with Processes(tmp_path) as processes:
        processes.start(sys.executable, "-c", script, folder / "out/")
        until(lambda: any("UNFINISHED" in name for name in (folder / "out").contents()), every=0.1)
        with pytest.raises(InputError, match="Another run"), new_folder(folder / "out/"):
            pass
    with new_folder(folder / "out/"):
        pass
    assert not (folder / "out").contents()


def test_a_writer_on_another_machine_is_waited_for_only_until_it_falls_silent(tmp_path, quick_leases, monkeypatch):
    folder = locate(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(unfinished, "_machine", lambda: "another")
        other = unfinished.Lease(folder)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="Another run"):
        patch.setattr(unfinished, "EXPIRES_AFTER", 30)
        with only_writer(folder):
            pass
    other.release()
    with whole_file(other.file) as stream:
        stream.write(json.dumps({"machine": "another"}).encode())
    with only_writer(folder):
        assert not other.is_held


def test_a_writer_that_was_taken_for_dead_does_not_finish_the_folder(tmp_path):
    folder = locate(tmp_path)
    with pytest.raises(RunError, match="took it over"), new_folder(folder):
        discard(folder / next(iter(unfinished.leases_in(folder))))
    assert list(tmp_path.glob("*UNFINISHED*"))
