"""Runs traces and other workloads with sessions against the simulator."""

import pytest

from tests.support.cli import run_task
from tests.support.trace_replay import (
    BLOCK_TOKENS,
    assert_recorded_prefixes,
    count_shared_items,
    make_block_rows,
    make_block_trace,
)

pytestmark = pytest.mark.without_server_metrics

ROWS = make_block_rows(24, gap_ms=100)


def list_measured_requests(server, run):
    request_ids = {record["requestId"] for record in run.records}
    return [request for request in server.requests if request[0]["x-request-id"] in request_ids]


@pytest.mark.parametrize("instance_count", [1, 3])
def test_server_sees_the_recorded_lengths_and_prefixes(simulator, tmp_path, instance_count):
    server = simulator()
    run = run_task(
        tmp_path,
        server,
        workload=make_block_trace(ROWS),
        stages=[{"speedup": 2}],
        parallelInstances=instance_count,
    )
    bodies = [body for _, body in list_measured_requests(server, run)]
    bodies.sort(key=lambda body: body["max_tokens"])
    assert_recorded_prefixes(ROWS, [body["prompt"] for body in bodies])
    for record in run.records:
        assert record["startMs"] > ROWS[record["position"]]["timestamp"] / 2 - 1
    [result] = run.step_results
    assert (result["load"]["offered"], result["load"]["achieved"]) == (2, 2)
    assert result["recorded"]["lastSendSeconds"] == 0.35
    assert result["recorded"]["meanInputTokens"] == result["meanInputTokens"]
    assert result["recorded"]["meanOutputTokens"] == result["meanOutputTokens"]
    ideal_blocks = sum(
        max(count_shared_items(row["hash_ids"], other["hash_ids"]) for other in ROWS[:index])
        for index, row in enumerate(ROWS)
        if index
    )
    ideal_percent = 100 * BLOCK_TOKENS * ideal_blocks / sum(row["input_length"] for row in ROWS)
    assert result["idealCachedPercent"] == pytest.approx(ideal_percent, abs=0.001)
    assert result["cachedPercent"] == result["idealCachedPercent"]


def test_rows_over_the_servers_context_limit_are_skipped_with_a_warning(simulator, tmp_path):
    rows = [ROWS[0], ROWS[1] | {"output_length": 5000}, ROWS[2]]
    run = run_task(
        tmp_path,
        simulator(max_model_len=4096),
        workload=make_block_trace(rows, overContext="skip"),
        stages=[{"concurrency": 1}],
    )
    assert run.step_results[0]["requests"] == {"sent": 2, "succeeded": 2, "failed": 0}
    assert "1 of 3 requests exceed the context limit of 4,096" in run.status["warnings"][0]


def test_conversations_report_sessions_and_send_their_header(simulator, tmp_path):
    server = simulator()
    conversations = {"count": 2, "turns": 3, "sharedPrefixTokens": 320, "startAtFirstTurn": True}
    run = run_task(
        tmp_path,
        server,
        target={"sessionHeader": "x-affinity"},
        workload={"conversations": conversations | {"inputTokens": 160, "outputTokens": 16}},
        stages=[{"concurrency": 1, "requests": 8}],
    )
    session_ids = [headers["x-affinity"] for headers, _ in list_measured_requests(server, run)]
    assert [session_ids.index(session_id) for session_id in session_ids] == [0, 1, 0, 1, 0, 1, 6, 7]
    [result] = run.step_results
    assert (result["sessions"]["count"], result["sessions"]["completed"]) == (4, 2)
    assert result["sessions"]["durationMs"]["count"] == 2
    assert result["idealCachedPercent"] == result["cachedPercent"]
