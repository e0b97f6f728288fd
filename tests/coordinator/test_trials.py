"""Tests the search's decisions on steps with scripted outcomes."""

import math

import pytest

from benchtask.coordinator.capacity import compute_capacity
from benchtask.coordinator.scheduling import get_next_step
from benchtask.planning.completed_step import CompletedStep
from benchtask.results.findings import NoVerdictCode
from benchtask.results.step_result import Throughput
from benchtask.spec.load import Search
from tests.support.request_factories import (
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)

PASSED = {}
OVERLOADED = {"overloaded": True}
UNCERTAIN = {"no_verdict": "uncertain", "no_verdict_code": NoVerdictCode.UNCERTAIN_BACKLOG}
TOO_SHORT = {"no_verdict": "too short", "no_verdict_code": NoVerdictCode.STEP_TOO_SHORT}
SATURATED = {"no_verdict": "saturated", "no_verdict_code": NoVerdictCode.CLIENT_SATURATED}


def run_search(search, get_result_fields):
    """Run `search` without an SLO. `get_result_fields` gives the outcome of a stage."""
    plan = make_plan(search=Search.model_validate(search))
    requests = [make_request_context(0)]
    metrics = collect_step_metrics(requests, plan)
    passed_result = evaluate_requests(requests)
    steps = []
    while step := get_next_step(plan, steps, steps[-1].step if steps else None):
        result = passed_result.replace(stage=step.stage, **get_result_fields(step.stage))
        steps.append(CompletedStep(step=step, metrics=metrics, result=result))
    return compute_capacity(plan, steps), [completed.step.stage for completed in steps]


def find_capacity(search, get_result_fields):
    """`get_result_fields` gives the outcome of a step at a load."""
    return run_search(search, lambda stage: get_result_fields(stage.load))[0]


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([PASSED, PASSED], (2, "Backlog")),
        ([UNCERTAIN, PASSED, PASSED], (2, "Backlog")),
        ([UNCERTAIN, PASSED, UNCERTAIN], (1, "UncertainBacklog")),
        ([PASSED, UNCERTAIN, UNCERTAIN], (1, "UncertainBacklog")),
        ([PASSED, OVERLOADED, OVERLOADED], (1, "Backlog")),
        ([OVERLOADED, OVERLOADED], (1, "Backlog")),
        ([OVERLOADED, SATURATED, SATURATED], (1, "Client")),
        ([OVERLOADED, PASSED, SATURATED], (1, "Client")),
    ],
)
def test_repeats_decide_the_rate_next_to_an_overload(outcomes, expected):
    remaining_outcomes = iter(outcomes)

    def get_result_fields(rate):
        if rate == 2:
            return next(remaining_outcomes)
        return PASSED if rate < 2 else OVERLOADED

    search = {"rate": {"min": 1, "max": 4}, "tolerancePercent": 100}
    capacity = find_capacity(search, get_result_fields)
    assert (capacity.rate, capacity.limited_by) == expected
    assert not list(remaining_outcomes)


@pytest.mark.parametrize(
    ("server_limit", "client_limit", "expected_concurrency", "expected_factor"),
    [
        (math.inf, math.inf, 256, "Range"),
        (math.inf, 127, 127, "Client"),
        (50, 100, 50, "Throughput"),
        (200, math.inf, 200, "Throughput"),
    ],
)
def test_slowly_growing_throughput_is_no_plateau(
    server_limit, client_limit, expected_concurrency, expected_factor
):
    def get_result_fields(concurrency):
        throughput = Throughput(requests_per_second=math.sqrt(min(concurrency, server_limit)))
        return {"steady": throughput} | (SATURATED if concurrency > client_limit else PASSED)

    capacity = find_capacity({"concurrency": {"max": 256}}, get_result_fields)
    assert capacity.concurrency == pytest.approx(expected_concurrency, rel=0.05)
    assert capacity.limited_by == expected_factor


@pytest.mark.parametrize(
    ("min_seconds", "expected_probes", "expected_capacity"),
    [
        (100, [(1, 30), (4, 30), (4, 60), (4, 120), (16, 120)], (16, "Range")),
        (
            1000,
            [(1, 30), (4, 30), (4, 60), (4, 120), (4, 240), (4, 240), (2, 240)],
            (2, "UncertainBacklog"),
        ),
    ],
)
def test_probe_that_is_too_short_doubles_the_later_ones_at_most_three_times(
    min_seconds, expected_probes, expected_capacity
):
    def get_result_fields(stage):
        return TOO_SHORT if stage.rate > 2 and stage.duration_seconds < min_seconds else PASSED

    search = {"rate": {"min": 1, "max": 16}, "tolerancePercent": 100}
    capacity, stages = run_search(search, get_result_fields)
    probes = [(stage.rate, stage.duration_seconds) for stage in stages]
    assert probes[: len(expected_probes)] == expected_probes
    assert (capacity.rate, capacity.limited_by) == expected_capacity
