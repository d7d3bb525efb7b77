import resource

import pytest

from huodist import InputError
from huodist.runtime.choice import open_runner
from huodist.runtime.memory import cgroup_limits, memory_limit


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


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/slurm/job/step", {"slurm/job/step/memory.max": "max", "slurm/job/memory.max": 7, "slurm/memory.max": 9}),
        ("0::/job", {"job/memory.high": 7, "other/memory.max": 1}),
        ("5:cpu:/a\n4:memory:/job/step\n0::/", {"memory/job/memory.limit_in_bytes": 7}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 7}),
    ],
)
def test_the_limit_of_the_own_control_group_or_one_above_counts(tmp_path, groups, files):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{name}": files[name] for name in files}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert min(cgroup_limits(tmp_path)) == 7
