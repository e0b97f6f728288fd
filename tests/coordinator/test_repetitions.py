import csv
import io
from xml.etree.ElementTree import fromstring

import pytest

from benchtask.coordinator.messages import WorkerReport, WorkerState
from benchtask.coordinator.state_machine import advance_run, start_run
from benchtask.planning.plan import Plan, WorkloadPoint
from benchtask.reports.charts.views import build_chart_series, build_chart_views
from benchtask.reports.csv import render_csv
from benchtask.reports.junit import render_junit
from benchtask.reports.runs import build_report_runs
from benchtask.reports.series import build_result_series
from benchtask.results.status import TargetInfo
from tests.support.results import (
    SATURATED_CLIENT_FIELDS,
    STAGES,
    iter_statuses,
    make_result,
    simulate_step,
)

PASSING_STAGES = STAGES[:2]


def make_result_with_slow_repetition(slowdown, **metric_fields):
    """Return three repetitions, of which the second is slower at the higher load."""

    def get_step_metrics(step):
        if (step.repetition, step.stage_index) == (2, 1):
            return simulate_step(step, slowdown).replace(**metric_fields)
        return simulate_step(step)

    return make_result(get_step_metrics, stages=PASSING_STAGES, repetitions=3)


def test_targets_alternate_between_repetitions():
    statuses = [
        status for status, _ in iter_statuses(targets="ab", stages=PASSING_STAGES, repetitions=2)
    ]
    assert [(row.repetition, row.target, row.load.offered) for row in statuses[-1].results] == [
        (repetition, target, load) for repetition in (1, 2) for target in "ab" for load in (1, 8)
    ]
    progress = statuses[-2].progress
    assert (progress.steps, progress.description.endswith("repetition 2 of 2")) == (8, True)
    capacity_counts = {len(status.results): len(status.capacity) for status in statuses}
    assert [capacity_counts[row_count] for row_count in (4, 6, 8)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("slowdown", "metric_fields", "slo_met", "concurrency", "limited_by", "step_number"),
    [
        (1.5, {}, True, 8, "Range", 4),
        (4, {}, False, 1, "SLO", None),
        (4, SATURATED_CLIENT_FIELDS, None, 1, "Client", None),
    ],
)
def test_worst_repetition_determines_verdict_and_capacity(
    slowdown, metric_fields, slo_met, concurrency, limited_by, step_number
):
    status = make_result_with_slow_repetition(slowdown, **metric_fields).status
    (capacity,) = status.capacity
    assert status.slo_met is slo_met
    assert (capacity.concurrency, capacity.limited_by) == (concurrency, limited_by)
    assert step_number in (None, capacity.step)


def test_reports_show_each_repetition():
    result = make_result_with_slow_repetition(4)
    (series,) = build_result_series(result.status)
    assert [row.step for row in series.step_results] == [1, 3, 5, 2, 4, 6]
    csv_rows = list(csv.DictReader(io.StringIO(render_csv([result]))))
    assert [row["repetition"] for row in csv_rows if row["slo_met"] == "False"] == ["2"]
    assert fromstring(render_junit([result])).get("failures") == "2"  # The verdict and step 4.
    views = build_chart_views(build_chart_series(build_report_runs([result])))
    traces = views["latency-throughput"][0]["figures"][-1]["data"]
    # The line joins the worst repetition of each stage, and the other four are translucent.
    assert [len(trace["x"]) for trace in traces if trace["mode"] == "lines+markers"] == [2]
    assert [len(trace["x"]) for trace in traces if "opacity" in trace] == [4]


def test_timeout_restarts_in_each_repetition():
    plan = Plan(
        instance_count=1,
        points=[WorkloadPoint(label="point")],
        targets=[TargetInfo(name="a")],
        stages=STAGES[:1],
        repetitions=2,
        timeout_seconds=100.0,
    )
    report = WorkerReport(run="run", state=WorkerState.READY, plan=plan)
    state, _ = advance_run(start_run("run", 1, 0, 60), [], [report], 0)
    metrics = simulate_step(state.command.step)
    report = WorkerReport(run="run", state=WorkerState.DONE, step_number=1, metrics=metrics)
    state, _ = advance_run(state, [], [report], 90)
    assert (state.command.step.repetition, state.deadline) == (2, 190)
