"""Chart installation. These tests uninstall the cluster-wide operator, and then reinstall it."""

import json
import time
from pathlib import Path

import pytest

from tests.cluster.kube import (
    LONG_RUNNING_STAGES,
    OPENSHIFT_UID,
    OPERATOR_NAMESPACE,
    RELEASE,
    install_operator,
    make_pod_spec,
    make_task,
    run_helm,
    run_kubectl,
    wait_until,
)

NAMESPACED_RELEASE = "namespaced-benchtask"
STEP_REQUEST_COUNT = 20
OUTAGE_EXTENSION_SECONDS = 3


def install_namespaced_operator(namespace, *settings):
    install_operator(
        f"watchNamespace={namespace.name}",
        *settings,
        release=NAMESPACED_RELEASE,
        namespace=namespace.name,
    )


@pytest.fixture(scope="module")
def shared_namespace(module_namespace):
    """A namespace with a namespaced operator, and a task that the cluster-wide one completed."""
    module_namespace.deploy_simulator()
    module_namespace.apply(make_task("earlier"))
    module_namespace.wait_for_completion("earlier")
    run_helm("uninstall", RELEASE, "--namespace", OPERATOR_NAMESPACE, "--wait")
    try:
        limits = ("limits.maxInstances=2", "limits.maxRunningTasks=1")
        install_namespaced_operator(module_namespace, "instances.silenceSeconds=15", *limits)
        pod_spec = {"securityContext": {"runAsUser": OPENSHIFT_UID}}
        arbitrary_uid_patch = json.dumps({"spec": {"template": {"spec": pod_spec}}})
        module_namespace.run_kubectl(
            "patch", f"deployment/{NAMESPACED_RELEASE}", "-p", arbitrary_uid_patch
        )
        module_namespace.run_kubectl(
            "rollout", "status", f"deployment/{NAMESPACED_RELEASE}", "--timeout=120s"
        )
        yield module_namespace
    finally:
        run_helm("uninstall", NAMESPACED_RELEASE, "--namespace", module_namespace.name, check=False)
        install_operator()


def test_uninstall_keeps_results(shared_namespace):
    assert len(shared_namespace.get_status("earlier")["results"]) == 1
    selector = "benchtask.dev/task=earlier,benchtask.dev/part=step"
    assert len(shared_namespace.list_objects("configmaps", selector)) == 1


def test_namespaced_operator_needs_no_cluster_roles(shared_namespace):
    selector = f"app.kubernetes.io/instance={NAMESPACED_RELEASE}"
    assert not shared_namespace.list_objects("clusterroles,clusterrolebindings", selector)
    assert len(shared_namespace.list_objects("roles,rolebindings", selector)) == 4
    run_helm("test", NAMESPACED_RELEASE, "--namespace", shared_namespace.name)


def test_operator_enforces_limits_and_instances_stop_without_heartbeat(shared_namespace):
    shared_namespace.apply(
        make_task("many", parallelInstances=3), make_task("first", stages=LONG_RUNNING_STAGES)
    )
    assert "limits.maxInstances" in shared_namespace.wait_for_completion("many")["message"]
    shared_namespace.wait_for_load("first")
    shared_namespace.apply(make_task("second", shareTarget=True))
    shared_namespace.wait_for_status(lambda status: status["reason"] == "Queued", "second")

    shared_namespace.run_kubectl("scale", f"deployment/{NAMESPACED_RELEASE}", "--replicas=0")
    wait_until(
        lambda: shared_namespace.list_instance_pods("first")[0]["status"]["phase"] == "Failed",
        "the load to stop",
    )
    shared_namespace.run_kubectl("scale", f"deployment/{NAMESPACED_RELEASE}", "--replicas=1")
    status = shared_namespace.wait_for_completion("first")
    assert status["reason"] == "OperatorSilent"
    assert [step_result.get("partial") for step_result in status["results"]] == [None, True]
    assert shared_namespace.wait_for_completion("second")["phase"] == "Completed"


def test_run_survives_api_outage_and_stalled_watches(shared_namespace):
    # The proxy's Service is named `kubernetes` to match the API server's certificate.
    api_server_ip = run_kubectl(
        "-n", "default", "get", "service/kubernetes", "-o=jsonpath={.spec.clusterIP}"
    )
    script = Path(__file__).with_name("api_proxy.py").read_text()
    env = [{"name": "API_SERVER", "value": api_server_ip.stdout}]
    shared_namespace.deploy_server("kubernetes", make_pod_spec(["python", "-c", script], env=env))
    proxy_environment = {"KUBERNETES_SERVICE_HOST": "kubernetes", "KUBERNETES_SERVICE_PORT": "8000"}
    install_namespaced_operator(
        shared_namespace,
        *(f"instances.env.{key}={value}" for key, value in proxy_environment.items()),
    )
    shared_namespace.run_kubectl(
        "set", "env", f"deployment/{NAMESPACED_RELEASE}", *map("=".join, proxy_environment.items())
    )
    shared_namespace.run_kubectl(
        "rollout", "status", f"deployment/{NAMESPACED_RELEASE}", "--timeout=120s"
    )

    def run_in_proxy(*command):
        shared_namespace.run_kubectl("exec", "deployment/kubernetes", "--", *command)

    initial_count = shared_namespace.count_load_requests()
    shared_namespace.apply(
        make_task(stages=[{"rate": 5, "arrivals": "constant", "requests": STEP_REQUEST_COUNT}] * 2)
    )
    wait_until(lambda: shared_namespace.count_load_requests() > initial_count, "the first step")
    run_in_proxy("touch", "/tmp/down")
    wait_until(
        lambda: shared_namespace.count_load_requests() >= initial_count + STEP_REQUEST_COUNT,
        "the step to end in the outage",
    )
    time.sleep(OUTAGE_EXTENSION_SECONDS)
    run_in_proxy("rm", "/tmp/down")
    wait_until(
        lambda: shared_namespace.count_load_requests() > initial_count + STEP_REQUEST_COUNT,
        "the second step",
    )
    run_in_proxy("touch", "/tmp/stall")
    assert [
        step_result["requests"]["succeeded"]
        for step_result in shared_namespace.wait_for_completion()["results"]
    ] == [STEP_REQUEST_COUNT] * 2
    assert shared_namespace.count_load_requests() == initial_count + 2 * STEP_REQUEST_COUNT


def test_job_waits_for_openshift_registry_pull_secret(shared_namespace):
    pod = shared_namespace.get("deployment", NAMESPACED_RELEASE)["spec"]["template"]["spec"]
    env = {variable["name"]: variable.get("value") for variable in pod["containers"][0]["env"]}
    image = "image-registry.openshift-image-registry.svc:5000/tools/benchtask:1"
    settings = json.loads(env["BENCHTASK_SETTINGS"]) | {"image": image, "pullPolicy": "Never"}
    shared_namespace.run_kubectl(
        "set",
        "env",
        f"deployment/{NAMESPACED_RELEASE}",
        f"BENCHTASK_SETTINGS={json.dumps(settings)}",
    )
    shared_namespace.run_kubectl(
        "rollout", "status", f"deployment/{NAMESPACED_RELEASE}", "--timeout=120s"
    )
    shared_namespace.apply(make_task("pull"))
    run = shared_namespace.wait_for_status(
        lambda status: "pull Secret" in status["message"], "pull"
    )["run"]
    pull_secrets_patch = {"imagePullSecrets": [{"name": "dockercfg"}]}
    shared_namespace.run_kubectl(
        "patch", f"serviceaccount/pull-{run}", "-p", json.dumps(pull_secrets_patch)
    )
    (instance_pod,) = wait_until(lambda: shared_namespace.list_instance_pods("pull"), "a pod")
    assert instance_pod["spec"]["imagePullSecrets"] == pull_secrets_patch["imagePullSecrets"]
