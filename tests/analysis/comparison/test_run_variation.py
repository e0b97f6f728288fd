import numpy as np
import pytest

from benchtask import compare
from benchtask.analysis.comparison.change import ChangeOutcome
from benchtask.analysis.comparison.run_variation import compute_run_margin
from benchtask.analysis.comparison.runs import compare_runs, detect_regression
from benchtask.results.status import TargetInfo
from benchtask.spec.load import ConcurrencyRange
from tests.support.latency_distributions import sample_low_variance
from tests.support.results import (
    SATURATED_CLIENT_FIELDS,
    SEARCH,
    STAGES,
    make_failed_result,
    make_result,
    make_scaled_result,
    replace_status,
    simulate_step,
)
from tests.support.run_variation import count_verdicts

SLOWDOWNS = (0.92, 0.96, 1, 1.04, 1.08)


def make_repeated_result(slowdowns, seed):
    return make_result(
        lambda step: simulate_step(step, slowdowns[step.repetition - 1], seed),
        stages=STAGES[:1],
        repetitions=len(slowdowns),
    )


def make_files(factor, first_seed, slowdowns=SLOWDOWNS, **options):
    options = options or {"stages": STAGES[:1]}
    return [
        make_scaled_result(factor * slowdown, first_seed + index, **options)
        for index, slowdown in enumerate(slowdowns)
    ]


def test_five_repetitions_separate_slowdown_from_run_variation():
    unchanged_counts, slower_counts = count_verdicts(sample_low_variance, 8, 5, 5)
    assert unchanged_counts[False] == 8
    assert slower_counts[True] == 8


def test_run_margin_matches_two_sample_t_test():
    # The pooled variance is 2.5, so the standard error is 1. Student's t is 2.306.
    assert compute_run_margin([range(5), range(9, 14)], 0.025) == pytest.approx(2.306, rel=0.02)
    assert compute_run_margin([[1], [2]], 0.025) == 0


def test_change_within_run_variation_is_not_better():
    baseline, candidate = make_files(1, 0), make_files(0.92, 10)
    single_outcomes, repeated_outcomes = (
        {change.outcome for change in compare_runs(*sides).step_comparisons[0].changes}
        for sides in ((baseline[2], candidate[2]), (baseline, candidate))
    )
    assert ChangeOutcome.BETTER in single_outcomes
    assert repeated_outcomes == {ChangeOutcome.WITHIN_NOISE}


@pytest.mark.parametrize(
    ("baseline_slowdowns", "candidate_slowdowns"),
    [(SLOWDOWNS, (1, 1, 3, 1, 1)), ((0.9, 1.1), (1.8, 2.2)), (SLOWDOWNS, (1.18,))],
)
def test_large_unconfirmed_slowdown_does_not_pass(baseline_slowdowns, candidate_slowdowns):
    baseline = make_repeated_result(baseline_slowdowns, 1)
    regression = detect_regression(baseline, make_repeated_result(candidate_slowdowns, 2), "old", 5)
    assert (regression.regressed, "Add repetitions" in regression.message) == (None, True)


def test_repetition_without_verdict_prevents_pass():
    def get_step_metrics(step):
        fields = SATURATED_CLIENT_FIELDS if step.repetition == 2 else {}
        return simulate_step(step, seed=2).replace(**fields)

    candidate = make_result(get_step_metrics, stages=STAGES[:1], repetitions=3)
    comparison = compare_runs(make_repeated_result(SLOWDOWNS, 1), candidate)
    assert comparison.regressed is None
    assert "no verdict in 1 of the new run's repetitions" in comparison.message


@pytest.mark.parametrize(("factor", "exit_code"), [(1.06, 0), (1.4, 3)])
def test_compare_takes_several_files_for_each_side(benchtask, factor, exit_code):
    result = benchtask("compare", *make_files(1, 0), "vs", *make_files(factor, 10)[1:])
    assert (result[0], "(5 base, 4 new)" in " ".join(result[1].split())) == (exit_code, True)


def test_side_with_one_run_takes_variation_of_other_side():
    baseline = make_files(1, 0)
    assert compare_runs(baseline, make_files(1.07, 10)[2]).regressed is False
    assert compare(baseline, make_files(2, 10)[2]).regressed is True


def test_worst_file_determines_verdict_of_side():
    first, second = make_files(1, 10, (1, 1))
    cancelled = replace_status(second, phase="Cancelled")
    assert compare_runs(make_files(1, 0), [first, cancelled]).regressed is None
    merged = compare_runs(make_files(1, 0), make_files(1, 10, (1, 6, 1))).candidate.status
    assert (merged.slo_met, merged.capacity[0].load) == (False, 0)
    assert merged.message.startswith(
        f"Step {np.argmin([row.slo_met for row in merged.results]) + 1}"
    )


def test_several_searches_compare_median_capacity():
    search = SEARCH.replace(concurrency=ConcurrencyRange(min=8, max=32), tolerance_percent=20.0)
    baseline = make_files(1, 0, search=search)
    for factor, regressed in [(1.03, False), (1.6, True)]:
        sides = baseline, make_files(factor, 10, SLOWDOWNS[1:4], search=search)
        comparison = compare_runs(*sides)
        (change,) = comparison.step_comparisons[0].changes
        medians = [np.median([run.status.capacity[0].load for run in side]) for side in sides]
        assert [change.baseline, change.candidate] == medians
        assert comparison.regressed is regressed


@pytest.mark.parametrize(
    ("second_result", "expected_text"),
    [
        (make_scaled_result(1, 0), "one run twice"),
        (make_scaled_result(1, targets=[TargetInfo(name="a", model="other")]), "target.model"),
        (make_failed_result(), "no finished step"),
    ],
)
def test_unlike_results_of_one_side_are_invalid_input(benchtask, second_result, expected_text):
    result = make_scaled_result(1, 0)
    exit_code, output = benchtask("compare", result, second_result, "vs", result)
    assert (exit_code, expected_text in " ".join(output.split())) == (2, True)


@pytest.mark.parametrize("arguments", ["a", "a b c", "a vs", "vs a b", "a vs b vs c"])
def test_ambiguous_sides_are_invalid_input(benchtask, arguments):
    exit_code, output = benchtask("compare", *arguments.split())
    assert (exit_code, "Expected two results" in output) == (2, True)
