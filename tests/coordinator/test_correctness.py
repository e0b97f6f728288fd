"""Verdicts, searches and comparisons with checked responses, in simulated time."""

import random

import pytest

from benchtask.analysis.comparison.change import ChangeOutcome
from benchtask.analysis.comparison.metric_changes import compare_step_metrics
from benchtask.analysis.comparison.runs import compare_runs
from benchtask.analysis.comparison.sampling_error import Sample
from benchtask.metrics.step_metrics import CorrectnessMetrics
from benchtask.spec.load import Search, Stage
from benchtask.spec.slo import Slo
from tests.support.results import get_exit_code, make_result, simulate_step

SEARCH = Search.model_validate({"concurrency": {"max": 256}, "durationSeconds": 10})
SLO = Slo(min_correct_percent=99)


def simulate_checks(step, checked_count, incorrect_count=0, leak_count=0, **options):
    correctness = CorrectnessMetrics(
        checked_count=checked_count,
        incorrect_counts={"MissingExpected": incorrect_count} if incorrect_count else {},
        leak_count=leak_count,
    )
    return simulate_step(step, **options).replace(correctness=correctness)


def run_stage(slo, *counts, **options):
    stages = [Stage(concurrency=4, duration_seconds=10)]
    return make_result(
        lambda step: simulate_checks(step, *counts, **options), slo=slo, stages=stages
    )


@pytest.mark.parametrize(
    ("percent", "checked_count", "incorrect_count", "expected"),
    [
        (99, 0, 0, (None, "MetricMissing")),
        (99, 395, 0, (None, "TooFewChecks")),
        (99, 396, 0, (True, None)),
        (99, 1000, 10, (None, "TooFewChecks")),
        (99, 1000, 11, (False, None)),
        (99, 1600, 8, (True, None)),
        (100, 396, 0, (True, None)),
        (100, 100_000, 1, (False, None)),
    ],
)
def test_pass_requires_enough_checks(percent, checked_count, incorrect_count, expected):
    run = run_stage(Slo(min_correct_percent=percent), checked_count, incorrect_count)
    [result] = run.status.results
    assert (result.slo_met, result.no_verdict_code) == expected


def test_failed_requests_count_against_the_limit():
    [result] = run_stage(SLO, 400, failed_count=10).status.results
    assert [violation.code for violation in result.get_slo_violations()] == ["FailedRequests"]


def test_leak_fails_a_task_without_slo():
    status = run_stage(Slo(), 1000, 0, 1).status
    assert (status.results[0].slo_met, get_exit_code(status)) == (False, 3)


@pytest.mark.parametrize("seed", range(3))
def test_search_lengthens_its_steps_to_find_two_percent_of_errors(seed):
    rng = random.Random(seed)

    def get_step_metrics(step):
        checked_count = int(2 * step.stage.concurrency * step.stage.duration_seconds)
        error_rate = 0.02 if step.stage.concurrency > 16 else 0
        return simulate_checks(step, checked_count, rng.binomialvariate(checked_count, error_rate))

    [capacity] = make_result(get_step_metrics, slo=SLO, search=SEARCH).status.capacity
    assert (capacity.concurrency, capacity.limited_by) == (16, "SLO")


def test_search_lengthens_a_step_again_if_its_first_estimate_was_too_short():
    def get_step_metrics(step):
        checks_per_second = 20 if step.number == 1 else 10
        return simulate_checks(step, int(checks_per_second * step.stage.duration_seconds))

    first_results = make_result(get_step_metrics, slo=SLO, search=SEARCH).status.results[:3]
    assert [result.checked for result in first_results] == [200, 248, 495]
    assert first_results[-1].slo_met


def test_search_does_not_treat_a_single_leak_as_an_outage():
    leaked_loads = set()

    def get_step_metrics(step):
        is_leaking = step.stage.concurrency > 16 and step.stage.concurrency not in leaked_loads
        leaked_loads.add(step.stage.concurrency)
        return simulate_checks(step, 1000, leak_count=int(is_leaking))

    status = make_result(get_step_metrics, slo=SLO, search=SEARCH).status
    [capacity] = status.capacity
    assert (capacity.concurrency, capacity.limited_by, get_exit_code(status)) == (16, "Leak", 3)


@pytest.mark.parametrize(("incorrect_count", "expected_names"), [(1, []), (40, ["Correct"])])
def test_comparison_tests_the_correct_share(incorrect_count, expected_names):
    baseline, candidate = (
        Sample([(run.status.results[0], run.step_metrics[0])])
        for run in (run_stage(Slo(), 1000), run_stage(Slo(), 1000, incorrect_count))
    )
    changes = compare_step_metrics(baseline, candidate, alpha=0.01, tolerance_percent=5)
    names = [change.name for change in changes if change.outcome == ChangeOutcome.WORSE]
    assert names == expected_names


def test_single_leak_blocks_a_comparison():
    baseline = run_stage(Slo(), 1000)
    assert not compare_runs(baseline, baseline, 5).blockers
    [blocker] = compare_runs(baseline, run_stage(Slo(), 1000, 1, 1), 5).blockers
    assert "leaked" in blocker
