"""A real S3 server, SeaweedFS, for local tests. tests/cluster/s3_server.py runs it in a pod."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from benchtask.errors import StorageError
from benchtask.spec.source import S3Location
from benchtask.storage.s3 import S3Directory

ACCESS_KEY_ID = "TESTKEYID7Q2M4X9ZP1"
SECRET_ACCESS_KEY = "vN3k8Rw1Tq6Yb0Hs5Ju2Lx7Zc4Fd9GmE"
CREDENTIALS = {"AWS_ACCESS_KEY_ID": ACCESS_KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET_ACCESS_KEY}
IDENTITIES_JSON = json.dumps(
    {
        "identities": [
            {
                "name": "test",
                "credentials": [{"accessKey": ACCESS_KEY_ID, "secretKey": SECRET_ACCESS_KEY}],
                "actions": ["Admin", "Read", "Write", "List"],
            }
        ]
    }
)
BUCKET = "results"
START_TIMEOUT_SECONDS = 120
WEED_PATH = os.environ.get("BENCHTASK_TEST_WEED") or shutil.which("weed")
_COMPONENTS = ("master", "volume", "filer", "s3")


def find_weed():
    """Return the path of SeaweedFS's program. Without it, a test is skipped, except in CI."""
    return WEED_PATH or pytest.skip("SeaweedFS is not installed: put `weed` on the PATH")


def build_server_arguments(data_directory, config_path, ports):
    """Return the arguments of `weed`. `ports` maps flags such as s3.port to their values."""
    return [
        *("server", "-s3", "-ip=127.0.0.1", f"-dir={data_directory}", f"-s3.config={config_path}"),
        *("-master.telemetry=false", "-master.raftHashicorp", "-master.electionTimeout=1s"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=1MiB"),
        *("-volume.preStopSeconds=0", "-s3.port.iceberg=0"),
        f"-filer.localSocket={data_directory}/filer.sock",
        f"-s3.localSocket={data_directory}/s3.sock",
        *(f"-{flag}={port}" for flag, port in ports.items()),
    ]


def set_s3_environment(monkeypatch, endpoint):
    """Replace all AWS settings, so that no request can go to another host than `endpoint`."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in (CREDENTIALS | {"AWS_ENDPOINT_URL": endpoint}).items():
        monkeypatch.setenv(name, value)


def wait_for_bucket(endpoint):
    """Return when BUCKET is writable. SeaweedFS creates it at an administrator's first write."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    with pytest.MonkeyPatch.context() as monkeypatch:
        set_s3_environment(monkeypatch, endpoint)
        while True:
            try:
                httpx.get(f"{endpoint}/healthz", trust_env=False)
                return S3Directory(S3Location(url=f"s3://{BUCKET}")).create_file("ready", b"ready")
            except httpx.HTTPError, StorageError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)


@contextmanager
def run_s3_server(directory):
    """Start SeaweedFS with its data in `directory`, and yield its endpoint without waiting."""
    flags = [f"{name}.port{suffix}" for name in _COMPONENTS for suffix in ("", ".grpc")]
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in flags]
        ports = {
            flag: listener.getsockname()[1] for flag, listener in zip(flags, listeners, strict=True)
        }
    (directory / "s3.json").write_text(IDENTITIES_JSON)
    command = [find_weed(), *build_server_arguments(".", "s3.json", ports)]
    with (
        (directory / "weed.log").open("wb") as log,
        subprocess.Popen(command, cwd=directory, stdout=log, stderr=log) as process,
    ):
        try:
            yield f"http://127.0.0.1:{ports['s3.port']}"
        finally:
            process.kill()
