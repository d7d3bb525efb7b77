import os

import pytest

from huodist.runtime.storage.location import locate


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    return locate(tmp_path if request.param == "disk" else request.getfixturevalue("bucket"))


@pytest.fixture
def unshared(tmp_path, monkeypatch):
    """A path that is another folder in each process."""
    if not os.path.exists("/proc/self/cwd"):  # noqa: PTH110
        pytest.skip("needs Linux's /proc")
    monkeypatch.chdir(tmp_path)
    return locate("/proc/self/cwd/")
