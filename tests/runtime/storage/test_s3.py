import pickle
import signal

import boto3
import pytest
from processes import free_port
from throttle import throttled

from huodist import InputError, RunError
from huodist.runtime.storage import location, writing
from huodist.runtime.storage.listing import expand
from huodist.runtime.storage.location import locate
from huodist.runtime.storage.writing import check_output, whole_file
from huodist.runtime.threads import open_runner


@pytest.fixture
def put(bucket, s3_endpoint):
    client = boto3.client("s3", endpoint_url=s3_endpoint)
    return lambda key, body=b"": client.put_object(Bucket=bucket.removeprefix("s3://"), Key=key, Body=body)


def test_a_key_is_named_as_it_is_listed(bucket, put):
    keys = ["in/100%.csv", "in/a b.csv", "in/a%20b.csv", "in/at=10%3A00/a+b.csv"]
    for key in keys:
        put(key, key.encode())
    with_key = bucket.replace("://", "://test-key:test%2Dsecret@")
    for key, file in zip(keys, expand(f"{bucket}/in/"), strict=True):
        assert locate(str(file)).read() == locate(f"{with_key}/{key}?region=us-east-1").read() == key.encode()


@pytest.mark.parametrize("ending", ["", "/", "_$folder$"])
def test_an_empty_object_does_not_hide_the_folder_of_its_name(bucket, put, ending):
    for folder in ("in", "in/day=1", "out"):
        put(folder + ending)
    put("in/day=1/a.csv", b"a")
    for given in ("in", "in/", "in/*/*.csv", "in/*", "**/a.csv"):
        assert [str(file) for file in expand(f"{bucket}/{given}")] == [f"{bucket}/in/day=1/a.csv"]
    check_output(locate(f"{bucket}/out/"))


def test_a_worker_outlasts_a_busy_store(bucket, s3_endpoint, monkeypatch, cluster_client):
    def write_and_read(file):
        with whole_file(file) as stream:
            stream.write(b"abc")
        return file.read()

    refusals = []
    with throttled(s3_endpoint, lambda path: refusals and refusals.pop()) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        file = locate(f"{bucket}/a.csv")
        refusals += [True] * 6
        with open_runner(client=cluster_client) as runner:
            assert runner.map("busy", write_and_read, [file]) == [b"abc"] and not refusals


@pytest.mark.parametrize("failing", ["?uploads", "partNumber=1", "partNumber=2", "partNumber=3"])
def test_an_upload_that_fails_midway_leaves_the_old_file(bucket, s3_endpoint, put, monkeypatch, failing):
    monkeypatch.setattr(location, "_RETRIES", 0)
    monkeypatch.setattr(writing, "_IN_FLIGHT", 12 * 2**20)
    put("a.csv", b"good")
    new, failures = bytes(range(256)) * 21 * 2**12, [True]
    with throttled(s3_endpoint, lambda path: failing in path and failures and failures.pop()) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        with pytest.raises(RunError, match="Can't write"), whole_file(locate(f"{bucket}/a.csv")) as stream:
            stream.write(new)
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    file = locate(f"{bucket}/a.csv")
    assert file.size == len(b"good")
    if failing == "?uploads":  # once is enough
        with whole_file(file) as stream:
            stream.write(new)
        assert file.read() == new


def test_ctrl_c_between_the_start_of_an_upload_and_its_bytes_leaves_a_whole_file(bucket, s3_endpoint, monkeypatch):
    new, handler = bytes(6 * 2**20), signal.signal(signal.SIGINT, signal.default_int_handler)
    with throttled(s3_endpoint, lambda path: "?uploads" in path and signal.raise_signal(signal.SIGINT)) as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        with pytest.raises(KeyboardInterrupt), whole_file(file := locate(f"{bucket}/a.csv")) as stream:
            stream.write(new)
        signal.signal(signal.SIGINT, handler)
        assert file.size == len(new)


def test_a_store_that_never_answered_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(location, "_RETRIES_IF_SILENT", 1)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    file = pickle.loads(pickle.dumps(locate("s3://bucket/a.csv")))
    with pytest.raises(InputError, match="endpoint"):
        file.read()
    assert file.filesystem not in location._clients.values()
