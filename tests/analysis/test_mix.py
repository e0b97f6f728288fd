"""Verdicts, capacities and comparisons of mixes, from sampled metrics."""

import pytest

from benchtask.analysis.comparison.runs import compare_runs
from benchtask.metrics.step_metrics import StepMetrics
from tests.support.mixes import TTFT_SLO, make_class, make_mix_result, make_mix_spec, simulate_class

CHAT = make_class("chat", concurrency=2, slo=TTFT_SLO)
MIX = [CHAT, make_class("batch")]


def make_stage_result(chat=None, batch=None, mix=MIX, **fields):
    metrics_by_class = {"chat": chat or simulate_class(2), "batch": batch or simulate_class(4)}
    return make_mix_result(make_mix_spec(mix, **fields), lambda _: metrics_by_class)


def test_step_passes_by_class_slo_and_adds_up_classes():
    status = make_stage_result().status
    [step] = status.results
    chat, batch = step.classes
    assert (status.slo_met, step.slo_met, chat.slo_met, batch.slo_met) == (True, True, True, None)
    assert step.requests.succeeded == chat.requests.succeeded + batch.requests.succeeded
    assert (step.load.offered, step.load.achieved) == (4, batch.load.achieved)
    assert step.steady.requests_per_second == pytest.approx(
        chat.steady.requests_per_second + batch.steady.requests_per_second, rel=1e-5
    )


def test_rates_of_classes_that_end_at_different_times_add_up_to_total():
    [step] = make_stage_result(chat=simulate_class(2, duration_seconds=9)).status.results
    for name in ("requests_per_second", "output_tokens_per_second", "input_tokens_per_second"):
        class_sum = sum(getattr(class_result, name) for class_result in step.classes)
        assert getattr(step, name) == pytest.approx(class_sum, rel=1e-5)


def test_miss_names_class():
    status = make_stage_result(chat=simulate_class(2, ttft_seconds=0.3)).status
    assert status.slo_met is False
    assert status.message.startswith("Step 1: class chat: TTFT p99 is 3")


def test_task_slo_applies_to_all_requests_together():
    def get_verdict(percentile):
        slo = {"ttft": {"maxMs": 200, "percentile": percentile}}
        batch = simulate_class(4, ttft_seconds=0.3)
        return make_stage_result(batch=batch, slo=slo).status.slo_met

    assert (get_verdict(50), get_verdict(60)) == (True, False)


@pytest.mark.parametrize(
    ("batch", "code"),
    [
        (simulate_class(4, failed_count=20), "ClassFailed"),
        (simulate_class(4, duration_seconds=5), "ClassEndedEarly"),
        (StepMetrics(), "NoRequests"),
        (simulate_class(4).replace(unfilled_slot_count=1), "ConcurrencyNotReached"),
    ],
)
def test_no_class_passes_beside_a_class_that_lacked_its_load(batch, code):
    [step] = make_stage_result(batch=batch).status.results
    assert step.no_verdict.startswith("class batch: ")
    for row in (step, *step.classes):
        assert (row.slo_met, row.no_verdict_code) == (None, code)


def test_class_slo_can_allow_failures():
    mix = [CHAT, make_class("batch", slo={"minSuccessPercent": 80})]
    assert make_stage_result(batch=simulate_class(4, failed_count=20), mix=mix).status.slo_met


def run_search(get_chat_ttft=lambda _: 0.05, get_failed_count=lambda _: 0, mix=MIX):
    def simulate_classes(step):
        load = step.stage.concurrency
        return {
            "chat": simulate_class(2, get_chat_ttft(load)),
            "batch": simulate_class(load, failed_count=get_failed_count(load)),
        }

    search = {"concurrency": {"max": 16}, "durationSeconds": 10, "rampSeconds": 0}
    return make_mix_result(make_mix_spec(mix, search=search), simulate_classes)


def test_search_raises_weighted_class_until_fixed_class_misses():
    status = run_search(get_chat_ttft=lambda load: 0.03 * load).status
    [capacity] = status.capacity
    assert (capacity.concurrency, capacity.limited_by) == (6, "SLO")
    assert "At concurrency 7, class chat: TTFT" in capacity.message
    assert {step.classes[0].load.offered for step in status.results} == {2}


def test_search_stops_where_class_without_slo_fails():
    [capacity] = run_search(get_failed_count=lambda load: 50 if load > 5 else 0).status.capacity
    assert (capacity.concurrency, capacity.limited_by) == (5, "Failures")
    assert "class batch: 50 of" in capacity.message


def test_comparison_finds_regression_of_one_class():
    baseline = make_stage_result()
    comparison = compare_runs(baseline, make_stage_result(chat=simulate_class(2, 0.08)), 5)
    assert comparison.regressed
    assert comparison.message.count("concurrency 4, class chat") == 1
    assert [step.label.split()[-1] for step in comparison.step_comparisons] == ["chat", "batch"]
    assert compare_runs(baseline, make_stage_result(mix=MIX[::-1]), 5).regressed is False


@pytest.mark.parametrize("fields", [{"api": "chat"}, {"extraBody": {"n": 2}}])
def test_comparison_has_no_verdict_if_class_settings_change_load(fields):
    candidate = make_stage_result(mix=[CHAT, make_class("batch", **fields)])
    comparison = compare_runs(make_stage_result(), candidate, 5)
    assert comparison.regressed is None
    assert comparison.message.startswith("The load differs in workload.mix.batch.")


def test_capacities_under_different_class_slos_are_not_compared():
    mix = [CHAT | {"slo": {"ttft": {"maxMs": 300}}}, MIX[1]]
    comparison = compare_runs(run_search(), run_search(mix=mix), 5)
    assert comparison.regressed is None
    assert "different SLOs" in comparison.message


@pytest.mark.parametrize(("trace_seconds", "code"), [(10, None), (5, "ClassEndedEarly")])
def test_fixed_trace_must_last_for_step(tmp_path, monkeypatch, trace_seconds, code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trace.csv").write_text(f"time_seconds,isl,osl\n0,32,4\n{trace_seconds},32,4\n")
    workload = {"trace": {"source": {"path": "trace.csv"}}}
    mix = [make_class("chat", slo=TTFT_SLO), {"name": "batch", "speedup": 1, "workload": workload}]
    batch = simulate_class(4, duration_seconds=trace_seconds)
    [step] = make_stage_result(chat=simulate_class(4), batch=batch, mix=mix).status.results
    assert (step.no_verdict_code, step.slo_met) == (code, None if code else True)
