"""ConfigMap, volume and git sources, and records on a volume."""

import json
import shlex
from pathlib import Path

import pytest

from tests.cluster.kube import RERUN_ANNOTATION, make_pod_spec, make_task

ROW_COUNT = 30
WORKLOAD = """
load: {type: constant, stages: [{rate: 5, duration: 2}]}
api: {type: completion, streaming: true}
server: {type: vllm, base_url: "http://sim:8000"}
data:
  type: random
  input_distribution: {min: 10, max: 30, mean: 20, std_dev: 5}
  output_distribution: {min: 4, max: 8, mean: 6, std_dev: 1}
"""


@pytest.fixture(scope="module")
def shared_namespace(module_namespace):
    module_namespace.deploy_simulator("--jitter", "0.9")
    module_namespace.create_claim("files")
    return module_namespace


def assert_task_completed(namespace, name):
    status = namespace.wait_for_completion(name)
    assert status["phase"] == "Completed", status["message"]
    return status


def test_config_map_dataset_writes_separate_records_for_each_run(shared_namespace):
    rows = [
        json.dumps({"id": f"row-{index}", "prompt": f"Say {index}"}) for index in range(ROW_COUNT)
    ]
    shared_namespace.run_kubectl(
        "create", "configmap", "rows", "--from-literal=rows.jsonl=" + "\n".join(rows)
    )
    source = {"configMap": {"name": "rows", "key": "rows.jsonl"}}
    shared_namespace.apply(
        make_task(
            "dataset",
            workload={"dataset": {"source": source, "outputTokens": 4}},
            stages=[{"concurrency": 4}],
            parallelInstances=2,
            records={"claimName": "files", "path": "out"},
        )
    )
    first_run = assert_task_completed(shared_namespace, "dataset")["run"]
    shared_namespace.run_kubectl("annotate", "benchmarktask/dataset", f"{RERUN_ANNOTATION}=1")
    shared_namespace.wait_for_status(lambda status: status["run"] != first_run, "dataset")
    second_run = assert_task_completed(shared_namespace, "dataset")["run"]
    merged_records = shared_namespace.run_script_on_claim(
        "files",
        f"for run in {first_run} {second_run}; do "
        "benchtask records /volume/out/dataset/$run -o all 2>/dev/null; cat all; done",
    )
    records = [json.loads(line) for line in merged_records.splitlines()]
    assert [record["id"] for record in records] == [
        f"row-{index}" for index in range(ROW_COUNT)
    ] * 2
    assert all(record["text"] for record in records)


def test_tokenizer_is_loaded_from_volume(shared_namespace, tokenizer_file):
    text = shlex.quote(tokenizer_file.read_text())
    shared_namespace.run_script_on_claim(
        "files", f"mkdir /volume/model; printf %s {text} >/volume/model/tokenizer.json"
    )
    shared_namespace.apply(
        make_task("tokenizer", tokenizer={"pvc": {"claimName": "files", "path": "model"}}),
        make_task("mistyped", tokenizer={"pvc": {"claimName": "files", "path": "nodel"}}),
    )
    assert (
        assert_task_completed(shared_namespace, "tokenizer")["results"][0]["meanInputTokens"] == 16
    )
    assert "nodel" in shared_namespace.wait_for_completion("mistyped")["message"]


def test_git_workload_supplies_target(shared_namespace):
    script = Path(__file__).with_name("git_server.py").read_text()
    env = [{"name": "WORKLOAD", "value": WORKLOAD}]
    shared_namespace.deploy_server("git", make_pod_spec(["python", "-c", script], env=env))
    git = {"repository": "http://git:8000/loads.git", "ref": "main", "path": "load.yaml"}
    shared_namespace.apply(
        make_task("git", target=None, stages=None, workload={"inferencePerf": {"git": git}})
    )
    assert [
        step_result["requests"]["succeeded"]
        for step_result in assert_task_completed(shared_namespace, "git")["results"]
    ] == [10]
