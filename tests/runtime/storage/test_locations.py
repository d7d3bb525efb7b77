import errno
import pickle
import traceback
import zipfile

import pyarrow as pa
import pytest

import huodist
from huodist import InputError
from huodist.runtime.storage.listing import expand
from huodist.runtime.storage.location import locate
from huodist.runtime.storage.urls import is_url, secrets_of, without_secrets
from huodist.runtime.storage.writing import whole_file

FILES = ["a.csv", "b.txt", "in/c.csv", "in/deep/d é.csv", "in/_SUCCESS", "in/.e.csv", "_old/f.csv", "g[1].csv"]


@pytest.fixture(params=["disk", "s3", "fsspec"])
def root(request, tmp_path):
    if request.param == "s3":
        root = request.getfixturevalue("bucket")
    else:
        root = str(tmp_path) if request.param == "disk" else f"memory://{tmp_path.name}"
    for name in FILES:
        with whole_file(locate(f"{root}/{name}")) as stream:
            stream.write(name.encode())
    return root


def test_files_folders_and_globs_expand_alike_on_any_storage(root):
    expected = {
        "a.csv": ["a.csv"],
        "g[1].csv": ["g[1].csv"],
        "in": ["in/c.csv", "in/deep/d é.csv"],
        "in/deep/": ["in/deep/d é.csv"],
        "in/_SUCCESS": ["in/_SUCCESS"],
        "*.csv": ["a.csv", "g[1].csv"],
        "*/*.csv": ["in/c.csv"],
        "[ab].*": ["a.csv", "b.txt"],
        "**/*.csv": ["a.csv", "g[1].csv", "in/c.csv", "in/deep/d é.csv"],
        "i*/deep": ["in/deep/d é.csv"],
    }
    for pattern, names in expected.items():
        files = expand(f"{root}/{pattern}")
        assert [str(file) for file in files] == [f"{root}/{name}" for name in names]
        assert [file.open().read().decode() for file in files] == names
    for pattern, message in {"none.csv": "no file or folder", "*.parquet": "No file matches"}.items():
        with pytest.raises(InputError, match=message):
            expand(f"{root}/{pattern}")


def test_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(InputError, match="holds no data file"):
        expand(tmp_path)


def test_a_relative_path_means_the_same_file_in_another_working_directory(tmp_path, monkeypatch):
    (tmp_path / "sales.csv").write_text("abc")
    monkeypatch.chdir(tmp_path)
    sent = pickle.dumps(locate("sales.csv"))
    monkeypatch.chdir("/")
    assert (str(pickle.loads(sent)), pickle.loads(sent).size) == ("sales.csv", 3)


def test_a_chained_url_opens_through_fsspec(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("sales.csv", "abc")
    [file] = expand(f"zip://sales.csv::file://{tmp_path}/all.zip")
    assert (file.name, file.open().read()) == ("sales.csv", b"abc")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:secret@bucket/a.csv", "s3://bucket/a.csv"),
        ("s3://key:se/cr+et@bucket/a.csv", "s3://bucket/a.csv"),
        ("s3://key:12/secret@bucket/a.csv", "s3://bucket/a.csv"),
        ("https://token@host/a.csv?signature=secret", "https://host/a.csv"),
        ("https://host:8080/a@b.csv", "https://host:8080/a@b.csv"),
        ("s3://bucket/a@b.csv", "s3://bucket/a@b.csv"),
        ("zip://a.csv::s3://key:secret@bucket/all.zip", "zip://a.csv"),
        ("simplecache::s3://key:secret@bucket/a.csv", "simplecache::s3://bucket/a.csv"),
        ("abfss://sales@shop.dfs.core.windows.net/a.csv?sig=secret", "abfss://sales@shop.dfs.core.windows.net/a.csv"),
        ("abfs://sales:se/cret@shop.dfs.core.windows.net/a.csv", "abfs://sales@shop.dfs.core.windows.net/a.csv"),
        ("abfs://:secret@shop.blob.core.windows.net/sales/a.csv", "abfs://shop.blob.core.windows.net/sales/a.csv"),
        ("what?.csv", "what?.csv"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert without_secrets(url) == shown
    assert not any(secret in shown for secret in (secrets_of(url) if is_url(url) else ()))


@pytest.mark.parametrize(
    "url",
    [
        "s3://key:TOP-SECRET@{bucket}/missing.csv",
        "s3://key:TOP/SECRET@{bucket}/missing.csv",
        "s3://{bucket}/missing.csv?token=TOP-SECRET",
        "unknown://user:TOP-SECRET@127.0.0.1/missing.csv",
    ],
)
def test_no_error_repeats_a_secret(bucket, url):
    with pytest.raises(InputError) as raised:
        locate(url.format(bucket=bucket.removeprefix("s3://"))).open()
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("fault", ["cut", "garbled"])
@pytest.mark.parametrize("ending", ["gz", "bz2", "zst", "lz4", "zip"])
def test_a_damaged_archive_is_called_damaged(tmp_path, ending, fault):
    file, text = tmp_path / f"sales.txt.{ending}", "".join(f"{n} {n * n}\n" for n in range(3000)).encode()
    if ending == "zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("sales.txt", text)
    else:
        with pa.output_stream(file) as stream:
            stream.write(text)
    whole = file.read_bytes()
    file.write_bytes(whole[:2000] if fault == "cut" else whole[:5] + b"\xff" * 200 + whole[205:])
    with pytest.raises(InputError, match=r"cut short.* copy") as caught:
        huodist.read(file)
    assert "permissions" not in str(caught.value)


def test_only_a_fault_of_the_path_is_blamed_on_the_path():
    file = locate("sales.csv")
    assert file.explain(OSError(errno.EACCES, "")) == "Permission denied. Check the path and its permissions."
    assert file.explain(OSError(errno.EMFILE, "")) == "Too many open files."
    with pytest.raises(MemoryError), file.reading():
        raise pa.ArrowException("Unknown error: Failed to launch worker thread: Resource temporarily unavailable")
