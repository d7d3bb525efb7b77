"""A command that we print runs as printed, and is harmless text in a terminal, whatever the ids and paths hold."""

import random
import shlex
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq

from huodist.model.text import shell_line


def test_a_shell_gives_back_each_word():
    draw = random.Random(1)
    alphabet = "ab1f '\"\\$`!*;#~-é\n\r\t\x1b\x07\x7f\x85\xa0\u2028\u202e\udcff"
    words = ["".join(draw.choices(alphabet, k=draw.randrange(6))) for _ in range(2000)]
    line = shell_line(words)
    assert line.isprintable()
    echoed = subprocess.run(["bash", "-c", rf"printf '%s\0' {line}"], capture_output=True, check=True).stdout
    assert echoed.decode(errors="surrogateescape").split("\0")[:-1] == words


def test_the_command_of_bundles_gives_its_rows(tmp_path):
    odd, path = "gift\nwrap\x1b[31m's", "sales\n1.parquet"
    baskets = [["gin", "tonic", odd]] * 30 + [["bread", "milk"], ["bread", "eggs"], ["eggs", "milk"], ["gin"]] * 50
    baskets += [["bread", "milk", "eggs"]] * 200  # chance is judged among baskets of the same size
    pq.write_table(pa.table({"item": baskets + [["bread"], ["milk"], ["eggs"]] * 200}), tmp_path / path)
    program = [sys.executable, "-m", "huodist"]
    first = subprocess.run([*program, "bundles", path, "--exclude", odd], cwd=tmp_path, capture_output=True, text=True)
    command = first.stderr.splitlines()[-1].strip()
    assert command.startswith("huodist mine ")
    assert command.isprintable()
    script = shlex.join(program) + command.removeprefix("huodist")
    again = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "tonic" in first.stdout
    assert again.stdout == first.stdout
