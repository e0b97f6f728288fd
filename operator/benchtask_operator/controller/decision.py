"""The second phase of a reconcile: a pure function from a snapshot to actions and a status."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchtask.coordinator.conditions import set_conditions
from benchtask.errors import Reason, RunError
from benchtask.results.status import Phase, Status, StatusReason, format_timestamp
from benchtask.spec.task import Spec
from benchtask_operator.controller import (
    baseline,
    export,
    pod_failures,
    requeue,
    schedule,
    triggers,
)
from benchtask_operator.controller.actions import (
    CreateObject,
    PatchConfigMap,
    ReconcileAction,
    SetTargetLock,
)
from benchtask_operator.controller.active_run import (
    ActiveRunSnapshot,
    decide_active_run,
    get_deadline,
    is_heartbeat_due,
)
from benchtask_operator.controller.admission import (
    AdmissionSnapshot,
    decide_admission,
    mark_run_waiting,
)
from benchtask_operator.controller.cleanup import decide_cleanup
from benchtask_operator.controller.job_creation import JobCreationSnapshot, decide_job_creation
from benchtask_operator.controller.pod_failures import Blockage, StartupFailure
from benchtask_operator.controller.requeue import StartAction
from benchtask_operator.controller.snapshot import Snapshot
from benchtask_operator.kube.client import QuotaExceededError
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import runs
from benchtask_operator.protocol.names import RERUN_HINT

REQUEUE_INTERVAL_SECONDS = 2.0
QUEUED_REQUEUE_INTERVAL_SECONDS = 30.0
QUOTA_REQUEUE_INTERVAL_SECONDS = 5.0
STATUS_HEARTBEAT_INTERVAL_SECONDS = 25
# A status can be large, so a change in its progress alone is written at most this often.
PROGRESS_WRITE_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True, kw_only=True)
class Decision:
    actions: Sequence[ReconcileAction]
    status: Status | None
    """The status to write after all actions have succeeded, or None for no write."""
    requeue_seconds: float | None
    """The delay until the next reconcile, or None to wait for a watch event."""


def decide(task: KubernetesObject, snapshot: Snapshot, now: float) -> Decision:
    """Return the actions, status and requeue time for `task`, without any I/O."""
    cleanup_actions = decide_cleanup(snapshot.cleanup, now)
    if snapshot.is_deleted:
        return _decide_deleted_task(task, snapshot, cleanup_actions, now)
    if snapshot.api_error:
        return _decide_cleanup_only(snapshot, cleanup_actions, now)
    is_new_run = triggers.should_start_run(
        task, snapshot.spec, snapshot.status, snapshot.target_change
    ) or schedule.is_run_due(snapshot.spec, snapshot.status, now)
    try:
        status, run_actions = (
            _decide_new_run(task, snapshot) if is_new_run else _decide_run(task, snapshot, now)
        )
    except RunError as error:
        return decide_failure(task, snapshot, error, now, cleanup_actions)
    status, export_actions = export.decide_exports(
        task,
        snapshot.spec,
        snapshot.status,
        status,
        snapshot.exports,
        is_new_run=is_new_run,
        settings=snapshot.settings,
        now=now,
    )

    # A lock is requested before any action that awaits, so `snapshot.queue` is still valid.
    # It is released only after the cleanup.
    lock_requests = [action for action in run_actions if isinstance(action, SetTargetLock)]
    actions = [
        *lock_requests,
        *cleanup_actions,
        *([] if lock_requests else _decide_lock_release(snapshot)),
        *export_actions,
        *(action for action in run_actions if not isinstance(action, SetTargetLock)),
    ]
    # A target change applies to the observed run, and not to the run that replaces it.
    target_change = snapshot.target_change if status.run == snapshot.status.run else None
    return _build_decision(
        task, snapshot, status, actions, target_change, now, is_new_run=is_new_run
    )


def decide_failure(
    task: KubernetesObject,
    snapshot: Snapshot,
    error: RunError,
    now: float,
    cleanup_actions: Sequence[ReconcileAction] = (),
) -> Decision:
    """Fail the run with `error`. The status of a run that has already ended is not changed."""
    if snapshot.status.has_ended:  # The operator and the CRD are from different releases.
        return _decide_cleanup_only(snapshot, cleanup_actions, now)
    if isinstance(error, QuotaExceededError) and (wait := _decide_quota_wait(snapshot, error, now)):
        return _build_decision(task, snapshot, *wait, None, now)
    status = runs.mark_run_failed(snapshot.status, error.reason, str(error), now)
    actions = [*cleanup_actions, *_decide_lock_release(snapshot)]
    return _build_decision(task, snapshot, status, actions, None, now)


def _decide_quota_wait(
    snapshot: Snapshot, error: QuotaExceededError, now: float
) -> tuple[Status, list[ReconcileAction]] | None:
    """Retry an object that a quota rejected. Returns None if the run must end instead."""
    run = snapshot.run
    spec = snapshot.spec
    cause = StatusReason(reason=Reason.WAITING_FOR_QUOTA, message=str(error))
    if not isinstance(run, ActiveRunSnapshot):
        status = requeue.requeue_run(snapshot.status, cause, now, resets_timeout=True)
        return status, []
    # The reserved step ConfigMaps are full. The idle instances' reports keep the step.
    assert spec
    if spec.cancel or pod_failures.find_pod_failure(spec, run.job, run.pods):
        return None
    actions: list[ReconcileAction] = []
    if is_heartbeat_due(run, snapshot.settings, now):
        data = run.control_state.to_config_map_data(now)
        actions.append(PatchConfigMap(config_map=run.control_config_map, data=data))
    return snapshot.status.replace(reason=cause.reason, message=cause.message), actions


def _decide_deleted_task(
    task: KubernetesObject, snapshot: Snapshot, actions: Sequence[ReconcileAction], now: float
) -> Decision:
    decision = _decide_cleanup_only(snapshot, actions, now)
    if not snapshot.exports.by_run:
        return decision
    export_actions = export.decide_deleted_task_exports(
        task, snapshot.exports, snapshot.settings, now
    )
    return Decision(
        actions=[*decision.actions, *export_actions],
        status=None,
        requeue_seconds=decision.requeue_seconds or export.RETRYING_POLL_INTERVAL_SECONDS,
    )


def _decide_cleanup_only(
    snapshot: Snapshot, actions: Sequence[ReconcileAction], now: float
) -> Decision:
    is_waiting = snapshot.lock is not None and not snapshot.lock.is_held
    keeps_queue_position = is_waiting and snapshot.api_error is not None
    return Decision(
        actions=actions if keeps_queue_position else [*actions, *_decide_lock_release(snapshot)],
        status=None,
        requeue_seconds=schedule.get_timer_seconds(snapshot.status, now)
        if snapshot.cleanup.has_load_stopped
        else REQUEUE_INTERVAL_SECONDS,
    )


def _decide_lock_release(snapshot: Snapshot) -> list[ReconcileAction]:
    """Dequeue a waiting task, or release a held lock once the task can send no more load."""
    if snapshot.lock is None:
        return []
    can_send_load = runs.is_active(snapshot.status) or not snapshot.cleanup.has_load_stopped
    return [] if snapshot.lock.is_held and can_send_load else [SetTargetLock(lock=None)]


def _decide_run(
    task: KubernetesObject, snapshot: Snapshot, now: float
) -> tuple[Status, list[ReconcileAction]]:
    spec = snapshot.spec
    status = snapshot.status
    if status.phase == Phase.FAILED and status.pending_exports:
        return status, []  # An invalid spec must not block the exports of earlier runs.
    if snapshot.run_error:
        raise snapshot.run_error
    assert spec
    if status.has_ended:
        return status, []
    match snapshot.run:
        case AdmissionSnapshot():
            return decide_admission(
                task,
                spec,
                status,
                snapshot.run,
                queue=snapshot.queue,
                settings=snapshot.settings,
                now=now,
            )
        case JobCreationSnapshot():
            return decide_job_creation(
                task, spec, status, snapshot.run, settings=snapshot.settings, now=now
            )
        case ActiveRunSnapshot():
            return _decide_admitted_run(task, spec, snapshot, snapshot.run, now)
    if spec.cancel:
        cancelled_status = status.replace(
            phase=Phase.CANCELLED,
            reason=Reason.CANCELLED,
            message=f"The run was cancelled before it started. {RERUN_HINT}",
            completion_time=format_timestamp(now),
        )
        return cancelled_status, []
    if status.reason == Reason.REQUEUED:
        return status, []
    return mark_run_waiting(
        status, Reason.STOPPING, "Waiting for the previous run to stop", now
    ), []


def _decide_admitted_run(
    task: KubernetesObject, spec: Spec, snapshot: Snapshot, run: ActiveRunSnapshot, now: float
) -> tuple[Status, list[ReconcileAction]]:
    """Requeue or fail a run that is blocked for too long, and advance any other."""
    blockage = run.blockage
    is_ending = spec.cancel or snapshot.target_change or run.control_state.state.end_time
    if blockage and not is_ending:
        start_action = requeue.choose_start_action(
            blockage,
            spec,
            snapshot.status,
            start_deadline=get_deadline(spec, run, now),
            lock=snapshot.lock,
            queue=snapshot.queue,
            settings=snapshot.settings,
            now=now,
        )
        if start_action == StartAction.REQUEUE:
            resets_timeout = requeue.is_waiting_for_capacity(blockage, snapshot.queue)
            status = requeue.requeue_run(
                snapshot.status, blockage.failure, now, resets_timeout=resets_timeout
            )
            return status, _decide_lock_update(snapshot, None)
        if start_action == StartAction.FAIL:
            failure = StartupFailure(failure=blockage.failure, deadline=now)
            run = replace(run, startup_failure=failure)
    status, actions = decide_active_run(
        task,
        spec,
        snapshot.status,
        run,
        target_change=snapshot.target_change,
        settings=snapshot.settings,
        now=now,
    )
    return status, [*_decide_lock_update(snapshot, blockage), *actions]


def _decide_lock_update(snapshot: Snapshot, blockage: Blockage | None) -> list[ReconcileAction]:
    """Record `blockage` in the task's held lock, where the decisions of other tasks read it."""
    lock = snapshot.lock
    is_blocked = blockage is not None
    is_suspended = blockage is not None and blockage.is_suspension
    if lock is None or (lock.is_blocked, lock.is_suspended) == (is_blocked, is_suspended):
        return []
    return [SetTargetLock(lock=replace(lock, is_blocked=is_blocked, is_suspended=is_suspended))]


def _decide_new_run(
    task: KubernetesObject, snapshot: Snapshot
) -> tuple[Status, list[ReconcileAction]]:
    status = runs.create_run_status(task, snapshot.spec, snapshot.status)
    if snapshot.status.run not in runs.list_retained_runs(status):
        return status, []
    # If a quota rejects the summary, the later comparison reports a missing baseline.
    summary = baseline.build_summary_config_map(task, snapshot.status)
    return status, [CreateObject(body=summary, is_optional=True)]


def _build_decision(
    task: KubernetesObject,
    snapshot: Snapshot,
    status: Status,
    actions: Sequence[ReconcileAction],
    target_change: StatusReason | None,
    now: float,
    *,
    is_new_run: bool = False,
) -> Decision:
    previous_status = snapshot.status
    status = status.replace(
        observed_generation=task["metadata"]["generation"],
        schedule=schedule.build_schedule_status(
            snapshot.spec, previous_status, now, is_new_run=is_new_run
        ),
    )
    status = set_conditions(status, previous_status, now, target_change)
    heartbeat_time = None if status.has_ended else _get_heartbeat_time(previous_status, now)
    status = status.replace(heartbeat_time=heartbeat_time)
    return Decision(
        actions=export.add_export_retention(
            actions, previous_status, status, snapshot.exports, now
        ),
        status=status if _should_write_status(snapshot, status, now) else None,
        requeue_seconds=_get_requeue_seconds(snapshot, status, now),
    )


def _get_heartbeat_time(status: Status, now: float) -> str:
    """Renew status.heartbeatTime, which distinguishes a long wait from an operator outage."""
    expiry_time = format_timestamp(now - STATUS_HEARTBEAT_INTERVAL_SECONDS)
    if status.heartbeat_time and status.heartbeat_time > expiry_time:
        return status.heartbeat_time
    return format_timestamp(now)


def _should_write_status(snapshot: Snapshot, status: Status, now: float) -> bool:
    if now < snapshot.progress_write_time + PROGRESS_WRITE_INTERVAL_SECONDS:
        status = status.replace(
            progress=snapshot.status.progress, headline=snapshot.status.headline
        )
    return status != snapshot.status


def _get_requeue_seconds(snapshot: Snapshot, status: Status, now: float) -> float | None:
    previous_status = snapshot.status
    has_transitioned = (
        status.run != previous_status.run
        or status.has_ended != previous_status.has_ended
        or runs.is_active(status) != runs.is_active(previous_status)
    )
    if has_transitioned:
        return 0
    if status.has_ended and snapshot.cleanup.has_load_stopped:
        delays = (export.get_poll_seconds(status), schedule.get_timer_seconds(status, now))
        return min((seconds for seconds in delays if seconds is not None), default=None)
    if status.reason == Reason.QUEUED:  # A released lock enqueues the task sooner.
        return QUEUED_REQUEUE_INTERVAL_SECONDS
    if status.reason == Reason.WAITING_FOR_QUOTA and not runs.is_active(status):
        return QUOTA_REQUEUE_INTERVAL_SECONDS
    if status.reason == Reason.REQUEUED and snapshot.cleanup.has_load_stopped:
        return min(requeue.get_backoff_seconds(status, now), QUEUED_REQUEUE_INTERVAL_SECONDS)
    return REQUEUE_INTERVAL_SECONDS
