"""A step has no verdict if the client could not offer its load, or can have caused its miss."""

import numpy as np
import pytest

from benchtask.metrics.error_cause import ErrorCause
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.spec.load import Stage
from tests.support.request_factories import NS_PER_MS, evaluate_requests, make_request_context
from tests.support.results import make_histogram

PERMISSIVE_SLO = {"ttft": {"maxMs": 1000}}
RATE_STAGE = Stage(rate=100)


def make_late_request(due_ms, delay_ms, **options):
    context = make_request_context(due_ms + delay_ms, **options)
    context.scheduled_ns -= round(delay_ms * NS_PER_MS)
    return context


def make_closed_loop(delays_ms, causes=(None,)):
    """Return one slot's requests. Each takes 150 ms, and is sent after its delay."""
    due_times_ms = np.cumsum([0, *delays_ms]) + 150 * np.arange(len(delays_ms) + 1)
    return [
        make_late_request(due_times_ms[index], delay_ms, cause=causes[index % len(causes)])
        for index, delay_ms in enumerate(delays_ms)
    ]


def make_pause_metrics(pause_ms):
    return StepMetrics(event_loop_lag=make_histogram(np.array([pause_ms / 1000])))


@pytest.mark.parametrize(
    ("delays_ms", "is_saturated"),
    [
        ([0.5] * 100, False),
        ([0, 0, 240, 0, 0], False),  # A short step has one scheduler pause.
        ([0, 0, 2000, 0, 0], True),
        ([5] * 100, False),
        ([45] * 100, True),  # A CPU limit stops the process for most of each period.
    ],
)
def test_closed_loop_is_saturated_by_lost_slot_time(delays_ms, is_saturated):
    result = evaluate_requests(
        make_closed_loop(delays_ms),
        PERMISSIVE_SLO,
        extra_metrics=make_pause_metrics(max(delays_ms)),
    )
    assert result.client.saturated is is_saturated
    assert result.no_verdict_code == ("ClientSaturated" if is_saturated else None)


def test_late_reads_without_kernel_timestamps_are_lost_slot_time():
    contexts = make_closed_loop([0] * 100)
    for context in contexts:
        context.response.last_token_error_ns = 45 * NS_PER_MS
    assert evaluate_requests(contexts).client.saturated


def test_high_cpu_use_alone_keeps_the_verdict():
    high_cpu_metrics = StepMetrics(cpu_percent=99.0)
    assert evaluate_requests(
        make_closed_loop([0] * 20), PERMISSIVE_SLO, extra_metrics=high_cpu_metrics
    ).slo_met


@pytest.mark.parametrize(("limit_ms", "expected_slo_met"), [(1, False), (40, None)])
def test_saturated_step_misses_only_by_more_than_its_delays(limit_ms, expected_slo_met):
    result = evaluate_requests(make_closed_loop([45] * 100), {"ttft": {"maxMs": limit_ms}})
    assert (result.client.saturated, result.slo_met) == (True, expected_slo_met)


@pytest.mark.parametrize("slo", [PERMISSIVE_SLO, {"minSuccessPercent": 99}])
@pytest.mark.parametrize(
    ("cause", "expected_slo_met"),
    [("HTTP500", False), ("HTTP429", None), (ErrorCause.CLIENT_RESOURCES, None)],
)
def test_saturated_step_misses_only_on_errors_that_no_burst_causes(slo, cause, expected_slo_met):
    contexts = make_closed_loop([45] * 100, causes=(None, cause))
    assert evaluate_requests(contexts, slo).slo_met is expected_slo_met


@pytest.mark.parametrize(
    ("base_ttft_ms", "limit_ms", "expected_slo_met"),
    [(50, 1000, True), (50, 100, None), (110, 100, False)],
)
def test_burst_after_one_pause_is_no_miss(base_ttft_ms, limit_ms, expected_slo_met):
    contexts = []
    for index in range(300):
        is_paused = 100 <= index < 120  # These are sent together, and queue for 5 ms each.
        delay_ms = 1200 - 10 * index if is_paused else 0
        queue_ms = 5 * (index - 100) if is_paused else 0
        contexts.append(make_late_request(10 * index, delay_ms, ttft_ms=base_ttft_ms + queue_ms))
    slo = {"ttft": {"maxMs": limit_ms}}
    result = evaluate_requests(contexts, slo, RATE_STAGE, make_pause_metrics(200))
    assert (result.client.saturated, result.slo_met) == (False, expected_slo_met)


@pytest.mark.parametrize(("pause_ms", "expected_slo_met"), [(190, None), (60, None), (21, False)])
def test_pauses_during_a_connect_are_no_miss(pause_ms, expected_slo_met):
    contexts = make_closed_loop([0] * 20)
    contexts[7].connect_duration_ns = 200 * NS_PER_MS
    slo = {"ttft": {"maxMs": 100}}
    result = evaluate_requests(contexts, slo, extra_metrics=make_pause_metrics(pause_ms))
    assert result.slo_met is expected_slo_met
    assert (result.no_verdict_code == "TimingError") is (expected_slo_met is None)


@pytest.mark.parametrize(("delay_growth_ms", "expected"), [(0, (False, True)), (3, (True, None))])
def test_backlog_is_not_the_servers_if_the_client_falls_behind(delay_growth_ms, expected):
    contexts = [
        make_late_request(10 * index, delay_growth_ms * index, ttft_ms=50 + 4 * index)
        for index in range(600)
    ]
    result = evaluate_requests(contexts, stage=RATE_STAGE)
    assert (result.client.saturated, result.overloaded) == expected


def test_backlog_within_the_timing_error_gives_no_verdict():
    contexts = [make_request_context(10 * index, ttft_ms=50 + index) for index in range(600)]
    for index, context in enumerate(contexts):
        context.response.first_token_error_ns = index * NS_PER_MS
    result = evaluate_requests(contexts, PERMISSIVE_SLO, RATE_STAGE)
    assert (result.overloaded, result.no_verdict_code) == (None, "TimingError")
