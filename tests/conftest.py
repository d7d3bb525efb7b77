import os
import sys
import uuid

import hypothesis
import pytest
from processes import Processes, free_port, listens, until

# No test may reach a real cloud, or ask its metadata address for a setting that is missing.
os.environ.pop("AWS_ENDPOINT_URL_S3", None)
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:1",
    AWS_REGION="us-east-1",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ACCESS_KEY_ID="test-key",
    AWS_SECRET_ACCESS_KEY="test-secret",
)

hypothesis.settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def cluster_client():
    """A client of two worker processes on loopback. It is not the default client: pass it as `client=`.

    Its key is in Dask's settings, so `--scheduler` reaches it too, also from other processes. Even the tiny segments of
    a test go to its workers.
    """
    import dask.config

    from huodist.runtime.cluster import start_local

    with start_local(workers=2, threads=1) as client, pytest.MonkeyPatch.context() as patch:
        patch.setattr("huodist.database.transactions._SMALL_SEGMENT", 0)
        key = client.security.get_tls_config_for_role("client")
        settings = {"ca-file": key["ca_file"], "client.cert": key["cert"], "client.key": key["key"]}
        for name, text in settings.items():
            patch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{name.upper().replace('.', '__').replace('-', '_')}", text)
        with dask.config.set({f"distributed.comm.tls.{name}": text for name, text in settings.items()}):
            yield client


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    port = free_port()
    with Processes(tmp_path_factory.mktemp("moto")) as processes:
        processes.start(sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", port)
        until(lambda: listens(port))
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The URL of a new, empty bucket on an S3 server on loopback."""
    from pyarrow.fs import S3FileSystem

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = uuid.uuid4().hex
    S3FileSystem(endpoint_override=s3_endpoint, region="us-east-1", allow_bucket_creation=True).create_dir(name)
    return f"s3://{name}"
