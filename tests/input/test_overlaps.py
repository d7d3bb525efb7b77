"""Files that repeat each other, and files that only share transactions."""

import random

import pandas as pd
import pyarrow as pa
import pytest
from contents import baskets_of, bits_of, by_id, left_out

import huodist
from huodist import InputError


def receipts(count, units=2):
    """A till's lines: one for each unit, so that many are identical."""
    draws = random.Random(count)
    return [
        f"{number},{item},{item + 1}\n"
        for number in range(count)
        for item in draws.sample(range(30), draws.randint(1, 5))
        for _ in range(draws.randint(1, units))
    ]


@pytest.fixture
def files(write):
    return lambda *parts: [
        write(f"{number:03}.csv", "transaction,item,utility\n" + "".join(part)) for number, part in enumerate(parts)
    ]


@pytest.mark.parametrize(
    "cuts",
    [[(0, None), (0, None)], [(0, 300), (200, None)], [(0, 301), (102, 403), (204, None)], [(0, None), (90, 130)]],
)
def test_exports_that_overlap_are_refused_or_dropped_or_summed(files, cuts):
    lines = receipts(120)
    expected = bits_of(huodist.read(files(lines)))
    paths = files(*(lines[slice(*cut)] for cut in cuts))
    with pytest.raises(
        InputError, match=r"00\d\.csv and .*00\d\.csv hold the same.*--duplicates drop.*--duplicates sum"
    ):
        huodist.read(paths)
    for order in (paths, paths[::-1]):
        dropped = huodist.read(order, duplicates="drop")
        assert bits_of(dropped) == expected
        assert left_out(dropped, "another file")[0] == dropped.origin.lines - len(lines)
    total = sum(int(line.split(",")[2]) for cut in cuts for line in lines[slice(*cut)])
    assert huodist.read(paths, duplicates="sum").amounts.total == total


@pytest.mark.parametrize("count", [2, 3, 70])
@pytest.mark.parametrize("units", [2, 8])
@pytest.mark.parametrize("shuffled", [False, True])
def test_lines_that_are_only_spread_over_files_are_no_overlap(files, count, units, shuffled):
    lines = receipts(150, units)
    expected = bits_of(huodist.read(files(lines)))
    if shuffled:
        random.Random(0).shuffle(lines)
    paths = files(*(lines[at * len(lines) // count : (at + 1) * len(lines) // count] for at in range(count)))
    assert bits_of(huodist.read(paths)) == expected
    if shuffled:
        assert bits_of(huodist.read(paths, duplicates="drop")) == expected


def test_a_cut_between_two_identical_lines_is_no_overlap(files):
    assert by_id(huodist.read(files(["1,a,1\n", "2,b,2\n"], ["2,b,2\n", "3,a,1\n"])))[2] == {"b": 4}


def test_a_copy_of_a_file_of_one_line_is_an_overlap(files):
    with pytest.raises(InputError, match="--duplicates"):
        huodist.read(files(["1,a,1\n"], ["1,a,1\n"]))


def test_a_copy_of_a_file_of_baskets_is_an_overlap_and_equal_baskets_are_none(write):
    texts = {"a.txt": "1 2\n3\n", "a (1).txt": "1 2\n3\n", "b.txt": "1\n2 3\n", "c.txt": "1 2\n"}
    paths = [write(name, text) for name, text in texts.items()]
    with pytest.raises(InputError, match=r"a\.txt and .*a \(1\)\.txt hold the same lines for 2 transactions"):
        huodist.read(paths)
    assert baskets_of(huodist.read(paths, duplicates="drop")) == baskets_of(huodist.read([paths[0], *paths[2:]]))


def test_frames_can_overlap_too():
    frame = pa.table({"transaction": [1, 1, 2], "item": [1, 2, 1]})
    with pytest.raises(InputError, match="Two of the inputs"):
        huodist.read([frame, frame])
    assert by_id(huodist.read([frame, frame], duplicates="drop")) == by_id(huodist.read(frame))


@pytest.mark.parametrize("every", [1, 40])
def test_corrected_prices_overlap_and_only_the_latest_count(files, every):
    lines = receipts(120)
    corrected = [line if at % every else line.replace("\n", ".5\n") for at, line in enumerate(lines)]
    expected = bits_of(huodist.read(files(corrected)))
    paths = files(lines, corrected)
    for duplicates in (None, "drop"):
        with pytest.raises(InputError, match=r"Give --duplicates latest .*, here .*001\.csv, or --duplicates sum"):
            huodist.read(paths, duplicates=duplicates)
    latest = huodist.read(paths, duplicates="latest")
    assert bits_of(latest) == bits_of(huodist.read(paths[0].parent, duplicates="latest")) == expected
    assert left_out(latest, "a later file")[0] == len(lines)
    assert by_id(huodist.read(paths[::-1], duplicates="latest")) == by_id(huodist.read(paths[0]))


@pytest.mark.parametrize("duplicates", [None, "drop"])
def test_latest_is_not_advised_where_it_would_lose_lines(files, duplicates):
    paths = files(["1,a,1\n", "2,a,1\n"], ["2,b,2\n", "3,a,1\n"], ["2,b,3\n", "3,a,2\n"])
    with pytest.raises(InputError, match=r"Leave the outdated lines of .*001\.csv out"):
        huodist.read(paths, duplicates=duplicates)
    assert by_id(huodist.read(paths[::2])) == {1: {"a": 1}, 2: {"a": 1, "b": 3}, 3: {"a": 2}}


def test_latest_is_not_advised_where_stores_reuse_ids():
    tables = [
        pa.table({"transaction": [1, 2], "item": ["a", "b"], "utility": [value] * 2, "store": [store] * 2})
        for store, value in [("A", 1), ("B", 1), ("B", 2)]
    ]
    with pytest.raises(InputError, match="Leave the outdated lines"):
        huodist.read(tables, per="store")


def test_a_version_with_only_invalid_lines_still_replaces_the_older_one(files):
    data = huodist.read(
        files(["1,a,1\n", "2,a,1\n"], ["1,a,x\n", "2,a,2\n", "2,b,\n"]), duplicates="latest", skip_invalid=True
    )
    assert (by_id(data), left_out(data, "unreadable")[0], data.origin.cut_baskets) == ({2: {"a": 2}}, 2, 0)


@pytest.mark.parametrize("price", [3, 4])
def test_a_repeated_return_that_is_ruled_out_cancels_once(price):
    def lines(ids, quantities, price, month):
        columns = {"transaction": ids, "item": ["mug", "tea"], "quantity": quantities, "price": [price] * 2}
        return pa.table(columns | {"who": ["A"] * 2, "month": [month] * 2})

    tables = [lines([1, 1], [10, 1], 3, 3), lines([2, 3], [-4, 1], 3, 4), lines([2, 3], [-4, 1], price, 4)]
    assert by_id(huodist.read(tables, customer="who", where="month = 3")) == {1: {"mug": 18, "tea": 3}}


def test_drop_is_refused_where_an_item_was_exchanged(files):
    same = ["1,a,1\n", "2,b,2\n", "3,a,1\n"]
    paths = files([*same, "3,old,4\n"], [*same, "3,new,4\n"])
    with pytest.raises(
        InputError, match="If a later file corrects them and holds them whole, give --duplicates latest"
    ):
        huodist.read(paths)
    with pytest.raises(InputError, match="different versions of 1 transaction,"):
        huodist.read(paths, duplicates="drop")
    assert huodist.read(paths, duplicates="latest").item_ids.to_pylist() == ["a", "b", "new"]


def test_the_latest_version_brings_its_customer_and_its_time():
    old = pa.table({"transaction": [1, 2], "item": [["a"], ["b"]], "who": ["A", "B"], "at": ["2024-03-01"] * 2})
    new = pa.table({"transaction": [1, 2], "item": [["c"], []], "who": ["B", "A"], "at": ["2024-03-02"] * 2})
    latest = huodist.read([old, new], customer="who", time="at", duplicates="latest")
    assert by_id(latest) == {1: {"c": 1}, 2: {}}
    assert latest.digest == huodist.read(new, customer="who", time="at").digest
    assert latest.whole().customers.tolist() == [1, 0]
    assert latest.whole().times.tolist() == huodist.read(new, time="at").whole().times.tolist()


def test_a_file_of_returns_does_not_overlap_its_sales():
    sales = pa.table({"transaction": [1, 2, 3], "item": ["a", "b", "a"], "quantity": [3, 2, 1]})
    returns = pa.table({"transaction": [1, 2], "item": ["a", "b"], "quantity": [-1, -1]})
    assert by_id(huodist.read([sales, returns])) == {1: {"a": 2}, 2: {"b": 1}, 3: {"a": 1}}


def test_of_copies_of_a_file_of_baskets_the_latest_counts(write):
    paths = [write(name, text) for name, text in {"a.txt": "1 2\n3\n", "b.txt": "4\n", "c.txt": "1 2\n3\n"}.items()]
    assert baskets_of(huodist.read(paths, duplicates="latest")) == baskets_of(huodist.read(paths[1:]))


def test_the_latest_sheet_is_the_last_that_is_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "sales.xlsx") as book:
        for sheet, value in {"March": 5, "Corrections": 4}.items():
            pd.DataFrame({"transaction": [1], "item": "a", "utility": value}).to_excel(book, sheet_name=sheet)
    assert by_id(huodist.read(path, sheet=["March", "Corrections"], duplicates="latest")) == {1: {"a": 4}}
