import sys

from processes import HUODIST
from rows import same_rows
from seaweedfs import start_seaweedfs

import huodist


def test_workers_read_from_and_write_to_seaweedfs(host, processes, expected):
    here, folder = host(), processes.folder
    s3 = start_seaweedfs(processes, here, "127.0.0.1")
    processes.run(*here, *HUODIST, "generate", "T10I4D50K", "-o", "s3://shop/sales/", env=s3)
    mine = (*here, *HUODIST, "mine", "s3://shop/sales/", "--min-support", 10, "--workers", 2, "-o")
    download = "import huodist, sys; huodist.load(sys.argv[1]).write(sys.argv[2])"
    for output in ("s3://shop/job/", "s3://shop/found.parquet"):
        processes.run(*mine, output, env=s3)
        processes.run(*here, sys.executable, "-c", download, output, folder / "copy.parquet", env=s3)
        assert same_rows(huodist.load(folder / "copy.parquet"), expected)
    processes.run(*mine, "s3://shop/job/", "--resume", env=s3)

    refusal = processes.run(*mine, "s3://shop/other/", env=s3 | {"AWS_SECRET_ACCESS_KEY": "WRONG-KEY"}, code=2)
    assert "credentials" in refusal and "WRONG-KEY" not in refusal
