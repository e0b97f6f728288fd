"""A step's timing error bounds its statistics, and withholds the verdicts that it could change."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchtask.analysis.comparison.change import ChangeOutcome
from benchtask.analysis.comparison.metric_changes import compare_step_metrics
from benchtask.analysis.comparison.sampling_error import Sample
from benchtask.metrics.step_metrics import StepMetrics, merge_step_metrics
from benchtask.reports.columns.selection import select_optional_columns
from benchtask.spec.latency import LatencyMetric
from tests.support.request_factories import (
    NS_PER_MS,
    STEP_START_NS,
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)

HISTOGRAM_RESOLUTION = 0.002
STATISTICS = ("mean", "p50", "p90", "p95", "p99", "max")


def pause_reads(context, start_ms, end_ms):
    """Give the chunks that arrive during a pause the timestamp of the last of them."""
    response = context.response
    start_ns, end_ns = (STEP_START_NS + round(time * NS_PER_MS) for time in (start_ms, end_ms))
    times_ns = response.chunk_timestamps_ns
    indexes = [index for index, time_ns in enumerate(times_ns) if start_ns < time_ns <= end_ns]
    errors_ns = response.chunk_errors_ns or {}
    for index in indexes[:-1]:
        times_ns[index] = times_ns[indexes[-1]]
        errors_ns[index] = times_ns[index] - start_ns
    response.chunk_errors_ns = errors_ns or None
    response.first_token_error_ns = errors_ns.get(0, 0)
    return context


def make_requests(count=20, **options):
    return [make_request_context(150 * index, **options) for index in range(count)]


def make_paused_requests(pause_end_ms, paused_count):
    """Return 20 requests with a TTFT of 50 ms. Some are not read from 40 ms to `pause_end_ms`."""
    contexts = make_requests()
    for index in range(paused_count):
        pause_reads(contexts[index], 150 * index + 40, 150 * index + pause_end_ms)
    return contexts


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_statistics_and_verdicts_hold_under_random_pauses(seed):
    def make_random_requests():
        rng = np.random.default_rng(seed)
        return [
            make_request_context(
                rng.uniform(0, 3000),
                ttft_ms=rng.lognormal(4, 0.5),
                gap_ms=rng.uniform(5, 30),
                chunk_count=int(rng.integers(2, 30)),
            )
            for _ in range(rng.integers(5, 150))
        ]

    rng = np.random.default_rng(seed + 1)
    contexts = make_random_requests()
    for start_ms in range(0, 3000, 1000):
        pause_ms = rng.uniform(5, 500)
        for context in contexts:
            pause_reads(context, start_ms, start_ms + pause_ms)
    exact_result = evaluate_requests(make_random_requests())
    result = evaluate_requests(contexts)
    for metric in LatencyMetric:
        for statistic in STATISTICS:
            expected_ms = getattr(exact_result.get_latency(metric), statistic)
            error_ms = abs(getattr(result.get_latency(metric), statistic) - expected_ms)
            bound_ms = getattr(result.client.timing_error_ms, statistic)
            assert error_ms <= bound_ms + HISTOGRAM_RESOLUTION * expected_ms

    metric = rng.choice(list(LatencyMetric))
    limit_ms = exact_result.get_latency(metric).p90 * rng.uniform(0.7, 1.4)
    slo = {str(metric): {"maxMs": limit_ms, "percentile": 90}}
    exact_result = evaluate_requests(make_random_requests(), slo)
    result = evaluate_requests(contexts, slo)
    assert result.slo_met in (None, exact_result.slo_met)
    assert result.goodput.percent <= exact_result.goodput.percent


def test_exact_timestamps_give_zero_error_and_name_their_source():
    contexts = make_requests()
    for context in contexts:
        context.response.has_kernel_timestamps = True
    result = evaluate_requests(contexts)
    assert (result.client.timing_error_ms.max, result.client.timestamp_source) == (0, "Kernel")
    assert "Timing error" not in {column.name for column in select_optional_columns([result])}
    contexts[0].response.has_kernel_timestamps = False
    assert evaluate_requests(contexts).client.timestamp_source == "Read"


def test_one_late_read_leaves_the_median_exact():
    result = evaluate_requests(make_paused_requests(100, paused_count=1))
    error = result.client.timing_error_ms
    assert (result.ttft_ms.p99, error.p50, error.p99) == pytest.approx((100, 0, 50), abs=0.1)
    assert "ClientPaused" in result.warning_codes
    assert "Timing error" in {column.name for column in select_optional_columns([result])}


def test_send_error_counts_in_the_bound():
    contexts = make_requests()
    for context in contexts:
        context.response.send_error_ns = 3 * NS_PER_MS
    assert evaluate_requests(contexts).client.timing_error_ms.p50 == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    ("limit_ms", "expected_slo_met", "expected_code", "goodput_percent"),
    [(45, False, None, 0), (60, None, "TimingError", 90), (100, True, None, 100)],
)
def test_verdict_is_withheld_only_if_the_bound_could_change_it(
    limit_ms, expected_slo_met, expected_code, goodput_percent
):
    result = evaluate_requests(make_paused_requests(100, 2), {"ttft": {"maxMs": limit_ms}})
    assert (result.slo_met, result.no_verdict_code) == (expected_slo_met, expected_code)
    assert (result.goodput.percent, result.client.saturated) == (goodput_percent, False)


@pytest.mark.parametrize(
    ("paused_count", "limit_ms", "expected_code"),
    [(5, 50, None), (5, 10.5, "TimingError"), (20, 50, "TimingError")],
)
def test_late_read_is_not_classified_as_buffering(paused_count, limit_ms, expected_code):
    contexts = make_paused_requests(150, paused_count)
    result = evaluate_requests(contexts, {"tpot": {"maxMs": limit_ms}})
    assert result.no_verdict_code == expected_code


def test_buffered_responses_that_are_read_on_time_name_the_gateway():
    buffered_contexts = make_requests(15, gap_ms=0)
    for context in buffered_contexts:
        context.response.first_token_error_ns = NS_PER_MS
    result = evaluate_requests(buffered_contexts + make_requests(5), {"tpot": {"maxMs": 50}})
    assert result.no_verdict_code == "BufferedResponses"


def test_batched_responses_add_no_itl_and_keep_the_other_statistics():
    slo = {"tpot": {"maxMs": 11}}
    contexts = make_requests()
    for context in contexts[5:]:
        context.response.is_batched = True
    result = evaluate_requests(contexts, slo)
    expected = evaluate_requests(make_requests(), slo)
    assert (result.itl_ms.count, result.itl_ms.max, result.client.itl_sample_percent) == (
        50,
        10,
        25,
    )
    assert (result.tpot_ms, result.goodput) == (expected.tpot_ms, expected.goodput)


def test_weighted_response_has_the_itl_and_bounds_of_as_many_copies():
    weight = 8
    low_load_contexts = make_requests(10)
    high_load_contexts = make_requests(weight, gap_ms=40)
    for context in high_load_contexts:
        context.response.first_token_error_ns = 20 * NS_PER_MS
    expected = evaluate_requests(low_load_contexts + high_load_contexts, {})
    high_load_contexts[0].response.itl_weight = weight
    for context in high_load_contexts[1:]:
        context.response.is_batched = True
    result = evaluate_requests(low_load_contexts + high_load_contexts, {})
    assert result.itl_ms == expected.itl_ms
    assert result.client.timing_error_ms == expected.client.timing_error_ms


def test_bounds_of_two_workers_merge_exactly():
    plan = make_plan({"ttft": {"maxMs": 60}})
    contexts = make_paused_requests(100, 3) + make_paused_requests(150, 2)
    merged_metrics = merge_step_metrics(
        StepMetrics.model_validate_json(collect_step_metrics(part, plan).model_dump_json())
        for part in (contexts[::2], contexts[1::2])
    )
    expected = collect_step_metrics(contexts, plan)
    assert merged_metrics.latency_bounds == expected.latency_bounds
    assert merged_metrics.uncertain_counts == expected.uncertain_counts == {"ttft": 5}


@pytest.mark.parametrize(
    ("error_ms", "expected_outcome"), [(1, ChangeOutcome.WORSE), (30, ChangeOutcome.WITHIN_NOISE)]
)
def test_comparison_does_not_report_what_the_bound_explains(error_ms, expected_outcome):
    slower_contexts = make_requests(100, ttft_ms=75)
    for context in slower_contexts:
        context.response.first_token_error_ns = error_ms * NS_PER_MS
    baseline, candidate = (
        Sample([(evaluate_requests(contexts), collect_step_metrics(contexts, make_plan()))])
        for contexts in (make_requests(100), slower_contexts)
    )
    changes = [
        change
        for change in compare_step_metrics(baseline, candidate, 0.01, 5)
        if "TTFT" in change.name
    ]
    assert {change.outcome for change in changes} == {expected_outcome}
    assert {change.is_undecided for change in changes} == {expected_outcome != ChangeOutcome.WORSE}
