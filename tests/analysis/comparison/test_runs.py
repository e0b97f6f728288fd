import numpy as np
import pytest

from benchtask.analysis.comparison.change import ChangeOutcome, MetricType
from benchtask.analysis.comparison.runs import compare_runs, detect_regression
from benchtask.results.status import TargetInfo
from benchtask.spec.load import ConcurrencyRange, Stage
from benchtask.spec.slo import Slo
from tests.support.latency_distributions import OPEN_LOOP_STAGE, sample_with_queueing
from tests.support.results import (
    SEARCH,
    STAGES,
    make_failed_result,
    make_result,
    make_result_with_markup,
    make_scaled_result,
    make_step_metrics,
    replace_status,
    schedule_closed_loop,
    simulate_saturated_step,
    simulate_step,
)

BASELINE_RESULT = make_result()


def get_outcomes(baseline, candidate, tolerance=5):
    step_comparisons = compare_runs(baseline, candidate, tolerance).step_comparisons
    return {
        (step.label, change.name): change.outcome
        for step in step_comparisons
        for change in step.changes
    }


@pytest.mark.parametrize(
    ("slowdown", "options", "exit_code"),
    [(0.8, [], 0), (1.02, [], 0), (1.2, [], 3), (1.2, ["--tolerance", 30], 0)],
)
def test_compare_fails_only_on_regression_beyond_tolerance(benchtask, slowdown, options, exit_code):
    assert (
        benchtask("compare", BASELINE_RESULT, make_scaled_result(slowdown), *options)[0]
        == exit_code
    )


def test_confidence_interval_contains_true_change():
    changes = [
        change
        for step in compare_runs(BASELINE_RESULT, make_scaled_result(1.2), 5).step_comparisons
        for change in step.changes
    ]
    latencies = [change for change in changes if change.metric_type is MetricType.LATENCY]
    assert len(latencies) == 30
    assert all(change.lower_bound < 20 < change.upper_bound for change in latencies)


def test_latency_regression_requires_one_millisecond():
    def build_run(ttft):
        samples = schedule_closed_loop(1, np.full(200, ttft), np.full(200, 0.01))
        return make_result(lambda _: make_step_metrics(samples), stages=STAGES[:1])

    assert compare_runs(build_run(0.002), build_run(0.0029), 5).regressed is False
    assert compare_runs(build_run(0.002), build_run(0.0031), 5).regressed is True


@pytest.mark.parametrize(("failed_count", "regressed"), [(1, False), (20, True)])
def test_success_rate_drop_is_regression(failed_count, regressed):
    regression = detect_regression(
        BASELINE_RESULT,
        make_result(lambda step: simulate_step(step, failed_count=failed_count)),
        "old",
        5,
    )
    assert regression.regressed is regressed
    assert regression.message.startswith("Success changed by -9.09 points") is regressed


def test_rate_stage_omits_throughput():
    run = make_result(
        lambda _: make_step_metrics(sample_with_queueing(np.random.default_rng(0), 1)),
        stages=[OPEN_LOOP_STAGE],
    )
    names = {name for _, name in get_outcomes(run, run)}
    assert "TTFT p50" in names
    assert "Throughput" not in names


def test_steps_match_by_total_load_regardless_of_order_and_url():
    renamed_target = TargetInfo(name="renamed", url="http://elsewhere")
    assert (
        compare_runs(
            BASELINE_RESULT, make_scaled_result(1, stages=STAGES[::-1], targets=[renamed_target]), 5
        ).regressed
        is False
    )
    two_instance_run = make_result(
        lambda step: simulate_step(step.replace(stage=STAGES[1])),
        stages=[Stage(concurrency=4, requests=100)],
        instance_count=2,
    )
    comparison = compare_runs(two_instance_run, BASELINE_RESULT, 5)
    assert [step.label for step in comparison.step_comparisons] == ["128 in, 17 out, concurrency 8"]
    assert comparison.regressed is False
    assert "128 in, 17 out, concurrency 64: only in the new run" in comparison.skipped_steps


def test_multiple_targets_match_by_name():
    baseline = make_result(lambda step: simulate_step(step, 1 + step.target_index), targets="ab")
    swapped_result = make_result(
        lambda step: simulate_step(step, 2 - step.target_index), targets="ba"
    )
    assert compare_runs(baseline, swapped_result, 5).regressed is False
    assert (
        compare_runs(baseline, make_scaled_result(2, targets="ab"), 5).message.count(" at a, ") == 1
    )


@pytest.mark.parametrize(
    ("candidate", "expected_text"),
    [
        (make_failed_result(), "failed: Nothing listens there"),
        (replace_status(BASELINE_RESULT, phase="Cancelled"), "was cancelled"),
        (replace_status(BASELINE_RESULT, phase="Running"), "is unfinished"),
        (make_result(stages=STAGES[:2]), "concurrency 64: only in the baseline"),
        (make_result(simulate_saturated_step), "concurrency 64: no verdict in the new run"),
    ],
)
def test_run_without_evidence_does_not_pass(benchtask, candidate, expected_text):
    exit_code, output = benchtask("compare", BASELINE_RESULT, candidate)
    assert (exit_code, expected_text in output) == (1, True)
    regression = detect_regression(BASELINE_RESULT, candidate, "old", 5)
    assert regression.regressed is None
    assert regression.message.startswith("The comparison with baseline old is inconclusive. ")


def test_saturated_baseline_step_is_skipped():
    assert (
        ChangeOutcome.BETTER
        not in get_outcomes(make_result(simulate_saturated_step), BASELINE_RESULT).values()
    )


def test_too_few_requests_give_no_verdict():
    run = make_result(
        lambda _: make_step_metrics(schedule_closed_loop(1, np.full(2, 0.1), np.full(2, 0.01)))
    )
    assert compare_runs(run, run, 5).regressed is None


@pytest.mark.parametrize(
    ("candidate", "expected_text"),
    [
        (make_result(workload="other"), "no step in common"),
        (BASELINE_RESULT.replace(step_metrics=[]), "kubectl benchtask results NAME --output"),
    ],
)
def test_incomparable_runs_are_invalid_input(benchtask, candidate, expected_text):
    exit_code, output = benchtask("compare", BASELINE_RESULT, candidate)
    assert (exit_code, expected_text in output) == (2, True)
    regression = detect_regression(BASELINE_RESULT, candidate, "old", 5)
    assert (regression.regressed, expected_text in regression.message) == (None, True)


def test_compare_rejects_nan_tolerance(benchtask):
    assert (
        benchtask("compare", BASELINE_RESULT, make_scaled_result(2), "--tolerance", "nan")[0] == 2
    )


@pytest.mark.parametrize(
    ("slowdown", "outcome"),
    [(1, ChangeOutcome.WITHIN_NOISE), (1.2, ChangeOutcome.WORSE), (5, ChangeOutcome.WORSE)],
)
def test_searches_compare_capacity(slowdown, outcome):
    baseline = make_result(search=SEARCH)
    candidate = make_scaled_result(slowdown, search=SEARCH)
    assert get_outcomes(baseline, candidate)["128 in, 17 out", "Capacity"] == outcome
    assert compare_runs(baseline, candidate, 5).regressed is (outcome == ChangeOutcome.WORSE)


def test_search_with_lower_range_does_not_pass():
    lower_range_run = make_result(search=SEARCH.replace(concurrency=ConcurrencyRange(max=4)))
    assert compare_runs(make_result(search=SEARCH), lower_range_run, 5).regressed is None
    assert compare_runs(lower_range_run, make_result(search=SEARCH), 5).regressed is False


def test_searches_without_slo_compare_plateau_throughput():
    def build_run(slowdown):
        def simulate_step(step):
            load = step.stage.concurrency
            latencies = np.full(200, slowdown * 0.01 * max(load / 8, 1))
            return make_step_metrics(schedule_closed_loop(load, latencies, latencies))

        return make_result(simulate_step, search=SEARCH, slo=Slo())

    assert (
        get_outcomes(build_run(1), build_run(1.3))["128 in, 17 out", "Throughput"]
        == ChangeOutcome.WORSE
    )


def test_repeated_steps_are_pooled():
    single_steps, pooled_steps = (
        compare_runs(
            *(make_scaled_result(1, seed, stages=STAGES[:1] * repeat_count) for seed in (1, 2)), 5
        ).step_comparisons
        for repeat_count in (1, 4)
    )
    assert len(pooled_steps) == 1
    single_change, pooled_change = (
        next(change for change in steps[0].changes if change.metric_type is MetricType.LATENCY)
        for steps in (single_steps, pooled_steps)
    )
    assert pooled_change.upper_bound - pooled_change.lower_bound < 0.7 * (
        single_change.upper_bound - single_change.lower_bound
    )


def test_markdown_starts_with_verdict_and_escapes_names(benchtask):
    exit_code, output = benchtask("compare", BASELINE_RESULT, make_scaled_result(1.2), "--markdown")
    assert (exit_code, output.startswith("**Regressed:** ")) == (3, True)
    _, output = benchtask(
        "compare", make_result_with_markup(), make_result_with_markup(), "--markdown"
    )
    assert r"\<b id=bold\>a\|b" in output
