"""An interrupted step keeps its metrics, and the default timeout follows progress."""

import pytest

from benchtask.coordinator.messages import Action, WorkerReport, WorkerState
from benchtask.coordinator.state_machine import (
    ABORT_TIMEOUT_SECONDS,
    DEFAULT_TIMEOUT_SECONDS,
    advance_run,
    cancel_run,
    fail_run,
    start_run,
)
from benchtask.coordinator.status import build_status
from benchtask.errors import Reason
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.status import StatusReason
from benchtask.spec.load import Stage
from tests.support.request_factories import collect_step_metrics, make_plan, make_request_context

START_TIME = 100.0
POD_LOST = StatusReason(reason=Reason.POD_LOST, message="A pod was deleted")


def start_step(**plan_fields):
    plan = make_plan(
        {"e2e": {"maxMs": 1000}}, stages=[Stage(concurrency=1)], instance_count=2, row_count=10**6
    )
    plan = plan.replace(**plan_fields)
    state = start_run("run", 0, START_TIME, 60)
    for report in (
        WorkerReport(run="run", state=WorkerState.READY, plan=plan),
        WorkerReport(run="run", state=WorkerState.STEP_READY, step_number=1),
    ):
        state, _ = advance_run(state, [], [report, report], START_TIME)
    return state


def make_report(worker_state, request_count):
    metrics = collect_step_metrics(
        [make_request_context(150 * index) for index in range(request_count)], make_plan()
    )
    metrics += StepMetrics(interrupted_count=int(worker_state == WorkerState.DONE))
    return WorkerReport(run="run", state=worker_state, step_number=1, metrics=metrics)


def assert_partial_step(state, step, succeeded_count, reason):
    status = build_status(state, [step], [None, None])
    assert (step.result.partial, step.result.requests.succeeded) == (True, succeeded_count)
    assert (step.result.slo_met, status.slo_met, status.capacity) == (None, None, [])
    assert (status.has_ended, status.reason) == (True, reason)


def test_cancel_waits_for_all_final_reports():
    state = cancel_run(start_step(), START_TIME + 20)
    assert state.command.action == Action.ABORT
    reports = [make_report(WorkerState.DONE, 30), make_report(WorkerState.RUNNING, 20)]
    assert advance_run(state, [], reports, START_TIME + 21) == (state, None)
    reports[1] = make_report(WorkerState.DONE, 25)
    assert_partial_step(*advance_run(state, [], reports, START_TIME + 21), 55, Reason.CANCELLED)


@pytest.mark.parametrize(
    ("lost_instances", "delay_seconds"), [({1}, 0), ((), ABORT_TIMEOUT_SECONDS)]
)
def test_partial_step_includes_last_report_of_lost_instance(lost_instances, delay_seconds):
    state = fail_run(start_step(), POD_LOST, START_TIME + 20, lost_instances)
    reports = [make_report(WorkerState.DONE, 30), make_report(WorkerState.RUNNING, 20)]
    assert_partial_step(
        *advance_run(state, [], reports, START_TIME + 20 + delay_seconds), 50, Reason.POD_LOST
    )


def test_terminated_instance_produces_partial_step():
    reports = [make_report(WorkerState.DONE, 30), make_report(WorkerState.DONE, 30)]
    state, step = advance_run(start_step(), [], reports, START_TIME + 20)
    assert (state.command.action, step) == (Action.ABORT, None)
    assert_partial_step(*advance_run(state, [], reports, state.deadline), 60, Reason.INSTANCE_LOST)


def test_timeout_produces_partial_step():
    reports = [make_report(WorkerState.RUNNING, 20)] * 2
    state, _ = advance_run(start_step(timeout_seconds=20), [], reports, START_TIME + 20)
    assert_partial_step(
        *advance_run(state, [], [make_report(WorkerState.DONE, 21)] * 2, START_TIME + 21),
        42,
        Reason.TIMEOUT,
    )


def test_default_timeout_expires_only_without_progress():
    state = start_step()
    for hour in range(1, 6):
        reports = [make_report(WorkerState.RUNNING, hour)] * 2
        state, _ = advance_run(state, [], reports, START_TIME + hour * DEFAULT_TIMEOUT_SECONDS)
        assert state.command.action == Action.RUN
    state, _ = advance_run(state, [], reports, state.deadline)
    assert state.command.action == Action.ABORT
