"""Where a file or a folder is, and which version of it was read."""

import errno
import os
import posixpath
import re
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import field, fields, replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import quote

import pyarrow as pa
from pyarrow import fs

from huodist.errors import HuodistError, InputError, lacks_memory
from huodist.model.frozen import Frozen
from huodist.runtime.storage.urls import is_url, secrets_of, without_secrets

# ----------------------------------------------------------------------------------------------------------------------
# S3 clients that outlast a busy store, in the driver and in every worker.

# The waits between attempts double from 50 ms. The last attempt comes after 100 s, or 3 s if the store never answered.
_RETRIES, _RETRIES_IF_SILENT = 12, 7

_clients: dict[tuple[int, str], fs.S3FileSystem] = {}  # by process too: a forked child needs its own connections


def options_of(filesystem: fs.FileSystem) -> dict[str, Any]:
    """The client's options as Arrow pickles them: without its retries, and with credentials only if a URL gave them."""
    return filesystem.__reduce__()[1][0]


def client_for(options: dict[str, Any], path: str) -> fs.S3FileSystem:
    """This process's client for a path. It retries for long only if the store has answered, so a typo fails soon."""
    # Writing in the background would queue any amount of data in memory while the store is slow.
    options = options | {"background_writes": False}
    if "allow_delayed_open" in options:
        options["allow_delayed_open"] = True  # a small file then takes one request and not three
    key = os.getpid(), repr(options)
    if key not in _clients:
        try:
            _client(options, 0).get_file_info(path.partition("/")[0])
        except OSError as error:
            if "NETWORK_CONNECTION" in str(error):
                return _client(options, _RETRIES_IF_SILENT)
        _clients[key] = _client(options, _RETRIES)
    return _clients[key]


def for_upload_in_parts(filesystem: fs.FileSystem) -> fs.S3FileSystem:
    """A client whose streams never complete an upload of which a part has failed.

    Closing a stream completes its upload, and Arrow remembers a part's failure only if it wrote in the background.
    If it delayed the start of the upload and that failed, closing would store an empty object.
    """
    options = options_of(filesystem) | {"background_writes": True}
    options.pop("allow_delayed_open", None)
    return _client(options, _RETRIES)


def _client(options: dict[str, Any], retries: int) -> fs.S3FileSystem:
    # The "standard" strategy has a quota of retries, which a few busy threads would use up.
    return fs.S3FileSystem(**options, retry_strategy=fs.AwsDefaultS3RetryStrategy(retries))


# ----------------------------------------------------------------------------------------------------------------------
# Where a file or a folder is.

_ARROW_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs", "file")
_HADOOP_FOLDER = "_$folder$"  # ends the name of an empty object that stands for a folder
_ABOUT_THE_PATH = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.EACCES, errno.EPERM, errno.EROFS)
# Arrow's decompressors raise a plain OSError, which only its words tell from an error of the storage.
_UNPACKING = re.compile("Truncated compressed stream|inflate failed|decompress(ion)? failed")


class Location(Frozen):
    """A file or a folder. Only `str()`, `repr()` and `name` are safe to show."""

    filesystem: fs.FileSystem = field(repr=False, compare=False)
    path: str = field(repr=False)  # absolute, because a worker has another working directory
    shown: str  # as the user gave it, without secrets
    secrets: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def __str__(self) -> str:
        return self.shown

    def __reduce__(self) -> tuple[Any, ...]:
        """Every field travels, also a subclass's. An S3 client goes as its options, or it would forget to retry."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        if self.filesystem.type_name == "s3":
            values["filesystem"] = options_of(self.filesystem)
        return _unpickled, (type(self), values)

    def __truediv__(self, name: str) -> "Location":
        return replace(self, path=posixpath.join(self.path, name), shown=posixpath.join(self.shown, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.shown.rstrip("/"))

    @property
    def parent(self) -> "Location":
        shown = posixpath.dirname(self.shown.rstrip("/"))
        return replace(self, path=posixpath.dirname(self.path), shown=shown and posixpath.join(shown, ""))

    @property
    def is_folder_path(self) -> bool:
        """Whether it was given with a trailing slash."""
        return self.shown.endswith("/")

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def is_in_bucket(self) -> bool:
        """Whether it is in an object store, where folders need no making and files can't be moved."""
        return self.filesystem.type_name in ("s3", "gcs", "abfs")

    @property
    def stored(self) -> "Location":
        """The file that holds its bytes: itself, unless it is packed in another."""
        return self

    @property
    def info(self) -> fs.FileInfo:
        with self.reading():
            info = self.filesystem.get_file_info(self.path)
        # Some tools put an empty object in the place of a folder.
        if self.is_in_bucket and info.size == 0 and (self.is_folder_path or self.contents()):
            return fs.FileInfo(self.path, fs.FileType.Directory)
        return info

    @property
    def exists(self) -> bool:
        return self.info.type != fs.FileType.NotFound

    @property
    def is_folder(self) -> bool:
        return self.info.type == fs.FileType.Directory

    @property
    def size(self) -> int:
        with self.open() as file:
            return file.size()

    def open(self) -> pa.NativeFile:
        """The file, for random access."""
        with self.reading():
            return self.filesystem.open_input_file(self.path)

    def read(self) -> bytes:
        with self.open() as file, self.reading():
            return file.read()

    def contents(self, recursive: bool = False) -> dict[str, fs.FileInfo]:
        """What the folder holds, by path within it. A folder that doesn't exist holds nothing."""
        # On Google's store, Arrow lists a folder only if it has a marker object, which most tools don't write.
        # The folders are therefore taken from the paths of all the objects below this one.
        on_google = self.filesystem.type_name == "gcs"
        with self.reading():
            found = self.filesystem.get_file_info(fs.FileSelector(self.path, True, recursive or on_google))
        # The folders come last, so that each replaces an empty object of its name.
        found.sort(key=lambda info: not info.is_file or info.size > 0)
        named = {info.path.removeprefix(self.path).strip("/"): info for info in found}
        if on_google:
            folders = {str(folder) for name in named for folder in PurePosixPath(name).parents[:-1]}
            named |= {name: fs.FileInfo(posixpath.join(self.path, name), fs.FileType.Directory) for name in folders}
            named = {name: info for name, info in named.items() if recursive or "/" not in name}
        return {name: info for name, info in named.items() if name and not name.endswith(_HADOOP_FOLDER)}

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn the storage's errors in the block into a message that holds no secret."""
        try:
            yield
        except (HuodistError, MemoryError):
            raise
        except Exception as error:  # each fsspec backend has its own kinds
            raise InputError(f"Can't read {self}: {self.explain(error)}") from None

    def explain(self, error: Exception) -> str:
        """The cause of the storage's error without any secret, and what to do. A lack of memory is raised as such."""
        if lacks_memory(error):
            raise MemoryError from None
        from zipfile import BadZipFile

        number = getattr(error, "errno", None)
        if isinstance(error, FileNotFoundError):
            cause = "there is no such file or folder"
        else:
            cause = os.strerror(number) if number and self.is_local else str(error) or type(error).__name__
        for secret in self.secrets:
            cause = cause.replace(secret, "***")
        if isinstance(error, EOFError | BadZipFile | zlib.error | UnicodeDecodeError) or _UNPACKING.search(cause):
            advice = " It is cut short or damaged, so copy or export it again."
        elif not self.is_local:
            advice = " Check the URL, credentials and endpoint."
        elif "lseek" in cause:
            advice = " Only the sales can come through a pipe, so save this one as a file."
        else:
            advice = " Check the path and its permissions." if number in _ABOUT_THE_PATH else ""
        return f"{cause.rstrip('. ')}.{advice}"


def locate(where: "str | os.PathLike[str] | Location") -> Location:
    """The location of a path or a URL, which need not exist."""
    if isinstance(where, Location):
        return where
    if not isinstance(where, str | os.PathLike):
        raise InputError(f"Expected a path or a URL, and got a value of type {type(where).__name__}.")
    text = os.fspath(where)
    if not text:
        raise InputError("A path is empty. Give a file, a folder or a URL.")
    if not is_url(text):
        return Location(fs.LocalFileSystem(), str(Path(os.path.expanduser(text)).absolute()), text)  # noqa: PTH111
    unopened = Location(None, "", without_secrets(text), secrets_of(text))
    with unopened.reading():
        filesystem, path = _open_url(text)
        if filesystem.type_name == "s3":
            filesystem = client_for(options_of(filesystem), path)
    return replace(unopened, filesystem=filesystem, path=path.rstrip("/") or path)


def _unpickled(kind: type[Location], values: dict[str, Any]) -> Location:
    if isinstance(values["filesystem"], dict):
        values["filesystem"] = client_for(values["filesystem"], values["path"])
    return kind(**values)


def _open_url(url: str) -> tuple[fs.FileSystem, str]:
    if url.partition("://")[0] in _ARROW_SCHEMES:
        return fs.FileSystem.from_uri(_escaped(url))

    import fsspec

    filesystem, path = fsspec.url_to_fs(url)
    return fs.PyFileSystem(fs.FSSpecHandler(filesystem)), path


def _escaped(url: str) -> str:
    """Users write keys as they are listed, and Arrow's parser wants them escaped. A file:// URL comes escaped."""
    if url.startswith("file://"):
        return "".join(char if char.isascii() and char not in " []#{}|^" else quote(char) for char in url)
    address, mark, query = url.partition("?")
    key = "/".join(without_secrets(address).split("/")[3:])
    return f"{address.removesuffix(key)}{quote(key)}{mark}{query}"


# ----------------------------------------------------------------------------------------------------------------------
# Noticing that an input changed while it was read.

_REQUESTS = 16  # at once
# These change when an object is written. Other metadata, such as Azure's last access, can change when it is only read.
_TAGS = ("ETag", "generation")


@contextmanager
def unchanged(locations: Iterable[Location | None]) -> Iterator[None]:
    """Refuse what the block read if one of the files has changed by its end, whichever process read it."""
    files = list({id(location.stored): location.stored for location in locations if location}.values())
    before = _versions(files)

    def check() -> None:
        for file, old, new in zip(files, before, _versions(files), strict=True):
            if old != new:
                raise InputError(
                    f"{file} changed while it was read, so the result could mix its old and new lines. "
                    "Run again when nothing writes to it, or read a copy."
                ) from None

    try:
        yield
    except Exception:  # a file that is half written looks damaged
        check()
        raise
    check()


def _versions(files: list[Location]) -> list[object]:
    if all(file.is_local for file in files):
        return list(map(_version, files))
    with ThreadPoolExecutor(_REQUESTS) as pool:
        return list(pool.map(_version, files))


def _version(file: Location) -> object:
    """A value that changes with the file's bytes. In a bucket it has the tag, since times are only whole seconds."""
    try:
        if file.is_local:
            status = os.stat(file.path)  # noqa: PTH116  A Path takes longer to make than this call.
            return status.st_ino, status.st_size, status.st_mtime_ns
        if file.is_in_bucket:
            with file.open() as stream:
                return stream.size(), [value for key, value in stream.metadata().items() if key in _TAGS]
        info = file.info
        return info.size, info.mtime_ns
    except (OSError, InputError):  # the reader will report that the file can't be read
        return None
