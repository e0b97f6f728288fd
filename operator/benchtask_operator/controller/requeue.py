"""The policy for a run whose pods cannot start: keep waiting, requeue it, or fail it.

All functions are pure. A run is requeued only before its first step, so no load is repeated.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from benchtask.errors import Reason
from benchtask.results.status import RequeueState, Status, StatusReason, format_timestamp
from benchtask.spec.task import Spec
from benchtask_operator.controller.fair_queue import QueueSnapshot, list_blocked_locks
from benchtask_operator.controller.pod_failures import Blockage
from benchtask_operator.controller.target_locks import TargetLock
from benchtask_operator.kube.objects import parse_timestamp
from benchtask_operator.protocol.run_id import RunId
from benchtask_operator.protocol.settings import Settings

# How long a blocked run keeps a lock or a part of a node that another task needs.
SCHEDULING_GRACE_SECONDS = 10
# Attaching a volume and admission by Kueue can be slow when nothing is wrong.
EXTENDED_GRACE_SECONDS = 60
# How long a run keeps a part of its pods if no other task needs them. An autoscaler may add a node.
PARTIAL_START_TIMEOUT_SECONDS = 120
INITIAL_BACKOFF_SECONDS = 5
MAX_BACKOFF_SECONDS = 120
BACKOFF_JITTER_RATIO = 0.25


class StartAction(Enum):
    WAIT = auto()
    REQUEUE = auto()
    FAIL = auto()


def is_waiting_for_capacity(blockage: Blockage, queue: QueueSnapshot) -> bool:
    """Return whether `blockage` can end without a change to the task, so it has no timeout."""
    if blockage.is_suspension or blockage.failure.reason == Reason.WAITING_FOR_QUOTA:
        return True
    return blockage.lacks_node_resources and any(
        lock.is_held and not lock.is_blocked for lock in queue.other_locks
    )


def choose_start_action(
    blockage: Blockage,
    spec: Spec,
    status: Status,
    *,
    start_deadline: float,
    lock: TargetLock | None,
    queue: QueueSnapshot,
    settings: Settings,
    now: float,
) -> StartAction:
    """Decide what a run does about `blockage`. `start_deadline` is that of the current attempt."""
    reason = blockage.failure.reason
    blocked_seconds = now - blockage.start_time
    is_slow_cause = blockage.is_suspension or reason == Reason.MOUNT_FAILED
    grace_seconds = EXTENDED_GRACE_SECONDS if is_slow_cause else SCHEDULING_GRACE_SECONDS
    if now >= start_deadline:
        has_timeout = not is_waiting_for_capacity(blockage, queue)
        return StartAction.FAIL if has_timeout else StartAction.REQUEUE
    if blocked_seconds < grace_seconds:
        return StartAction.WAIT
    if status.requeue and not is_waiting_for_capacity(blockage, queue):
        timeout_start_time = parse_timestamp(status.requeue.timeout_start_time)
        if now >= timeout_start_time + spec.start_timeout_seconds:
            return StartAction.FAIL

    blocked_locks = list_blocked_locks(lock, queue, settings) if lock else []
    if blockage.is_suspension:
        # Deleting the Job loses its position in Kueue's queue, so only another tenant causes it.
        should_requeue = lock is not None and _has_other_namespace(blocked_locks, lock.namespace)
    else:
        should_requeue = (
            reason == Reason.WAITING_FOR_QUOTA
            or bool(blocked_locks)
            or _should_release_pods(blockage, queue, blocked_seconds)
        )
    return StartAction.REQUEUE if should_requeue else StartAction.WAIT


def _has_other_namespace(locks: Sequence[TargetLock], namespace: str) -> bool:
    return any(lock.namespace != namespace for lock in locks)


def _should_release_pods(blockage: Blockage, queue: QueueSnapshot, blocked_seconds: float) -> bool:
    """Of several partly scheduled runs, all but the last to decide release their pods."""
    may_deadlock = any(lock.is_blocked and not lock.is_suspended for lock in queue.other_locks)
    has_timed_out = blocked_seconds >= PARTIAL_START_TIMEOUT_SECONDS
    return blockage.is_partly_scheduled and (may_deadlock or has_timed_out)


def requeue_run(status: Status, cause: StatusReason, now: float, *, resets_timeout: bool) -> Status:
    """Return the status of the next attempt, which is not admitted until its backoff has passed.

    The attempt has a new run name, because the garbage collector deletes the objects of the
    previous attempt asynchronously.
    """
    run_id = RunId.parse(status.run or "")
    previous_count = status.requeue.count if status.requeue else 0
    if resets_timeout:
        timeout_start_time = format_timestamp(now)
    elif status.requeue:
        timeout_start_time = status.requeue.timeout_start_time
    else:
        timeout_start_time = status.start_time or format_timestamp(now)
    retry_time = format_timestamp(now + _compute_backoff_seconds(previous_count, run_id))
    return status.replace(
        run=str(replace(run_id, serial=run_id.serial + 1)),
        admitted=None,
        seed=None,
        start_time=None,
        reason=Reason.REQUEUED,
        message=f"The next attempt is at {retry_time}. {cause.message}",
        requeue=RequeueState(
            count=previous_count + 1,
            reason=cause.reason,
            retry_time=retry_time,
            timeout_start_time=timeout_start_time,
        ),
    )


def _compute_backoff_seconds(requeue_count: int, run_id: RunId) -> float:
    """The jitter is seeded by the run's name, so the decision is pure and differs among tasks."""
    backoff_seconds: int = min(INITIAL_BACKOFF_SECONDS * 2**requeue_count, MAX_BACKOFF_SECONDS)
    return backoff_seconds * (1 + random.Random(str(run_id)).uniform(0, BACKOFF_JITTER_RATIO))


def get_backoff_seconds(status: Status, now: float) -> float:
    """Return the seconds until a requeued run can be admitted, or 0."""
    return max(parse_timestamp(status.requeue.retry_time) - now, 0) if status.requeue else 0
