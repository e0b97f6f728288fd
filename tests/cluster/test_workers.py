"""A pod divides its load among workers, none of which contains the Kubernetes client."""

import json

from tests.cluster.kube import make_task

REQUEST_COUNT = 61
# `kubernetes.aio` imports aiohttp, whose extension modules appear in a process's memory map.
LIST_PROCESSES_SCRIPT = """
import json, os, pathlib
paths = [path for path in pathlib.Path("/proc").glob("[0-9]*") if int(path.name) != os.getpid()]
print(json.dumps({
    path.name: "/aiohttp/" in (path / "maps").read_text()
    for path in paths if b"benchtask-operator" in (path / "cmdline").read_bytes()
}))
"""


def test_pod_with_two_workers_sends_the_planned_requests(namespace):
    namespace.deploy_simulator("--ttft-ms", "500")
    namespace.apply(make_task(workers=2, stages=[{"concurrency": 3, "requests": REQUEST_COUNT}]))
    namespace.wait_for_status(lambda status: status.get("progress", {}).get("sent"))
    pod_name = namespace.list_instance_pods()[0]["metadata"]["name"]
    listing = namespace.run_kubectl("exec", pod_name, "--", "python", "-c", LIST_PROCESSES_SCRIPT)
    has_client_by_pid = json.loads(listing.stdout)
    assert has_client_by_pid.pop("1") is True
    assert list(has_client_by_pid.values()) == [False] * 3  # The instance and its two workers.

    [step_result] = namespace.wait_for_completion()["results"]
    assert step_result["requests"] == {
        "sent": REQUEST_COUNT,
        "succeeded": REQUEST_COUNT,
        "failed": 0,
    }
    assert namespace.count_load_requests() == REQUEST_COUNT
