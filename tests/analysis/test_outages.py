"""Tests of the SLO over time, on requests with injected times."""

import numpy as np
import pytest

from benchtask.analysis.mix import evaluate_mix_step
from benchtask.analysis.outages import MAX_OUTAGES_PER_ROW, summarize_slo_over_time
from benchtask.collectors.metrics_collector import MetricsCollector
from benchtask.executors.state import ExecutionState
from benchtask.metrics.size_limit import MAX_METRICS_BYTES, limit_metrics_size
from benchtask.metrics.slo_timeline import (
    MAX_WINDOW_COUNT,
    SeriesName,
    SloTimeline,
    format_violation_series,
)
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.mix import list_class_steps
from benchtask.planning.workers import list_peak_steps
from benchtask.reports.charts.timeline import build_timeline_charts
from benchtask.reports.over_time import format_over_time_lines
from benchtask.spec.limits import MAX_CLASSES
from benchtask.spec.load import Stage
from benchtask.workloads.request_source import RequestInput
from tests.support.mixes import make_class, make_mix_plan, make_mix_spec
from tests.support.request_factories import (
    NS_PER_MS,
    STEP_START_NS,
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)
from tests.support.results import make_histogram

SLO = {"ttft": {"maxMs": 500}}
STAGE = Stage(concurrency=1, duration_seconds=60)
PLAN = make_plan(SLO, stages=[STAGE])
DAY_SECONDS = 86_400


def make_requests(seconds=60, rate=10, slow=(0, 0), **slow_fields):
    """Return evenly spaced requests. Those sent in the period `slow` get `slow_fields`."""
    return [
        make_request_context(
            1000 * time, chunk_count=2, **(slow_fields if slow[0] <= time < slow[1] else {})
        )
        for time in np.arange(0, seconds, 1 / rate).round(3).tolist()
    ]


def summarize_outages(metrics, plan=PLAN):
    return summarize_slo_over_time(plan, STAGE, [(plan.slo, metrics)])


def list_outages(summary):
    return [
        (outage.start_seconds, outage.duration_seconds, outage.recovered_at_seconds, outage.causes)
        for outage in summary.outages or ()
    ]


def draw_metrics(rng, rate, slow_fractions):
    """Return Poisson arrivals, with each second's probability of a slow request."""
    request_counts = rng.poisson(rate, len(slow_fractions))
    series = {
        "ttft": request_counts,
        SeriesName.SUCCEEDED.value: request_counts,
        format_violation_series("ttft", 500): rng.binomial(request_counts, slow_fractions),
    }
    return StepMetrics(
        ttft=make_histogram(np.array([0.05])),
        send_duration_ns=len(slow_fractions) * 10**9,
        slo_timeline=SloTimeline.from_arrays(series, 10**9),
    )


@pytest.mark.parametrize(
    ("slo", "slow_fields", "expected_cause"),
    [
        (SLO, {"ttft_ms": 900}, "ttft"),
        ({"itl": {"maxMs": 50}}, {"gap_ms": 90}, "itl"),
        ({"tpot": {"maxMs": 50}}, {"gap_ms": 90}, "tpot"),
        (SLO, {"cause": "HTTP500"}, "failures"),
        ({"minSuccessPercent": 99.0}, {"cause": "HTTP500"}, "failures"),
    ],
)
def test_outage_has_start_duration_recovery_and_cause(slo, slow_fields, expected_cause):
    result = evaluate_requests(make_requests(slow=(20, 32), **slow_fields), slo, STAGE)
    assert list_outages(result.slo_over_time) == [(20, 12, 32, [expected_cause])]
    assert format_over_time_lines([result])[0] == "Step 1: 12 s out of SLO in 1 outage"


def test_outage_at_end_of_step_has_no_recovery():
    metrics = collect_step_metrics(make_requests(slow=(50, 60), ttft_ms=900), PLAN, stop_ms=60_000)
    assert list_outages(summarize_outages(metrics)) == [(50, 10, None, ["ttft"])]


def test_mild_violation_until_end_of_step_has_no_recovery():
    summary = summarize_outages(draw_metrics(np.random.default_rng(0), 5, np.full(600, 0.05)))
    assert summary.outages[-1].recovered_at_seconds is None


def test_limit_without_samples_gives_no_summary():
    contexts = [make_request_context(1000 * index, chunk_count=1) for index in range(60)]
    assert evaluate_requests(contexts, {"tpot": {"maxMs": 50}}).slo_over_time is None


def test_each_class_is_judged_by_its_own_slo_and_step_has_all_outages():
    classes = [make_class("chat", slo=SLO), make_class("batch", slo={"ttft": {"maxMs": 2000}})]
    stages = [{"concurrency": 2, "durationSeconds": 60}]
    plan = make_mix_plan(make_mix_spec(classes, stages=stages))
    [step] = list_peak_steps(plan)
    contexts = make_requests(slow=(20, 32), ttft_ms=900)
    metrics = StepMetrics.from_classes(
        {
            part.name: collect_step_metrics(contexts, part.plan)
            for part in list_class_steps(plan, step)
        }
    )
    result = evaluate_mix_step(plan, step, metrics)
    rows = [result, *result.classes]
    assert [row.slo_over_time.seconds_out_of_slo for row in rows] == [12, 12, 0]


def test_incorrect_responses_are_outage():
    plan = make_plan({"minCorrectPercent": 99.0}, stages=[STAGE])
    state = ExecutionState(start_ns=STEP_START_NS, stop_ns=STEP_START_NS + 60 * 10**9)
    collector = MetricsCollector(plan, None, state)
    for index, context in enumerate(make_requests(rate=1)):
        context.request = RequestInput(request_index=index, prompt="", expected_texts=("code",))
        collector.add_request(context)
        collector.add_checked_request(context, is_correct=index not in range(20, 30))
    assert list_outages(summarize_outages(collector.build_metrics(), plan)) == [
        (20, 10, 30, ["incorrect"])
    ]


def test_short_step_and_step_without_slo_have_no_summary():
    assert evaluate_requests(make_requests(seconds=20), SLO).slo_over_time is None
    assert evaluate_requests(make_requests(rate=1)).slo_over_time is None


def test_instances_are_judged_on_merged_counts():
    contexts = make_requests(rate=4, slow=(20, 21), ttft_ms=900)
    parts = [collect_step_metrics(contexts[index::4], PLAN, stop_ms=60_000) for index in range(4)]
    merged = sum(parts, StepMetrics())
    assert merged.slo_timeline == collect_step_metrics(contexts, PLAN).slo_timeline
    assert summarize_outages(parts[0]).outage_count == 0
    assert list_outages(summarize_outages(merged)) == [(20, 1, 21, ["ttft"])]


def test_stall_of_one_closed_loop_slot_is_outage():
    contexts = make_requests(slow=(20, 20.1), ttft_ms=15_000)
    del contexts[201:351]
    result = evaluate_requests(contexts, SLO, STAGE)
    assert result.slo_met  # One slow request of 450 is within a p99 limit.
    assert list_outages(result.slo_over_time) == [(21, 14, 35, ["stall"])]


def test_stall_that_is_cancelled_is_outage():
    state = ExecutionState(start_ns=STEP_START_NS, stop_ns=STEP_START_NS + 60 * 10**9)
    state.cancelled_wait_starts_ns.append(STEP_START_NS + 40_000 * NS_PER_MS)
    collector = MetricsCollector(PLAN, None, state)
    for context in make_requests(seconds=40):
        collector.add_request(context)
    assert list_outages(summarize_outages(collector.build_metrics())) == [(41, 19, None, ["stall"])]


@pytest.mark.parametrize(
    "fields", [{}, {"gap_ms": 500, "chunk_count": 38}, {"ttft_ms": 19_000, "chunk_count": 1}]
)
def test_idle_time_and_long_responses_are_no_stall(fields):
    contexts = [make_request_context(20_000 * index, **fields) for index in range(10)]
    assert evaluate_requests(contexts, {"e2e": {"maxMs": 30_000}}).slo_over_time.outage_count == 0


@pytest.mark.parametrize("rate", [0.2, 2, 50])
def test_server_just_within_slo_has_few_false_outages(rate):
    rng = np.random.default_rng(0)
    summaries = [summarize_outages(draw_metrics(rng, rate, np.full(600, 0.009))) for _ in range(50)]
    assert sum(summary.outage_count for summary in summaries) <= 1


@pytest.mark.parametrize(("rate", "slow_fraction"), [(0.2, 1), (2, 0.3), (10, 0.05), (100, 0.03)])
def test_lasting_violation_is_found_at_any_rate(rate, slow_fraction):
    slow_fractions = np.full(1800, 0.001)
    slow_fractions[600:1200] = slow_fraction
    summary = summarize_outages(draw_metrics(np.random.default_rng(0), rate, slow_fractions))
    assert summary.seconds_out_of_slo == pytest.approx(600, rel=0.2)


def test_outage_list_is_bounded_and_total_is_complete():
    slow_fractions = np.tile(np.repeat([1.0, 0.0], [10, 50]), 50)
    summary = summarize_outages(draw_metrics(np.random.default_rng(0), 20, slow_fractions))
    assert (summary.outage_count, summary.seconds_out_of_slo) == (50, 500)
    assert len(summary.outages) == MAX_OUTAGES_PER_ROW


def test_short_outage_is_visible_in_day_long_step():
    contexts = make_requests(DAY_SECONDS, rate=0.05)
    contexts += [make_request_context(50_000_000 + 500 * index, ttft_ms=900) for index in range(20)]
    metrics = collect_step_metrics(contexts, PLAN)
    summary = summarize_outages(metrics)
    assert summary.window_seconds == 8
    assert list_outages(summary) == [(50_000, 16, 50_016, ["ttft"])]


def test_day_long_step_of_largest_mix_fits_in_config_map():
    counts = np.random.default_rng(0).poisson(80_000, MAX_WINDOW_COUNT)
    timeline = SloTimeline.from_arrays(dict.fromkeys(("ttft", "e2e"), counts), 8 * 10**9)
    metrics = StepMetrics(slo_timeline=timeline)
    classes = {str(index): metrics for index in range(MAX_CLASSES)}
    stored_metrics = limit_metrics_size(metrics.replace(classes=classes))
    assert len(stored_metrics.model_dump_json()) < MAX_METRICS_BYTES
    assert stored_metrics.classes["0"].slo_timeline.get_counts("ttft").sum() == counts.sum()


def test_charts_merge_intervals_at_low_rate_and_shade_outage():
    contexts = make_requests(seconds=120, rate=0.5, slow=(40, 60), ttft_ms=900)
    result = evaluate_requests(contexts, SLO, STAGE)
    figures = build_timeline_charts(result, collect_step_metrics(contexts, PLAN).timeline)
    [figure] = [figure for figure in figures if figure["title"] == "Succeeded"]
    assert figure["data"][0]["y"] == pytest.approx([0.5] * 8, abs=0.1)
    assert [(shape["x0"], shape["x1"]) for shape in figure["layout"]["shapes"]] == [(40, 59)]
