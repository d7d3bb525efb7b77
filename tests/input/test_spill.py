"""Lines that go through scratch space give the transactions that they give in memory."""

import random
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import dask.dataframe
import layouts
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import huodist
from huodist import InputError
from huodist.input.grouping import spilling as capacity
from huodist.input.grouping import stored_ranges
from huodist.input.grouping.drafts import Finishing, Grouping
from huodist.input.readers import frames
from huodist.runtime.progress import Watcher, watching

SPELLINGS = {
    "integers": int,
    "far apart": lambda number: number * 10**15 - 10**16,
    "text": "receipt {}".format,
    "a word among numbers": lambda number: f"C{number}" if number == 23 else str(number),
    "two series": lambda number: f"{'C' if number % 5 == 3 else 'R'}{number:02}",
    "floats among numbers": lambda number: f"{number}.0" if number % 7 == 3 else str(number),
}
OPTIONS = {
    "customer": "who",
    "time": "at",
    "per": "shop",
    "level": "kind",
    "name": "label",
    "min_basket_items": 2,
    "returns": "ignore",
    "where": "item != 3",
    "transaction": ["shop", "at:date", "transaction"],
    "no_values": True,
    "focus": "quantity > 1",
}


class Tasks(Watcher):
    def __init__(self):
        self.done = Counter()

    def task_done(self, phase, task, seconds, followers):
        self.done[phase] += 1


@pytest.fixture
def spilling(monkeypatch):
    """Makes the reads in a block spill after so many bytes, into ranges of so many lines."""

    def use(patch, room=0, lines=12):
        for owner, name, limit in layouts.small_limits(room, lines):
            patch.setattr(owner, name, limit)

    def read(source, room=0, lines=12, **options):
        with monkeypatch.context() as patch:
            use(patch, room, lines)
            return huodist.read(source, **options)

    read.use = use
    return read


def everything(data):
    whole = data.whole()
    arrays = [whole.offsets, whole.items, whole.values, whole.unlisted, whole.customers, whole.segments, whole.times]
    labels = (whole.ids, data.item_ids, data.names, data.customer_ids, data.segment_ids)
    counted = [(part.reason, part.count, part.value and round(part.value, 6)) for part in data.origin.left_out]
    return (
        [None if array is None else (array.dtype, array.tobytes()) for array in arrays],
        [None if ids is None else (ids.type, ids.to_pylist()) for ids in labels],
        (data.decimals, data.digest, counted, replace(data.origin, left_out=(), kept=()), len(data.origin.kept)),
    )


def shop(draws, spell=int, returns=True, unlisted=True, price=lambda cents: cents / 100):
    lines = []
    for number in range(30):
        who, at = draws.choice([None, "A", "B", "C"]), datetime(2024, 3, 1) + timedelta(hours=draws.randrange(99))
        for _ in range(draws.randint(1, 6)):
            item = draws.choice([*range(8), *[None] * unlisted])
            lines.append({
                "transaction": spell(number), "item": item, "quantity": draws.randint(-2 if returns else 1, 4),
                "price": price(draws.choice([100, 250, 1999])), "who": who, "at": at, "shop": f"S{number // 11}",
                "kind": f"K{item % 3}" if item else None, "label": draws.choice(["x", "y"]),
            })  # fmt: skip
    return lines


def written(folder, lines, count, ending="parquet"):
    paths = [folder / f"{number:02}.{ending}" for number in range(count)]
    for number, path in enumerate(paths):
        part = pa.Table.from_pylist(lines)[number * len(lines) // count : (number + 1) * len(lines) // count]
        (pq.write_table if ending == "parquet" else pa.csv.write_csv)(part, path)
    return paths


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.integers(0, 99),
    st.sampled_from(list(SPELLINGS)),
    st.sets(st.sampled_from(list(OPTIONS))),
    st.tuples(st.booleans(), st.booleans(), st.booleans(), st.booleans()),
    st.sampled_from([(1, "parquet"), (14, "parquet"), (9, "csv")]),
)
def test_spilled_lines_give_the_same_bits(spilling, tmp_path, seed, spelling, names, traits, files):
    (returns, unlisted, shuffled, decimal), draws = traits, random.Random(seed)
    lines = shop(draws, SPELLINGS[spelling], returns, unlisted, lambda cents: cents / (100 if decimal else 7))
    if shuffled:
        draws.shuffle(lines)
    paths, options = written(tmp_path, lines, *files), {name: OPTIONS[name] for name in names}
    spilled = spilling(paths, room=draws.choice([0, 2000]), lines=25, **options)
    assert spilled.entries_to_load
    assert everything(spilled) == everything(huodist.read(paths, **options))


@pytest.mark.parametrize("options", [{"customer": "who", "level": "kind"}, {"focus": "quantity > 1"}])
def test_credit_notes_with_ids_of_their_own_need_no_sorting(spilling, tmp_path, options):
    paths = written(tmp_path, shop(random.Random(0), SPELLINGS["two series"]), 5)
    with watching(tasks := Tasks()):
        spilled = spilling(paths, lines=40, **options)
    assert tasks.done["group"] > 1 and not tasks.done["sort"]
    assert everything(spilled) == everything(huodist.read(paths, **options))


@pytest.mark.parametrize("shuffled", [False, True])
def test_workers_read_and_group_and_give_the_same_bits(spilling, tmp_path, cluster_client, shuffled):
    lines = shop(draws := random.Random(0), SPELLINGS["a word among numbers"])
    if shuffled:
        draws.shuffle(lines)
    paths, options = (
        written(tmp_path, lines, 5, "csv"),
        {"customer": "who", "time": "at", "level": "kind", "per": "shop"},
    )
    spilled = spilling(paths, lines=30, client=cluster_client, scratch=tmp_path, **options)
    assert len(spilled.partitions) > 2
    assert everything(spilled) == everything(huodist.read(paths, **options))


def test_rows_that_are_transactions_keep_their_numbers_and_empty_ones_stay(spilling, tmp_path):
    draws = random.Random(0)
    for number in range(6):
        baskets = [draws.choice([None, [], draws.sample(range(9), 3)]) for _ in range(20)]
        pq.write_table(pa.table({"item": baskets, "shop": draws.choices("ab", k=20)}), tmp_path / f"{number}.parquet")
    for options in ({}, {"per": "shop"}):
        assert everything(spilling(tmp_path, lines=30, **options)) == everything(huodist.read(tmp_path, **options))


def test_overlaps_and_subtotals_are_found_across_ranges(spilling, write):
    lines = [f"{number},{item},{value}\n" for number in range(30) for item, value in (("a", 1), ("b", 2), ("", 3))]
    paths = [write(f"{at}.csv", "transaction,item,utility\n" + "".join(lines[at : at + 60])) for at in (0, 30)]
    with pytest.raises(InputError, match="the same lines for 10 transactions"):
        spilling(paths)
    dropped = spilling(paths, duplicates="drop")
    assert (dropped.amounts.total, dropped.whole().unlisted) == (90, None)
    assert everything(dropped) == everything(huodist.read(paths, duplicates="drop"))


@pytest.mark.parametrize("seed", range(2))
def test_a_corrected_export_is_the_same_in_every_layout(spilling, tmp_path, cluster_client, seed):
    draws = random.Random(seed)
    old = shop(draws)
    new = [line | {"price": line["price"] + 1, "who": "D"} for line in old if 8 <= line["transaction"] < 25]
    right = new + [line for line in old if not 8 <= line["transaction"] < 25]
    for name, lines in {"old": old, "new": new, "right": right}.items():
        pq.write_table(
            pa.Table.from_pylist(draws.sample(lines, len(lines)) if seed else lines), tmp_path / f"{name}.pq"
        )
    paths, options = [tmp_path / "old.pq", tmp_path / "new.pq"], {"time": "at", "per": "shop"}
    expected = everything(huodist.read(tmp_path / "right.pq", **options))[:2]
    errors = set()
    for read in (huodist.read, spilling, partial(spilling, client=cluster_client)):
        assert everything(read(paths, duplicates="latest", **options))[:2] == expected
        for duplicates in (None, "drop"):
            with pytest.raises(InputError, match="Give --duplicates latest") as refusal:
                read(paths, duplicates=duplicates, **options)
            errors.add(str(refusal.value))
    assert len(errors) == 2


@pytest.mark.parametrize("options", [{"per": "shop"}, {"per": "kind"}, {"where": "shop = S0"}, {"where": "price < 5"}])
@pytest.mark.parametrize("returns", [False, True])
def test_the_latest_version_counts_whatever_is_chosen_from_it(spilling, tmp_path, monkeypatch, options, returns):
    monkeypatch.setattr("huodist.input.reading._LARGE", 0)  # so that row groups could be skipped
    old, others = (shop(random.Random(seed), returns=returns) for seed in (0, 1))
    new = [line | {"shop": "S2"} for line in others if 5 <= line["transaction"] < 15]
    right = new + [line for line in old if not 5 <= line["transaction"] < 15]
    for name, lines in {"old": old, "new": new, "right": right}.items():
        pq.write_table(pa.Table.from_pylist(lines), tmp_path / f"{name}.pq")
    paths, expected = [tmp_path / "old.pq", tmp_path / "new.pq"], huodist.read(tmp_path / "right.pq", **options)
    for read in (huodist.read, partial(spilling, lines=8)):
        assert everything(read(paths, duplicates="latest", **options))[:2] == everything(expected)[:2]


@pytest.mark.parametrize(("longest", "decimals"), [(2, 0), (10, None)])
def test_huge_amounts_are_exact_if_no_transaction_has_many(spilling, longest, decimals):
    lines = pa.table({"transaction": [0] * longest + [*range(1, 50)], "item": range(longest + 49)})
    lines = lines.append_column("utility", pa.array([10**15] * len(lines)))
    assert spilling(lines).decimals == huodist.read(lines).decimals == decimals


def test_only_partitions_stay_in_scratch_and_an_error_leaves_nothing(spilling, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    paths = written(tmp_path, shop(random.Random(0)), 3)
    data = spilling(paths, scratch=scratch)
    assert {file.parent.name for file in scratch.glob("*/read-*/**/*") if file.is_file()} == {"partitions"}
    del data
    with pytest.raises(InputError, match="two customers") as caught:
        spilling(paths, scratch=scratch, customer="label")
    assert caught.value
    assert not list(scratch.iterdir())


def test_nothing_is_left_of_lines_that_are_all_ruled_out(spilling, tmp_path):
    assert len(spilling(written(tmp_path, shop(random.Random(0)), 2), where="item = 99", per="shop")) == 0


@pytest.mark.parametrize("note", ["plain", "on\nseveral\n1,2,3\nlines" * 3])
def test_workers_read_one_text_file_in_parts_unless_a_cut_falls_within_quotes(spilling, write, cluster_client, note):
    rows = "".join(f'{number // 3},{number % 7},{number},"{note}"\r\n' for number in range(150))
    path = write("sales.csv", "Sales\r\n\r\ntransaction,item,utility,note\r\n" + rows)
    with watching(tasks := Tasks()):
        spilled = spilling(path, lines=30, client=cluster_client)
    assert everything(spilled) == everything(huodist.read(path))
    assert tasks.done["read"] > 2 or note != "plain"
    path.write_bytes(path.read_bytes().replace(b",140,", b",x,"))
    with pytest.raises(InputError, match="row 144, column utility"):
        spilling(path, lines=30, client=cluster_client)


@pytest.mark.parametrize("workers", [False, True])
def test_a_dask_frame_is_read_a_partition_at_a_time(spilling, cluster_client, workers):
    lines = pd.DataFrame(shop(random.Random(1)) * 2)
    frame = dask.dataframe.from_pandas(lines, npartitions=2).shuffle("item")
    where = {"client": cluster_client} if workers else {"threads": 2}
    spilled = spilling(frame, lines=100, customer="who", **where)
    assert spilled.entries_to_load
    assert everything(spilled) == everything(huodist.read(lines, customer="who"))
    lines.loc[len(lines) - 1, "price"] = None
    with pytest.raises(InputError, match=f"the table, partition 2, row {len(lines) // 2}, column price"):
        huodist.read(dask.dataframe.from_pandas(lines, npartitions=2), **where)


@pytest.mark.parametrize(("owner", "step"), [(Grouping, "draft"), (Finishing, "finish")])
def test_a_resumed_job_repeats_no_finished_task(spilling, monkeypatch, tmp_path, owner, step):
    lines = shop(draws := random.Random(2))
    draws.shuffle(lines)
    paths, original, calls = written(tmp_path, lines, 8), getattr(owner, step), []
    options = {"by": "support", "min_support": 2, "threads": 1}
    expected = huodist.mine(paths, **options).to_arrow()

    def interrupted(*arguments):
        calls.append(step)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return original(*arguments)

    spilling.use(monkeypatch, lines=25)
    monkeypatch.setattr(owner, step, interrupted)
    options |= {"output": f"{tmp_path}/found/", "scratch": tmp_path}
    with watching(first := Tasks()), pytest.raises(KeyboardInterrupt):
        huodist.mine(paths, **options)
    with watching(second := Tasks()):
        found = huodist.mine(paths, resume=True, **options)
    assert (first.done["read"], second.done["read"], len(calls)) == (8, 0, second.done["finish"] + 1)
    assert sorted(found.to_arrow().to_pylist(), key=str) == sorted(expected.to_pylist(), key=str)
    assert not list(tmp_path.glob("huodist-scratch-*"))


def test_a_task_that_runs_twice_changes_nothing(spilling, monkeypatch, tmp_path):
    def twice(shared, batch, stop):
        once(shared, batch, stop)
        return once(shared, batch, stop)

    lines, once = shop(draws := random.Random(3)), stored_ranges._once
    draws.shuffle(lines)
    paths = written(tmp_path, lines, 4)
    monkeypatch.setattr(stored_ranges, "_once", twice)
    assert everything(spilling(paths, lines=30, customer="who")) == everything(huodist.read(paths, customer="who"))


def test_a_cluster_with_no_shared_scratch_says_so_first(monkeypatch, tmp_path, cluster_client, spilling):
    paths, remarks = written(tmp_path, shop(random.Random(0)), 2), []
    monkeypatch.setattr("huodist.runtime.storage.scratch.worker_without", lambda runner, folder: "tcp://elsewhere")
    monkeypatch.setattr(capacity, "MANY_LINES", 10)
    monkeypatch.setattr(Watcher, "remark", lambda self, text: remarks.append(text))
    assert not huodist.read(paths, client=cluster_client).entries_to_load
    assert ["--scratch" in remark for remark in remarks] == [True]
    with watching(tasks := Tasks()), pytest.raises(InputError, match="doesn't see the scratch folder"):
        spilling(paths, client=cluster_client)
    assert not tasks.done


def test_with_no_shared_scratch_lines_that_outgrow_the_driver_are_refused_early(
    monkeypatch, tmp_path, cluster_client, spilling
):
    shops = enumerate(shop(random.Random(seed)) for seed in range(4))
    lines = [line | {"transaction": line["transaction"] + 30 * at} for at, own in shops for line in own]
    paths = written(tmp_path, lines, 12)
    monkeypatch.setattr("huodist.runtime.storage.scratch.worker_without", lambda runner, folder: "tcp://elsewhere")
    asked = {"client": cluster_client, "room": 12 * len(lines)}
    few = {"where": "transaction < 3", "returns": "ignore"}  # matching returns would need all the lines
    assert everything(spilling(paths, **few, **asked)) == everything(huodist.read(paths, **few))
    with watching(tasks := Tasks()), pytest.raises(InputError, match="doesn't see the scratch folder"):
        spilling(paths, where="item != 99", **asked)
    assert tasks.done["read"] < 12


def test_an_error_after_the_read_frees_the_scratch_unless_the_caller_has_the_data(spilling, monkeypatch, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    paths, asked = written(tmp_path, shop(random.Random(0)), 2), {"by": "support", "min_support": 1}
    spilling.use(monkeypatch)
    for output in (None, f"{tmp_path}/found/"):
        with pytest.raises(InputError, match="no item") as caught:
            huodist.mine(paths, include="nothing", scratch=scratch, output=output, **asked)
        assert caught.value and not list(scratch.iterdir())
    data = huodist.read(paths, scratch=scratch)
    with pytest.raises(InputError, match="no item"):
        huodist.mine(data, include="nothing", **asked)
    assert len(huodist.mine(data, **asked))


@pytest.mark.parametrize("query", [pyarrow.dataset.dataset, pl.scan_parquet])
def test_a_query_is_read_a_block_at_a_time(spilling, monkeypatch, tmp_path, query):
    lines = pa.table({"transaction": [at // 3 for at in range(90)], "item": [at % 7 for at in range(90)]})
    for start in range(0, 90, 10):
        pq.write_table(lines[start : start + 10], tmp_path / f"{start:02}.parquet")
    expected, held, blocks = everything(huodist.read(lines)), [], frames._blocks
    monkeypatch.setattr(frames, "BLOCK_ROWS", 30)
    monkeypatch.setattr(frames, "_blocks", lambda *given: held.append(len(given[1])) or blocks(*given))
    assert everything(spilling(query(tmp_path))) == expected
    assert 0 < max(held[:3]) <= 30  # a sample of the first rows comes later
