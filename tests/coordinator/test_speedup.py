"""Tests the verdicts and the search of speedup steps against a queueing model."""

import pytest

from benchtask.analysis.evaluation import evaluate_step
from benchtask.coordinator.capacity import compute_capacity
from benchtask.coordinator.scheduling import get_next_step
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.plan import Step, TraceExtent
from benchtask.results.findings import NoVerdictCode
from benchtask.spec.load import Search, Stage
from benchtask.workloads.request_source import RecordedValues
from tests.support.request_factories import (
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)

SERVICE_MS = 100
EVEN_TIMES = [0.5 * index for index in range(240)]
TPOT_SLO = {"tpot": {"maxMs": 1000}}


def replay_times(plan, step, recorded_times, delay_factor=1.0):
    """Evaluate `step` on a server that has one slot, and so completes 10 requests per second."""
    contexts = []
    free_ms = 0.0
    ramp_seconds = step.stage.ramp_seconds or 0
    for recorded_seconds in recorded_times:
        planned_seconds = recorded_seconds / step.stage.speedup
        sent_ms = 1000 * planned_seconds * delay_factor
        free_ms = max(free_ms, sent_ms) + SERVICE_MS
        context = make_request_context(
            sent_ms, free_ms - sent_ms, 1, 5, is_measured=planned_seconds >= ramp_seconds
        )
        context.request.recorded = RecordedValues(100, 5, planned_seconds)
        contexts.append(context)
    metrics = collect_step_metrics(contexts, plan, 1000 * ramp_seconds, slot_count=0)
    return CompletedStep(step=step, metrics=metrics, result=evaluate_step(plan, step, metrics))


def evaluate_speedup(speedup, recorded_times, **options):
    step = Step(
        number=1, target_index=0, point_index=0, stage_index=0, stage=Stage(speedup=speedup)
    )
    return replay_times(make_plan(TPOT_SLO), step, recorded_times, **options).result


def test_search_measures_the_same_requests_at_every_speedup():
    plan = make_plan(
        {"ttft": {"maxMs": 150}},
        search=Search.model_validate({"speedup": {"min": 0.5, "max": 64}, "rampSeconds": 10}),
        trace_extent=TraceExtent(request_count=len(EVEN_TIMES), duration_seconds=EVEN_TIMES[-1]),
    )
    steps = []
    while step := get_next_step(plan, steps, steps[-1].step if steps else None):
        steps.append(replay_times(plan, step, EVEN_TIMES))
    assert {step.result.requests.sent for step in steps} == {220}
    capacity = compute_capacity(plan, steps)
    assert 5 / 1.05 <= capacity.speedup <= 5.02
    assert (capacity.rate, capacity.concurrency) == (None, None)
    assert capacity.message.startswith("It holds speedup ")


def test_recorded_burst_that_drains_is_not_an_overload():
    result = evaluate_speedup(1, sorted(EVEN_TIMES + [90.0] * 150))
    assert result.ttft_ms.max > 14_000
    assert (result.overloaded, result.slo_met) == (False, True)


def test_backlog_that_never_drains_misses_an_slo_without_a_ttft_limit():
    result = evaluate_speedup(8, EVEN_TIMES)
    assert (result.overloaded, result.slo_met) == (True, False)


@pytest.mark.parametrize(("concurrency", "expected_code"), [(1, None), (2, "TooFewUsers")])
def test_one_pass_that_drains_to_one_session_does_not_hold_more(concurrency, expected_code):
    contexts = [make_request_context(150 * index) for index in range(20)]
    contexts.append(make_request_context(0))
    for context in contexts:
        context.request.recorded = RecordedValues(100, 11, None)
        context.request.session_id = "long"
    contexts[-1].request.session_id = "short"
    result = evaluate_requests(contexts, TPOT_SLO, Stage(concurrency=concurrency))
    assert result.no_verdict_code == expected_code


def test_replay_that_sessions_slowed_has_no_verdict():
    result = evaluate_speedup(2, EVEN_TIMES, delay_factor=1.25)
    assert (result.slo_met, result.no_verdict_code) == (None, NoVerdictCode.SPEEDUP_NOT_REACHED)
    assert (result.load.offered, result.load.achieved) == (2, 1.6)
    assert result.recorded.last_send_seconds == 59.75
    assert result.recorded.actual_last_send_seconds == pytest.approx(1.25 * 59.75)
