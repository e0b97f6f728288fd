import json

import pytest

from tests.support.cli import run_task, write_task

pytestmark = pytest.mark.without_server_metrics

REQUEST_COUNT = 4


def test_each_repetition_sends_new_prompts(tmp_path, simulator):
    url = simulator()
    # Without repetitions, this workload sends the same prompts in every step.
    shared_prefix = {"groups": 2, "promptsPerGroup": 2, "prefixTokens": 16, "uniqueTokens": 8}
    cli_result = run_task(
        tmp_path,
        url,
        workload={"sharedPrefix": shared_prefix | {"outputTokens": 4, "repeatPrompts": True}},
        stages=[{"concurrency": 1, "requests": REQUEST_COUNT}] * 2,
        repetitions=3,
        warmupRequests=0,
    )
    assert cli_result.exit_code == 0, cli_result.output
    assert [row["repetition"] for row in cli_result.step_results] == [1, 1, 2, 2, 3, 3]
    prompts = [
        json.dumps(body.get("prompt") or body["messages"])
        for _, body in url.requests
        if body["max_tokens"] != 1
    ]
    assert (len(prompts), len(set(prompts))) == (6 * REQUEST_COUNT, 3 * REQUEST_COUNT)
    assert "Rep." in cli_result.output


def test_plan_counts_every_repetition(tmp_path, benchtask):
    exit_code, output = benchtask("plan", write_task(tmp_path, "http://sim", repetitions=3))
    assert (exit_code, "repetition 3" in output, "18 requests" in output) == (0, True, True)
