"""The rows don't depend on where the tasks run, or on how the input lies in its files."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest
from distributed import get_task_stream

import huodist
from huodist.search import tasks

QUESTIONS = [
    {"min_support": 8, "min_occupancy": 0.2},
    {"min_support": 8, "top": 500, "min_length": 2},
    {"min_support": 12, "min_occupancy": 0.2, "maximal": True, "details": True},
    {"min_utility": "0.1%"},
    {"by": "utility", "top": 300},
    {"by": "support", "min_support": 10, "closed": True},
]


@pytest.fixture(scope="module")
def lines():
    return huodist.generate("T10I4D25K", seed=3)


@pytest.mark.parametrize("options", QUESTIONS, ids=str)
def test_threads_and_workers_give_the_same_rows(lines, cluster_client, options):
    data = huodist.read(lines)
    expected = huodist.mine(data, **options, threads=1).to_arrow()
    assert expected.num_rows > 100
    assert huodist.mine(data, **options, threads=2).to_arrow() == expected
    assert huodist.mine(data, **options, threads=7).to_arrow() == expected
    assert huodist.mine(data, **options, client=cluster_client).to_arrow() == expected


def test_shuffled_and_split_input_gives_the_same_rows(lines, cluster_client, tmp_path):
    for number, rows in enumerate(np.array_split(np.random.default_rng(0).permutation(len(lines)), 5)):
        pq.write_table(lines.take(rows), tmp_path / f"{number}.parquet", row_group_size=20_000)
    expected = huodist.mine(lines, **QUESTIONS[0], threads=1).to_arrow()
    assert huodist.mine(tmp_path, **QUESTIONS[0], threads=2).to_arrow() == expected
    assert huodist.mine(tmp_path, **QUESTIONS[0], client=cluster_client).to_arrow() == expected


def test_several_threads_can_mine_at_once(lines):
    data = huodist.read(lines)

    def rows(options):
        return huodist.mine(data, **options).to_arrow()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(rows, QUESTIONS)) == [rows(options) for options in QUESTIONS]


def test_the_top_is_the_head_of_the_sorted_result(lines):
    data = huodist.read(lines)
    for by in ("occupancy", "utility", "support"):
        everything = huodist.mine(data, min_support=6, by=by).to_arrow()
        keys = [(-row[by], -row["support"], len(row["items"]), row["items"]) for row in everything.to_pylist()]
        assert keys == sorted(keys)
        assert huodist.mine(data, min_support=6, by=by, top=1000).to_arrow() == everything.slice(0, 1000)


def test_small_segments_start_on_the_driver_and_finish_on_the_workers(lines, cluster_client, monkeypatch):
    few = lines[:3000]
    data = huodist.read(few.append_column("shop", [few["transaction"].to_numpy() % 3]), per="shop")
    expected = huodist.mine(data, min_support=2, max_length=3, threads=1).to_arrow()
    monkeypatch.setattr(tasks, "_shortest_task", lambda runner, cores: 10**7 if runner.client else 0)
    with get_task_stream(cluster_client) as stream:
        assert huodist.mine(data, min_support=2, max_length=3, client=cluster_client).to_arrow() == expected
    assert stream.data
