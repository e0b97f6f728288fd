"""`compare` passes only runs of the same load, and reports every difference between them."""

from pathlib import Path

import numpy as np
import pytest

from benchtask.analysis.comparison.runs import compare_runs, detect_regression
from benchtask.results.status import DeploymentInfo, TargetInfo
from benchtask.spec.load import Stage
from benchtask.spec.redaction import redact_spec
from benchtask.spec.slo import LatencyLimit, Slo
from benchtask.storage.result_file import read_result
from tests.support.latency_distributions import OPEN_LOOP_STAGE, sample_with_queueing
from tests.support.results import (
    SEARCH,
    STAGES,
    make_result,
    make_scaled_result,
    make_step_metrics,
    replace_status,
    simulate_step,
)

TARGET_INFO = TargetInfo(name="llama", model="m", api="completions")
BASELINE_RESULT = make_result(stages=STAGES[:2], targets=[TARGET_INFO])
SAMPLE_PATH = Path(__file__).parents[2] / "formats" / "0.1.0" / "result.json"


def replace_spec(run, **fields):
    return run.replace(spec=run.spec | fields)


def replace_target(run, **fields):
    return replace_status(run, targets=[run.status.targets[0].replace(**fields)])


def replace_step_results(run, **fields):
    return replace_status(
        run, results=[step_result.replace(**fields) for step_result in run.status.results]
    )


def replace_workload_key(run, key):
    capacities = [capacity.replace(workload_key=key) for capacity in run.status.capacity]
    return replace_status(replace_step_results(run, workload_key=key), capacity=capacities)


def build_rate_run(stages):
    return make_result(
        lambda _: make_step_metrics(sample_with_queueing(np.random.default_rng(0), 1)),
        stages=stages,
    )


@pytest.mark.parametrize(
    ("target", "target_fields", "expected_code", "expected_text"),
    [
        ({}, {"api": "chat"}, 1, 'target.api: "completions" -> "chat"'),
        ({"stream": False}, {}, 1, "target.stream: default -> false"),
        ({"ignoreEos": False}, {}, 1, "target.ignoreEos: default -> false"),
        ({"extraBody": {"max_tokens": 4}}, {}, 1, "target.extraBody.max_tokens: default -> 4"),
        ({"extraBody": {"kwargs": {"think": False}}}, {}, 1, "extraBody.kwargs.think: default"),
        ({"extraBody": {"seed": 7}}, {}, 0, "target.extraBody.seed: default -> 7"),
        ({"model": "other"}, {"model": "other"}, 0, 'target.model: "m" -> "other"'),
        ({}, {"server_version": "0.30"}, 0, 'target.serverVersion: unknown -> "0.30"'),
        ({}, {"deployment": DeploymentInfo(kind="Service")}, 0, "target.deployment.kind: unknown"),
    ],
)
def test_difference_is_reported_and_different_load_does_not_pass(
    benchtask, target, target_fields, expected_code, expected_text
):
    candidate = replace_target(replace_spec(BASELINE_RESULT, target=target), **target_fields)
    for options in ([], ["--markdown"]):
        exit_code, output = benchtask("compare", BASELINE_RESULT, candidate, *options)
        assert exit_code == expected_code
        assert expected_text in output.replace("\\", "")
    regression = detect_regression(BASELINE_RESULT, candidate, "old", 5)
    assert regression.regressed is (None if expected_code else False)
    assert expected_text in regression.message


def test_different_load_reports_no_change():
    candidate = replace_spec(
        make_scaled_result(2, stages=STAGES[:2], targets=[TARGET_INFO]), target={"ignoreEos": False}
    )
    comparison = compare_runs(BASELINE_RESULT, candidate, 5)
    assert (comparison.regressed, comparison.step_comparisons) == (None, [])


def test_another_model_can_regress():
    assert compare_runs(
        BASELINE_RESULT, replace_target(make_scaled_result(2, stages=STAGES[:2]), model="other"), 5
    ).regressed


def test_explicit_defaults_are_no_difference():
    target = {"stream": True, "ignoreEos": True, "api": "completions", "extraBody": {}}
    candidate = replace_spec(
        BASELINE_RESULT, target=target, limits={"stallSeconds": 120.0}, warmupRequests=1
    )
    assert compare_runs(BASELINE_RESULT, candidate, 5).differences == []


def test_status_message_abbreviates_differences():
    candidate = replace_target(
        replace_spec(BASELINE_RESULT, stages=[{"requests": count} for count in range(1, 9)]),
        model="other",
    )
    assert len(compare_runs(BASELINE_RESULT, candidate, 5).differences) == 9
    message = detect_regression(BASELINE_RESULT, candidate, "old", 5).message
    assert 'Differences: target.model: "m" -> "other"; stages[0].requests' in message
    assert message.endswith("(and 6 more)")


def test_target_settings_pair_by_name():
    targets = [{"name": "a", "stream": False}, {"name": "b"}]
    baseline = replace_spec(make_result(targets="ab"), targets=targets)
    swapped_result = replace_spec(make_result(targets="ba"), targets=targets[::-1])
    assert compare_runs(baseline, swapped_result, 5).differences == []
    comparison = compare_runs(
        baseline, replace_spec(baseline, targets=[{"name": "a"}, {"name": "b"}]), 5
    )
    assert comparison.message == "The load differs in target.a.stream: false -> default"
    assert {step.label[0] for step in comparison.step_comparisons} == {"b"}


def test_workloads_with_one_label_match_by_key(benchtask):
    first_result, second_result = (replace_workload_key(BASELINE_RESULT, key) for key in "12")
    assert (
        compare_runs(
            first_result, replace_step_results(first_result, workload="renamed"), 5
        ).regressed
        is False
    )
    exit_code, output = benchtask("compare", first_result, second_result)
    assert exit_code == 2
    assert "The workloads differ" in " ".join(output.split())
    assert "Side by side" in benchtask("report", first_result, first_result)[1]
    assert "Side by side" not in benchtask("report", first_result, second_result)[1]


def test_release_0_1_file_matches_by_label():
    old_result = read_result(SAMPLE_PATH)
    candidate = replace_workload_key(old_result, "1")
    assert (
        compare_runs(old_result, candidate, 5).regressed
        is compare_runs(candidate, old_result, 5).regressed
        is False
    )


def test_stored_spec_separates_workloads_that_have_no_key():
    baseline, candidate = (
        replace_spec(BASELINE_RESULT, workload={"conversations": {"maxPromptTokens": limit}})
        for limit in (300, 100_000)
    )
    comparison = compare_runs(baseline, replace_workload_key(candidate, "1"), 5)
    assert comparison.regressed is None
    assert "workload.conversations.maxPromptTokens: 300 -> 100000" in comparison.message


@pytest.mark.parametrize(
    ("workload_type", "limit", "expected"),
    [("conversations", 200, None), ("conversations", 4096, False), ("dataset", 200, False)],
)
def test_context_limit_that_trims_history_changes_load(workload_type, limit, expected):
    baseline = replace_target(
        replace_spec(BASELINE_RESULT, workload={workload_type: {"count": 4}}), context_limit=8192
    )
    assert (
        compare_runs(baseline, replace_target(baseline, context_limit=limit), 5).regressed
        is expected
    )


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"arrivals": "poisson"}, False),
        ({"arrivals": "scattered"}, False),
        ({"arrivals": "constant"}, None),
        ({"ramp_seconds": 1.0}, None),
    ],
)
def test_arrivals_and_ramp_are_part_of_load(change, expected):
    comparison = compare_runs(
        build_rate_run([OPEN_LOOP_STAGE]), build_rate_run([OPEN_LOOP_STAGE.replace(**change)]), 5
    )
    assert comparison.regressed is expected
    assert ("the baseline has random arrivals and no ramp" in comparison.message) is (
        expected is None
    )


def test_stages_with_different_arrivals_are_not_pooled():
    run = build_rate_run([OPEN_LOOP_STAGE, OPEN_LOOP_STAGE.replace(arrivals="constant")])
    assert len({step.label for step in compare_runs(run, run, 5).step_comparisons}) == 2


def test_capacities_under_different_slos_are_not_compared():
    relaxed_slo_result = make_result(search=SEARCH, slo=Slo(ttft=LatencyLimit(max_ms=250.0)))
    comparison = compare_runs(make_result(search=SEARCH), relaxed_slo_result, 5)
    assert (comparison.regressed, "different SLOs" in comparison.message) == (None, True)


def test_partial_step_is_not_compared():
    stages = [Stage(concurrency=1, requests=200)]
    fast_result, slow_result = (
        make_result(lambda step, slowdown=slowdown: simulate_step(step, slowdown), stages=stages)
        for slowdown in (1, 2)
    )
    for baseline, candidate, name in [
        (replace_step_results(fast_result, partial=True), slow_result, "baseline"),
        (fast_result, replace_step_results(fast_result, partial=True), "new run"),
    ]:
        comparison = compare_runs(baseline, candidate, 5)
        assert (comparison.regressed, comparison.step_comparisons) == (None, [])
        assert comparison.skipped_steps[0].endswith(f"partial in the {name}")


def test_clear_text_credential_of_release_0_1_is_neither_a_difference_nor_printed(benchtask):
    def build_run(secret):
        headers = [{"name": "Helicone-Auth", "value": secret}]
        return replace_spec(
            BASELINE_RESULT, target={"extraBody": {"api_key": secret}, "headers": headers}
        )

    old_result = build_run("sk-first-0123456789")
    assert (
        compare_runs(
            old_result, old_result.replace(spec=redact_spec(old_result.spec)), 5
        ).differences
        == []
    )
    exit_code, output = benchtask("compare", old_result, build_run("sk-second-9876543210"))
    assert exit_code == 0
    assert "sk-" not in output


def test_connection_policy_changes_load_unless_baseline_predates_it():
    rotating_result = replace_target(BASELINE_RESULT, connection_policy="rotate")
    persistent_result = replace_target(
        replace_spec(BASELINE_RESULT, target={"connectionPolicy": "persistent"}),
        connection_policy="persistent",
    )
    assert compare_runs(rotating_result, persistent_result, 5).regressed is None
    assert compare_runs(BASELINE_RESULT, rotating_result, 5).regressed is False
    assert compare_runs(BASELINE_RESULT, persistent_result, 5).regressed is False
