import pytest

from tests.cluster.kube import (
    LONG_RUNNING_STAGES,
    OPENSHIFT_UID,
    RERUN_ANNOTATION,
    get_condition,
    make_pod_spec,
    make_task,
    wait_until,
)

SLO = {"minSuccessPercent": 100, "ttft": {"maxMs": 60_000}}
MANAGED_SELECTOR = "app.kubernetes.io/managed-by=benchtask"
KINDS = "jobs,pods,configmaps,serviceaccounts,roles,rolebindings"


@pytest.fixture
def simulator_namespace(namespace):
    namespace.deploy_simulator()
    return namespace


def list_managed_names(namespace):
    return sorted(
        item["metadata"]["name"] for item in namespace.list_objects(KINDS, MANAGED_SELECTOR)
    )


def test_three_instances_run_each_stage_once_and_keep_only_step_config_maps(simulator_namespace):
    stages = [{"concurrency": 2, "requests": 6}, {"rate": 20, "requests": 9}]
    manifest = make_task(stages=stages, parallelInstances=3, slo=SLO)
    simulator_namespace.apply(manifest)
    assert simulator_namespace.has_passed(), simulator_namespace.get_status()["message"]
    status = simulator_namespace.get_status()
    assert [step_result["requests"]["succeeded"] for step_result in status["results"]] == [18, 27]
    assert get_condition(status, "Ready")["status"] == "True"
    assert simulator_namespace.count_load_requests() == 45
    step_names = [f"task-{status['run']}-step-1"]
    wait_until(
        lambda: list_managed_names(simulator_namespace) == step_names,
        lambda: list_managed_names(simulator_namespace),
    )
    events = {
        event["reason"]
        for event in simulator_namespace.list_objects("events")
        if event["source"] == {"component": "benchtask"}
    }
    assert {"Running", "Completed"} <= events

    simulator_namespace.apply(manifest)
    simulator_namespace.run_kubectl("label", "benchmarktask/task", "team=a")
    simulator_namespace.patch_spec(cancel=True)
    simulator_namespace.patch_spec(cancel=False)
    later_status = simulator_namespace.wait_for_completion()
    assert (later_status["run"], later_status["results"]) == (status["run"], status["results"])
    assert get_condition(later_status, "Ready")["observedGeneration"] == 3
    assert simulator_namespace.count_load_requests() == 45

    simulator_namespace.run_kubectl("delete", "benchmarktask/task")
    wait_until(
        lambda: not list_managed_names(simulator_namespace),
        lambda: list_managed_names(simulator_namespace),
    )


def test_zero_concurrency_is_rejected_on_apply(namespace):
    process = namespace.apply(make_task(stages=[{"concurrency": 0, "requests": 1}]), check=False)
    assert "spec.stages[0].concurrency" in process.stderr


def test_cancel_keeps_results_and_rerun_annotation_starts_new_run(simulator_namespace):
    simulator_namespace.apply(make_task(stages=LONG_RUNNING_STAGES))
    first_status = simulator_namespace.wait_for_load()
    simulator_namespace.patch_spec(cancel=True)
    status = simulator_namespace.wait_for_completion()
    assert status["phase"] == "Cancelled"
    assert [step_result.get("partial") for step_result in status["results"]] == [None, True]
    assert get_condition(status, "Ready")["status"] == "False"
    simulator_namespace.wait_for_no_instance_pods()
    simulator_namespace.patch_spec(cancel=False)
    assert simulator_namespace.wait_for_completion()["run"] == first_status["run"]

    simulator_namespace.run_kubectl("annotate", "benchmarktask/task", f"{RERUN_ANNOTATION}=1")
    simulator_namespace.wait_for_status(lambda status: status["run"] != first_status["run"])
    second_status = simulator_namespace.wait_for_load()
    assert [previous_run["phase"] for previous_run in second_status["history"]] == ["Cancelled"]

    simulator_namespace.patch_spec(stages=[{"concurrency": 1, "requests": 3}])
    third_status = simulator_namespace.wait_for_completion()
    assert [step_result["requests"]["sent"] for step_result in third_status["results"]] == [3]
    assert [previous_run["reason"] for previous_run in third_status["history"]] == [
        "Superseded",
        "Cancelled",
    ]
    wait_until(
        lambda: list_managed_names(simulator_namespace) == [f"task-{third_status['run']}-step-1"],
        lambda: list_managed_names(simulator_namespace),
    )


def test_task_is_queued_for_same_target_under_another_url(simulator_namespace):
    simulator_namespace.apply(make_task("first", stages=LONG_RUNNING_STAGES))
    simulator_namespace.wait_for_load("first")
    url = {"url": f"http://sim.{simulator_namespace.name}.svc.cluster.local:8000/v1"}
    simulator_namespace.apply(
        make_task("second", target=url), make_task("sharing", target=url, shareTarget=True)
    )
    assert simulator_namespace.wait_for_completion("sharing")["phase"] == "Completed"
    status = simulator_namespace.get_status("second")
    assert status["reason"] == "Queued"
    assert f"{simulator_namespace.name}/first" in status["message"]
    simulator_namespace.run_kubectl("delete", "benchmarktask/first")
    assert simulator_namespace.wait_for_completion("second")["phase"] == "Completed"
    assert not simulator_namespace.list_objects("jobs", "benchtask.dev/task=first")


def test_task_waits_for_missing_service(namespace):
    namespace.apply(make_task())
    pending_status = namespace.wait_for_status(lambda status: status["reason"] == "TargetNotReady")
    assert "Service sim does not exist" in pending_status["message"]
    namespace.deploy_simulator()
    assert namespace.wait_for_completion()["phase"] == "Completed"


def test_instance_can_access_only_objects_of_its_run(simulator_namespace):
    simulator_namespace.apply(make_task(stages=LONG_RUNNING_STAGES))
    name = f"task-{simulator_namespace.wait_for_load()['run']}"

    def is_allowed(verb, resource):
        impersonation_flag = f"--as=system:serviceaccount:{simulator_namespace.name}:{name}"
        return (
            simulator_namespace.run_kubectl(
                "auth", "can-i", impersonation_flag, verb, *resource.split(), check=False
            ).returncode
            == 0
        )

    assert is_allowed("patch", f"configmap/{name}-report-0")
    assert is_allowed("get", "benchmarktask/task")
    for verb, resource in [
        ("patch", f"configmap/{name}-orders"),
        ("patch", f"configmap/{name}-step-1"),
        ("get", "configmap/kube-root-ca.crt"),
        ("create", "configmaps"),
        ("patch", "benchmarktask/task"),
        ("update", "benchmarktask/task --subresource=status"),
        ("get", "secrets"),
    ]:
        assert not is_allowed(verb, resource), (verb, resource)


def test_built_in_roles_allow_tasks_but_not_status_updates(namespace):
    def is_allowed(role, *arguments):
        return not namespace.run_kubectl(
            "auth", "can-i", f"--as={role}", *arguments, check=False
        ).returncode

    for role in ("view", "edit", "admin"):
        namespace.run_kubectl(
            "create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}"
        )
        wait_until(
            lambda role=role: is_allowed(role, "list", "benchmarktasks"), f"{role} to list tasks"
        )
        assert is_allowed(role, "create", "benchmarktasks") == (role != "view")
        assert not is_allowed(role, "update", "benchmarktasks", "--subresource=status")


def test_run_completes_while_sidecar_is_running(simulator_namespace):
    """The Job's pod is unschedulable, and a copy with a sidecar simulates a service mesh."""
    simulator_namespace.apply(make_task(pod={"nodeSelector": {"no-such": "label"}}))
    pending_pod = wait_until(simulator_namespace.list_instance_pods, "a pod")[0]
    spec = pending_pod["spec"] | {"nodeSelector": None}
    metadata = pending_pod["metadata"]
    spec["securityContext"]["runAsUser"] = OPENSHIFT_UID
    spec["containers"].insert(0, make_pod_spec(["sleep", "600"])["containers"][0])
    labels = {
        key: value for key, value in metadata["labels"].items() if "controller-uid" not in key
    }
    metadata = {"name": "with-sidecar", "labels": labels, "annotations": metadata["annotations"]}
    simulator_namespace.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    )
    assert simulator_namespace.wait_for_completion()["phase"] == "Completed"
    wait_until(
        lambda: not simulator_namespace.list_objects("configmaps", "benchtask.dev/part=orders"),
        "the run's cleanup",
        timeout_seconds=45,
    )
    assert simulator_namespace.get("pod", "with-sidecar")["status"]["phase"] == "Running"
