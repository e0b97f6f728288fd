"""The operator and the plugin accept the objects that the operator of release 0.1 stored.

The task `finished` passed. The task `gated` passed in its first run and regressed in its second,
so the first run is its lastPassing baseline. Neither has a recorded revision of its Service.
"""

import json

from benchtask.storage.result_file import read_result
from tests.cluster.kube import (
    REPOSITORY_ROOT,
    RERUN_ANNOTATION,
    get_condition,
    run_plugin,
    suspend_operator,
)

SAMPLE_DIRECTORY = REPOSITORY_ROOT / "tests" / "formats" / "0.1.0"
SERVER_ASSIGNED_FIELDS = ("creationTimestamp", "generation", "namespace", "resourceVersion", "uid")
SIMULATOR_OPTIONS = ("--ttft-ms", "100", "--itl-ms", "20")
VERDICT_FIELDS = ("run", "phase", "sloMet", "results", "regression", "history", "completionTime")


def load_objects(filename):
    return json.loads((SAMPLE_DIRECTORY / filename).read_text())["items"]


def create_object(namespace, stored_object):
    metadata = {
        key: value
        for key, value in stored_object["metadata"].items()
        if key not in SERVER_ASSIGNED_FIELDS
    }
    manifest = json.dumps(stored_object | {"metadata": metadata})
    namespace.run_kubectl("create", "--filename=-", stdin=manifest)


def restore_objects(namespace, tasks, config_maps):
    """Create the objects. The server assigns new UIDs, so references to a task are updated."""
    for task in tasks:
        create_object(namespace, task)
        patch = json.dumps({"status": task["status"]})
        resource = f"benchmarktask/{task['metadata']['name']}"
        namespace.run_kubectl(
            "patch", resource, "--subresource=status", "--type=merge", "-p", patch
        )
    for config_map in config_maps:
        [owner] = config_map["metadata"]["ownerReferences"]
        owner["uid"] = namespace.get("benchmarktask", owner["name"])["metadata"]["uid"]
        config_map["metadata"]["labels"]["benchtask.dev/task-uid"] = owner["uid"]
        create_object(namespace, config_map)


def assert_verdict_preserved(status, stored_status):
    for field in VERDICT_FIELDS:
        assert status.get(field) == stored_status.get(field), field
    for field in ("status", "reason"):
        assert get_condition(status, "Ready")[field] == get_condition(stored_status, "Ready")[field]


def test_stored_tasks_send_no_load_and_support_reports_and_baselines(namespace, tmp_path):
    tasks = load_objects("cluster_tasks.json")
    config_maps = load_objects("cluster_config_maps.json")
    stored_statuses = {task["metadata"]["name"]: task["status"] for task in tasks}
    namespace.deploy_simulator(*SIMULATOR_OPTIONS, name="sim")
    namespace.deploy_simulator(*SIMULATOR_OPTIONS, name="model")
    with suspend_operator():
        restore_objects(namespace, tasks, config_maps)

    # This run also shows that the operator has started and has had time to reconcile.
    spec = tasks[0]["spec"] | {
        "target": {"name": "sim", "service": {"name": "model", "port": 8000}},
        "baseline": {"task": "finished", "tolerancePercent": 300},
    }
    create_object(namespace, tasks[0] | {"metadata": {"name": "new"}, "spec": spec})
    regression = namespace.wait_for_completion("new")["regression"]
    assert (regression["baseline"], regression.get("regressed")) == ("finished", False), regression

    assert namespace.count_load_requests("sim") == 0
    assert namespace.count_load_requests("model") == sum(
        stage["requests"] for stage in spec["stages"]
    )
    for name, stored_status in stored_statuses.items():
        assert_verdict_preserved(namespace.get_status(name), stored_status)
    for config_map in config_maps:
        stored_data = namespace.get("configmap", config_map["metadata"]["name"])["data"]
        assert stored_data == config_map["data"]

    result_path = tmp_path / "result.json"
    html_path = tmp_path / "report.html"
    run_plugin(namespace, "results", "finished", "--output", result_path, "--html", html_path)
    result = read_result(result_path)
    assert result.status.to_dict()["results"] == stored_statuses["finished"]["results"]
    assert [step_metrics.succeeded_count for step_metrics in result.step_metrics] == [40, 40]
    assert result.status.results[0].workload in html_path.read_text()
    run_plugin(namespace, "results", "gated", expected_exit_code=3)

    stored_run = stored_statuses["gated"]["run"]
    [baseline_run] = stored_statuses["gated"]["history"]
    namespace.run_kubectl(
        "annotate", "--overwrite", "benchmarktask/gated", f"{RERUN_ANNOTATION}=third"
    )
    namespace.wait_for_status(lambda status: status["run"] != stored_run, "gated")
    regression = namespace.wait_for_completion("gated")["regression"]
    assert baseline_run["run"] in regression["baseline"]
    # The baseline's latencies are from another machine, so either verdict shows a comparison.
    assert "regressed" in regression, regression
