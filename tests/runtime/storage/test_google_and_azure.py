import io
import sys

import google_store
import pytest
from processes import Processes, free_port, listens, until

from huodist import InputError, RunError
from huodist.runtime.storage import scratch as cleanup
from huodist.runtime.storage.listing import expand
from huodist.runtime.storage.location import Location, locate, unchanged
from huodist.runtime.storage.scratch import remove_abandoned
from huodist.runtime.storage.unfinished import new_folder
from huodist.runtime.storage.writing import whole_file
from huodist.runtime.threads import Threads


@pytest.fixture
def gs(tmp_path):
    """Gives the URL of a path in an empty bucket. It is anonymous, and leads to a server on loopback."""
    with Processes(tmp_path) as processes:
        processes.start(sys.executable, google_store.__file__, port := free_port())
        until(lambda: listens(port))
        query = f"endpoint_override=127.0.0.1:{port}&scheme=http&retry_limit_seconds=2"
        yield lambda path: f"gs://anonymous@shop/{path}?{query}"


def put(file, data=b"abc"):
    with whole_file(locate(file)) as stream:
        stream.write(data)


def test_globs_find_googles_folders_that_have_no_marker(gs):
    names = ["sales/2024/01/a.csv", "sales/2024/02/a.csv", "sales/2025/01/a.csv"]
    for name in (*names, "sales/_old/01/a.csv"):
        put(gs(name))
    for pattern in ("sales", "sales/*/*/a.csv", "sales/**/*.csv", "*/20*"):
        assert [str(file) for file in expand(gs(pattern))] == [f"gs://shop/{name}" for name in names]
    assert sorted(locate(gs("sales/")).contents()) == ["2024", "2025", "_old"]
    with pytest.raises(InputError, match="not empty"), new_folder(locate(gs("sales/"))):
        pass


def test_abandoned_scratch_is_removed_from_googles_store(gs, monkeypatch):
    put(gs(f"tmp/{cleanup.PREFIX}{'0' * 16}/lines/1"))
    put(gs("tmp/mine/a.csv"))
    runner = Threads(1, scratch=gs("tmp"))
    remove_abandoned(runner)
    assert len(locate(gs("tmp")).contents()) == 2  # a run on another machine may still be using it
    monkeypatch.setattr(cleanup, "_SILENT_FOR", -10)
    remove_abandoned(runner)
    assert list(locate(gs("tmp")).contents()) == ["mine"]


def test_a_change_of_the_same_size_is_noticed_on_googles_store(gs):
    put(file := locate(gs("a.csv")))
    with unchanged([file]):
        assert file.read() == b"abc"
    with pytest.raises(InputError, match="changed while it was read"), unchanged([file]):
        put(file, b"abd")


class Azure:
    """Behaves as Arrow's AzureFileSystem does in an account with a flat namespace, which can't move a file."""

    type_name = "abfs"

    def __init__(self):
        self.blobs, self.tags, self.reads, self.is_down = {}, {}, 0, False

    def store(self, path, data):
        self.blobs[path], self.tags[path] = data, self.tags.get(path, 0) + 1

    def open_output_stream(self, path, compression=None):
        def write(data):
            if self.is_down:
                raise OSError("StageBlock failed")
            self.store(path, self.blobs[path] + bytes(data))

        self.store(path, b"")
        stream = io.BytesIO()
        stream.write = write
        return stream

    def open_input_file(self, path):
        self.reads += 1
        stream = io.BytesIO(data := self.blobs[path])
        stream.size = lambda: len(data)
        stream.metadata = lambda: {"ETag": self.tags[path], "Last-Accessed-On": self.reads}
        return stream

    def copy_file(self, source, target):
        self.store(target, self.blobs[source])

    def delete_file(self, path):
        del self.blobs[path]


def test_a_failed_upload_to_azure_leaves_the_old_file():
    put(file := Location(azure := Azure(), "shop/a.csv", "abfs://shop/a.csv"), b"good")
    azure.is_down = True
    with pytest.raises(RunError, match="StageBlock failed"):
        put(file)
    assert azure.blobs == {"shop/a.csv": b"good"}


def test_reading_a_file_on_azure_is_no_change_and_writing_it_is():
    put(file := Location(Azure(), "shop/a.csv", "abfs://shop/a.csv"))
    with unchanged([file]):
        assert file.read() == b"abc"
    with pytest.raises(InputError, match="changed while it was read"), unchanged([file]):
        put(file, b"abd")
