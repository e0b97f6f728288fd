"""Export to a real S3 server, pinned baselines, and restore from a backup."""

import json

import pytest

from benchtask.storage.directories import open_directory
from benchtask.storage.exports import list_exported_runs, read_result_at
from tests.cluster.kube import (
    LONG_RUNNING_STAGES,
    OPERATOR_NAMESPACE,
    OPERATOR_SELECTOR,
    get_condition,
    make_task,
    run_kubectl,
    run_plugin,
    wait_until,
)
from tests.support.s3_server import CREDENTIALS

WRONG_KEY = "Xq7Lm2Vt9Rb4Nz6Hc1Wd8Kp3"
STAGES = [{"concurrency": 8, "requests": 40}]


@pytest.fixture(scope="module")
def namespace(module_namespace):
    module_namespace.deploy_simulator("--ttft-ms=5", "--itl-ms=1")
    return module_namespace


def wait_for_export(namespace, name, expected_status):
    def has_condition(status):
        return get_condition(status, "Exported").get("status") == expected_status

    return namespace.wait_for_status(has_condition, name)


def test_result_and_records_arrive_after_an_outage_and_a_rerun(namespace, s3_server):
    location = s3_server.create_location(namespace)
    export = {"s3": location, "records": True, "publicUrl": "https://results.example"}
    namespace.apply(make_task("outage", stages=LONG_RUNNING_STAGES, export=export))
    namespace.wait_for_load("outage")
    s3_server.set_available(False)
    namespace.patch_spec("outage", cancel=True)
    first_status = wait_for_export(namespace, "outage", "False")
    request_count = namespace.count_load_requests()
    namespace.patch_spec("outage", rerun="again")
    namespace.wait_for_status(lambda status: status.get("pendingExports"), "outage")

    s3_server.set_available(True)
    status = wait_for_export(namespace, "outage", "True")

    assert namespace.count_load_requests() == request_count
    bucket = open_directory(location["url"])
    first_run, second_run = list_exported_runs(bucket)
    assert (first_run.run, second_run.run) == (first_status["run"], status["run"])
    export_status = status["history"][0]["export"]
    assert (export_status["state"], export_status.get("message")) == ("Exported", None)
    assert export_status["reportUrl"].endswith(f".example/{first_run.directory}/report.html")
    result = read_result_at(export_status["location"])
    assert (result.status.phase, len(result.step_metrics)) == ("Cancelled", 2)
    records = bucket.read_bytes(f"{first_run.directory}/records/instance-0.jsonl")
    assert records.count(b"\n") >= sum(row.requests.succeeded for row in result.status.results) > 2
    wait_until(
        lambda: not namespace.list_objects("configmaps,jobs,pods", "benchtask.dev/part=export"),
        "the export's objects to be deleted",
    )


def test_wrong_key_stops_the_run_before_any_load_and_appears_nowhere(namespace, s3_server):
    credentials = CREDENTIALS | {"AWS_SECRET_ACCESS_KEY": WRONG_KEY}
    location = s3_server.create_location(namespace, credentials)
    request_count = namespace.sum_metric("simulator_requests_total")
    namespace.apply(make_task("denied", export={"s3": location}))

    status = wait_for_export(namespace, "denied", "False")

    assert (status["phase"], status["reason"]) == ("Failed", "ExportFailed")
    assert "access was denied" in status["message"]
    assert "access was denied" in get_condition(status, "Exported")["message"]
    assert namespace.sum_metric("simulator_requests_total") == request_count
    outputs = [
        namespace.run_kubectl("get", "benchmarktasks,configmaps,jobs,pods,events", "-o", "json"),
        namespace.run_kubectl("logs", "-l", "benchtask.dev/part=export", "--tail=-1"),
        run_kubectl("logs", "-n", OPERATOR_NAMESPACE, "-l", OPERATOR_SELECTOR, "--tail=-1"),
    ]
    assert [output.args for output in outputs if WRONG_KEY in output.stdout] == []
    namespace.run_kubectl("delete", "benchmarktask", "denied")


def test_deleted_gate_is_exported_and_serves_as_a_pinned_baseline(namespace, s3_server):
    location = s3_server.create_location(namespace)
    open_directory(location["url"]).create_file("prompts.txt", b"one prompt\n" * 40)
    source = {"s3": location | {"url": f"{location['url']}/prompts.txt"}}
    workload = {"dataset": {"source": source, "outputTokens": 4}}
    namespace.apply(make_task("gate", stages=STAGES, workload=workload, export={"s3": location}))
    namespace.deploy_simulator("--ttft-ms=600", name="slow")
    result_url = namespace.wait_for_completion("gate")["export"]["location"] + "/result.json"
    namespace.run_kubectl("delete", "benchmarktask", "gate")
    wait_until(lambda: list_exported_runs(open_directory(location["url"])), "the export")
    assert read_result_at(result_url).step_metrics

    baseline = {"source": {"s3": location | {"url": result_url}}}
    namespace.apply(make_task("gate", "slow", stages=STAGES, workload=workload, baseline=baseline))

    status = namespace.wait_for_completion("gate")
    assert status["reason"] == "Regressed", status["message"]


def test_restored_task_sends_no_load_and_keeps_its_histograms(namespace, tmp_path):
    namespace.apply(make_task("restored"))
    namespace.patch_spec("restored", cancel=False, rerun="second-generation")
    original_status = namespace.wait_for_completion("restored")
    namespace.wait_for_no_instance_pods("restored")
    selector = "benchtask.dev/task=restored,benchtask.dev/part=step"
    task = namespace.get("benchmarktask", "restored")
    items = [*namespace.list_objects("configmaps", selector), task]
    request_count = namespace.sum_metric("simulator_requests_total")
    namespace.run_kubectl("delete", "benchmarktask", "restored")
    namespace.run_kubectl("delete", "configmaps", "-l", selector, "--ignore-not-found")

    for item in items:
        item["metadata"] = {key: item["metadata"].get(key) for key in ("name", "labels")}
        namespace.run_kubectl("create", "-f", "-", stdin=json.dumps(item))
    patch = json.dumps({"status": task["status"]})
    namespace.run_kubectl(
        "patch", "benchmarktask", "restored", "--subresource=status", "--type=merge", "-p", patch
    )

    assert namespace.wait_for_status(lambda status: "originalUid" in status, "restored")
    assert namespace.has_passed("restored")
    new_uid = namespace.get("benchmarktask", "restored")["metadata"]["uid"]
    wait_until(
        lambda: namespace.list_objects("configmaps", f"benchtask.dev/task-uid={new_uid}"),
        "the ConfigMaps to be adopted",
    )
    run_plugin(namespace, "results", "restored", "--output", str(tmp_path / "result.json"))
    result = read_result_at(str(tmp_path / "result.json"))
    assert (result.status.run, result.step_metrics[0].e2e.count) == (original_status["run"], 6)
    assert namespace.sum_metric("simulator_requests_total") == request_count


def test_plugin_fetches_records_without_a_claim(namespace, s3_server, tmp_path):
    export = {"s3": s3_server.create_location(namespace)}
    task_path = tmp_path / "task.json"
    task_path.write_text(json.dumps(make_task("plugin", parallelInstances=2, export=export)))
    run_plugin(namespace, "run", task_path, "--records", tmp_path / "records.jsonl")
    assert len((tmp_path / "records.jsonl").read_text().splitlines()) == 12


def test_plugin_fetches_records_from_an_export_claim(namespace, tmp_path):
    namespace.create_claim("results")
    export = {"pvc": {"claimName": "results", "path": "runs"}}
    task_path = tmp_path / "task.json"
    task_path.write_text(json.dumps(make_task("claim", parallelInstances=2, export=export)))
    run_plugin(namespace, "run", task_path, "--records", tmp_path / "records.jsonl")
    assert len((tmp_path / "records.jsonl").read_text().splitlines()) == 12
    directory = namespace.get_status("claim")["export"]["directory"]
    output = namespace.run_script_on_claim("results", f"ls /volume/runs/{directory}")
    assert output.split() == ["records", "report.html", "result.json"]
