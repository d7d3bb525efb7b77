"""Every command gives the same bits, however the transactions are cut into partitions and shards."""

from dataclasses import replace

import pyarrow as pa
import pytest
from layouts import in_partitions, in_shards, laid_out
from rows import same_rows

import huodist
from huodist.analyses import hints
from huodist.runtime.progress import Watcher, watching
from huodist.runtime.threads import open_runner
from huodist.search.lists import Sizes

SHARDS = Sizes(whole=0, label=10**6, shard=3000, slots=2**10, part=2000)
SPLIT = Sizes(whole=300, label=500, shard=500, slots=2**16, part=2000)  # the commonest items need a second one
ASKED = {"min_support": 8, "min_occupancy": 0.3}


@pytest.fixture(scope="module")
def lines():
    """With credit notes, lines of no item, values that are not decimal, and one customer who buys a third of all."""
    lines = huodist.generate("T6I3D1K", items=60, threads=1)
    numbers, prices = lines["transaction"].to_numpy(), lines["price"].to_numpy()
    columns = {
        "transaction": numbers,
        "item": pa.array(lines["item"].to_numpy(), mask=prices > 9.9),
        "utility": prices / 3 * (1 - 2 * (numbers % 50 == 0)),
        "buyer": pa.array(numbers % 97 * (numbers % 3 > 0), mask=numbers % 7 == 0),
        "shop": numbers % 11 // 8 + numbers % 11 // 10,
    }
    return pa.table(columns)


@pytest.fixture(scope="module", params=[None, "shop"])
def sales(lines, request):
    return huodist.read(lines, customer="buyer", per=request.param, threads=1)


RUNS = {
    "details": lambda data: huodist.mine(data, **ASKED, details=True),
    "filters": lambda data: huodist.mine(data, **ASKED, min_lift=2, min_customers=5, max_overlap=0.5, top=9),
    "utility": lambda data: huodist.mine(data, min_utility="1%", negative="zero"),
    "top": lambda data: huodist.mine(data, by="utility", top=30, closed=True, min_support=3),
    "rules": lambda data: huodist.rules(data, min_support=8, min_confidence=0.5, min_customers=4),
    "evaluate": lambda data: huodist.evaluate(data, [[1, 2], [7], [3, 9, 11], [1000]]),
}


@pytest.mark.parametrize("layout", [(3, False, SHARDS), (7, True, SPLIT)], ids=["in memory", "stored"])
@pytest.mark.parametrize("name", RUNS)
def test_a_run_has_the_same_rows_and_the_same_summary(sales, name, layout):
    whole = RUNS[name](sales)
    with laid_out(sales, layout) as data:
        cut = RUNS[name](data)
        assert len(whole) and cut.to_arrow().equals(whole.to_arrow())
        assert cut.about == whole.about
        places = pa.array(range(min(len(whole), 5))).to_numpy()
        assert cut.explain(places).equals(whole.explain(places))


def test_describe_has_the_same_profile_and_says_when_it_has_sampled(sales, monkeypatch):
    stored, whole = in_partitions(sales, 5, stored=True), huodist.describe(sales, by="support")
    monkeypatch.setattr(hints, "_SAMPLE", 2000)
    cut = huodist.describe(stored, by="support")
    assert (cut.spreads, cut.checks, cut.value) == (whole.spreads, whole.checks, whole.value)
    assert "estimates, from a sample" in repr(cut) and "about" in repr(cut) and "sample" not in repr(whole)


def test_convert_writes_the_same_file_and_a_job_sees_the_same_input(sales, tmp_path):
    stored = in_partitions(sales, 5, stored=True)
    for data, name in ((sales, "whole.csv"), (stored, "cut.csv")):
        huodist.convert(data, tmp_path / name)
    assert (tmp_path / "whole.csv").read_bytes() == (tmp_path / "cut.csv").read_bytes()
    assert stored.digest == sales.digest != replace(stored, partitions=stored.partitions[1:]).digest


def test_workers_project_and_search_stored_transactions(lines, cluster_client, tmp_path):
    sales = huodist.read(lines, customer="buyer", threads=1)
    with open_runner(client=cluster_client) as runner, in_shards(SHARDS):
        stored = in_partitions(sales, 5, stored=True, runner=runner)
        found = huodist.mine(stored, **ASKED, details=True, client=cluster_client)
        huodist.convert(stored, f"{tmp_path}/clean/", client=cluster_client)
    assert len(huodist.mine(tmp_path / "clean", **ASKED)) == len(found)
    assert found.to_arrow().equals(huodist.mine(sales, **ASKED, details=True).to_arrow())


class Tasks(Watcher):
    """Notes the tasks of each phase, and interrupts the search after some."""

    def __init__(self, most=None):
        self.phases, self.most = [], most

    def task_done(self, phase, task, seconds, followers):
        self.phases.append(phase)
        if self.phases.count("search") == self.most:
            raise KeyboardInterrupt


@pytest.mark.parametrize("later", [SPLIT, replace(SPLIT, label=300, shard=300)], ids=["as much memory", "less"])
def test_a_job_in_shards_resumes(lines, tmp_path, later):
    sales = huodist.read(lines, threads=1)
    options = ASKED | {"threads": 1, "resume": True, "scratch": tmp_path}
    with laid_out(sales, (4, True, SPLIT)) as data:
        with watching(whole := Tasks()):
            huodist.mine(data, **options, output=f"{tmp_path}/whole/")
        with watching(Tasks(whole.phases.count("search") - 2)), pytest.raises(KeyboardInterrupt):
            huodist.mine(data, **options, output=f"{tmp_path}/job/")
        with in_shards(later), watching(rest := Tasks()):
            found = huodist.mine(data, **options, output=f"{tmp_path}/job/")
    assert same_rows(found, huodist.mine(sales, **ASKED))
    assert (rest.phases.count("search") == 2) == (later == SPLIT)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["job", "whole"]


def test_a_job_of_rules_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("huodist.analyses.rules.derivation._LEAST_WORK", 100)
    sales, asked = huodist.read(huodist.generate("T6I3D1K", items=60)), {"min_support": 8, "min_confidence": 0.5}
    with watching(Tasks(6)), pytest.raises(KeyboardInterrupt):
        huodist.rules(sales, **asked, output=f"{tmp_path}/job/", threads=1)
    written = {file: file.stat().st_ino for file in tmp_path.glob("job/part-*")}
    with pytest.raises(huodist.InputError, match="in --min-confidence"):
        huodist.rules(sales, min_support=8, min_confidence=0.6, output=f"{tmp_path}/job/", resume=True)
    found = huodist.rules(sales, **asked, output=f"{tmp_path}/job/", resume=True, threads=2)
    assert same_rows(found, huodist.rules(sales, **asked))
    assert written and all(file.stat().st_ino == inode for file, inode in written.items())


@pytest.mark.parametrize("function", [huodist.count, huodist.count_rules])
def test_no_keyword_is_dropped_in_silence(function):
    with pytest.raises(TypeError, match="min_suport"):
        function([["a"]], min_support=1, min_suport=2)
