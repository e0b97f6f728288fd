"""Measures the operator's timing and resource use: python -m benchmarks.cluster --context NAME

It needs the chart installed in an idle, disposable cluster whose nodes share this machine's clock,
such as kind. It restarts the operator. The exit code is 1 if a metric exceeds its limit.
"""

import argparse
import json
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from benchtask.results.status import Phase
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import runs
from benchtask_operator.protocol.step_store import parse_completed_steps

OPERATOR_SELECTOR = "app.kubernetes.io/name=benchtask,app.kubernetes.io/component=operator"
STEP_COUNT = 10
MAX_START_SPREAD_MS = 100
MAX_RESULT_DELAY_MS = 2000
MAX_MEMORY_MIB = 250
TASK_TIMEOUT_SECONDS = 600
# The pattern lists every resource that the operator may write, except its leader election Lease.
WRITE_COUNTER_PATTERN = re.compile(
    r'^apiserver_request_total\{.*resource="(?:benchmarktasks|configmaps|jobs|events|roles'
    r'|rolebindings)".*verb="(?:POST|PUT|PATCH|DELETE|APPLY)".*\} (\S+)$',
    re.MULTILINE,
)


@dataclass(frozen=True)
class Kubectl:
    context: str
    namespace: str

    def build_command(self, *args: str) -> list[str]:
        return ["kubectl", "--context", self.context, "--namespace", self.namespace, *args]

    def run_command(self, *args: str, items: list[KubernetesObject] | None = None) -> str:
        stdin_text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        return subprocess.check_output(self.build_command(*args), input=stdin_text, text=True)

    def list_objects(self, *args: str) -> list[KubernetesObject]:
        objects: list[KubernetesObject] = json.loads(self.run_command("get", *args, "-o", "json"))[
            "items"
        ]
        return objects

    def get_operator_pod(self) -> KubernetesObject:
        return self.list_objects("pods", "--all-namespaces", "-l", OPERATOR_SELECTOR)[0]


def build_manifest(name: str, **spec_overrides: object) -> KubernetesObject:
    spec = {
        "target": {"service": {"name": "sim", "port": 8000}},
        "workload": {"fixedLength": [{"inputTokens": 32, "outputTokens": 8}]},
        "stages": [{"concurrency": 1, "requests": 3, "pauseSeconds": 1}] * STEP_COUNT,
        "memory": "192Mi",
    }
    return {
        "apiVersion": "benchtask.dev/v1alpha1",
        "kind": "BenchmarkTask",
        "metadata": {"name": name},
        "spec": spec | spec_overrides,
    }


def measure_step_timing(
    kubectl: Kubectl, instance_count: int, pod: KubernetesObject
) -> tuple[list[float], list[float]]:
    """Return each step's spread of instance start times and delay until its result, in ms."""
    manifest = build_manifest("timed", parallelInstances=instance_count, pod=pod)
    kubectl.run_command("create", "-f-", items=[manifest])
    template = '-o=jsonpath={.status.phase} {.status.results[*].step}{"\\n"}'
    result_times: dict[int, float] = {}
    command = kubectl.build_command("get", "benchmarktask/timed", "--watch", template)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        for line in watch.stdout or ():
            phase, *step_numbers = line.split() or [""]
            for step_number in step_numbers:
                result_times.setdefault(int(step_number), time.time())
            if phase in (Phase.COMPLETED, Phase.FAILED):
                watch.terminate()
    (task,) = kubectl.list_objects("benchmarktasks")
    if task["status"]["phase"] != Phase.COMPLETED:
        sys.exit(task["status"]["message"])
    start_spreads_ms = []
    result_delays_ms = []
    config_maps = kubectl.list_objects("configmaps")
    for completed_step in parse_completed_steps(task, task["status"]["run"], config_maps):
        metrics = completed_step.metrics
        first_start_time = metrics.earliest_start or 0
        last_start_time = metrics.latest_start or 0
        start_spreads_ms.append(1000 * (last_start_time - first_start_time))
        # Measuring from the earliest start can only overestimate the delay.
        last_token_time = first_start_time + (metrics.last_token_ns or 0) / 1e9
        result_delays_ms.append(1000 * (result_times[completed_step.step.number] - last_token_time))
    return start_spreads_ms, result_delays_ms


def wait_for_tasks(
    kubectl: Kubectl, predicate: Callable[[KubernetesObject], bool]
) -> list[KubernetesObject]:
    """Return the tasks once all of them satisfy `predicate`."""
    deadline = time.monotonic() + TASK_TIMEOUT_SECONDS
    while not all(map(predicate, tasks := kubectl.list_objects("benchmarktasks"))):
        if time.monotonic() > deadline:
            sys.exit(f"The operator did not update all tasks within {TASK_TIMEOUT_SECONDS} s")
        time.sleep(2)
    return tasks


def add_finished_tasks(kubectl: Kubectl, task_count: int, scheduled_count: int) -> None:
    """Create cancelled tasks, which start no pods, and copy the timed task's status to them.

    The first `scheduled_count` then get a full history and a schedule, with no run due for hours.
    """
    (timed_task,) = kubectl.list_objects("benchmarktasks")
    manifests = [build_manifest(f"done-{index}", cancel=True) for index in range(task_count)]
    kubectl.run_command("create", "-f-", items=manifests)
    wait_for_tasks(kubectl, lambda task: "completionTime" in task.get("status", {}))
    cancelled_tasks = [
        task for task in kubectl.list_objects("benchmarktasks") if task["spec"]["cancel"]
    ]
    for task in cancelled_tasks:
        identity = {key: task["status"][key] for key in ("run", "observedUid")}
        task["status"] = timed_task["status"] | identity
    scheduled_tasks = cancelled_tasks[:scheduled_count]
    (history_entry,) = runs.create_run_status(
        timed_task, None, runs.parse_status(timed_task)
    ).history
    for task in scheduled_tasks:
        task["status"]["history"] = [history_entry.to_dict()] * runs.MAX_HISTORY_LENGTH
    kubectl.run_command("replace", "--subresource=status", "-f-", items=cancelled_tasks)
    if not scheduled_tasks:
        return
    scheduled_names = [task["metadata"]["name"] for task in scheduled_tasks]
    schedule = {"cron": f"0 {(time.gmtime().tm_hour + 12) % 24} * * *"}
    patch = json.dumps({"spec": {"cancel": False, "schedule": schedule}})
    kubectl.run_command("patch", "benchmarktask", *scheduled_names, "--type=merge", "-p", patch)
    wait_for_tasks(
        kubectl,
        lambda task: (
            "schedule" not in task["spec"] or "nextTime" in task["status"].get("schedule", {})
        ),
    )


def measure_idle_operator(kubectl: Kubectl, idle_seconds: float) -> tuple[float, float]:
    """Restart the operator. Return its peak memory in MiB, and the writes in `idle_seconds`."""
    operator_namespace = kubectl.get_operator_pod()["metadata"]["namespace"]
    operator_kubectl = Kubectl(kubectl.context, operator_namespace)

    def read_peak_memory_mib() -> float:
        pod_name = kubectl.get_operator_pod()["metadata"]["name"]
        command = ("exec", pod_name, "--", "grep", "VmHWM", "/proc/1/status")
        _, peak_kib, _ = operator_kubectl.run_command(*command).split()
        return int(peak_kib) / 1024

    def count_writes() -> float:
        metrics_text = kubectl.run_command("get", "--raw", "/metrics")
        return sum(map(float, WRITE_COUNTER_PATTERN.findall(metrics_text)))

    peak_before_restart_mib = read_peak_memory_mib()
    operator_kubectl.run_command("rollout", "restart", "deployment", "-l", OPERATOR_SELECTOR)
    operator_kubectl.run_command("rollout", "status", "deployment", "-l", OPERATOR_SELECTOR)
    time.sleep(2)  # The kubelet writes events about the new pod, which must not be counted.
    initial_write_count = count_writes()
    time.sleep(idle_seconds)
    peak_mib = max(peak_before_restart_mib, read_peak_memory_mib())
    return peak_mib, count_writes() - initial_write_count


def deploy_simulator(kubectl: Kubectl, image: str) -> None:
    command = ("benchtask", "simulate", "--host", "0.0.0.0")
    kubectl.run_command("create", "deployment", "sim", f"--image={image}", "--", *command)
    kubectl.run_command("expose", "deployment", "sim", "--port=8000")
    kubectl.run_command("rollout", "status", "deployment/sim")
    time.sleep(5)  # The deployment has no readiness probe.


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--context", required=True)
    parser.add_argument("--instances", type=int, default=20)
    parser.add_argument("--cpu-limit", help="The CPU limit of each instance, such as 50m.")
    parser.add_argument("--tasks", type=int, default=500)
    parser.add_argument("--scheduled-tasks", type=int, default=100)
    parser.add_argument("--idle-seconds", type=float, default=120)
    options = parser.parse_args()
    kubectl = Kubectl(options.context, f"benchtask-benchmark-{secrets.token_hex(3)}")
    image = kubectl.get_operator_pod()["spec"]["containers"][0]["image"]
    pod = {"cpu": "50m"}
    if options.cpu_limit:
        pod["cpuLimit"] = options.cpu_limit
    kubectl.run_command("create", "namespace", kubectl.namespace)
    try:
        deploy_simulator(kubectl, image)
        start_spreads_ms, result_delays_ms = measure_step_timing(kubectl, options.instances, pod)
        add_finished_tasks(kubectl, options.tasks, options.scheduled_tasks)
        memory_mib, write_count = measure_idle_operator(kubectl, options.idle_seconds)
    finally:
        kubectl.run_command("delete", "namespace", kubectl.namespace, "--wait=false")
    rows = [
        (
            f"Start spread of {options.instances} instances, maximum of {STEP_COUNT} steps (ms)",
            max(start_spreads_ms),
            MAX_START_SPREAD_MS,
        ),
        (
            f"Last token to result, maximum of {STEP_COUNT} steps (ms)",
            max(result_delays_ms),
            MAX_RESULT_DELAY_MS,
        ),
        (
            f"Peak memory with {options.tasks} finished tasks, {options.scheduled_tasks} of them "
            "scheduled (MiB)",
            memory_mib,
            MAX_MEMORY_MIB,
        ),
        (f"API writes in {options.idle_seconds:g} idle seconds", write_count, 0),
    ]
    print("| Metric | Measured | Limit |\n| --- | --- | --- |")
    for name, value, limit in rows:
        print(f"| {name} | {value:.0f} | {limit} |")
    return int(any(value > limit for _, value, limit in rows))


if __name__ == "__main__":
    sys.exit(main())
