import getpass
import importlib.util
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from distributed.cli import dask_worker
from distributed.system import MEMORY_LIMIT
from distributed.worker_memory import parse_memory_limit
from processes import until
from rows import same_rows

import huodist

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
BIN = Path(sys.executable).parent


@pytest.mark.parametrize(("linter", "file"), [("hadolint", "Dockerfile"), ("shellcheck", "slurm.sh")])
def test_linters_find_nothing(processes, linter, file):
    if not shutil.which(linter):
        pytest.skip(f"{linter} is not installed")
    processes.run(linter, DEPLOY / file)


def test_compose_is_valid_and_publishes_no_port(processes):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    options = ("-f", DEPLOY / "compose.yaml", "--profile", "driver", "config", "--format", "json")
    settings = {"HUODIST_USER": "1000:1000", "HUODIST_DATA": str(processes.folder)}
    services = json.loads(processes.run(*compose, *options, env=settings))["services"]
    assert set(services) == {"scheduler", "worker", "driver"}
    assert not any({"ports", "network_mode"} & set(service) for service in services.values())
    scratch = services["driver"]["environment"]["TMPDIR"]
    assert all(scratch in [volume["target"] for volume in services[name]["volumes"]] for name in ("driver", "worker"))


def test_a_worker_in_a_container_gets_all_its_memory_on_a_machine_of_many_cores():
    job, _ = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    in_pod = job["spec"]["cluster"]["spec"]["worker"]["spec"]["containers"][0]["args"]
    in_compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["worker"]["command"]
    for command in (in_pod, in_compose):
        given = dask_worker.main.make_context("worker", command[2:]).params["memory_limit"]
        assert parse_memory_limit(given, nthreads=8, total_cores=32, logger=None) == MEMORY_LIMIT


def strict(schema):
    """The schema, with no room for fields that it doesn't name."""
    if isinstance(schema, dict):
        closed = schema.get("type") == "object" and "properties" in schema
        return {key: strict(value) for key, value in schema.items()} | (
            {"additionalProperties": False} if closed else {}
        )
    return schema


def test_kubernetes_resources_fit_their_schemas_strictly():
    import jsonschema
    import kubernetes_validate

    job, policy = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    operator = Path(importlib.util.find_spec("dask_kubernetes").origin).parent / "operator"
    [definition] = operator.glob("deployment/helm/*/crds/daskjob.yaml")
    [version] = yaml.safe_load(definition.read_text())["spec"]["versions"]
    schema = strict(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    assert job["apiVersion"] == f"kubernetes.dask.org/{version['name']}"
    jsonschema.validate(job["spec"], schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(job["spec"] | {"misspelt": 1}, schema)

    cluster = job["spec"]["cluster"]["spec"]
    made = [("Pod", part["spec"]) for part in (job["spec"]["job"], cluster["worker"], cluster["scheduler"])]
    made.append(("Service", cluster["scheduler"]["service"]))
    core = [{"apiVersion": "v1", "kind": kind, "metadata": job["metadata"], "spec": spec} for kind, spec in made]
    for resource in (policy, *core):
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)
    assert cluster["scheduler"]["service"]["type"] == "ClusterIP"


def test_the_images_commands_install_a_working_cluster(host, processes, sales, expected):
    """The Dockerfile's COPY and RUN lines, with a scratch folder for its root, and then its user's view."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "")
    python = shutil.which("python" + re.search(r"FROM python:([\d.]+)", text)[1])
    assert python, "the image's version of Python must be on the PATH"
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        root.chmod(0o755)
        (root / "src").mkdir()
        (root / "python").symlink_to(python)
        index = [f"{name}={value}" for name, value in os.environ.items() if name.startswith("PIP_")]
        for verb, words in re.findall(r"^(COPY|RUN) (?!--from)(.*)", text, re.MULTILINE):
            if verb == "COPY":
                *sources, target = shlex.split(words)
                processes.run("cp", "-r", *sources, root / "src" / target, cwd=ROOT)
                for built in (root / "src").rglob("*.so"):  # as Dockerfile.dockerignore says
                    built.unlink()
            else:
                clean = ("env", "-i", f"PATH={root}:/usr/bin:/bin", f"HOME={root}", *index)
                processes.run(*clean, "sh", "-c", words.replace("/opt/", f"{root}/"), cwd=root / "src")
        shutil.rmtree(root / "src")

        user, group = re.search(r"^USER (\d+):(\d+)", text, re.MULTILINE).groups()
        data = Path(shutil.copytree(sales.parent, root / "data"))
        os.chown(data, int(user), int(group))
        inside = (*host(), "setpriv", "--reuid", user, "--regid", group, "--clear-groups", "--no-new-privs")
        inside += (
            "env",
            "-i",
            f"PATH={root}/huodist/bin",
            f"HOME={data}",
            f"TMPDIR={data}",
            "DASK_SCHEDULER_ADDRESS=tcp://10.0.0.1:8786",
        )
        services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
        processes.start(*inside, *services["scheduler"]["command"], "--host", "10.0.0.1", cwd=data)
        worker = processes.start(*inside, *services["worker"]["command"], cwd=data)
        mine = ("mine", sales.name, "--min-support", 10, "-o", "job/", "--scheduler", "tcp://10.0.0.1:8786")
        processes.run(*inside, *services["driver"]["entrypoint"], *mine, cwd=data)
        worker.terminate()
        worker.wait(60)
        assert same_rows(huodist.load(f"{data}/job/"), expected)


def test_the_slurm_script_runs_under_a_one_node_slurm(host, processes, sales, expected):
    folder = processes.folder
    settings = {
        "ClusterName": "check",
        "SlurmctldHost": "localhost",
        "SlurmUser": getpass.getuser(),
        "AuthInfo": f"socket={folder}/munge",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "slurmctld.pid",
        "SlurmdPidFile": folder / "slurmd.pid",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SlurmdParameters": "config_overrides",
        "NodeName": "localhost CPUs=2 RealMemory=4000",
        "PartitionName": "all Nodes=ALL Default=YES",
    }
    (folder / "slurm.conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # unused, but a host has none to detect
    (folder / "spool").mkdir()
    (driver := folder / "huodist").write_text(
        f"#!{sys.executable}\nfrom huodist import cli\nfrom huodist.runtime.memory import memory_limit\n"
        "print('the driver may use', memory_limit())\ncli.main()\n"
    )
    driver.chmod(0o755)
    env = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": f"{folder}:{BIN}:{os.environ['PATH']}"}
    node = (*host(), "unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh")

    processes.run("mungekey", "--create", f"--keyfile={folder}/munge.key")
    files = [
        f"--{name}={folder}/munge{end}"
        for name, end in [("socket", ""), ("key-file", ".key"), ("pid-file", ".pid"), ("seed-file", ".seed")]
    ]
    processes.start(*node, "munged", "--foreground", "--force", *files)
    until((folder / "munge").exists)
    for daemon in ("slurmctld", "slurmd"):
        processes.start(*node, daemon, "-D", env=env)
    state = [*node, "sinfo", "--noheader", "--format=%T"]
    until(lambda: subprocess.run(state, env=os.environ | env, capture_output=True).stdout == b"idle\n")

    sbatch = ("sbatch", "--wait", "--cpus-per-task=2", "--mem=3G", DEPLOY / "slurm.sh")
    mine = ("mine", sales.name, "--min-support", 10, "-o", "job/", "--resume")
    processes.run(*node, *sbatch, *mine, env=env, cwd=sales.parent)
    assert same_rows(huodist.load(f"{sales.parent}/job/"), expected)
    log = re.sub(" +", " ", (sales.parent / "slurm-1.out").read_text())
    assert "Registered to: tls://" in log and f"Local Directory: {sales.parent}/.huodist-cluster" in log
    assert "Memory: 1.80 GiB" in log and f"the driver may use {768 * 2**20}" in log
    assert not list(sales.parent.glob(".huodist-cluster*"))
