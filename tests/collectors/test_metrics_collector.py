"""Tests of the metrics that are computed from requests with known timestamps."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtask.metrics.error_cause import ErrorCause
from benchtask.metrics.step_metrics import StepMetrics, merge_step_metrics
from benchtask.spec.load import Stage
from tests.support.request_factories import (
    NS_PER_MS,
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)


def test_collector_computes_ttft_tpot_itl_and_e2e():
    result = evaluate_requests([make_request_context(150 * index) for index in range(200)])
    assert (result.ttft_ms.p50, result.tpot_ms.p99, result.itl_ms.max, result.e2e_ms.mean) == (
        50,
        10,
        10,
        150,
    )
    assert (result.itl_ms.count, result.duration_seconds, result.load.achieved) == (2000, 30, 1)
    assert result.output_tokens_per_second == pytest.approx(11 / 0.15)
    assert result.steady.requests_per_second == pytest.approx(1 / 0.15, abs=0.001)
    assert result.warnings == []


def test_tpot_is_per_token_for_multi_token_chunks():
    result = evaluate_requests(
        [make_request_context(0, gap_ms=40, chunk_count=4, output_tokens=13)]
    )
    assert (result.tpot_ms.p50, result.itl_ms.p50) == (10, 40)
    assert any("not per token" in warning for warning in result.warnings)


def test_unknown_metric_is_absent_and_gives_no_verdict():
    result = evaluate_requests([make_request_context(0, chunk_count=1)], {"tpot": {"maxMs": 50}})
    assert not {"tpotMs", "itlMs", "sloMet", "cachedPercent", "steady"} & result.to_dict().keys()
    assert "TPOT" in result.no_verdict


def test_percentiles_exclude_ramp_requests():
    ramp_contexts = [make_request_context(0, ttft_ms=900, is_measured=False)]
    measured_contexts = [make_request_context(1000 + 150 * index) for index in range(10)]
    result = evaluate_requests(
        ramp_contexts + measured_contexts, stage=Stage(concurrency=1, ramp_seconds=1), ramp_ms=1000
    )
    assert (result.requests.sent, result.ttft_ms.max, result.duration_seconds) == (10, 50, 1.5)


@pytest.mark.parametrize(
    ("slow_count", "failed_count", "slo", "expected_slo_met"),
    [
        (1, 0, {"ttft": {"maxMs": 50, "percentile": 99.9}}, True),
        (2, 0, {"ttft": {"maxMs": 50, "percentile": 99.9}}, False),
        (1, 1, {"ttft": {"maxMs": 50, "percentile": 99.9}}, False),
        (0, 10, {"ttft": {"maxMs": 50}}, True),
        (0, 11, {"ttft": {"maxMs": 50}}, False),
        (0, 11, {"itl": {"maxMs": 50}}, False),
        (0, 50, {"ttft": {"maxMs": 50}, "minSuccessPercent": 95}, True),
        (0, 51, {"ttft": {"maxMs": 50}, "minSuccessPercent": 95}, False),
    ],
)
def test_slo_uses_exact_violation_counts(slow_count, failed_count, slo, expected_slo_met):
    contexts = [make_request_context(index, ttft_ms=50.000001) for index in range(slow_count)]
    contexts += [make_request_context(index, cause="HTTP500") for index in range(failed_count)]
    result = evaluate_requests(
        contexts
        + [make_request_context(index) for index in range(1000 - slow_count - failed_count)],
        slo,
    )
    assert result.slo_met is expected_slo_met
    assert result.goodput.percent == pytest.approx((1000 - slow_count - failed_count) / 10)


@pytest.mark.parametrize(("limit_ms", "expected_slo_met"), [(1, False), (1000, None)])
def test_start_skew_prevents_pass_but_allows_miss(limit_ms, expected_slo_met):
    contexts = [make_request_context(150 * index) for index in range(20)]
    skew = StepMetrics(earliest_start=100.0, latest_start=103.0)
    result = evaluate_requests(contexts, {"ttft": {"maxMs": limit_ms}}, extra_metrics=skew)
    assert (result.slo_met, result.requests_per_second) == (expected_slo_met, None)


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(1, 400))
def test_merged_metrics_of_three_workers_equal_metrics_of_one(seed, request_count):
    rng = np.random.default_rng(seed)
    plan = make_plan({"ttft": {"maxMs": 60}})
    contexts = [
        make_request_context(
            sent_ms=rng.uniform(0, 60_000),
            ttft_ms=rng.lognormal(4, 1),
            gap_ms=rng.uniform(1, 50),
            chunk_count=int(rng.integers(1, 30)),
            cause="HTTP500" if index and rng.random() < 0.1 else None,
        )
        for index in range(request_count)
    ]
    contexts_by_worker = [[], [], []]
    for context in contexts:
        contexts_by_worker[rng.integers(3)].append(context)
    worker_metrics = [
        collect_step_metrics(worker_contexts, plan) for worker_contexts in contexts_by_worker
    ]
    merged_metrics = merge_step_metrics(
        StepMetrics.model_validate_json(metrics.model_dump_json()) for metrics in worker_metrics
    )
    assert merged_metrics == merge_step_metrics(reversed(worker_metrics))
    merged_fields = merged_metrics.to_dict()
    expected_fields = collect_step_metrics(contexts, plan).to_dict()
    # These fields depend on each worker's own time window.
    for key in (
        "steadyMilliTokensPerS",
        "steadyMilliRequestsPerS",
        "steadyWeightedMs",
        "unsteady",
        "busyNs",
    ):
        del merged_fields[key], expected_fields[key]
    assert merged_fields == expected_fields
    exact_ttft_ms = sorted(
        (context.response.chunk_timestamps_ns[0] - context.sent_ns) / NS_PER_MS
        for context in contexts
        if not context.response.error_cause
    )
    for percentile in (50, 90, 99):
        expected_ms = exact_ttft_ms[math.ceil(percentile * len(exact_ttft_ms) / 100) - 1]
        assert merged_metrics.ttft.get_percentile_ms(percentile) == pytest.approx(
            expected_ms, rel=0.001
        )


@pytest.mark.parametrize("chunk_count", [1, 4])
@pytest.mark.parametrize(("slot_count", "request_count"), [(8, 32), (8, 26), (1000, 4000)])
def test_steady_rate_is_exact_for_synchronized_responses(slot_count, request_count, chunk_count):
    contexts = []
    for index in range(request_count):
        round_index, slot_index = divmod(index, slot_count)
        sent_ms = 1000 * round_index + 10 * slot_index / slot_count
        contexts.append(
            make_request_context(
                sent_ms, ttft_ms=1001 - chunk_count, gap_ms=1, chunk_count=chunk_count
            )
        )
    result = evaluate_requests(contexts, slot_count=slot_count)
    assert result.steady.requests_per_second == pytest.approx(slot_count, rel=0.01)


@pytest.mark.parametrize(("service_time_ms", "is_overloaded"), [(200, True), (50, False)])
def test_overload_is_detected_despite_drain_limit(service_time_ms, is_overloaded):
    drain_limit_ms = 11_000
    contexts = []
    for index in range(200):
        sent_ms = 50 * index
        completed_ms = min(service_time_ms * (index + 1), drain_limit_ms)
        if is_overloaded:
            exceeds_drain_limit = completed_ms >= drain_limit_ms
        else:  # The latency is long but constant, and the last requests still fail.
            completed_ms += 3000
            exceeds_drain_limit = completed_ms >= 9000
        cause = ErrorCause.DRAIN_LIMIT if exceeds_drain_limit else None
        contexts.append(
            make_request_context(sent_ms, completed_ms - sent_ms, chunk_count=1, cause=cause)
        )
    result = evaluate_requests(contexts, stage=Stage(rate=20))
    assert result.overloaded is (True if is_overloaded else None)
    assert is_overloaded or result.no_verdict_code == "StepTooShort"


@pytest.mark.parametrize(("metric", "percent"), [("ttft", None), ("e2e", 100)])
def test_non_streaming_response_has_goodput_only_for_e2e(metric, percent):
    context = make_request_context(0, chunk_count=1)
    context.response.is_streamed = False
    goodput = evaluate_requests([context], {metric: {"maxMs": 100}}).goodput
    assert (goodput and goodput.percent) == percent


def test_initial_growth_of_in_flight_count_is_not_overload():
    contexts = [make_request_context(50 * index, gap_ms=300) for index in range(200)]
    assert evaluate_requests(contexts, stage=Stage(rate=20)).overloaded is False


def test_think_time_between_two_turns_gives_no_steady_state():
    contexts = [
        make_request_context(turn_ms + offset_ms) for turn_ms in (0, 400) for offset_ms in (0, 15)
    ]
    assert evaluate_requests(contexts, slot_count=2).steady is None
