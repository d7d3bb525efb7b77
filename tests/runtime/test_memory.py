import resource

import pytest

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
