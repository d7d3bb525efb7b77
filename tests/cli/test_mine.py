"""`huodist mine` as a process."""

import signal
import subprocess
import sys

import oracle
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from processes import until

import huodist

HUODIST = [sys.executable, "-m", "huodist"]


@pytest.fixture
def run(tmp_path):
    lines = [
        {"transaction": number, "item": item, "utility": utility}
        for number, basket in enumerate(oracle.PAPER)
        for item, utility in basket.items()
    ]
    pq.write_table(pa.Table.from_pylist(lines), tmp_path / "paper.parquet")
    return lambda line: subprocess.run([*HUODIST, "mine", *line.split()], cwd=tmp_path, capture_output=True, text=True)


def test_a_pipe_gets_the_rows_and_standard_error_the_summary(run):
    done = run("paper.parquet --min-support 30% --min-occupancy 0.3")
    assert done.returncode == 0
    assert done.stdout.splitlines()[0] == "items,support,occupancy"
    assert len(done.stdout.splitlines()) == 1 + 8
    assert "10 transactions" in done.stderr


def test_count_prints_only_the_number_on_worker_processes(run):
    assert run("paper.parquet --min-support 3 --min-occupancy 30% --count --workers 2").stdout == "8\n"


def test_no_pattern_is_a_success_with_the_usual_columns_and_a_hint(run, tmp_path):
    done = run("paper.parquet --min-support 9 -o none.parquet")
    assert (done.returncode, "--min-support" in done.stderr) == (0, True)
    assert pq.read_table(tmp_path / "none.parquet").to_pydict() == {"items": [], "support": [], "occupancy": []}


def test_a_file_with_no_rows_gives_an_empty_result(run, tmp_path):
    pq.write_table(pq.read_table(tmp_path / "paper.parquet").slice(0, 0), tmp_path / "empty.parquet")
    done = run("empty.parquet --min-support 1%")
    assert (done.returncode, done.stdout) == (0, "items,support,occupancy\n")


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("cut.parquet --min-support 3", 2, "cut.parquet"),
        ("paper.parquet --item sku --min-support 3", 2, "sku"),
        ("missing.parquet --min-support 3 --min-occupancy 30", 2, "Did you mean 30%?"),
        ("cut.parquet --min-support 3 -o paper.parquet/out.csv", 2, "paper.parquet/out.csv"),
        ("paper.parquet --min-support 3 -o paper.parquet", 2, "input"),
        ("paper.parquet --min-suport 3", 2, "--min-support"),
        ("paper.parquet --min-support 1 --max-patterns 5", 1, "--max-patterns"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(run, tmp_path, line, code, message):
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "paper.parquet").read_bytes()[:-40])
    done = run(line)
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_with_no_flags_at_all_the_message_has_a_command_that_works(run, tmp_path):
    table = pq.read_table(tmp_path / "paper.parquet").rename_columns(["InvoiceNo", "StockCode", "Sales"])
    pq.write_table(table, tmp_path / "export.parquet")
    refused = run("export.parquet")
    assert (refused.returncode, "InvoiceNo, StockCode, Sales" in refused.stderr) == (2, True)
    done = run(refused.stderr.splitlines()[-1].strip().removeprefix("huodist mine"))
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 1 + 20)
    assert "--min-support is missing" in run("paper.parquet").stderr


def test_ctrl_c_stops_an_endless_search_and_leaves_no_file(tmp_path):
    huodist.generate("A60V2D2K", output=tmp_path / "dense.parquet")
    line = "mine dense.parquet --min-support 20 --min-occupancy 0.01 --maximal --threads 2 -o out.parquet"
    with subprocess.Popen([*HUODIST, *line.split()], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        until(lambda: psutil.Process(process.pid).cpu_times().user > 2.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert "Traceback" not in process.stderr.read()
    assert [file.name for file in tmp_path.iterdir()] == ["dense.parquet"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("line", ["mine paper.parquet --min-support 1 --count", "describe paper.parquet"])
def test_text_that_fills_the_disk_ends_with_a_message(run, tmp_path, line):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run([*HUODIST, *line.split()], cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("huodist: Can't write to standard output: No space left")


@pytest.mark.parametrize(("closed", "kept"), [(">&-", "stderr"), ("2>&-", "stdout")])
def test_a_closed_stream_leaves_the_other_as_it_is(run, tmp_path, closed, kept):
    line = "paper.parquet --min-support 3 --min-occupancy 0.3"
    command = ["sh", "-c", f'"$@" {closed}', "sh", *HUODIST, "mine", *line.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0
    assert getattr(done, kept).splitlines()[:2] == getattr(run(line), kept).splitlines()[:2] != []


def test_the_summary_says_that_returns_need_the_customer_if_they_do(run, tmp_path):
    (tmp_path / "sales.csv").write_text("transaction,item,quantity,customer\n1,tea,1,ann\n2,tea,1,bob\n3,tea,-1,bob\n")
    unmatched, matched = (run(f"sales.csv --min-support 1 {flags}").stderr for flags in ("", "--customer customer"))
    assert "1 return that can't be matched without a customer" in unmatched
    assert "name it with --customer, and give --time." in unmatched
    assert "1 return matched with a sale" in matched
    assert "--customer" not in matched
