"""Runs of every API against the simulator."""

import json

import pytest

from tests.support.cli import run_cli, run_task

pytestmark = pytest.mark.without_server_metrics

GENERATING_APIS = ("completions", "chat", "responses", "messages")


def test_mix_of_all_apis_reports_server_counts(simulator, tmp_path):
    conversations = {"count": 1, "turns": 2, "inputTokens": 20, "outputTokens": 6}
    rows = json.dumps({"question": "a b", "passages": ["c", "d e"]})
    workloads = {api: {"conversations": conversations} for api in GENERATING_APIS} | {
        "embeddings": {"fixedLength": [{"inputTokens": 40, "batchSize": 3}]},
        "rerank": {"dataset": {"source": {"inline": rows}, "documentsColumn": "passages"}},
    }
    mix = [{"name": api, "api": api, "workload": workload} for api, workload in workloads.items()]
    run = run_task(
        tmp_path,
        simulator(reasoning_tokens=4),
        workload={"mix": mix},
        stages=[{"concurrency": 6, "requests": 24}],
    )
    [row] = run.step_results
    assert row["requests"] == {"sent": 24, "succeeded": 24, "failed": 0}, run.output
    classes = {entry["name"]: entry for entry in row["classes"]}
    for api in GENERATING_APIS:
        assert (classes[api]["meanOutputTokens"], classes[api]["meanReasoningTokens"]) == (6, 4)
        assert classes[api]["timeToAnswerMs"]["count"] == 4
    assert (classes["embeddings"]["meanInputTokens"], classes["rerank"]["meanInputTokens"]) == (
        120,
        7,
    )
    records = {record["class"]: record for record in run.records}
    assert (records["embeddings"]["inputs"], records["rerank"]["inputs"]) == (3, 2)
    for api in GENERATING_APIS:
        assert records[api]["reasoningTokens"] == 4
        assert records[api]["ttftMs"] <= records[api]["timeToAnswerMs"] <= records[api]["e2eMs"]


def test_embeddings_throughput_is_reported_in_input_tokens(simulator, tmp_path):
    run = run_task(
        tmp_path,
        simulator(ttft_ms=50),
        target={"api": "embeddings"},
        workload={"fixedLength": [{"inputTokens": 40, "batchSize": 2}]},
        stages=[{"concurrency": 1, "requests": 4}],
        slo={"e2e": {"maxMs": 60_000}},
    )
    [row] = run.step_results
    assert (row["meanInputTokens"], row["requests"]["succeeded"]) == (80, 4)
    assert row.keys().isdisjoint({"ttftMs", "timeToAnswerMs", "outputTokensPerSecond"})
    assert round(row["inputTokensPerSecond"] / row["inputsPerSecond"]) == 40
    run_cli("report", tmp_path / "result.json", "--html", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "input tokens/s" in page
    assert "output tokens/s" not in page
    summary = run_cli("report", tmp_path / "records.jsonl", "--markdown", "-").stdout
    assert "Inputs/s" in summary
