import gzip
import json
import subprocess

import pytest

from benchtask.storage.result_file import read_result
from tests.cluster.kube import (
    CONTEXT,
    IMAGE,
    LONG_RUNNING_STAGES,
    PLUGIN_PATH,
    make_task,
    run_plugin,
    start_plugin,
    wait_for_exit,
    wait_until,
)


@pytest.fixture(scope="module")
def shared_namespace(module_namespace):
    module_namespace.deploy_simulator()
    return module_namespace


def write_dataset_task(directory, name, prompts, padding_length=0, **spec):
    rows = (
        json.dumps({"id": prompt, "prompt": prompt}) + " " * padding_length for prompt in prompts
    )
    (directory / "my prompts.jsonl").write_text("\n".join(rows))
    workload = {"dataset": {"source": {"path": "my prompts.jsonl"}, "outputTokens": 4}}
    return write_task(directory, name, workload=workload, stages=[{"concurrency": 2}], **spec)


def write_task(directory, name, **spec):
    (directory / "task.json").write_text(json.dumps(make_task(name, **spec)))
    return directory / "task.json"


def test_run_reports_its_uploaded_files_and_verdict(shared_namespace, tmp_path):
    output_path = tmp_path / "result.json"
    html_path = tmp_path / "report.html"
    task_path = write_dataset_task(tmp_path, "small", ["one", "two", "three"])
    output = run_plugin(
        shared_namespace, "run", task_path, "--output", output_path, "--html", html_path
    )
    assert "Step 1" in output
    first_result = read_result(output_path)
    assert first_result.status.to_dict() == shared_namespace.get_status("small")
    assert [step_metrics.succeeded_count for step_metrics in first_result.step_metrics] == [3]
    assert "small" in html_path.read_text()

    run_plugin(shared_namespace, "results", "small", "--output", tmp_path / "refetched.json")
    assert (tmp_path / "refetched.json").read_bytes() == output_path.read_bytes()
    command = [
        PLUGIN_PATH,
        "results",
        "small",
        "-o",
        "-",
        "--context",
        CONTEXT,
        "-n",
        shared_namespace.name,
    ]
    assert (
        subprocess.run(command, capture_output=True, check=True).stdout == output_path.read_bytes()
    )
    run_plugin(shared_namespace, "run", task_path, "--output", output_path)
    assert read_result(output_path).status.run != first_result.status.run

    task_path = write_dataset_task(tmp_path, "small", ["four"], slo={"ttft": {"maxMs": 0.001}})
    run_plugin(shared_namespace, "run", task_path, "--output", output_path, expected_exit_code=3)
    assert [
        step_metrics.succeeded_count for step_metrics in read_result(output_path).step_metrics
    ] == [1]
    [uploaded_config_map] = shared_namespace.list_objects(
        "configmaps", "benchtask.dev/part=file,benchtask.dev/task=small"
    )
    assert (
        uploaded_config_map["metadata"]["ownerReferences"][0]["uid"] == first_result.metadata["uid"]
    )


def test_rejected_run_overwrites_neither_previous_result_nor_input(shared_namespace, tmp_path):
    output_path = tmp_path / "result.json"
    link_path = tmp_path / "link.json"
    output_path.write_text("earlier result")
    target = {"service": {"name": "sim", "port": 8000}, "model": "absent"}
    task_path = write_dataset_task(tmp_path, "refused", ["one"], target=target)
    assert "absent" in run_plugin(
        shared_namespace, "run", task_path, "--output", output_path, expected_exit_code=1
    )
    assert output_path.read_text() == "earlier result"

    link_path.hardlink_to(tmp_path / "my prompts.jsonl")
    assert "my prompts.jsonl" in run_plugin(
        shared_namespace, "run", task_path, "--output", link_path, expected_exit_code=2
    )


def test_large_file_and_records_are_copied_through_claim(shared_namespace, tmp_path):
    shared_namespace.create_claim("data")
    prompts = [f"prompt {number}" for number in range(20)]
    output_path = tmp_path / "records.jsonl"
    task_path = write_dataset_task(
        tmp_path, "large", prompts, padding_length=100_000, parallelInstances=2
    )
    assert "--pvc" in run_plugin(shared_namespace, "run", task_path, expected_exit_code=2)
    assert "absent" in run_plugin(
        shared_namespace, "run", task_path, "--pvc=absent", expected_exit_code=2
    )
    assert "large" not in shared_namespace.run_kubectl("get", "benchmarktasks").stdout

    run_plugin(shared_namespace, "run", task_path, "--pvc=data", "--records", output_path)
    assert [json.loads(line)["id"] for line in output_path.read_text().splitlines()] == prompts
    run_plugin(
        shared_namespace,
        "results",
        "large",
        "--records",
        tmp_path / "refetched.jsonl",
        "--image",
        IMAGE,
    )
    assert (tmp_path / "refetched.jsonl").read_bytes() == output_path.read_bytes()
    wait_until(
        lambda: len(shared_namespace.list_objects("pods")) == 1, "only the simulator to be left"
    )


def test_binary_files_and_dataset_directories_are_uploaded(shared_namespace, tmp_path):
    shared_namespace.create_claim("shards")
    (tmp_path / "data/train").mkdir(parents=True)
    (tmp_path / "data/train/my rows.csv.gz").write_bytes(gzip.compress(b"prompt\none\ntwo\n"))
    (tmp_path / "data/more.csv").write_text("prompt\nthree\n")
    for path, row_count in (("data/train/my rows.csv.gz", 2), ("data", 3)):
        workload = {"dataset": {"source": {"path": path}, "outputTokens": 4}}
        task_path = write_task(tmp_path, "shards", workload=workload, stages=[{"concurrency": 1}])
        run_plugin(shared_namespace, "run", task_path, "--pvc=shards")
        assert (
            shared_namespace.get_status("shards")["results"][0]["requests"]["succeeded"]
            == row_count
        )


def wait_for_second_step(namespace, name):
    wait_until(
        lambda: name in namespace.run_kubectl("get", "benchmarktasks").stdout,
        "the task to be applied",
    )
    return namespace.wait_for_status(
        lambda status: status.get("progress", {}).get("step") == 2, name
    )


def test_cancel_and_sigterm_stop_load_and_keep_results(shared_namespace, tmp_path):
    task_path = write_task(tmp_path, "long", stages=LONG_RUNNING_STAGES)
    output_path = tmp_path / "result.json"
    with start_plugin(shared_namespace, "run", task_path) as process:
        wait_for_second_step(shared_namespace, "long")
        run_plugin(shared_namespace, "results", "long", expected_exit_code=1)
        assert "is cancelled" in run_plugin(shared_namespace, "cancel", "long")
        wait_for_exit(process, 1)

    with start_plugin(shared_namespace, "run", task_path, "--output", output_path) as process:
        run = wait_for_second_step(shared_namespace, "long")["run"]
        process.terminate()
        wait_for_exit(process, 1)
    result = read_result(output_path)
    assert (result.status.run, result.status.phase) == (run, "Cancelled")
    assert result.step_metrics[0].succeeded_count == 2


def test_run_fails_if_superseded_by_spec_change(shared_namespace, tmp_path):
    with start_plugin(
        shared_namespace, "run", write_task(tmp_path, "replaced", stages=LONG_RUNNING_STAGES)
    ) as process:
        wait_until(
            lambda: "replaced" in shared_namespace.run_kubectl("get", "benchmarktasks").stdout,
            "the task",
        )
        shared_namespace.patch_spec("replaced", stages=LONG_RUNNING_STAGES[:1])
        assert "changed or rerun" in wait_for_exit(process, 1)
    assert "There is no task absent" in run_plugin(
        shared_namespace, "results", "absent", expected_exit_code=2
    )
