import json
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rows import same_rows

import huodist
from huodist import InputError, TooManyPatterns
from huodist.analyses import patterns
from huodist.results import parquet as parts
from huodist.runtime.progress import Watcher, watching

ASKED = {"min_support": 5, "min_occupancy": 0.3}
STORED = {
    "occupancy": {"min_support": 4, "min_occupancy": 0.2},
    "utility": {"min_support": 2, "min_utility": 500},
    "support": {"min_support": 6, "by": "support"},
}


@pytest.fixture(scope="module")
def lines():
    return huodist.generate("T10I4D2K", items=200, threads=1)


@pytest.fixture(scope="module")
def sales(lines):
    return huodist.read(lines, threads=1)


@pytest.fixture(scope="module")
def expected(sales):
    return huodist.mine(sales, **ASKED, threads=1)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An output folder. On threads, its job has small tasks that hand back others."""
    monkeypatch.setattr(patterns, "_FIRST_BUDGET", 20_000)
    return f"{tmp_path}/job/"


class Tasks(Watcher):
    """Notes the search's tasks, and interrupts it after some."""

    def __init__(self, most=None):
        self.done, self.most = [], most

    def task_done(self, phase, task, seconds, followers):
        self.done += [task] * (phase == "search")
        if len(self.done) == self.most:
            raise KeyboardInterrupt


def interrupt(sales, folder, tasks, **options):
    with watching(Tasks(tasks)), pytest.raises(KeyboardInterrupt):
        huodist.mine(sales, **ASKED, output=folder, threads=1, **options)


def files_in(tmp_path):
    return {file.name: file.stat().st_ino for file in tmp_path.glob("job/part-*")}


def test_a_folder_has_the_rows_and_other_tools_read_it_as_it_is(sales, expected, folder, tmp_path):
    found = huodist.mine(sales, **ASKED, output=folder, threads=2)
    assert same_rows(found, expected) and same_rows(huodist.load(folder), expected)
    assert huodist.load(folder).about.options == ASKED
    total = sum(row["support"] for row in expected)
    assert sum(pq.read_table(folder)["support"].to_pylist()) == total
    assert pd.read_parquet(folder)["support"].sum() == total
    assert duckdb.sql(f"select sum(support) from read_parquet('{folder}')").fetchall() == [(total,)]
    listed = [part["name"] for part in json.loads((tmp_path / "job/_SUCCESS").read_text())["parts"]]
    assert sorted(file.name for file in (tmp_path / "job").iterdir()) == ["_SUCCESS", "_job.json", *listed]


@pytest.mark.parametrize(
    "options",
    [{"details": True}, {"min_lift": 1.5}, {"top": 7}, {"closed": True}, {"by": "support", "min_occupancy": None}],
    ids=str,
)
def test_every_option_gives_the_same_rows_in_a_folder(sales, folder, options):
    asked = ASKED | {"min_support": 15} | options
    for _ in range(2):
        huodist.mine(sales, **asked, output=folder, resume=True, threads=2)
        assert same_rows(huodist.load(folder), huodist.mine(sales, **asked, threads=1))


def test_segments_are_searches_of_one_job(lines, folder):
    shops = pa.array(["north", "south", "east"]).take(lines["transaction"].to_numpy() % 3)
    sales = huodist.read(lines.append_column("shop", shops), per="shop", threads=1)
    interrupt(sales, folder, 15)
    found = huodist.mine(sales, **ASKED, output=folder, resume=True, threads=2)
    assert same_rows(found, huodist.mine(sales, **ASKED, threads=1))


def test_an_empty_result_has_its_columns_and_a_hint(sales, folder):
    found = huodist.mine(sales, min_support=1.0, output=folder, threads=1)
    assert len(found) == 0 and huodist.load(folder).about.hint
    assert pq.read_table(folder).column_names == ["items", "support", "occupancy"]


def test_a_task_with_many_rows_writes_them_in_bounded_parts(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 1)
    found = huodist.mine([list(range(19))], by="support", min_support=1, output=folder, threads=1)
    assert len(found) == 2**19 - 1
    assert max(pq.read_metadata(file).num_rows for file in tmp_path.glob("job/part-*")) <= 2**17


def test_a_resumed_job_runs_only_what_is_left(sales, expected, folder, tmp_path):
    with watching(whole := Tasks()):
        huodist.mine(sales, **ASKED, output=f"{tmp_path}/whole/", threads=1)
    interrupt(sales, folder, 20)
    with pytest.raises(InputError, match="has not finished"):
        huodist.load(folder)
    before = files_in(tmp_path)
    with watching(rest := Tasks()):
        found = huodist.mine(sales, min_support=5, min_occupancy="30%", output=folder, resume=True, threads=3)
    assert same_rows(found, expected)
    assert len(rest.done) == len(whole.done) - 20 and set(rest.done) < set(whole.done)
    assert before and before.items() < files_in(tmp_path).items()


def test_a_job_with_levels_resumes_only_with_the_same_levels(lines, folder):
    kinds = lines["item"].to_numpy() // 5
    lines = lines.append_column("kind", pa.array(kinds)).append_column("aisle", pa.array(kinds % 7))
    levels, asked = {"hierarchy": "kind", "across": "aisle", "max_length": 3}, ASKED | {"threads": 1}
    interrupt(lines, folder, 5, **levels)
    for change in ({"across": None}, {"hierarchy": "aisle"}, {"hierarchy": ["kind", "aisle"]}):
        with pytest.raises(InputError, match="in the input"):
            huodist.mine(lines, **asked, **levels | change, output=folder, resume=True)
    found = huodist.mine(lines, **asked, **levels, output=folder, resume=True)
    assert same_rows(found, huodist.mine(lines, **asked, **levels))
    assert any(item.startswith("kind=") for row in found for item in row["items"])


@pytest.fixture
def stored(tmp_path):
    """An unfinished job in version 1, two finished ones, and their input."""
    for name in ("version_1_job.zip", "version_1_finished.zip"):
        shutil.unpack_archive(Path(__file__).with_name(name), tmp_path)
    return huodist.read(tmp_path / "sales.parquet")


def test_a_job_that_was_stored_in_version_1_resumes(stored, tmp_path):
    assert not (tmp_path / "job/_SUCCESS").exists()
    huodist.mine(stored, **STORED["occupancy"], output=f"{tmp_path}/job/", resume=True, threads=1)
    assert same_rows(huodist.load(f"{tmp_path}/job/"), huodist.mine(stored, **STORED["occupancy"], threads=1))


def test_a_job_of_another_release_starts_again(sales, expected, folder, monkeypatch):
    interrupt(sales, folder, 5, details=True)
    monkeypatch.setattr("huodist.results.folder.__version__", "99.0")
    huodist.mine(sales, **ASKED, output=folder, resume=True, threads=1)
    assert same_rows(huodist.load(folder), expected) and pq.read_table(folder).num_rows == len(expected)


def test_a_folder_that_was_finished_in_version_1_opens_and_is_kept_when_its_job_starts_again(stored, tmp_path):
    asked, done = {"min_support": 20, "min_occupancy": 0.2, "exclude": 1, "details": True}, f"{tmp_path}/done/"
    before = huodist.load(done).to_arrow()
    assert len(before) == len(huodist.mine(stored, **asked)) == 15
    assert len(list(huodist.load(f"{tmp_path}/rules/"))) == 52
    with pytest.raises(InputError, match="holds a finished result"):
        huodist.mine(stored, **asked, output=done)
    (tmp_path / "done-earlier-1").write_text("mine")
    for _ in range(2):
        huodist.mine(stored, min_support=25, output=done, resume=True, threads=1)
        assert same_rows(huodist.load(done), huodist.mine(stored, min_support=25))
    assert huodist.load(f"{tmp_path}/done-earlier-2/").to_arrow().equals(before)
    assert len(list(tmp_path.glob("done*"))) == 3 and (tmp_path / "done-earlier-1").read_text() == "mine"


def test_lost_and_damaged_work_is_done_again(sales, expected, folder, tmp_path):
    interrupt(sales, folder, 20)
    lost, cut, *_ = tmp_path.glob("job/part-*")
    lost.unlink()
    cut.write_bytes(cut.read_bytes()[:-9])
    max(tmp_path.glob("job/_tasks/*"), key=lambda file: '"found": 0' not in file.read_text()).write_text("")
    assert same_rows(huodist.mine(sales, **ASKED, output=folder, resume=True, threads=1), expected)


def test_the_limit_counts_across_tasks_and_resumes(sales, expected, folder):
    for _ in range(2):
        with pytest.raises(TooManyPatterns, match="--resume"):
            huodist.mine(sales, **ASKED, output=folder, resume=True, max_patterns=len(expected) - 1, threads=1)
    found = huodist.mine(sales, **ASKED, output=folder, resume=True, max_patterns=len(expected), threads=1)
    assert same_rows(found, expected)


def test_another_job_is_refused(lines, sales, folder):
    interrupt(sales, folder, 3)
    for data, change, message in [
        (sales, {"resume": False}, "holds an unfinished job"),
        (sales, {"min_support": 6}, "in --min-support"),
        (sales, {"details": True}, "in --details"),
        (lines.slice(1), {}, "in the input"),
    ]:
        with pytest.raises(InputError, match=message):
            huodist.mine(data, **ASKED | {"resume": True} | change, output=folder, threads=1)


@pytest.mark.parametrize("started", [False, True])
def test_a_folder_with_anything_else_in_it_is_left_alone(sales, folder, tmp_path, started):
    interrupt(sales, folder, 3) if started else (tmp_path / "job").mkdir()
    (tmp_path / "job/notes.txt").write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match=r"not empty|not part of the job"):
        huodist.mine(sales, **ASKED, output=folder, resume=True, threads=1)
    assert sorted(tmp_path.rglob("*")) == before


def test_a_refused_job_leaves_the_folder_free(sales, folder):
    with pytest.raises(InputError, match="--include"):
        huodist.mine(sales, **ASKED, include="no such item", output=folder, threads=1)
    assert len(huodist.mine(sales, min_support=100, output=folder, threads=1))


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("_job.json", '"folder_version": 1', '"folder_version": 2', "version 2 of the folder format"),
        ("_job.json", "{", "[", "damaged"),
        ("_SUCCESS", '"part-', '"../part-', "damaged"),
        ("_SUCCESS", '"size": ', '"size": 1', "missing or has changed"),
    ],
)
def test_a_changed_folder_is_refused(sales, folder, tmp_path, file, old, new, message):
    huodist.mine(sales, min_support=100, output=folder, threads=1)
    (tmp_path / "job" / file).write_text((tmp_path / "job" / file).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        huodist.mine(sales, min_support=100, output=folder, resume=True, threads=1)


def test_a_finished_result_keeps_its_order_in_a_folder_that_can_move(expected, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 1)
    huodist.Result.of(pa.Table.from_batches(expected.to_arrow().to_batches(999)), expected.about).write(folder)
    assert len(files_in(tmp_path)) > 1
    assert huodist.load(shutil.move(folder, tmp_path / "moved")).to_arrow().equals(expected.to_arrow())


def test_workers_read_from_and_write_to_s3(bucket, cluster_client, expected):
    huodist.generate("T10I4D2K", items=200, output=f"{bucket}/sales/", threads=1)
    secret = bucket.replace("://", "://key:TOP-SECRET@")
    for output in ("job/", "found.parquet"):
        huodist.mine(f"{secret}/sales/", **ASKED, output=f"{secret}/{output}", client=cluster_client)
        loaded = huodist.load(f"{bucket}/{output}")
        assert same_rows(loaded, expected) and "SECRET" not in repr(loaded.about)
