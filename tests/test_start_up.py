"""Imports are most of a small run, so it must load only what it uses."""

import subprocess
import sys
from importlib.util import find_spec

import pytest

import huodist
from huodist.cli import COMMANDS

HEAVY = "dask distributed pandas plotly jinja2 rich psutil pyarrow.dataset pyarrow.acero"
FEATURES = (
    "analyses.bundles analyses.compare analyses.describe analyses.hide analyses.hints analyses.recommend "
    "analyses.rules input.generated input.grouping.stored_ranges input.guess input.saved_results pipeline.job"
)

# A busy machine must not make the tasks seem long, and nor must another run's scratch folder be found.
_SCRIPT = """
import contextlib, sys, huodist, huodist.cli, huodist.runtime.threads, huodist.runtime.storage.scratch
huodist.runtime.threads._HeadStart.allowance = 600
huodist.runtime.storage.scratch._FOR_LARGE_FILES = "."
def run(line):
    assert not huodist.cli.huodist.main(line.split(), standalone_mode=False)
with contextlib.redirect_stdout(sys.stderr):
    {}
print(*sys.modules)
"""


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    huodist.generate("T5I2D200", items=30, output=tmp_path / "sales.parquet")
    (tmp_path / "returns.csv").write_text("transaction,item,quantity,price,shop\n1,a,5,3,X\n1,a,-1,3,Y\n2,a,-1,3,X\n")
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def among(names, *statements):
        assert [name for name in names.split() if not find_spec(name)] == []  # or the check could not fail
        script = _SCRIPT.format("; ".join(statements))
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return set(names.split()) & set(done.stdout.split())

    return among


@pytest.mark.parametrize(
    "call",
    [
        "run('mine sales.parquet --min-support 5% --threads 2 -o found.parquet')",
        "huodist.mine('sales.parquet', min_support='5%', threads=2).to_arrow()",
        "run('mine returns.csv --min-support 1')",
        "run('mine returns.csv --min-support 1 --per shop')",
    ],
)
def test_a_small_search_loads_no_heavy_library_and_no_other_feature(loaded, call):
    unused = " ".join([HEAVY, "numpy.ma numpy.random", *(f"huodist.{name}" for name in FEATURES.split())])
    assert loaded(f"{unused} huodist.analyses.patterns", call) == {"huodist.analyses.patterns"}


def test_no_command_but_the_report_loads_a_heavy_library(loaded):
    rules = "--min-support 5% --min-confidence 0.3"
    lines = [
        "demo -o shop.csv",
        "generate T5I2D200 -o made.parquet",
        "convert shop.csv -o shop.parquet",
        "bundles shop.csv",
        "describe shop.csv",
        "mine shop.csv --min-support 2% -o found.csv",
        "evaluate shop.csv --patterns found.csv",
        "match shop.csv --patterns found.csv",
        "compare shop.csv --per date:quarter --min-support 2%",
        f"rules sales.parquet {rules} -o rules.parquet",
        "recommend sales.parquet --rules rules.parquet",
        "recommend shop.csv --each-item --save-rules learnt.parquet",
        "recommend shop.csv --test",
        f"hide sales.parquet {rules} --sensitive 3 -o hidden.parquet",
    ]
    assert {line.split()[0] for line in lines} == set(COMMANDS) - {"report"}
    assert not loaded(HEAVY, *(f"run({line!r})" for line in lines))


def test_the_package_alone_loads_no_library():
    script = "import huodist, huodist.cli, sys; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
