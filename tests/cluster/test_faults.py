"""Each fault ends the task in Failed, with a reason, a hint and the completed steps."""

import json

import pytest

from tests.cluster.kube import (
    LONG_RUNNING_STAGES,
    get_condition,
    make_task,
    run_kubectl,
    wait_until,
)

SERVICE = {"service": {"name": "sim", "port": 8000}}


def make_dataset_workload(**source):
    return {"dataset": {"source": source}}


# Maps a task name to its spec, the expected reason, and a field or value that the message names.
STARTUP_FAILURES = {
    "memory": ({"memory": "32Mi"}, "OutOfMemory", "spec.memory"),
    "unschedulable": (
        {"pod": {"nodeSelector": {"no-such": "label"}}, "startTimeoutSeconds": 10},
        "Unschedulable",
        "node selector",
    ),
    "account": ({"pod": {"serviceAccountName": "absent"}}, "Refused", '"absent" not found'),
    "secret": (
        {"target": SERVICE | {"apiKey": {"secret": {"name": "absent", "key": "key"}}}},
        "MissingSecret",
        '"absent" not found',
    ),
    "config-map": (
        {"workload": make_dataset_workload(configMap={"name": "absent", "key": "rows"})},
        "MissingConfigMap",
        "absent",
    ),
    "key": (
        {"workload": make_dataset_workload(configMap={"name": "kube-root-ca.crt", "key": "rows"})},
        "MissingConfigMap",
        "rows",
    ),
    "volume": ({"records": {"claimName": "absent"}}, "MissingVolume", "absent"),
    "path": (
        {"workload": make_dataset_workload(path="rows.jsonl")},
        "BadInput",
        "spec.workload.dataset.source",
    ),
    "model": ({"target": SERVICE | {"model": "absent"}}, "UnknownModel", "simulated"),
    "port": (
        {"target": {"service": {"name": "sim", "port": 80}}, "startTimeoutSeconds": 2},
        "TargetNotReady",
        "no port 80, only 8000",
    ),
}


@pytest.fixture(scope="module")
def shared_namespace(module_namespace):
    module_namespace.deploy_simulator()
    tasks = [
        make_task(name, shareTarget=True, **spec) for name, (spec, *_) in STARTUP_FAILURES.items()
    ]
    module_namespace.apply(*tasks)
    return module_namespace


def assert_task_failed(namespace, name, reason, expected_detail, row_count=0):
    status = namespace.wait_for_completion(name)
    assert (status["phase"], status["reason"]) == ("Failed", reason), status["message"]
    if expected_detail:
        assert expected_detail in status["message"]
    assert sum(not step_result.get("partial") for step_result in status["results"]) == row_count
    assert get_condition(status, "Stalled")["status"] == "True"
    namespace.wait_for_no_instance_pods(name)


@pytest.mark.parametrize("name", STARTUP_FAILURES)
def test_startup_failure_sets_reason(shared_namespace, name):
    assert_task_failed(shared_namespace, name, *STARTUP_FAILURES[name][1:])


def delete_pod(namespace, pod_name, job_name):
    namespace.run_kubectl("delete", "pod", pod_name, "--wait=false")


def evict_pod(namespace, pod_name, job_name):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod_name}}
    path = f"/api/v1/namespaces/{namespace.name}/pods/{pod_name}/eviction"
    namespace.run_kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))


def delete_job(namespace, pod_name, job_name):
    namespace.run_kubectl("delete", "job", job_name, "--wait=false")


def delete_control_config_map(namespace, pod_name, job_name):
    namespace.run_kubectl("delete", "configmap", f"{job_name}-orders")


@pytest.mark.parametrize(
    ("inject_fault", "reason", "instance_count"),
    [
        (delete_pod, "PodLost", 2),
        (evict_pod, "PodEvicted", 1),
        (delete_job, "JobLost", 1),
        (delete_control_config_map, "StateLost", 1),
    ],
)
def test_pod_job_or_state_loss_fails_run_and_stops_all_pods(
    shared_namespace, inject_fault, reason, instance_count
):
    name = reason.lower()
    shared_namespace.apply(
        make_task(
            name, stages=LONG_RUNNING_STAGES, parallelInstances=instance_count, shareTarget=True
        )
    )
    run = shared_namespace.wait_for_load(name)["run"]
    inject_fault(
        shared_namespace,
        shared_namespace.list_instance_pods(name)[0]["metadata"]["name"],
        f"{name}-{run}",
    )
    assert_task_failed(shared_namespace, name, reason, "spec.rerun", row_count=1)
    assert not shared_namespace.list_objects("jobs", f"benchtask.dev/task={name}")


def test_image_pull_failure_fails_task(shared_namespace):
    """A node selector keeps the pod Pending until its image is replaced with an invalid one."""
    pod = {"nodeSelector": {shared_namespace.name: "open"}}
    shared_namespace.apply(make_task("image", pod=pod, shareTarget=True))
    [instance_pod] = wait_until(lambda: shared_namespace.list_instance_pods("image"), "a pod")
    name = instance_pod["metadata"]["name"]
    shared_namespace.run_kubectl(
        "set", "image", f"pod/{name}", "instance=registry.invalid/benchtask:none"
    )
    run_kubectl("label", "nodes", "--all", f"{shared_namespace.name}=open")
    try:
        assert_task_failed(shared_namespace, "image", "ImagePullFailed", "imagePullSecrets")
    finally:
        run_kubectl("label", "nodes", "--all", f"{shared_namespace.name}-")


def test_malformed_report_fails_run(shared_namespace):
    shared_namespace.apply(
        make_task(
            "report",
            stages=[LONG_RUNNING_STAGES[0] | {"pauseSeconds": 600}, LONG_RUNNING_STAGES[1]],
            shareTarget=True,
        )
    )
    run = shared_namespace.wait_for_status(lambda status: status.get("results"), "report")["run"]
    patch = json.dumps({"data": {"report": '{"state": "done"'}})
    shared_namespace.run_kubectl("patch", "configmap", f"report-{run}-report-0", "-p", patch)
    assert_task_failed(shared_namespace, "report", "BadReport", None, row_count=1)
