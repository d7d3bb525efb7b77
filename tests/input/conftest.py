import pytest

import huodist
from huodist.input.grouping import spilling


@pytest.fixture
def cluster_client(cluster_client, monkeypatch):
    """A cluster whose workers read even a small input, which the driver would otherwise read itself."""
    monkeypatch.setattr(spilling, "MANY_LINES", 0)
    return cluster_client


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file in the test's folder, and returns its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read_text(write):
    return lambda text, name="sales.csv", **options: huodist.read(write(name, text), **options)
