"""Verdicts of complete runs."""

import json

from tests.support.cli import run_task

PERMISSIVE_SLO = {"e2e": {"maxMs": 60_000}}


def test_warmup_and_ramp_do_not_cache_measured_rows_if_server_ignores_salt(tmp_path, simulator):
    dataset_path = tmp_path / "rows.jsonl"
    prompts = [f"row{index} " + "word " * 100 for index in range(6)]
    dataset_path.write_text("".join(json.dumps({"prompt": prompt}) + "\n" for prompt in prompts))
    cli_result = run_task(
        tmp_path,
        simulator(ignore_cache_salt=True),
        workload={"dataset": {"source": {"path": str(dataset_path)}, "outputTokens": 2}},
        stages=[{"concurrency": 1, "rampSeconds": 0.2}],
        warmupRequests=6,
        slo=PERMISSIVE_SLO,
    )
    [step_result] = cli_result.step_results
    assert cli_result.status["targets"][0]["honorsCacheSalt"] is False
    assert step_result["cachedPercent"] == 0
    assert step_result.get("noVerdictCode") in (None, "ClientSaturated")
