"""Tests the pure decision function with constructed snapshots."""

from dataclasses import replace

import pytest

from benchtask.coordinator import state_machine
from benchtask.coordinator.messages import Action, Command, WorkerReport, WorkerState
from benchtask.errors import InvalidInputError
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan, Step, WorkloadPoint
from benchtask.results.status import Phase, Status, StatusReason, TargetInfo
from benchtask_operator.controller.actions import (
    CacheSteps,
    CreateObject,
    DeleteObject,
    PatchConfigMap,
    SetTargetLock,
)
from benchtask_operator.controller.active_run import ActiveRunSnapshot
from benchtask_operator.controller.admission import AdmissionSnapshot
from benchtask_operator.controller.cleanup import (
    POD_STOP_TIMEOUT_SECONDS,
    CleanupSnapshot,
    InactiveRun,
    has_run_stopped,
)
from benchtask_operator.controller.decision import (
    QUEUED_REQUEUE_INTERVAL_SECONDS,
    REQUEUE_INTERVAL_SECONDS,
    decide,
)
from benchtask_operator.controller.fair_queue import QueueSnapshot
from benchtask_operator.controller.job_creation import JobCreationSnapshot
from benchtask_operator.controller.pod_failures import StartupFailure
from benchtask_operator.controller.snapshot import Snapshot
from benchtask_operator.controller.target_locks import TargetLock
from benchtask_operator.kube.client import NO_RESPONSE, ApiError
from benchtask_operator.protocol import runs
from benchtask_operator.protocol.control_state import ControlState
from benchtask_operator.protocol.settings import Settings
from tests.operator.factories import make_task
from tests.support.results import simulate_step

NOW = 1e9
TASK, SPEC = make_task()
ACCEPTED_STATUS = runs.create_run_status(TASK, SPEC, Status()).replace(observed_generation=1)
ACTIVE_STATUS = ACCEPTED_STATUS.replace(admitted=True, seed=7, reason="Preparing")
COMPLETED_STATUS = ACTIVE_STATUS.replace(phase=Phase.COMPLETED, reason="Measured")
RUN = ACCEPTED_STATUS.run
STEP = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=SPEC.stages[0])
PLAN = Plan(
    instance_count=1,
    stages=SPEC.stages,
    points=[WorkloadPoint(label="8 in")],
    targets=[TargetInfo(name="sim")],
)
PREPARING_STATE = state_machine.start_run(RUN, 7, NOW, 900)
SENDING_STATE = PREPARING_STATE.replace(
    plan=PLAN, command=Command(run=RUN, action=Action.RUN, step=STEP)
)
HELD_LOCK = TargetLock(
    namespace="team", task_name="task", target_keys=["sim.team:8000/"], is_held=True
)
WAITING_LOCK = replace(HELD_LOCK, is_held=False)
TARGET_CHANGE = StatusReason(reason="TargetChanged", message="The target was rolled out")
RELEASE_LOCK = SetTargetLock(lock=None)


def compute_decision(status, task=TASK, spec=SPEC, now=NOW, **fields):
    snapshot = Snapshot(settings=Settings(image="benchtask"), status=status, spec=spec, **fields)
    return decide(task, snapshot, now)


def make_control_fields(state, is_job_created=True):
    control_state = ControlState(
        state=state,
        addresses={},
        target_keys=[],
        requires_single_node=False,
        job_created=is_job_created,
    )
    config_map = {
        "metadata": {"name": "control", "uid": "1"},
        "data": control_state.to_config_map_data(NOW),
    }
    return {"control_state": control_state, "control_config_map": config_map}


def make_active_run(state=SENDING_STATE, report=None, **fields):
    defaults = {"completed_steps": [], "job": {"metadata": {}}, "pods": [], "reports": [report]}
    return ActiveRunSnapshot(**make_control_fields(state), **defaults | fields)


def make_progress_report(sent_count):
    return WorkerReport(
        run=RUN,
        state=WorkerState.RUNNING,
        step_number=1,
        metrics=StepMetrics(sent_count=sent_count),
    )


def make_cleanup(has_stopped):
    config_map = {"metadata": {"name": "control"}, "data": {}}
    inactive_run = InactiveRun(name=RUN, control_config_map=config_map, has_stopped=has_stopped)
    return CleanupSnapshot(job_names=["job"], inactive_runs=[inactive_run])


def get_action_types(decision):
    return [type(action) for action in decision.actions]


def parse_patched_state(decision):
    (patch,) = (action for action in decision.actions if isinstance(action, PatchConfigMap))
    return ControlState.from_config_map({"data": patch.data})


def test_new_task_gets_run_name_before_any_action():
    decision = compute_decision(Status())
    assert (decision.status.run, decision.status.reason) == (RUN, "Accepted")
    assert (decision.actions, decision.requeue_seconds) == ([], 0)


def test_invalid_spec_gets_run_and_then_fails():
    error = InvalidInputError("spec.stages is invalid")
    status = compute_decision(Status(), spec=None, run_error=error).status
    assert status.reason == "Accepted"
    status = compute_decision(status, spec=None, run_error=error).status
    assert (status.phase, status.reason) == ("Failed", "BadInput")


def test_invalid_spec_does_not_change_ended_run():
    decision = compute_decision(
        COMPLETED_STATUS, spec=None, run_error=InvalidInputError("Unknown field")
    )
    assert (decision.status, decision.requeue_seconds) == (None, None)


def test_admission_acquires_lock_before_cleanup_and_creates_control_state_last():
    decision = compute_decision(
        ACCEPTED_STATUS, run=AdmissionSnapshot(seed=0), cleanup=make_cleanup(has_stopped=True)
    )
    assert decision.actions[0] == SetTargetLock(lock=HELD_LOCK)
    assert decision.actions[-2] == DeleteObject(kind="ConfigMap", name="control")
    assert ControlState.from_config_map(decision.actions[-1].body).state.seed == 0
    assert runs.is_active(decision.status)
    assert decision.requeue_seconds == 0


def test_queued_task_keeps_enqueue_time_and_writes_only_heartbeats():
    other_lock = replace(HELD_LOCK, task_name="other")
    fields = {"run": AdmissionSnapshot(seed=7), "queue": QueueSnapshot(other_locks=[other_lock])}
    first_decision = compute_decision(ACCEPTED_STATUS, **fields)
    status = first_decision.status
    assert status.reason == "Queued"
    assert first_decision.requeue_seconds == QUEUED_REQUEUE_INTERVAL_SECONDS
    assert compute_decision(status, now=NOW + 5, **fields).status is None
    later_decision = compute_decision(status, now=NOW + 30, **fields)
    assert later_decision.actions == first_decision.actions
    assert later_decision.status.heartbeat_time > status.heartbeat_time


@pytest.mark.parametrize(
    ("admission_fields", "reason", "timeout_seconds"),
    [
        ({"missing_source": StatusReason(reason="MissingVolume", message="")}, "MissingVolume", 10),
        ({"unready_target_message": "No endpoint"}, "TargetNotReady", SPEC.start_timeout_seconds),
    ],
)
def test_unmet_precondition_dequeues_task_and_fails_after_timeout(
    admission_fields, reason, timeout_seconds
):
    admission = AdmissionSnapshot(seed=7, **admission_fields)
    decision = compute_decision(ACCEPTED_STATUS, run=admission, lock=WAITING_LOCK)
    assert decision.actions == [RELEASE_LOCK]
    for delay_seconds, phase in ((timeout_seconds, "Pending"), (timeout_seconds + 1, "Failed")):
        later_decision = compute_decision(decision.status, run=admission, now=NOW + delay_seconds)
        status = later_decision.status or decision.status
        assert (status.phase, status.reason) == (phase, reason)


def test_wait_for_baseline_has_no_timeout():
    admission = AdmissionSnapshot(seed=7, unfinished_baseline_name="before")
    status = compute_decision(ACCEPTED_STATUS, run=admission).status
    status = compute_decision(status, run=admission, now=NOW + 86_400).status
    assert (status.phase, status.reason) == ("Pending", "WaitingForBaseline")


def test_cancel_before_admission_ends_run_and_dequeues_task():
    decision = compute_decision(ACCEPTED_STATUS, *make_task(cancel=True), lock=WAITING_LOCK)
    assert decision.status.phase == "Cancelled"
    assert decision.actions == [RELEASE_LOCK]


def test_new_run_keeps_lock_and_waits_until_previous_load_stops():
    decision = compute_decision(
        ACCEPTED_STATUS, cleanup=make_cleanup(has_stopped=False), lock=HELD_LOCK
    )
    assert decision.status.reason == "Stopping"
    assert get_action_types(decision) == [DeleteObject, PatchConfigMap]


def test_job_is_created_after_its_dependencies_and_then_recorded():
    run = JobCreationSnapshot(**make_control_fields(PREPARING_STATE, is_job_created=False))
    decision = compute_decision(ACTIVE_STATUS, run=run)
    kinds = [action.body["kind"] for action in decision.actions[:-1]]
    assert kinds == ["ServiceAccount", "Role", "RoleBinding", "ConfigMap", "ConfigMap", "Job"]
    assert parse_patched_state(decision).job_created

    decision = compute_decision(ACTIVE_STATUS, run=replace(run, is_pull_secret_pending=True))
    assert [action.body["kind"] for action in decision.actions] == kinds[:-1]
    assert "pull Secret" in decision.status.message


def test_completed_step_is_stored_before_control_state():
    report = WorkerReport(
        run=RUN, state=WorkerState.DONE, step_number=1, metrics=simulate_step(STEP)
    )
    run = make_active_run(report=report, ready_replica_count=3)
    decision = compute_decision(ACTIVE_STATUS, run=run, lock=HELD_LOCK)
    assert get_action_types(decision) == [CreateObject, PatchConfigMap, CacheSteps]
    assert decision.status.phase == "Completed"
    assert [result.replicas for result in decision.status.results] == [3]


def test_unchanged_run_writes_only_control_heartbeat():
    run = make_active_run(report=make_progress_report(1))
    status = compute_decision(ACTIVE_STATUS, run=run).status
    decision = compute_decision(status, run=run, now=NOW + 5, lock=HELD_LOCK)
    assert (get_action_types(decision), decision.status) == ([CacheSteps], None)
    assert decision.requeue_seconds == REQUEUE_INTERVAL_SECONDS
    assert parse_patched_state(compute_decision(status, run=run, now=NOW + 30)) == run.control_state


def test_progress_writes_are_rate_limited():
    status = compute_decision(
        ACTIVE_STATUS, run=make_active_run(report=make_progress_report(1))
    ).status
    fields = {"run": make_active_run(report=make_progress_report(2)), "progress_write_time": NOW}
    assert compute_decision(status, now=NOW + 0.5, **fields).status is None
    assert compute_decision(status, now=NOW + 1, **fields).status.progress.sent == 2


def test_startup_failure_fails_run_only_at_its_deadline():
    failure = StatusReason(reason="ImagePullFailed", message="")
    startup_failure = StartupFailure(failure=failure, deadline=NOW + 30)
    run = make_active_run(PREPARING_STATE, startup_failure=startup_failure)
    for now, phase in ((NOW + 29, "Pending"), (NOW + 30, "Failed")):
        status = compute_decision(ACTIVE_STATUS, run=run, now=now).status
        assert (status.phase, status.reason) == (phase, "ImagePullFailed")


def test_deleted_job_fails_run_and_is_not_created_again():
    decision = compute_decision(ACTIVE_STATUS, run=make_active_run(PREPARING_STATE, job=None))
    assert (decision.status.phase, decision.status.reason) == ("Failed", "JobLost")
    assert CreateObject not in get_action_types(decision)


@pytest.mark.parametrize(("cancel", "target_change"), [(True, None), (False, TARGET_CHANGE)])
def test_cancel_or_target_change_aborts_running_step(cancel, target_change):
    decision = compute_decision(
        ACTIVE_STATUS, *make_task(cancel=cancel), run=make_active_run(), target_change=target_change
    )
    assert parse_patched_state(decision).state.command.action == Action.ABORT


@pytest.mark.parametrize(
    ("spec_overrides", "status", "expected_reason"),
    [
        ({}, COMPLETED_STATUS, "TargetChanged"),
        ({"rerunOnTargetChange": True}, COMPLETED_STATUS, "Accepted"),
        ({"rerunOnTargetChange": True, "cancel": True}, COMPLETED_STATUS, "TargetChanged"),
        (
            {"rerunOnTargetChange": True},
            ACTIVE_STATUS.replace(phase=Phase.CANCELLED),
            "TargetChanged",
        ),
    ],
)
def test_target_change_starts_run_only_if_enabled(spec_overrides, status, expected_reason):
    decision = compute_decision(status, *make_task(**spec_overrides), target_change=TARGET_CHANGE)
    assert decision.status.reason == expected_reason


@pytest.mark.parametrize(
    ("status", "action_types"), [(COMPLETED_STATUS, [CreateObject]), (ACTIVE_STATUS, [])]
)
def test_rerun_stores_summary_only_for_passing_run(status, action_types):
    decision = compute_decision(status, *make_task(rerun="1"))
    assert get_action_types(decision) == action_types
    assert decision.status.history[0].run == RUN


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({}, id="ended"),
        pytest.param({"is_deleted": True}, id="deleted"),
        pytest.param({"api_error": ApiError(NO_RESPONSE, "Timeout")}, id="read failed"),
    ],
)
def test_cleanup_releases_lock_only_after_load_stops(fields):
    status = compute_decision(COMPLETED_STATUS).status
    decision = compute_decision(
        status, cleanup=make_cleanup(has_stopped=False), lock=HELD_LOCK, **fields
    )
    assert get_action_types(decision) == [DeleteObject, PatchConfigMap]
    assert decision.requeue_seconds == REQUEUE_INTERVAL_SECONDS
    decision = compute_decision(
        status, cleanup=make_cleanup(has_stopped=True), lock=HELD_LOCK, **fields
    )
    assert decision.actions[-2:] == [DeleteObject(kind="ConfigMap", name="control"), RELEASE_LOCK]
    assert (decision.status, decision.requeue_seconds) == (None, None)


@pytest.mark.parametrize(
    ("status", "lock"), [(ACTIVE_STATUS, HELD_LOCK), (ACCEPTED_STATUS, WAITING_LOCK)]
)
def test_failed_read_keeps_lock_and_status(status, lock):
    decision = compute_decision(status, lock=lock, api_error=ApiError(NO_RESPONSE, "Timeout"))
    assert (decision.actions, decision.status) == ([], None)


def test_running_pod_blocks_cleanup_until_stop_timeout():
    pods = [{"status": {"containerStatuses": [{"name": "instance", "state": {"running": {}}}]}}]
    config_map = {"data": {"stopped": str(NOW)}}
    assert not has_run_stopped({}, pods, NOW)
    assert not has_run_stopped(config_map, pods, NOW + POD_STOP_TIMEOUT_SECONDS - 1)
    assert has_run_stopped(config_map, pods, NOW + POD_STOP_TIMEOUT_SECONDS)
