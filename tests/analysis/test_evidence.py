"""A step passes only if it applied the requested load and work."""

from dataclasses import replace

import pytest

from benchtask.analysis.evaluation import evaluate_step
from benchtask.analysis.evidence import predict_evidence_gap
from benchtask.apis.openai.events import PromptDetails, Usage
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Step, WorkloadPoint
from benchtask.results.findings import WarningCode
from benchtask.spec.load import Stage
from tests.support.request_factories import (
    NS_PER_MS,
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)

PERMISSIVE_SLO = {"e2e": {"maxMs": 1000}}
MISSED_SLO = {"e2e": {"maxMs": 10}}


def make_requests(count=20, *, prompt_tokens=100, cached_tokens=None, **request_fields):
    requests = [make_request_context(150 * index) for index in range(count)]
    details = None if cached_tokens is None else PromptDetails(cached_tokens=cached_tokens)
    for request in requests:
        request.response.usage = Usage(
            prompt_tokens=prompt_tokens, completion_tokens=11, prompt_tokens_details=details
        )
        request.request = replace(request.request, **request_fields)
    return requests


@pytest.mark.parametrize(
    ("arguments", "expected_reason"),
    [
        ({"output_tokens": 256}, "responses were 96% shorter"),
        ({"output_tokens": 12}, "responses were 8% shorter"),
        ({"input_tokens": 700, "prompt_tokens": 512}, "27% fewer tokens"),
        ({"cached_tokens": 96}, "prefix cache served 96%"),
    ],
)
def test_reduced_work_prevents_pass_but_allows_miss(arguments, expected_reason):
    result = evaluate_requests(make_requests(**arguments), PERMISSIVE_SLO)
    assert result.slo_met is None
    assert expected_reason in result.no_verdict
    assert evaluate_requests(make_requests(**arguments), MISSED_SLO).slo_met is False


@pytest.mark.parametrize("arguments", [{"prompt_tokens": 96}, {"cached_tokens": 16}, {}])
def test_small_deviations_keep_the_verdict(arguments):
    assert evaluate_requests(make_requests(**arguments), PERMISSIVE_SLO).slo_met is True


@pytest.mark.parametrize(("row_count", "expected"), [(10, None), (100, True)])
def test_fewer_rows_than_the_concurrency_give_no_verdict(row_count, expected):
    plan = make_plan(PERMISSIVE_SLO, row_count=row_count)
    stage = Stage(concurrency=100)
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=stage)
    result = evaluate_step(plan, step, collect_step_metrics(make_requests(row_count), plan))
    assert result.slo_met is expected
    assert predict_evidence_gap(plan, WorkloadPoint(label="p"), stage) == result.no_verdict


def test_slots_without_a_session_give_no_verdict():
    stage = Stage(concurrency=8, requests=20)
    extra_metrics = StepMetrics(unfilled_slot_count=3)
    assert (
        "only 5 slots"
        in evaluate_requests(make_requests(), PERMISSIVE_SLO, stage, extra_metrics).no_verdict
    )


@pytest.mark.parametrize(("backoff_ms", "expected"), [(10, True), (1000, None)])
def test_refused_concurrency_gives_no_verdict(backoff_ms, expected):
    result = evaluate_requests(
        make_requests(),
        PERMISSIVE_SLO,
        extra_metrics=StepMetrics(backoff_ns=backoff_ms * NS_PER_MS),
    )
    assert (result.slo_met, result.load.backoff_seconds) == (expected, backoff_ms / 1000)


def test_prefixes_that_dataset_rows_share_keep_the_verdict():
    plan = make_plan(PERMISSIVE_SLO, row_count=20)
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=Stage(concurrency=1))
    metrics = collect_step_metrics(make_requests(cached_tokens=64), plan)
    assert evaluate_step(plan, step, metrics).slo_met is True


def test_cached_percent_counts_responses_without_details_as_misses():
    requests = make_requests(9) + make_requests(1, cached_tokens=90)
    assert evaluate_requests(requests).cached_percent == 9


@pytest.mark.parametrize("metric", ["tpot", "itl"])
def test_mostly_buffered_responses_give_no_verdict_and_no_goodput(metric):
    buffered_requests = [
        make_request_context(150 * index, chunk_count=1, output_tokens=11) for index in range(15)
    ]
    result = evaluate_requests(buffered_requests + make_requests(5), {metric: {"maxMs": 50}})
    assert "15 of 20 responses" in result.no_verdict
    assert result.goodput.percent == 25


def test_one_token_responses_do_not_count_as_unobserved():
    one_token_requests = [make_request_context(150 * index, chunk_count=1) for index in range(15)]
    result = evaluate_requests(one_token_requests + make_requests(5), {"tpot": {"maxMs": 50}})
    assert (result.slo_met, result.goodput.percent) == (True, 100)


def test_connection_wait_counts_against_limits_and_goodput():
    requests = make_requests(15)
    requests[7].connect_duration_ns = 3000 * NS_PER_MS
    result = evaluate_requests(requests, {"ttft": {"maxMs": 300}})
    assert (result.slo_met, result.ttft_ms.max) == (False, 50)
    assert "wait for a connection" in result.slo_misses[0]
    assert result.goodput.percent == pytest.approx(100 * 14 / 15, abs=0.001)


def test_growing_backlog_violates_slo_below_latency_limit():
    requests = [
        make_request_context(50 * index, ttft_ms=50 + 50 * index, chunk_count=1)
        for index in range(120)
    ]
    result = evaluate_requests(
        requests, {"ttft": {"maxMs": 10_000}}, Stage(rate=20, duration_seconds=6)
    )
    assert (result.overloaded, result.slo_met) == (True, False)
    assert "backlog grew" in result.slo_misses[0]


@pytest.mark.parametrize(
    ("start_gap_ms", "wave_count", "has_warning"),
    [(0.1, 2, True), (0.1, 1, False), (18.75, 10, False)],
)
def test_synchronized_requests_produce_warning(start_gap_ms, wave_count, has_warning):
    send_times_ms = [
        150 * wave + start_gap_ms * slot for wave in range(wave_count) for slot in range(8)
    ]
    result = evaluate_requests(
        [make_request_context(sent_ms) for sent_ms in send_times_ms],
        stage=Stage(concurrency=8),
        slot_count=8,
    )
    assert (WarningCode.SYNCHRONIZED_REQUESTS in result.warning_codes) is has_warning
