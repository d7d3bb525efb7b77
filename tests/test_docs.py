"""The examples in the manual run and print what it shows, and its links lead somewhere.

A `text` block shows what the `sh` or `python` block before it prints, unless a heading stands between them. It can
leave out the start and the end of that, and `...` stands for whatever it leaves out in between.
"""

import contextlib
import inspect
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pyte
import pytest

import huodist
from huodist import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS_PAGE = ROOT / "docs" / "reference" / "commands.md"
REFERENCE = [*COMMANDS_PAGE.parent.glob("*.md"), ROOT / "docs" / "research" / "generating.md"]
FUNCTIONS = [name for name in huodist.__all__ if inspect.isfunction(getattr(huodist, name))]
BLOCK_OR_HEADING = re.compile(r"^```(\w*)\n((?s:.*?))^```|^#+ (.*)", re.MULTILINE)
ENVIRONMENT = {
    **os.environ,
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "COLUMNS": "100",
    "TERM": "xterm",
    "PYTHONUTF8": "1",
}


class Example(NamedTuple):
    language: str
    code: str
    shown: str


def examples_of(page):
    blocks = [(language, body) for language, body, _ in BLOCK_OR_HEADING.findall(page.read_text())]
    return [
        Example(language, code, body if kind == "text" else "")
        for (language, code), (kind, body) in zip(blocks, [*blocks[1:], ("", "")], strict=True)
        if language in ("sh", "python")
    ]


def in_a_terminal(script, folder):
    """The exit code of a shell script, and all that it wrote to its terminal."""
    screen, terminal = pty.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(["bash", "-e", "-c", script], cwd=folder, env=ENVIRONMENT, **streams) as shell:
        os.close(terminal)
        written = b""
        with contextlib.suppress(OSError):  # which is how Linux ends a terminal's output
            while piece := os.read(screen, 1 << 16):
                written += piece
    os.close(screen)
    return shell.returncode, written.decode()


def left_on_the_screen(written):
    """The text without its colours, and without the progress bars that were wiped."""
    lines = written.splitlines()
    screen = pyte.Screen(max(map(len, lines), default=0) + 1, len(lines) + 1)
    pyte.Stream(screen).feed(written)
    return "\n".join(line.rstrip() for line in screen.display)


def printed_by(examples, folder):
    """Each example with its output. The shell's run first, and then Python's, which share their variables."""
    for example in (each for each in examples if each.language == "sh"):
        code, written = in_a_terminal(example.code, folder)
        assert code == 0, f"{example.code}\n{left_on_the_screen(written)}"
        yield example, left_on_the_screen(written) if example.shown else ""
    if scripts := [each for each in examples if each.language == "python"]:
        script = "print(end='\\f')\n".join(each.code for each in scripts)
        done = subprocess.run([sys.executable, "-c", script], cwd=folder, env=ENVIRONMENT, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        yield from zip(scripts, done.stdout.decode().split("\f"), strict=True)


def is_excerpt(shown, printed):
    """Whether the words of `shown` are those of whole lines of `printed`, but for `...`."""
    pieces = [r"\s+".join(map(re.escape, piece.split())) for piece in shown.split("...")]
    pattern = r"(?!\S).*?(?<!\S)".join(filter(None, pieces))
    start, end = r"^ *" if pieces[0] else r"(?<!\S)", r" *$" if pieces[-1] else r"(?!\S)"
    return re.search(start + pattern + end, printed, re.MULTILINE | re.DOTALL) is not None


def anchors_of(page):
    headings = [heading for _, _, heading in BLOCK_OR_HEADING.findall(page.read_text())]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.name)
def test_the_examples_run_in_an_empty_folder_and_print_what_is_shown(page, tmp_path):
    for example, printed in printed_by(examples_of(page), tmp_path):
        assert is_excerpt(example.shown, printed) or not example.shown, f"{example.code}\nprinted:\n{printed}"


@pytest.mark.parametrize(
    ("shown", "fits"),
    [
        ("tea 12", True),
        ("Found 3 ...\n...\njam 5", True),
        ("tea 1", False),
        ("Found 3", False),
        ("tea 1 ...", False),
        ("tea 12\njam 5", False),
        ("jam 5\n...\ntea 12", False),
    ],
)
def test_a_shown_output_must_mark_what_it_leaves_out(shown, fits):
    assert is_excerpt(shown, "Found 3 rows\n  tea   12\n  mug    7\n  jam    5\n") == fits


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    def leads_somewhere(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
    assert [link for link in links if not leads_somewhere(link)] == []


def test_the_pages_and_the_source_name_files_that_exist():
    sources = [*ROOT.glob("huodist/**/*.py"), *ROOT.glob("benchmarks/*.py"), *ROOT.glob("deploy/*.*")]
    path = re.compile(r"(?<![\w/])(?:docs|huodist|kernels|deploy)/[a-z_/]+\.(?:md|py|pyx|pxd|yaml|sh)\b")
    named = {name for file in [*PAGES, *sources, ROOT / "Makefile"] for name in path.findall(file.read_text())}
    assert "docs/reference/clusters.md" in named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_each_command_has_examples_and_its_flags_are_in_the_reference(name):
    command = cli.huodist.get_command(None, name)
    assert f"huodist {name}" in command.help
    flags = {flag for option in command.params for flag in option.opts if flag.startswith("--")}
    assert f"| `{name}" in COMMANDS_PAGE.read_text()
    assert flags - {flag for page in REFERENCE for flag in re.findall(r"--[a-z-]+", page.read_text())} == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_is_in_the_reference_and_says_what_it_returns_and_raises(name):
    assert f"`{name}`" in COMMANDS_PAGE.read_text()
    sections = re.findall(r"^(\w+)\n-+$", inspect.getdoc(getattr(huodist, name)), re.MULTILINE)
    assert {"Returns", "Raises", "Examples"} <= set(sections)
