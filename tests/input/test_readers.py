import gzip
import io
import json
import os
import sqlite3
import subprocess
import sys
import time
import tracemalloc
import zipfile

import duckdb
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from contents import baskets_of, bits_of, by_id

import huodist
from huodist import InputError

ORDERS = [
    {"id": 1, "at": "2024-03-01T23:30:00-05:00", "lines": [{"sku": "tea", "n": 2}, {"sku": 'a"}],{\\', "n": 1}]},
    {"id": 2, "note": {"any": [1, "thing"]}, "lines": [{"sku": "tea", "n": 2.5}]},
]
COLUMNS = {"transaction": "id", "item": "lines.sku", "quantity": "lines.n"}
EXPECTED = {1: {"tea": 2, 'a"}],{\\': 1}, 2: {"tea": 2.5}}
LINES = "transaction,item\n1,tea\n1,mug\n2,tea\n"
BASKETS = [{"mug": 1, "tea": 1}, {"tea": 1}]


def json_lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


@pytest.fixture(params=[40, 2**20])
def any_block(request, monkeypatch):
    for size in ("_BLOCK", "_HEAD"):
        monkeypatch.setattr(f"huodist.input.readers.json.{size}", request.param)


@pytest.mark.parametrize("dump", [json_lines, json.dumps, lambda records: "\ufeff" + json.dumps(records, indent=2)])
def test_json_reads_alike_as_lines_and_as_an_array(read_text, any_block, dump):
    assert by_id(read_text(dump(ORDERS), "a.json", **COLUMNS)) == EXPECTED
    assert by_id(read_text(gzip.compress(dump(ORDERS).encode()), "a.jsonl.gz", **COLUMNS)) == EXPECTED
    assert baskets_of(read_text(dump([["tea", "mug"], ["tea"]]), "b.json")) == BASKETS
    assert len(read_text(dump([]), "c.json")) == 0


def test_orders_can_lie_within_one_json_object(read_text):
    options = {role: f"orders.{name}" for role, name in COLUMNS.items()}
    assert by_id(read_text(json.dumps({"page": 1, "orders": ORDERS}), "a.json", **options)) == EXPECTED


@pytest.mark.parametrize(
    ("items", "expected"),
    [([7, "A7", None, 8], ["7", "A7", "8"]), (["2024-01-01"], ["2024-01-01"]), ([2**64, 2**64 + 1], None)],
)
def test_json_ids_stay_as_written_whatever_their_types(read_text, any_block, items, expected):
    text = json_lines({"transaction": number, "item": item} for number, item in enumerate(items))
    found = [item for basket in baskets_of(read_text(text, "a.jsonl")) for item in basket]
    assert found == (expected or list(map(str, items)))


@pytest.mark.parametrize("first", [[None, "tea"], [None, None], [None, None, None, "tea", None], []])
def test_a_json_list_can_start_with_null(read_text, any_block, first):
    baskets = [first, [None, None], ["mug", "jam"], [None, "tea", "jam"], ["tea"]]
    expected = [dict.fromkeys(filter(None, basket), 1) for basket in baskets]
    orders = [{"lines": [item and {"sku": item} for item in basket]} for basket in baskets]
    assert list(filter(None, baskets_of(read_text(json_lines(baskets), "a.jsonl")))) == list(filter(None, expected))
    read = read_text(json_lines(orders), "b.jsonl", item="lines.sku")
    assert list(filter(None, baskets_of(read))) == list(filter(None, expected))


def test_a_json_record_can_lack_a_field(read_text, any_block):
    assert by_id(read_text(json_lines(ORDERS), "a.jsonl", **COLUMNS, where="at is null")) == {2: {"tea": 2.5}}


@pytest.mark.parametrize("bad", ['{"item": [1,]}', '{"item": [1]', "oops", '{"item": "x}', "[1]"])
def test_a_bad_json_record_is_named(read_text, bad):
    with pytest.raises(InputError, match=r"a\.jsonl, row 4"):
        read_text('{"item": [1]}\n' * 3 + bad + '\n{"item": [2]}\n', "a.jsonl")


def test_a_json_array_that_is_cut_short_is_refused(read_text):
    with pytest.raises(InputError, match="cut short"):
        read_text('[{"item": [1]}, {"item": [2]}', "a.json")


def test_workers_read_json_and_refuse_another_table(write, tmp_path, cluster_client):
    for number in range(4):
        write(f"{number}.jsonl", json_lines([ORDERS[0] | {"id": number}]))
    assert bits_of(huodist.read(tmp_path, **COLUMNS, client=cluster_client)) == bits_of(
        huodist.read(tmp_path, **COLUMNS)
    )
    write("9.jsonl", '{"id": 9, "town": "York"}')
    with pytest.raises(InputError, match=r"9\.jsonl has no column lines\.sku"):
        huodist.read(tmp_path, **COLUMNS)


def as_parquet(text):
    pd.read_csv(io.StringIO(text)).to_parquet(file := io.BytesIO())
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_a_zip_file_reads_as_a_folder(write, cluster_client):
    files = {"a/1.csv": LINES, "a/2.parquet": as_parquet("transaction,item\n3,jam\n"), "b.csv": "transaction,item\n4,x"}
    path = write("sales.zip", zipped(files | {"__MACOSX/a/._1.csv": b"\xff", "README.txt": "Hello", "a/": ""}))
    assert baskets_of(huodist.read([path, path], client=cluster_client)) == [*BASKETS, {"jam": 1}, {"x": 1}]
    assert baskets_of(huodist.read(path / "a")) == [*BASKETS, {"jam": 1}]
    assert baskets_of(huodist.read(path / "*1.csv")) == BASKETS
    with pytest.raises(InputError, match=r"holds no c\.csv. It has: .*b\.csv"):
        huodist.read(path / "c.csv")


def test_faults_in_a_zip_file_name_the_member(read_text):
    with pytest.raises(InputError, match=r"a\.zip/in\.csv, row 2, column price"):
        read_text(zipped({"in.csv": "transaction,item,price\n1,tea,x\n"}), "a.zip", price="price")
    with pytest.raises(InputError, match=r"Can't read .*b\.zip"):
        read_text(zipped({"in.csv": LINES})[:-30], "b.zip")


def test_standard_input_can_be_any_format(monkeypatch):
    pd.read_csv(io.StringIO(LINES)).to_excel(book := io.BytesIO(), index=False)
    texts = [LINES, "tea mug:2:1 1\ntea:1:1\n", json_lines([{"item": ["tea", "mug"]}, {"item": ["tea"]}])]
    packed = [as_parquet(LINES), book.getvalue(), gzip.compress(LINES.encode()), zipped({"a.csv": LINES})]
    for content in (*map(str.encode, texts), *packed):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        assert baskets_of(huodist.read("-")) == BASKETS, content


@pytest.mark.parametrize("command", ["describe", "bundles", "mine"])
def test_a_pipe_is_copied_to_a_private_scratch_folder_that_a_signal_removes(tmp_path, command):
    run = subprocess.Popen(
        [sys.executable, "-m", "huodist", command, "-", "--scratch", tmp_path], stdin=subprocess.PIPE
    )
    while not (copies := list(tmp_path.glob("*/input/*"))):
        assert run.poll() is None
        time.sleep(0.02)
    assert not any(path.stat().st_mode & 0o077 for path in (copies[0], copies[0].parents[1]))
    run.terminate()
    run.communicate()
    assert not list(tmp_path.iterdir())


def test_a_command_reads_a_pipe_and_leaves_no_copy(tmp_path):
    command = [sys.executable, "-m", "huodist", "convert", "-", "-o", tmp_path / "out.csv"]
    subprocess.run(command, input=LINES.encode(), check=True, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert baskets_of(huodist.read(tmp_path / "out.csv")) == BASKETS
    assert list(tmp_path.iterdir()) == [tmp_path / "out.csv"]


def test_a_shell_can_give_a_pipe_by_name():
    reader, writer = os.pipe()
    os.write(writer, LINES.encode())
    os.close(writer)
    data = huodist.read(f"/dev/fd/{reader}")
    assert baskets_of(data) == BASKETS
    with pytest.raises(huodist.InputError, match="save this one as a file"):
        huodist.evaluate(data, f"/dev/fd/{reader}")
    os.close(reader)


def test_the_lock_file_of_an_open_workbook_is_skipped(write, tmp_path):
    pd.read_csv(io.StringIO(LINES)).to_excel(tmp_path / "sales.xlsx", index=False)
    write("~$sales.xlsx", b"\x05owner")
    assert baskets_of(huodist.read(tmp_path)) == baskets_of(huodist.read(tmp_path / "*.xlsx")) == BASKETS


def test_a_database_or_arff_gets_its_name_and_the_way_in(write, tmp_path):
    for connection in (sqlite3.connect(tmp_path / "a.db"), duckdb.connect(tmp_path / "b.db")):
        connection.execute("create table t (a int)")
        connection.close()
    write("c.bin", b"\0\x01\0\0Standard ACE DB\0\xff")
    write("d.txt", "% notes\n@RELATION shop\n@attribute a {t}\n@data\nt\n")
    ways = {"a.db": "SQLite.*sqlite3 -header", "b.db": "DuckDB.*copy TABLE", "c.bin": "Access.*mdb-export"}
    for name, way in (ways | {"d.txt": "ARFF.*--format attributes"}).items():
        with pytest.raises(InputError, match=f"(?s){name} is .*{way}"):
            huodist.read(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "1 2 -1 3 -1 -2\n3 -1 -2", [{1: 1, 2: 1, 3: 1}, {3: 1}]),
        ("a.txt", "tea\t-1\tmug\t-1\t-2\n", [{"tea": 1, "mug": 1}]),
        ("a.txt", "tea mug\ntea\n", BASKETS),
        ("a.txt", "1 2:3:1 2\n1 85123A:4:1 2\n", [{"1": 1, "2": 2}, {"1": 1, "85123A": 2, None: 1}]),
        ("a.txt", "green tea\tmug, big:9:4\t5\n", [{"green tea": 4, "mug, big": 5}]),
        ("Utility_T.csv", "1\t2:9:4\t5\n2:7:7\n", [{1: 4, 2: 5}, {2: 7}]),
        ("negative", "1 2:5:-4 5\n", [{1: -4, 2: 5}]),
        ("single.csv", "1:5:5\n", [{1: 5}]),
        ("Utility_T.csv", "a:7:7\na\tb:9:4\t5\n", [{"a": 7}, {"a": 4, "b": 5}]),
    ],
)
def test_spmf_and_pami_files_read_as_published(read_text, name, text, expected):
    assert baskets_of(read_text(text, name)) == expected


@pytest.mark.parametrize(
    "text", ["1 2:2:1 1:100\n\n2:1:1:160\n", "1 2|100\n\n2|160\n", "100\t1\t2:2:1\t1\n\n160\t2:1:1\n"]
)
def test_the_time_of_an_spmf_line_is_a_column(read_text, text):
    assert baskets_of(read_text(text, "a.txt")) == [{1: 1, 2: 1}, {2: 1}]
    assert baskets_of(read_text(text, "a.txt", where="time > 100")) == [{2: 1}]


def test_an_spmf_line_without_the_time_that_others_have_is_named(read_text):
    with pytest.raises(InputError, match=r"row 2 .*like the first"):
        read_text("1:1:1:100\n1:1:1\n", "a.txt")


def test_a_skipped_spmf_line_leaves_no_part_of_its_names(read_text):
    assert baskets_of(read_text("a:1:1\nb c:1:1\nd:2:2\n", "a.txt", skip_invalid=True)) == [{"a": 1}, {"d": 2}]


CELLS = np.array([[0, 1, 1], [1, 0, 0]])


@pytest.mark.parametrize(
    "make", [np.array, np.bool_, np.float32, np.asfortranarray, scipy.sparse.csr_matrix, scipy.sparse.coo_array]
)
def test_a_matrix_of_zeros_and_ones_is_one_hot(make):
    assert baskets_of(huodist.read(make(CELLS))) == [{1: 1, 2: 1}, {0: 1}]
    assert baskets_of(huodist.read(make(CELLS), format="onehot", ignore=2)) == [{1: 1}, {0: 1}]


def test_a_matrix_can_come_as_lists_in_parts_or_in_another_byte_order():
    for source in (
        CELLS.tolist(),
        list(CELLS == 1),
        [scipy.sparse.csr_matrix(CELLS[:1]), CELLS[1:]],
        CELLS.astype(">i4"),
    ):
        assert baskets_of(huodist.read(source)) == [{1: 1, 2: 1}, {0: 1}]
    assert baskets_of(huodist.read([[0, 1], [1, 0]])) == [{0: 1, 1: 1}] * 2


def test_other_numbers_in_a_dense_matrix_need_a_format():
    with pytest.raises(InputError, match=r'Row 1 of the matrix holds 3.*format="onehot".*format="baskets"'):
        huodist.read(CELLS * 3)
    assert baskets_of(huodist.read(CELLS * 3, format="onehot")) == [{1: 3, 2: 3}, {0: 3}]
    assert baskets_of(huodist.read(scipy.sparse.csr_array(CELLS * 3))) == [{1: 3, 2: 3}, {0: 3}]
    assert baskets_of(huodist.read(np.array([[4, 5], [5, 6]]), format="baskets")) == [{4: 1, 5: 1}, {5: 1, 6: 1}]


def test_a_sparse_frame_is_never_made_dense():
    matrix = scipy.sparse.eye_array(100_000, 300, dtype=np.int64)
    frame = pd.DataFrame.sparse.from_spmatrix(matrix, columns=[f"i{at}" for at in range(300)])
    frame = frame.assign(bill=np.arange(100_000) + 5, note="x", dense=np.arange(100_000) == 1)
    tracemalloc.start()
    read = huodist.read(frame, format="onehot", transaction="bill", ignore="note", min_basket_items=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert by_id(read) == {at + 5: {f"i{at}": 1} for at in range(300)} | {6: {"i1": 1, "dense": 1}}
