"""Several tenants on one operator: fair admission, quotas, Kueue and leader failover."""

import json
import time
from contextlib import contextmanager

import pytest
from kubernetes.utils.quantity import parse_quantity

from tests.cluster.kube import (
    LONG_RUNNING_STAGES,
    OPERATOR_NAMESPACE,
    OPERATOR_SELECTOR,
    get_lease_holder,
    make_task,
    run_in_operator_namespace,
    run_kubectl,
    scale_operator,
    set_lease_holder,
    wait_until,
)

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
UNSCHEDULABLE_TASK_COUNT = 20
MAX_ADMISSION_DELAY_SECONDS = 30
REQUESTS_PER_INSTANCE = 6
TOPOLOGY_LABEL = "benchtask-test/topology"
SAME_TASK_TERM = {
    "topologyKey": TOPOLOGY_LABEL,
    "labelSelector": {},
    "matchLabelKeys": ["benchtask.dev/task"],
}
SINGLE_POD_SETTINGS = {
    "cpu": "20m",
    "affinity": {
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [SAME_TASK_TERM]}
    },
}


@pytest.fixture(scope="module")
def shared_namespace(module_namespace):
    module_namespace.deploy_simulator()
    return module_namespace


@contextmanager
def schedule_one_pod_per_task():
    """Enable the anti-affinity of SINGLE_POD_SETTINGS, which needs the node's label."""
    run_kubectl("label", "nodes", "--all", f"{TOPOLOGY_LABEL}=single")
    try:
        yield
    finally:
        run_kubectl("label", "nodes", "--all", f"{TOPOLOGY_LABEL}-")


def wait_for_reason(namespace, reason, name):
    return namespace.wait_for_status(lambda status: status["reason"] == reason, name)


def assert_completed(namespace, name):
    status = namespace.wait_for_completion(name, timeout_seconds=240)
    assert status["phase"] == "Completed", status["message"]
    return status


def test_three_tasks_that_each_need_most_of_node_all_complete(shared_namespace):
    """Each task first gets only one of its two pods, which is a deadlock without a requeue."""
    [node] = json.loads(run_kubectl("get", "nodes", "-o", "json").stdout)["items"]
    memory_mib = int(parse_quantity(node["status"]["allocatable"]["memory"]) / 2**20)
    spec = {
        "parallelInstances": 2,
        "memory": f"{int(0.28 * memory_mib)}Mi",
        "shareTarget": True,
        "pod": SINGLE_POD_SETTINGS,
    }
    task_names = ["large-a", "large-b", "large-c"]
    initial_count = shared_namespace.count_load_requests()

    def list_scheduled_task_names():
        pods = shared_namespace.list_objects("pods", "benchtask.dev/task")
        scheduled_pods = [pod for pod in pods if pod["spec"].get("nodeName")]
        return sorted(pod["metadata"]["labels"]["benchtask.dev/task"] for pod in scheduled_pods)

    with schedule_one_pod_per_task():
        shared_namespace.apply(*(make_task(name, **spec) for name in task_names))
        wait_until(lambda: list_scheduled_task_names() == task_names, list_scheduled_task_names)
    statuses = [assert_completed(shared_namespace, name) for name in task_names]
    assert any(not status["run"].startswith("1-") for status in statuses)
    expected_count = len(task_names) * 2 * REQUESTS_PER_INSTANCE
    assert shared_namespace.count_load_requests() == initial_count + expected_count


@pytest.mark.parametrize("shares_target", [False, True], ids=["target lock", "task limit"])
def test_unschedulable_tasks_do_not_block_another_namespace(
    shared_namespace, namespace, shares_target
):
    target = {"url": f"http://sim.{shared_namespace.name}.svc:8000"}
    spec = {"target": target, "pod": {"nodeSelector": {"no-such": "label"}}}
    namespace.apply(
        *(
            make_task(f"typo-{index}", shareTarget=shares_target, **spec)
            for index in range(UNSCHEDULABLE_TASK_COUNT)
        )
    )
    wait_until(lambda: namespace.list_objects("pods"), "an unschedulable pod")
    name = f"valid-{shares_target}".lower()
    start_time = time.monotonic()
    shared_namespace.apply(make_task(name, shareTarget=shares_target))
    shared_namespace.wait_for_status(lambda status: status.get("admitted"), name)
    assert time.monotonic() - start_time < MAX_ADMISSION_DELAY_SECONDS
    assert_completed(shared_namespace, name)

    def list_statuses():
        return [task["status"] for task in namespace.list_objects("benchmarktasks")]

    wait_until(
        lambda: any("node selector" in status["message"] for status in list_statuses()),
        "a status that names the node selector",
    )
    assert {status["phase"] for status in list_statuses()} == {"Pending"}
    namespace.run_kubectl("delete", "benchmarktasks", "--all", "--wait=false")


@pytest.mark.parametrize(
    ("quota_flags", "expected_reason"),
    [
        # The namespace's root CA, the control state and a report fit, but the results do not.
        pytest.param(["--hard=count/configmaps=3"], "WaitingForQuota", id="objects"),
        pytest.param(["--hard=pods=0", "--scopes=NotTerminating"], "Requeued", id="scoped pods"),
    ],
)
def test_task_waits_for_quota(shared_namespace, namespace, quota_flags, expected_reason):
    namespace.run_kubectl("create", "quota", "team", *quota_flags)
    wait_until(lambda: namespace.get("quota", "team")["status"].get("used"), "the quota's usage")
    wait_until(lambda: namespace.list_objects("configmaps"), "the root CA")
    initial_count = shared_namespace.count_load_requests()
    namespace.apply(make_task(target={"url": f"http://sim.{shared_namespace.name}.svc:8000"}))
    assert "team" in wait_for_reason(namespace, expected_reason, "task")["message"]
    assert shared_namespace.count_load_requests() == initial_count
    raised_limits = {
        "spec": {"hard": dict.fromkeys(namespace.get("quota", "team")["spec"]["hard"], 4)}
    }
    namespace.run_kubectl("patch", "quota", "team", "-p", json.dumps(raised_limits))
    assert_completed(namespace, "task")
    assert shared_namespace.count_load_requests() == initial_count + REQUESTS_PER_INSTANCE


def set_job_suspended(namespace, task_name, is_suspended):
    """Patch the Job as Kueue does when it admits or evicts a workload."""
    job_name = f"{task_name}-{namespace.get_status(task_name)['run']}"
    patch = json.dumps({"spec": {"suspend": is_suspended}})
    namespace.run_kubectl("patch", "job", job_name, "-p", patch)


def test_kueue_job_is_queued_and_preemption_repeats_no_load(shared_namespace):
    task = make_task("kueue", stages=LONG_RUNNING_STAGES)
    task["metadata"]["labels"] = {QUEUE_LABEL: "batch"}
    initial_count = shared_namespace.count_load_requests()
    shared_namespace.apply(task)
    shared_namespace.wait_for_status(lambda status: "LocalQueue" in status["message"], "kueue")
    [job] = shared_namespace.list_objects("jobs", f"{QUEUE_LABEL}=batch")
    assert job["spec"]["suspend"]
    assert shared_namespace.get_status("kueue")["reason"] == "Queued"

    set_job_suspended(shared_namespace, "kueue", False)
    shared_namespace.wait_for_load("kueue")
    log = shared_namespace.run_kubectl("logs", f"job/{job['metadata']['name']}").stdout
    assert "Step 2: Sending load" in log
    set_job_suspended(shared_namespace, "kueue", True)
    status = shared_namespace.wait_for_completion("kueue")
    assert status["reason"] == "PodEvicted", status["message"]
    assert [result.get("partial") for result in status["results"]] == [None, True]
    shared_namespace.wait_for_no_instance_pods("kueue")
    assert not shared_namespace.list_objects("jobs", f"{QUEUE_LABEL}=batch")
    sent_count = sum(result["requests"]["sent"] for result in status["results"])
    # The abort can cancel a request before the simulator has counted it.
    assert 0 <= sent_count - (shared_namespace.count_load_requests() - initial_count) <= 1


def test_job_that_is_evicted_before_its_first_step_resumes(shared_namespace):
    initial_count = shared_namespace.count_load_requests()
    selector = "benchtask.dev/task=evicted,benchtask.dev/part=report"

    def has_report_owner():
        reports = shared_namespace.list_objects("configmaps", selector)
        return any(report.get("data") for report in reports)

    with schedule_one_pod_per_task():
        shared_namespace.apply(make_task("evicted", parallelInstances=2, pod=SINGLE_POD_SETTINGS))
        wait_until(has_report_owner, "an instance to acquire its index")
        set_job_suspended(shared_namespace, "evicted", True)
        run = wait_for_reason(shared_namespace, "Queued", "evicted")["run"]
    set_job_suspended(shared_namespace, "evicted", False)
    assert assert_completed(shared_namespace, "evicted")["run"] == run
    assert shared_namespace.count_load_requests() == initial_count + 2 * REQUESTS_PER_INSTANCE


def test_crashed_instance_leaves_its_last_lines(shared_namespace):
    shared_namespace.apply(make_task("crash", stages=LONG_RUNNING_STAGES))
    shared_namespace.wait_for_load("crash")
    pod_name = shared_namespace.list_instance_pods("crash")[0]["metadata"]["name"]
    command = "kill -9 $(cat /proc/1/task/1/children)"
    shared_namespace.run_kubectl("exec", pod_name, "--", "sh", "-c", command, check=False)
    status = shared_namespace.wait_for_completion("crash")
    assert status["reason"] == "InstanceCrashed", status["message"]
    assert "killed by signal 9" in status["message"]
    assert status["instanceLog"]["pod"] == pod_name
    assert "Step 2: Sending load" in status["instanceLog"]["lines"]


def scrape_operator_pods():
    """Return the metrics of each operator pod, by its name."""
    pods = json.loads(run_in_operator_namespace("get", "pods", "-l", OPERATOR_SELECTOR, "-ojson"))
    path = f"/api/v1/namespaces/{OPERATOR_NAMESPACE}/pods/{{}}:9090/proxy/metrics"
    pod_names = [pod["metadata"]["name"] for pod in pods["items"]]
    return {name: run_kubectl("get", "--raw", path.format(name)).stdout for name in pod_names}


def test_failover_loses_no_row_and_repeats_no_load(shared_namespace):
    request_counts = [20, 21, 22, 23]
    stages = [{"rate": 5, "arrivals": "constant", "requests": count} for count in request_counts]
    initial_count = shared_namespace.count_load_requests()
    scale_operator(2)
    try:
        shared_namespace.apply(make_task("failover", stages=stages))
        wait_for_reason(shared_namespace, "Running", "failover")
        shared_namespace.apply(make_task("waiting"))
        leader_name = get_lease_holder()
        metrics_by_pod = scrape_operator_pods()
        assert len(metrics_by_pod) == 2
        for pod_name, metrics in metrics_by_pod.items():
            assert ('task="failover"' in metrics) == (pod_name == leader_name)

        # The leader releases the Lease when it is terminated.
        run_in_operator_namespace("delete", "pod", leader_name, "--wait=false")
        wait_until(lambda: get_lease_holder() not in ("", leader_name), "the standby to lead", 20)

        # A leader that loses the Lease exits, and no replica leads until the Lease expires.
        leader_name = get_lease_holder()
        set_lease_holder("unreachable", previous_holder=leader_name)
        output = "--output=jsonpath={.status.containerStatuses[0].lastState.terminated.message}"
        wait_until(
            lambda: (
                "Lost the Lease" in run_in_operator_namespace("get", "pod", leader_name, output)
            ),
            "the leader to exit",
        )
        status = assert_completed(shared_namespace, "failover")
        waiting_status = assert_completed(shared_namespace, "waiting")
    finally:
        scale_operator(1)
    assert [result["requests"]["succeeded"] for result in status["results"]] == request_counts
    assert waiting_status["startTime"] >= status["completionTime"]
    expected_count = sum(request_counts) + REQUESTS_PER_INSTANCE
    assert shared_namespace.count_load_requests() == initial_count + expected_count
