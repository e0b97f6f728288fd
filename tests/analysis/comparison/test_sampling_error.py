"""Measures the false positive and false negative rates of a comparison."""

import math
from itertools import pairwise

import numpy as np
import pytest

from benchtask.analysis.comparison.change import ChangeOutcome
from benchtask.analysis.comparison.runs import compare_runs
from benchtask.analysis.comparison.sampling_error import get_t_critical_value
from benchtask.spec.load import ConcurrencyRange, Search
from tests.support.latency_distributions import (
    CLOSED_LOOP_STAGE,
    STAGES_BY_DISTRIBUTION,
    sample_low_variance,
    sample_with_queueing,
)
from tests.support.results import make_result, make_step_metrics, schedule_closed_loop


def build_run(samples, stage=CLOSED_LOOP_STAGE):
    return make_result(lambda _: make_step_metrics(samples), stages=[stage])


@pytest.mark.parametrize("distribution", STAGES_BY_DISTRIBUTION)
def test_compare_passes_equal_runs_and_detects_slowdown(distribution):
    rng = np.random.default_rng(1)
    stage = STAGES_BY_DISTRIBUTION[distribution]
    equal_runs = [build_run(distribution(rng, 1), stage) for _ in range(61)]
    false_positive_count = sum(
        compare_runs(*pair, 5).regressed is not False for pair in pairwise(equal_runs)
    )
    detected_count = sum(
        compare_runs(baseline, build_run(distribution(rng, 1.15), stage), 5).regressed
        for baseline in equal_runs[:20]
    )
    assert false_positive_count <= 3
    assert detected_count >= 19


def test_false_positive_rate_does_not_grow_with_step_count():
    rng = np.random.default_rng(2)
    stages = [
        STAGES_BY_DISTRIBUTION[sample_with_queueing].replace(rate=8 + index / 100)
        for index in range(12)
    ]
    runs = [
        make_result(lambda _: make_step_metrics(sample_with_queueing(rng, 1)), stages=stages)
        for _ in range(13)
    ]
    assert sum(compare_runs(*pair, 0).regressed for pair in pairwise(runs)) <= 1


def test_compare_detects_tail_regression_with_unchanged_median():
    rng = np.random.default_rng(3)
    baseline = sample_low_variance(rng, 1)
    candidate = sample_low_variance(rng, 1)
    candidate.ttft[rng.choice(200, 16, replace=False)] *= 5
    (step,) = compare_runs(
        build_run(baseline), build_run(schedule_closed_loop(8, candidate.ttft, candidate.tpot)), 5
    ).step_comparisons
    outcomes = {change.name: change.outcome for change in step.changes}
    assert (outcomes["TTFT p50"], outcomes["TTFT p99"]) == (
        ChangeOutcome.WITHIN_NOISE,
        ChangeOutcome.WORSE,
    )


def test_compare_detects_slowdown_within_new_run():
    rng = np.random.default_rng(5)
    baseline = sample_low_variance(rng, 1)
    candidate = sample_low_variance(rng, 1)
    candidate.tpot[100:] *= 2
    assert compare_runs(
        build_run(baseline), build_run(schedule_closed_loop(8, candidate.ttft, candidate.tpot)), 5
    ).regressed


def test_compare_detects_growing_backlog():
    rng = np.random.default_rng(6)
    baseline, candidate = (
        build_run(
            sample_with_queueing(rng, 1, slot_count), STAGES_BY_DISTRIBUTION[sample_with_queueing]
        )
        for slot_count in (6, 3)
    )
    assert compare_runs(baseline, candidate, 5).regressed


def test_compare_detects_slower_decode_with_variable_lengths():
    rng = np.random.default_rng(7)

    def simulate_run(slowdown):
        ttft, tpot = rng.lognormal(0, 0.1, (2, 200))
        lengths = rng.lognormal(4, 0.8, 200).astype(int) + 2
        return build_run(schedule_closed_loop(8, 0.05 * ttft, slowdown * 0.02 * tpot, lengths))

    equal_runs = [simulate_run(1) for _ in range(11)]
    for baseline, equal_run in pairwise(equal_runs):
        assert compare_runs(baseline, equal_run, 5).regressed is False
        (step,) = compare_runs(baseline, simulate_run(1.15), 5).step_comparisons
        assert "TPOT mean" in [
            change.name for change in step.changes if change.outcome == ChangeOutcome.WORSE
        ]


def test_compare_passes_searches_with_noisy_capacity():
    rng = np.random.default_rng(4)

    def simulate_step(step):
        load = step.stage.concurrency
        ttft, tpot = rng.lognormal(0, 0.3, (2, 200))
        return make_step_metrics(
            schedule_closed_loop(load, ttft * (0.06 + 0.001 * load), tpot * 0.02)
        )

    search = Search(concurrency=ConcurrencyRange(min=28, max=56), ramp_seconds=0.0)
    runs = [make_result(simulate_step, search=search) for _ in range(6)]
    capacities = [run.status.capacity[0].concurrency for run in runs]
    assert max(capacities) > 1.15 * min(capacities)
    assert all(compare_runs(*pair, 5).regressed is False for pair in pairwise(runs))


@pytest.mark.parametrize(
    ("alpha", "degrees_of_freedom", "expected"),
    [(0.025, 5, 2.571), (0.001, 5, 5.893), (0.0005, 20, 3.850), (0.025, math.inf, 1.960)],
)
def test_t_critical_value_matches_table(alpha, degrees_of_freedom, expected):
    assert get_t_critical_value(alpha, degrees_of_freedom) == pytest.approx(expected, rel=0.03)
