"""A run that needs less of its input reads and keeps less of it, and says and finds the same."""

import random
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from layouts import in_one_pass, packing, spilling

import huodist
from huodist.cli import huodist as command
from huodist.database.partition import PackedPartition
from huodist.input.grouping.drafts import Grouping
from huodist.input.options import Options, Use
from huodist.input.readers import parquet
from huodist.input.reading import read_transactions
from huodist.runtime.threads import Threads


def sales(seed=0, baskets=120, **changes):
    """Lines in the order of their baskets, some with a repeated item. Each change sets a cell of one line."""
    draws = random.Random(seed)
    lines = [
        {"transaction": 3 * basket, "item": item, "quantity": draws.randint(1, 3), "price": draws.randint(1, 900) / 100}
        for basket in range(baskets)
        for item in draws.choices(range(9), k=draws.randint(1, 6))
    ]
    lines[-9] |= changes
    return pa.Table.from_pylist(lines)


def read(given, **use):
    return read_transactions(given, replace(Options.of(), use=Use(**use)), Threads(2))


def written(folder, *tables):
    for number, table in enumerate(tables):
        pq.write_table(table, folder / f"{number}.parquet", row_group_size=50)
    return folder


ORDERS = {
    "ascending": lambda table: table,
    "shuffled": lambda table: table.take(np.random.default_rng(0).permutation(len(table))),
    "with a late line of an early basket": lambda table: pa.concat_tables([table[:150], table[151:], table[150:151]]),
    "with a return": lambda table: pa.concat_tables([table, sales(transaction=999, quantity=-1)[-9:-8]]),
    "with text ids": lambda table: table.set_column(0, "transaction", table["transaction"].cast(pa.string())),
    "with floats": lambda table: table.set_column(3, "price", pc.divide(table["price"], 7)),
}


@pytest.mark.parametrize("order", ORDERS)
def test_packed_partitions_hold_the_same_transactions(order, tmp_path):
    path = written(tmp_path, ORDERS[order](sales()))
    expected = read(path)
    with packing(40), patch.object(parquet, "BLOCK_ROWS", 25):  # so that blocks end within baskets
        packed = read(path, only_search=True)
    assert len(packed.partitions) > 2 and all(isinstance(part, PackedPartition) for part in packed.partitions)
    assert packed.whole().ids == expected.whole().ids and packed.digest == expected.digest
    assert (packed.amounts, packed.origin) == (expected.amounts, expected.origin)


def test_lines_in_the_order_of_their_baskets_are_grouped_a_range_at_a_time(tmp_path):
    path, draft = written(tmp_path, sales()), patch.object(Grouping, "draft", autospec=True, side_effect=Grouping.draft)
    with packing(40), patch.object(parquet, "BLOCK_ROWS", 25), draft as drafts:
        assert len(read(path, only_search=True)) == 120
    assert drafts.call_count > 5


def outputs(folder, arguments, monkeypatch):
    """What the command prints when it may leave the amounts unread, and when it may not."""
    for few in (0, 10**9):
        monkeypatch.setattr(parquet, "FEW_ROWS", few)
        done = CliRunner().invoke(command, [*arguments.split(), str(folder)])
        yield done.output, str(done.exception)


@pytest.mark.parametrize("search", ["mine --by support", "mine --by support --count", "rules --min-confidence 0.3"])
def test_a_search_by_support_decodes_no_amounts_of_plain_sales(search, tmp_path, monkeypatch):
    folder = written(tmp_path, sales()[:200], sales()[200:])
    with patch.object(parquet, "leaves_to_read", wraps=parquet.leaves_to_read) as asked:
        lean, full = outputs(folder, f"{search} --min-support 9", monkeypatch)
    assert lean == full and "quantity, price" in lean[0]
    assert list(asked.call_args_list[0].args[2]) == ["transaction", "item"]


def test_lines_beyond_memory_are_counted_without_their_amounts(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "FEW_ROWS", 0)
    path, asked = written(tmp_path, sales()[:200], sales()[200:]), {"by": "support", "min_support": 9}
    expected = huodist.count(huodist.read(path), **asked)
    with spilling(60), in_one_pass():
        assert huodist.count(path, **asked) == expected > 0


@pytest.mark.parametrize(
    "change",
    [{"quantity": -1}, {"quantity": 0}, {"item": None}, {"transaction": None}, {"price": None}, {"price": np.inf}],
    ids=str,
)
def test_a_line_that_is_no_plain_sale_is_judged_and_valued_as_ever(change, tmp_path, monkeypatch):
    folder = written(tmp_path, sales()[:200], sales(**change)[200:])
    lean, full = outputs(folder, "mine --by support --min-support 9", monkeypatch)
    assert lean == full and ("worth" in lean[0] or "--skip-invalid" in lean[1])


def test_overlapping_files_get_the_advice_that_fits_their_values(tmp_path, monkeypatch):
    folder = written(tmp_path, table := sales(), table.set_column(3, "price", pc.multiply(table["price"], 2)))
    lean, full = outputs(folder, "mine --by support --min-support 9", monkeypatch)
    assert lean == full and "values differ" in lean[1]


def test_a_result_that_can_be_shown_has_the_values(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "FEW_ROWS", 0)
    path, asked = written(tmp_path, sales()), {"by": "support", "min_support": 9}
    with packing(40):
        shown = str(huodist.mine(path, **asked))
    assert shown == str(huodist.mine(huodist.read(path), **asked))
