"""Runs dataset workloads with `benchtask run` against the simulator."""

import json
import shutil
from pathlib import Path

import pytest

from benchtask.simulator.text import generate_output_words
from tests.support import cli
from tests.support.datasets import format_json_lines
from tests.support.scripted_server import (
    build_stream_response,
    encode_event,
    run_server,
    wrap_load_handler,
)

pytestmark = pytest.mark.without_server_metrics

EXAMPLE_DIRECTORY = Path(__file__).parents[3] / "examples/dataset"


@pytest.fixture
def run_dataset(tmp_path):
    def run_dataset(server, rows, stages, dataset=None, **spec):
        (tmp_path / "p.jsonl").write_text(format_json_lines(rows))
        workload = {"dataset": {"source": {"path": "p.jsonl"}} | (dataset or {})}
        return cli.run_task(tmp_path, server, workload=workload, stages=stages, **spec)

    return run_dataset


def test_records_contain_complete_responses_in_file_order(run_dataset, simulator):
    server = simulator(jitter=1, itl_ms=0.5, max_running=64)
    prompts = [f"private question {number}" for number in range(200)]
    rows = [{"id": f"{index:04}", "prompt": prompt} for index, prompt in enumerate(prompts)]
    dataset = {"shuffle": True, "outputTokens": 6}
    result = run_dataset(server, rows, [{"concurrency": 32}], dataset, parallelInstances=2)
    assert result.exit_code == 0, result.output
    records = result.records
    assert [(record["position"], record["id"]) for record in records] == [
        (index, f"{index:04}") for index in range(200)
    ]
    assert [record["text"].split() for record in records] == [
        generate_output_words(prompt, 6) for prompt in prompts
    ]
    sent_prompts = {
        headers["x-request-id"]: body["messages"][0]["content"] for headers, body in server.requests
    }
    assert [sent_prompts[record["requestId"]] for record in records] == prompts
    assert result.step_results[0]["requests"]["succeeded"] == 200
    assert "private" not in result.output + str(result.result)


def test_output_length_is_not_forced_and_failed_request_keeps_record_index(run_dataset, simulator):
    server = simulator(max_model_len=100)
    bodies = [{"prompt": "a"}, {"prompt": "b " * 200}, {"prompt": "c", "max_tokens": 3}]
    rows = [{"url": "/v1/completions", "body": body} for body in bodies]
    complete_record, failed_record, truncated_record = run_dataset(
        server, rows, [{"concurrency": 3}]
    ).records
    assert (complete_record["text"].split(), complete_record["finishReason"]) == (
        generate_output_words("a"),
        "stop",
    )
    assert (failed_record["id"], "error" in failed_record) == ("2", True)
    assert (truncated_record["text"].split(), truncated_record["finishReason"]) == (
        generate_output_words("c", 3),
        "length",
    )
    assert not any(
        "ignore_eos" in body for _, body in server.requests if body["prompt"] in ("a", "c")
    )


def test_cache_salt_prevents_hits_across_runs_steps_and_passes(run_dataset, simulator):
    server = simulator()
    stages = [{"concurrency": 1, "requests": 4}] * 2
    rows = [{"prompt": f"{word} " * 100, "output_tokens": 2} for word in ("cat", "dog")]
    for _ in range(2):
        result = run_dataset(server, rows, stages, seed=1)
        assert [record["cachedTokens"] for record in result.records] == [0] * 8
    result = run_dataset(server, rows, stages, {"cacheSalt": False}, seed=1)
    assert all(record["cachedTokens"] for record in result.records[2:])


def test_preflight_rejects_row_exceeding_context_limit(run_dataset, simulator, tokenizer_file):
    server = simulator(max_model_len=100)
    rows = [{"prompt": "private"}, {"prompt": "private " * 90, "output_tokens": 20}]
    result = run_dataset(
        server, rows, [{"concurrency": 1}], tokenizer={"path": str(tokenizer_file)}
    )
    assert result.exit_code != 0
    assert "Line 2 of p.jsonl needs 93 input + 20" in " ".join(result.output.split())
    assert "private" not in str([body for _, body in server.requests])


def test_dataset_example_runs_with_tokenizer(simulator, tokenizer_file, tmp_path):
    task = shutil.copytree(EXAMPLE_DIRECTORY, tmp_path / "example") / "task.yaml"
    shutil.copy(tokenizer_file, task.parent)
    task.write_text(task.read_text().replace("# tokenizer:", "tokenizer:"))
    result_path = tmp_path / "R.json"
    process = cli.run_cli("run", task, "--url", simulator(max_running=100), "--output", result_path)
    assert process.returncode == 0, process.stderr
    result = json.loads(result_path.read_text())
    assert "tokenizer" in result["spec"]
    assert result["status"]["results"][0]["requests"]["succeeded"] == 300


def test_records_contain_streamed_tool_calls_and_record_columns(run_dataset):
    function_deltas = [{"name": "add", "arguments": '{"x"'}, {"arguments": ": 1}"}]
    deltas = [{"tool_calls": [{"index": 0, "function": delta}]} for delta in function_deltas]
    events = [encode_event(choices=[{"index": 0, "delta": delta}]) for delta in deltas]
    events.append(encode_event(choices=[{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]))
    rows = [{"prompt": "a", "answer": [2], "topic": "b"}]
    handler = wrap_load_handler(lambda request: request.send(build_stream_response(*events)))
    with run_server(handler) as server:
        result = run_dataset(
            server.url,
            rows,
            [{"concurrency": 1}],
            {"recordColumns": ["answer"], "outputTokens": 5},
            target={"model": "m"},
        )
    [record] = result.records
    [tool_call] = record["toolCalls"]
    assert tool_call["function"] == {"name": "add", "arguments": '{"x": 1}'}
    assert record["columns"] == {"answer": [2]}
