"""A SeaweedFS server with an S3 bucket named shop."""

import json
import os
import subprocess
import sys

from processes import until

_MAKE = "from pyarrow import fs; fs.FileSystem.from_uri('s3://shop?allow_bucket_creation=1')[0].create_dir('shop')"


def start_seaweedfs(processes, host, address):
    """Start it on a host, and give the settings that reach it."""
    folder, settings = processes.folder / "seaweedfs", {"AWS_ENDPOINT_URL": f"http://{address}:8333"}
    folder.mkdir()
    keys = {"accessKey": os.environ["AWS_ACCESS_KEY_ID"], "secretKey": os.environ["AWS_SECRET_ACCESS_KEY"]}
    user = {"name": "tester", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    server = (f"-ip={address}", "-master.telemetry=false", "-master.volumeSizeLimitMB=256", "-volume.max=50")
    processes.start(*host, "weed", "server", *server, f"-dir={folder}", "-s3", f"-s3.config={folder}/s3.json")
    make = [*host, sys.executable, "-c", _MAKE]
    until(lambda: not subprocess.run(make, env=os.environ | settings, capture_output=True).returncode, 120)
    return settings
