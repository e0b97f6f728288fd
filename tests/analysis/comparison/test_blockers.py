"""Shorter responses, a missing metric or an uncertain decrease in success prevent a pass."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from benchtask.analysis.comparison.runs import compare_runs
from benchtask.metrics.histogram import Histogram
from benchtask.spec.load import Stage
from benchtask.spec.slo import Slo
from tests.support.latency_distributions import (
    CLOSED_LOOP_STAGE,
    OPEN_LOOP_STAGE,
    sample_with_queueing,
)
from tests.support.results import (
    SEARCH,
    make_histogram,
    make_result,
    make_step_metrics,
    schedule_closed_loop,
)

PAIR_COUNT = 100


def simulate_run(rng, request_count, failure_counts, length_sigma=0.0):
    """Model a run with one step for each count in `failure_counts`."""

    def simulate_step(step):
        failed_count = int(failure_counts[step.number - 1])
        ttft, tpot = rng.lognormal(0, 0.1, (2, request_count - failed_count))
        lengths = rng.lognormal(3, length_sigma, len(ttft)).astype(int) + 2
        samples = schedule_closed_loop(step.stage.concurrency, 0.05 * ttft, 0.02 * tpot, lengths)
        return make_step_metrics(samples, failed_count)

    stages = [
        Stage(concurrency=2 + index, requests=request_count) for index in range(len(failure_counts))
    ]
    return make_result(simulate_step, stages=stages, slo=Slo())


@pytest.mark.parametrize("stage", [OPEN_LOOP_STAGE, CLOSED_LOOP_STAGE])
@pytest.mark.parametrize(("length", "expected_code"), [(4, 1), (58, 1), (62, 0)])
def test_shorter_responses_have_no_verdict(benchtask, stage, length, expected_code):
    samples = sample_with_queueing(np.random.default_rng(0), 1)
    baseline, candidate = (
        make_result(
            lambda _, tokens=tokens: make_step_metrics(replace(samples, lengths=tokens)),
            stages=[stage],
            slo=Slo(),
        )
        for tokens in (64, length)
    )
    exit_code, output = benchtask("compare", baseline, candidate)
    assert exit_code == expected_code
    assert "better" not in output


def test_shorter_natural_responses_are_reported():
    rng = np.random.default_rng(0)

    def build_run(mean):
        samples = replace(sample_with_queueing(rng, 1), lengths=rng.geometric(1 / mean, 200) + 1)
        return make_result(
            lambda _: make_step_metrics(samples), stages=[OPEN_LOOP_STAGE], slo=Slo()
        )

    comparison = compare_runs(build_run(60), build_run(30), 5)
    assert comparison.regressed is None
    assert "responses are shorter" in comparison.message


def test_search_with_shorter_responses_compares_no_capacity():
    baseline = make_result(search=SEARCH)
    step_metrics = [
        metrics.replace(
            output_tokens=4 * metrics.succeeded_count,
            output_tokens_squared_sum=16 * metrics.succeeded_count,
        )
        for metrics in baseline.step_metrics
    ]
    candidate = baseline.replace(step_metrics=step_metrics)
    comparison = compare_runs(baseline, candidate, 5)
    assert comparison.regressed is None
    assert {change.name for step in comparison.step_comparisons for change in step.changes} == {
        "Success"
    }


@pytest.mark.parametrize(
    ("histograms", "expected_text"),
    [
        (dict.fromkeys(("ttft", "tpot", "itl"), Histogram()), "lack TTFT, TPOT, ITL"),
        ({"tpot": make_histogram(np.full(10, 0.01))}, "lack TPOT"),
    ],
)
def test_missing_metric_has_no_verdict(histograms, expected_text):
    baseline = make_result()
    candidate = baseline.replace(
        step_metrics=[metrics.replace(**histograms) for metrics in baseline.step_metrics]
    )
    comparison = compare_runs(baseline, candidate, 5)
    assert (comparison.regressed, expected_text in comparison.message) == (None, True)


@pytest.mark.parametrize(
    ("request_count", "baseline_failures", "candidate_failures", "expected"),
    [
        (100, [0], [8], None),
        (100, [0] * 12, [8] + [0] * 11, None),
        (100, [1], [9], None),
        (100, [0] * 4, [3] * 4, None),
        (20, [0], [4], None),
        (100, [0], [2], False),
        (100, [2], [4], False),
        (100, [8], [0], False),
        (100, [0], [30], True),
    ],
)
def test_uncertain_decrease_in_success_has_no_verdict(
    request_count, baseline_failures, candidate_failures, expected
):
    baseline, candidate = (
        simulate_run(np.random.default_rng(0), request_count, failure_counts)
        for failure_counts in (baseline_failures, candidate_failures)
    )
    comparison = compare_runs(baseline, candidate, 5)
    assert comparison.regressed is expected
    assert ("cannot be ruled out" in comparison.message) is (expected is None)


@pytest.mark.parametrize(
    ("request_count", "step_count", "failure_rate", "length_sigma"),
    [(100, 3, 0.05, 0), (20, 1, 0.05, 0), (20, 1, 0, 0.8)],
)
def test_false_positive_rate_of_equal_runs(request_count, step_count, failure_rate, length_sigma):
    rng = np.random.default_rng(1)
    runs = [
        simulate_run(rng, request_count, failure_counts, length_sigma)
        for failure_counts in rng.binomial(
            request_count, failure_rate, (PAIR_COUNT + 1, step_count)
        )
    ]
    verdicts = Counter(
        compare_runs(baseline, candidate, 5).regressed for baseline, candidate in pairwise(runs)
    )
    assert verdicts[False] >= 0.95 * PAIR_COUNT, verdicts
