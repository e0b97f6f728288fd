"""Tests of the chart of throughput per accelerator against user speed."""

import pytest

from benchtask.reports.charts.frontier import build_frontier_charts, find_frontier
from benchtask.reports.charts.step_lines import Point
from benchtask.reports.charts.views import build_chart_series
from benchtask.reports.runs import build_report_runs
from benchtask.results.status import DeploymentInfo, TargetInfo
from tests.support.results import make_result, simulate_step


def make_target(name, accelerator_count):
    deployment = DeploymentInfo(kind="InferenceService", replicas=1, accelerators=accelerator_count)
    return TargetInfo(name=name, deployment=deployment)


def build_charts(*results):
    return build_frontier_charts(build_chart_series(build_report_runs(results)))


def test_find_frontier_removes_dominated_points():
    points = [Point(1, 9), Point(2, 5), Point(3, 5), Point(3, 2), Point(4, 1), Point(1, 9)]
    assert find_frontier(points) == [Point(4, 1), Point(3, 5), Point(1, 9)]


def test_frontier_has_only_passing_steps_of_most_efficient_target():
    result = make_result(
        lambda step: simulate_step(step, [1, 2][step.target_index]),
        targets=[make_target("fast", 2), make_target("slow", 2)],
    )
    [figure] = build_charts(result)
    frontier = figure["data"][0]
    passing_results = result.status.results[:2]
    assert figure["title"] == "Output tokens/s per accelerator"
    assert frontier["x"] == pytest.approx([1000 / row.tpot_ms.p50 for row in passing_results], 1e-3)
    assert frontier["y"] == pytest.approx(
        [row.steady.output_tokens_per_second / 2 for row in passing_results], 1e-3
    )


def test_frontier_and_line_use_worst_repetition():
    slowdowns = {1: 0.8, 2: 1.2, 3: 1.0}
    result = make_result(
        lambda step: simulate_step(step, slowdowns[step.repetition]), repetitions=3
    )
    [figure] = build_charts(result)
    frontier, line, other_repetitions, capacity, labels = figure["data"]
    expected_rates = [
        row.steady.output_tokens_per_second for row in result.status.results if row.repetition == 2
    ]
    assert line["y"] == expected_rates
    assert frontier["y"] == expected_rates[:2]
    assert capacity["y"] == [result.status.capacity[0].output_tokens_per_second]
    assert len(other_repetitions["y"]) == 6
    assert sorted(labels["text"]) == ["1", "64", "8"]


def test_chart_shows_totals_if_any_accelerator_count_is_unknown():
    result = make_result(targets=[make_target("known", 8), "unknown"])
    [figure] = build_charts(result)
    assert "accelerator count is unknown" in figure["title"]
    assert figure["data"][1]["y"][0] == result.status.results[0].steady.output_tokens_per_second


def test_chart_uses_speed_limit_and_accelerators_of_spec():
    spec = {
        "slo": {"tokensPerSecondPerUser": {"min": 500, "percentile": 95}},
        "sizing": {"replicas": 2, "acceleratorsPerReplica": 4},
    }
    [figure] = build_charts(make_result().replace(spec=spec))
    x_axis = figure["layout"]["xaxis"]
    assert figure["title"] == "Output tokens/s per accelerator"
    assert x_axis["title"]["text"] == "tokens/s per user, p95"
    assert figure["data"][-1]["x"] == [500, 500]
    assert x_axis["range"][1] > 500
