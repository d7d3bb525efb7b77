import psutil
import pytest
from dask.system import CPU_COUNT

from huodist.runtime.memory import core_quotas, memory_quotas, usable_cores, usable_memory


def _machine(root, groups, files):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{name}": files[name] for name in files}}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


def test_no_more_is_usable_than_dask_and_psutil_find():
    assert 1 <= usable_cores() <= CPU_COUNT
    assert 0 < usable_memory() <= psutil.virtual_memory().total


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
    assert min(memory_quotas(_machine(tmp_path, groups, files))) == 7


@pytest.mark.parametrize(
    ("groups", "files", "quotas"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/cpu.max": "250000 100000"}, [3]),
        ("3:cpu,cpuacct:/docker/abc", {"cpu/cpu.cfs_quota_us": 50000, "cpu/cpu.cfs_period_us": 100000}, [1]),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, []),
    ],
)
def test_a_quota_of_processor_time_is_rounded_up_to_cores(tmp_path, groups, files, quotas):
    assert list(core_quotas(_machine(tmp_path, groups, files))) == quotas
