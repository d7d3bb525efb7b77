import os
import pty
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from made_results import ABOUT, generated, patterns

from huodist.cli.show import show
from huodist.results.result import Result


@pytest.fixture
def mining(tmp_path):
    """A command with 65,535 rows, which are more than a pipe holds."""
    (tmp_path / "basket.txt").write_text(" ".join(map(str, range(16))))
    return [sys.executable, "-m", "huodist", "mine", str(tmp_path / "basket.txt"), "--min-support", "1"]


def test_a_pipe_gets_csv_and_the_summary_goes_apart(capfd):
    show(patterns([[1, 2]]))
    out, err = capfd.readouterr()
    assert out == 'items,support,occupancy\n"[1,2]",3,0.9\n'
    assert err.splitlines() == [
        "Read      100 transactions of 7 items, from 420 lines of sales.csv",
        "Columns   transaction=Invoice, item=Code",
        "Left out  12 returns, worth -80.50",
        "Found     1 pattern with a support of at least 3",
    ]


def test_a_written_result_is_not_printed_and_its_address_shows_no_secret(capfd):
    show(patterns([[1, 2]]), "s3://key:hunter2@bucket/out.csv")
    out, err = capfd.readouterr()
    assert (out, "bucket/out.csv" in err, "hunter2" in err) == ("", True, False)


def test_an_empty_result_has_its_columns_and_its_hint(capfd):
    show(Result.of(generated(range(3), rows=0).to_arrow(), replace(ABOUT, find_hint=lambda: "Try --min-support 2.")))
    out, err = capfd.readouterr()
    assert (out, err.splitlines()[-1]) == ("items,support,occupancy\n", "Hint      Try --min-support 2.")


def test_a_closed_pipe_ends_the_command_quietly(mining):
    with subprocess.Popen(mining, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == "items,support,occupancy\n"
        run.stdout.close()
        assert run.stderr.read().splitlines()[-1].startswith("Found")
    assert run.returncode == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_a_redirection_is_a_failure_with_a_message(mining):
    with Path("/dev/full").open("wb") as full:
        run = subprocess.run(mining, stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode == 1
    assert run.stderr.endswith("standard output: No space left on device.\n")


def test_a_terminal_gets_the_table(mining):
    screen, terminal = pty.openpty()
    subprocess.run([*mining, "--top", "1"], stdout=terminal, check=True)
    assert "Bundles" in os.read(screen, 10_000).decode()
    os.close(screen)
    os.close(terminal)
