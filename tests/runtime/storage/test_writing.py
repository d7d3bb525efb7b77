import errno
import os

import pytest

from huodist import InputError, RunError
from huodist.runtime.storage.location import locate
from huodist.runtime.storage.unfinished import new_folder
from huodist.runtime.storage.writing import check_output, map_where_visible, require_shared_folder, whole_file
from huodist.runtime.threads import open_runner


def test_a_file_appears_whole_or_not_at_all(folder):
    file = folder / "out.csv.gz"
    check_output(file)
    with whole_file(file) as stream:
        stream.write(b"old")
        assert not file.exists
    with pytest.raises(KeyboardInterrupt), whole_file(file) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert list(folder.contents()) == ["out.csv.gz"]
    assert file.open().read() == b"old"


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (tmp_path / "private").touch(0o600)
    (tmp_path / "link").symlink_to("private")
    with whole_file(locate(tmp_path / "link")) as stream:
        stream.write(b"new")
    assert (tmp_path / "private").read_bytes() == b"new"
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600


def test_a_full_disk_is_a_run_error(tmp_path):
    with pytest.raises(RunError, match="disk is full"), whole_file(locate(tmp_path / "out")):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert not list(tmp_path.iterdir())


def test_an_output_is_never_an_input_or_inside_one(folder):
    with whole_file(folder / "in/a.csv"):
        pass
    for output, source in [("in/a.csv", "in/a.csv"), ("in/b.csv", "in"), ("in/out/", "in/")]:
        with pytest.raises(InputError, match="would replace or add to the input"):
            check_output(folder / output, [str(folder / source)])
    check_output(folder / "in.csv", [str(folder / "in")])


def test_an_input_is_known_under_another_name(tmp_path):
    (tmp_path / "a.csv").touch()
    (tmp_path / "link.csv").symlink_to("a.csv")
    with pytest.raises(InputError, match="would replace"):
        check_output(locate(f"file://{tmp_path}/link.csv"), [str(tmp_path / "a.csv")])


@pytest.mark.parametrize(
    ("name", "message"),
    [("none/a.csv", "no such file"), ("file/", "is a file"), ("file/a/", "Can't"), (".", "is a folder")],
)
def test_an_output_that_cannot_be_written_is_refused(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        check_output(locate(f"{tmp_path}/{name}"))


def test_a_missing_bucket_is_refused(bucket):
    with pytest.raises(InputError, match="Can't write"):
        check_output(locate(f"{bucket}-missing/out/"))


def test_a_folder_with_anything_in_it_is_refused(folder):
    with new_folder(folder / "out/"), whole_file(folder / "out/.notes"):
        pass
    with pytest.raises(InputError, match="not empty"), new_folder(folder / "out/"):
        pass


def test_the_driver_takes_the_tasks_whose_files_the_workers_do_not_see(cluster_client, tmp_path, unshared):
    (tmp_path / "a.csv").write_text("a")
    (tmp_path / "pyproject.toml").write_text("the workers have another file of this name")
    files = [unshared / "a.csv", locate(tmp_path / "a.csv"), unshared / "pyproject.toml", None]
    with open_runner(client=cluster_client) as runner:
        pids = map_where_visible(runner, "read", lambda file: os.getpid(), files, lambda file: file)
    assert [pid == os.getpid() for pid in pids] == [True, False, True, True]


def test_workers_prove_that_they_see_a_folder(cluster_client, tmp_path, unshared):
    with open_runner(client=cluster_client) as runner:
        require_shared_folder(runner, locate(tmp_path))
        with pytest.raises(InputError, match="doesn't see the driver's folder"):
            require_shared_folder(runner, unshared)
    assert not list(tmp_path.iterdir())
