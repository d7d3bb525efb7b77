import resource
import sys

import pytest
from processes import HUODIST, Processes

from huodist import InputError
from huodist.runtime.memory import memory_limit
from huodist.runtime.threads import open_runner


def test_the_budget_is_what_was_given_or_a_part_of_the_limit():
    with open_runner(2, memory="0.5GB", scratch="here") as runner:
        assert (runner.memory, runner.threads, runner.scratch) == (500_000_000, 2, "here")
    with open_runner(1) as runner:
        assert memory_limit() / 2 < runner.memory < memory_limit()


@pytest.mark.parametrize(("given", "message"), [("1MB", r"least that works is \d+MB"), (2, "least"), ("lots", "4GB")])
def test_too_little_memory_is_refused(given, message):
    with pytest.raises(InputError, match=message), open_runner(memory=given):
        pass


def test_a_limit_on_resident_memory_counts():
    before = resource.getrlimit(resource.RLIMIT_RSS)
    resource.setrlimit(resource.RLIMIT_RSS, (10**8, before[1]))
    try:
        assert memory_limit() == 10**8
    finally:
        resource.setrlimit(resource.RLIMIT_RSS, before)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems don't enforce the limit")
@pytest.mark.parametrize("limit", ["-v 250000", "-v 900000 -s 900000"], ids=["a library", "a thread's stack"])
def test_a_low_limit_on_address_space_is_named(tmp_path, limit):
    (tmp_path / "sales.txt").write_text("1 2\n")
    limited = ("bash", "-c", f'ulimit {limit} && exec "$@"', "bash")
    with Processes(tmp_path) as processes:
        said = processes.run(*limited, *HUODIST, "mine", tmp_path / "sales.txt", "--min-support", 1, code=1)
    assert "huodist: out of memory, since `ulimit -v` allows" in said and "Traceback" not in said
