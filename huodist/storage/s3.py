"""S3 clients that outlast a busy store, in the driver and in every worker."""

from typing import Any

from pyarrow import fs

# The waits between attempts double from 50 ms. The last attempt comes after 100 s, or 3 s if the store never answered.
_RETRIES, _RETRIES_IF_SILENT = 12, 7

_clients: dict[str, fs.S3FileSystem] = {}


def options_of(filesystem: fs.FileSystem) -> dict[str, Any]:
    """The client's options as Arrow pickles them: without its retries, and with credentials only if a URL gave them."""
    return filesystem.__reduce__()[1][0]


def client_for(options: dict[str, Any], path: str) -> fs.S3FileSystem:
    """This process's client for a path. It retries for long only if the store has answered, so a typo fails soon."""
    # Writing in the background would queue any amount of data in memory while the store is slow.
    options = options | {"background_writes": False}
    if "allow_delayed_open" in options:
        options["allow_delayed_open"] = True  # a small file then takes one request and not three
    key = repr(options)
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
