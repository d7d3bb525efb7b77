"""Data beyond memory is mined part by part, in its files where it can be, and gives the same bits as in memory."""

import os
import random
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from distributed import Client
from layouts import in_one_pass, spilling
from processes import Processes

import huodist
from huodist.runtime import adding
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.storage import scratch
from huodist.search import tally

ASKED = {"min_support": "2%", "min_occupancy": 0.2}
BASKETS, FILES = 1500, 6


class Phases(Watcher):
    """Counts the tasks of each phase, and calls `act` after so many of one."""

    def __init__(self, phase=None, after=0, act=None):
        self.tasks, self._when, self._act = Counter(), (phase, after), act
        self.started = set()

    def start(self, phase):
        self.started.add(phase)

    def task_done(self, phase, task, seconds, followers):
        self.tasks[phase] += 1
        if (phase, self.tasks[phase]) == self._when:
            self._act()


@contextmanager
def beyond_memory(*action):
    with spilling(600), in_one_pass(), watching(phases := Phases(*action)):
        yield phases.tasks


def baskets_of(order, seed):
    """Baskets that are alike throughout, that drift through the items, or that are sorted by their contents."""
    draws = random.Random(seed)
    kinds = [draws.sample(range(24), draws.randint(1, 4)) for _ in range(20)]
    baskets = [{*draws.choice(kinds), *draws.sample(range(24), draws.randint(0, 2))} for _ in range(BASKETS)]
    if order == "drifting":
        return [{item + 12 * at // BASKETS * (item % 2) for item in basket} for at, basket in enumerate(baskets)]
    return sorted(baskets, key=sorted) if order == "sorted" else baskets


def lines_of(baskets, seed=0):
    """Only the later lines have cents."""
    draws = np.random.default_rng(seed)
    numbers = np.repeat(np.arange(len(baskets)), [len(basket) for basket in baskets])
    prices = draws.integers(1, 9, len(numbers)) + (numbers > len(baskets) / 2) * draws.integers(0, 4, len(numbers)) / 4
    items = [item for basket in baskets for item in basket]
    columns = {"transaction": numbers, "item": items, "quantity": draws.integers(1, 4, len(numbers)), "price": prices}
    return pa.table(columns | {"till": numbers // 100, "receipt": numbers % 100})


def changed(lines, **columns):
    return pa.table({name: lines[name] for name in lines.column_names} | columns)


def as_text(column, prefix):
    return pc.binary_join_element_wise(prefix, pc.utf8_lpad(column.cast(pa.string()), 5, "0"), "")


def files_of(lines, folder, ending="parquet"):
    """Files of equal numbers of lines, so that most end in the middle of a transaction."""
    (folder := folder / "sales").mkdir()
    for at in range(FILES):
        part = lines[at * len(lines) // FILES : (at + 1) * len(lines) // FILES]
        (pq.write_table if ending == "parquet" else pyarrow.csv.write_csv)(part, folder / f"{at}.{ending}")
    return folder


def assert_same(found, expected):
    assert len(expected) and found.to_arrow().equals(expected.to_arrow()) and found.about == expected.about


QUESTIONS = [
    ("mine", ASKED),
    ("mine", {"min_support": 70, "by": "utility", "min_utility": "1%", "min_length": 2}),
    ("mine", {"min_support": "3%", "by": "support", "closed": True, "exclude": [2]}),
    ("mine", {"min_support": 50, "top": 7, "max_length": 3, "details": True}),
    ("mine", {"min_support": "2%", "top": 30, "min_lift": 1.2, "max_overlap": 0.5}),
    ("mine", {"min_support": 50, "include": [4], "maximal": True}),
    ("rules", {"min_support": "2%", "min_confidence": 0.5, "top": 12}),
]
READINGS = [{}, {"transaction": ["till", "receipt"]}, {"where": "quantity < 3"}]


@pytest.mark.parametrize("seed", range(int(os.environ.get("HUODIST_SEEDS", "21"))))
def test_files_in_order_need_no_scratch_however_their_baskets_drift(seed, tmp_path, cluster_client):
    draws, (command, options) = random.Random(seed), QUESTIONS[seed % len(QUESTIONS)]
    order = ["even", "drifting", "sorted"][seed % 3]
    lines, reading, run = lines_of(baskets_of(order, seed), seed), draws.choice(READINGS), getattr(huodist, command)
    if draws.random() < 0.5:
        lines = changed(lines, transaction=as_text(lines["transaction"], "R"))
    if "include" not in options and "exclude" not in options and draws.random() < 0.5:
        lines = changed(lines, item=as_text(lines["item"], "I"))
    folder = files_of(lines, tmp_path, draws.choice(["parquet", "csv"]))
    expected = run(folder, **reading, **options, threads=1)
    for place in ({"threads": 2}, {"client": cluster_client}):
        with beyond_memory() as tasks:
            found = run(folder, **reading, **options, **place)
        assert_same(found, expected)
        assert tasks["mine"] > 1 and not {"group", "sort", "search"} & tasks.keys()
        assert ("store" in tasks) == bool({"details", "min_lift"} & options.keys())
        assert order != "sorted" or tasks["recount"]
    assert found.explain(np.arange(1)).equals(expected.explain(np.arange(1)))


def with_line(lines, **cells):
    """With a copy of the first line at the end, but for these cells."""
    first = lines[:1].to_pylist()[0]
    return pa.concat_tables([lines, pa.Table.from_pylist([first | cells], lines.schema)])


DEFEATS = {
    "a transaction in two files": lambda lines: with_line(lines, item=23),
    "a return at the end": lambda lines: with_line(lines, transaction=BASKETS, quantity=-1),
    "a line with no item": lambda lines: with_line(lines, transaction=BASKETS - 1, item=None),
    "a price that is no decimal": lambda lines: with_line(lines, transaction=BASKETS, price=1 / 7),
    "a credit note": lambda lines: with_line(lines, transaction=BASKETS, price=-1),
    "shuffled lines": lambda lines: lines.take(np.random.default_rng(0).permutation(len(lines))),
    "one word among the items": lambda lines: with_line(
        changed(lines, item=lines["item"].cast(pa.string())), transaction=BASKETS, item="bag"
    ),
}


@pytest.mark.parametrize("defeat", DEFEATS)
def test_files_that_need_each_other_are_stored_and_still_mined_part_by_part(defeat, tmp_path):
    folder = files_of(DEFEATS[defeat](lines_of(baskets_of("drifting", 1))), tmp_path, "csv")
    with beyond_memory() as tasks:
        found = huodist.mine(folder, min_support="5%", threads=2)
    assert_same(found, huodist.mine(folder, min_support="5%", threads=1))
    assert tasks["group"] and tasks["mine"] and not tasks["search"]


@pytest.mark.parametrize("defeat", ["a transaction in two files", "a return at the end", "shuffled lines"])
def test_no_pass_is_wasted_on_what_the_footers_show(defeat, tmp_path):
    folder = files_of(DEFEATS[defeat](lines_of(baskets_of("even", 1))), tmp_path)
    with spilling(600), watching(phases := Phases()):
        huodist.mine(folder, min_support="5%", threads=2)
    assert phases.tasks["group"] and "mine" not in phases.started


def test_a_file_that_is_sent_twice_is_refused_as_it_is_in_memory(tmp_path):
    folder = files_of(lines_of(baskets_of("even", 1)), tmp_path)
    (folder / "again.parquet").write_bytes((folder / "2.parquet").read_bytes())
    with beyond_memory(), pytest.raises(huodist.InputError, match="would count twice"):
        huodist.mine(folder, **ASKED, threads=2)


def test_row_groups_that_cut_transactions_are_read_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr("huodist.input.readers.parquet.BLOCK_ROWS", 100)
    pq.write_table(lines_of(baskets_of("even", 2)), path := tmp_path / "sales.parquet", row_group_size=333)
    with beyond_memory() as tasks:
        found = huodist.mine(path, **ASKED, threads=2)
    assert_same(found, huodist.mine(path, **ASKED, threads=1))
    assert tasks["mine"] > 2 and not tasks["group"]


@pytest.mark.parametrize(("copies", "apart", "phases"), [(20, 1, set()), (400, 4, {"group", "search"})])
def test_too_many_patterns_in_a_part_raise_its_threshold_or_end_the_pass(copies, apart, phases, tmp_path):
    """The copies of a long basket make all its subsets frequent in their parts, where occupancy prunes none."""
    baskets = baskets_of("even", 3)
    for copy in range(copies):
        baskets.insert(copy * apart, set(range(100, 120)))
    folder = files_of(lines_of(baskets), tmp_path)
    with beyond_memory() as tasks:
        found = huodist.mine(folder, min_support=150, min_occupancy=0.45, max_length=8, threads=2)
    assert_same(found, huodist.mine(folder, min_support=150, min_occupancy=0.45, max_length=8, threads=1))
    assert tasks.keys() & {"group", "search"} == phases


def test_parts_that_leave_much_to_recount_are_tried_once_and_then_go_to_shards(tmp_path, monkeypatch):
    monkeypatch.setattr(tally, "_FEW_RECOUNTS", 0)
    folder = files_of(lines_of(baskets_of("sorted", 1)), tmp_path)
    with beyond_memory() as tasks, spilling(300):
        found = huodist.mine(folder, **ASKED, threads=1)
    assert_same(found, huodist.mine(folder, **ASKED, threads=1))
    assert tasks["mine"] < 3 and tasks["search"] and not tasks["recount"]


def test_data_that_fits_is_not_mined_part_by_part(tmp_path, cluster_client):
    with watching(phases := Phases()):
        assert len(huodist.mine(files_of(lines_of(baskets_of("even", 1)), tmp_path), **ASKED, client=cluster_client))
    assert phases.tasks["search"] and not phases.tasks["mine"]


def test_a_file_that_changes_between_two_passes_is_an_error(tmp_path):
    folder = files_of(lines := lines_of(baskets_of("even", 1)), tmp_path)
    with beyond_memory():
        found = huodist.mine(folder, **ASKED, threads=1)
    pq.write_table(lines[:50], folder / "0.parquet")
    with pytest.raises(huodist.InputError, match="changed after it was first read"):
        found.explain(np.arange(1))


@pytest.mark.parametrize("by", ["occupancy", "utility", "support"])
def test_a_recount_has_the_sums_of_the_search(by, monkeypatch):
    monkeypatch.setattr(tally, "_STRETCH", 500)
    data = huodist.read(lines_of(baskets_of("even", 4)))
    rows = huodist.mine(data, by=by, min_support=1).to_arrow()[::3]
    lists = rows["items"].combine_chunks()
    codes = pc.index_in(lists.flatten(), data.item_ids).to_numpy()
    offsets = lists.offsets.to_numpy().astype(np.int64)
    support, weight = tally.sums_of(by, len(data.item_ids), offsets, codes, data.whole().cut(2))
    scores = {"occupancy": np.minimum(weight / support / 2**31, 1), "utility": weight / data.unit, "support": support}
    assert support.tolist() == rows["support"].to_pylist() and scores[by].tolist() == rows[by].to_pylist()


def test_files_in_a_bucket_are_mined_in_place(bucket):
    lines = lines_of(baskets_of("drifting", 1))
    for at in range(3):
        huodist.convert(lines.filter(lines["till"].to_numpy() // 5 == at), f"{bucket}/sales/{at}.parquet")
    with beyond_memory() as tasks:
        found = huodist.mine(f"{bucket}/sales/", **ASKED, threads=2)
    assert_same(found, huodist.mine(f"{bucket}/sales/", **ASKED, threads=1))
    assert tasks["recount"] and not tasks["group"]


def test_workers_need_no_shared_folder(tmp_path, cluster_client, monkeypatch):
    monkeypatch.setattr(scratch, "worker_without", lambda runner, folder: "tls://elsewhere")
    folder = files_of(lines_of(baskets_of("drifting", 1)), tmp_path)
    with beyond_memory():
        found = huodist.mine(folder, **ASKED, details=True, client=cluster_client)
    assert_same(found, huodist.mine(folder, **ASKED, details=True, threads=1))


def test_workers_that_share_a_folder_add_up_many_tasks_themselves(tmp_path, cluster_client, monkeypatch):
    monkeypatch.setattr(adding, "_MANY_TASKS", 0)
    monkeypatch.setattr(adding, "FAN_IN", 2)
    folder = files_of(lines_of(baskets_of("drifting", 1)), tmp_path)
    with beyond_memory() as tasks:
        found = huodist.mine(folder, **ASKED, client=cluster_client, scratch=tmp_path)
    assert_same(found, huodist.mine(folder, **ASKED, threads=1))
    assert tasks["mine"] == 4 + 3 and list(tmp_path.iterdir()) == [folder]


def test_a_lost_worker_costs_only_its_unfinished_parts(tmp_path):
    folder = files_of(lines_of(baskets_of("drifting", 1)), tmp_path)
    with Processes(tmp_path) as processes:
        processes.scheduler()
        workers = [processes.worker() for _ in range(2)]
        with Client(processes.address, set_as_default=False) as client:
            client.wait_for_workers(2)
            with beyond_memory("mine", 1, workers[0].kill) as tasks:
                found = huodist.mine(folder, **ASKED, client=client)
    assert_same(found, huodist.mine(folder, **ASKED, threads=1))
    assert 1 < tasks["mine"] <= FILES and not tasks["group"]


@pytest.mark.parametrize("phase", ["mine", "recount"])
def test_a_lost_driver_repeats_only_its_unfinished_parts(phase, tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    folder = files_of(lines_of(baskets_of("drifting", 1)), tmp_path)
    options = ASKED | {"threads": 1, "resume": True, "scratch": tmp_path}
    with beyond_memory() as whole:
        huodist.mine(folder, **options, output=f"{tmp_path}/whole/")
    with beyond_memory(phase, 2, interrupt) as before, pytest.raises(KeyboardInterrupt):
        huodist.mine(folder, **options, output=f"{tmp_path}/job/")
    join = tally.Tally.join  # the tasks of another run can end in another order
    monkeypatch.setattr(tally.Tally, "join", lambda tallies: join(tallies[::-1]))
    with beyond_memory() as after:
        found = huodist.mine(folder, **options, output=f"{tmp_path}/job/")
    assert_same(found, huodist.mine(folder, **ASKED))
    assert all(before[name] + after[name] == whole[name] > 2 for name in ("mine", "recount"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job", "sales", "whole"]
    # The job knows its input by the transactions, so it is the same one for a run that has them in memory.
    assert len(huodist.mine(folder, **options, output=f"{tmp_path}/job/")) == len(found)
