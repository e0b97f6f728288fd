"""The policy for which waiting task is admitted next. All functions are pure.

The namespace with the fewest admitted tasks goes first. Of two with equal counts, the one that has
waited longer since its last run ended goes first. Within a namespace, the order is FIFO.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchtask_operator.controller.target_locks import TargetLock, has_conflict
from benchtask_operator.protocol.settings import Settings


@dataclass(frozen=True, kw_only=True)
class QueueSnapshot:
    """The admission queue, as one task observes it."""

    other_locks: Sequence[TargetLock] = ()
    release_times: Mapping[str, str] = field(default_factory=dict)
    """The timestamp at which each namespace last released a held lock."""

    def add_lock(self, lock: TargetLock) -> QueueSnapshot:
        return replace(self, other_locks=[*self.other_locks, lock])


def find_blocking_message(lock: TargetLock, queue: QueueSnapshot, settings: Settings) -> str | None:
    """Return a status message with the reason that the waiting `lock` must wait, or None."""
    preceding_locks: list[TargetLock] = []
    for waiting_lock, granted_locks, _ in _simulate_admission(queue.add_lock(lock), settings):
        if waiting_lock is lock:
            return _describe_blocker(lock, granted_locks, settings, preceding_locks)
        # Without this reservation, a task with several targets could starve.
        if not _is_namespace_full(waiting_lock.namespace, granted_locks, settings):
            preceding_locks.append(waiting_lock)
    raise AssertionError("lock is held")


def list_blocked_locks(
    held_lock: TargetLock, queue: QueueSnapshot, settings: Settings
) -> list[TargetLock]:
    """Return the waiting locks that would be granted only if `held_lock` were released."""
    grantable_locks = _list_grantable_locks(queue.add_lock(held_lock), settings)
    return [lock for lock in _list_grantable_locks(queue, settings) if lock not in grantable_locks]


def _list_grantable_locks(queue: QueueSnapshot, settings: Settings) -> list[TargetLock]:
    return [lock for lock, _, is_granted in _simulate_admission(queue, settings) if is_granted]


def _simulate_admission(
    queue: QueueSnapshot, settings: Settings
) -> Iterator[tuple[TargetLock, list[TargetLock], bool]]:
    """Yield each waiting lock in order, the locks granted before it, and whether it is granted."""
    granted_locks = [lock for lock in queue.other_locks if lock.is_held]
    for lock in _sort_waiting_locks(queue, granted_locks):
        is_granted = _describe_blocker(lock, granted_locks, settings) is None
        yield lock, granted_locks, is_granted
        if is_granted:
            granted_locks = [*granted_locks, lock]


def _sort_waiting_locks(queue: QueueSnapshot, held_locks: list[TargetLock]) -> list[TargetLock]:
    task_counts = Counter(lock.namespace for lock in held_locks if not lock.is_suspended)
    waiting_locks = [lock for lock in queue.other_locks if not lock.is_held]
    ranked_locks = []
    for lock in sorted(waiting_locks, key=lambda lock: lock.queue_sort_key):
        wait_start_time = max(lock.enqueue_time, queue.release_times.get(lock.namespace, ""))
        ranked_locks.append(((task_counts[lock.namespace], wait_start_time), lock))
        if _find_conflicting_lock(lock, held_locks) is None:
            task_counts[lock.namespace] += 1
    return [lock for _, lock in sorted(ranked_locks, key=lambda entry: entry[0])]


def _find_conflicting_lock(lock: TargetLock, locks: Sequence[TargetLock]) -> TargetLock | None:
    if lock.shares_target:
        return None
    return next((other_lock for other_lock in locks if has_conflict(lock, other_lock)), None)


def _is_namespace_full(namespace: str, locks: Sequence[TargetLock], settings: Settings) -> bool:
    task_count = sum(lock.namespace == namespace and not lock.is_suspended for lock in locks)
    return task_count >= settings.namespace_task_limit


def _describe_blocker(
    lock: TargetLock,
    granted_locks: Sequence[TargetLock],
    settings: Settings,
    preceding_locks: Sequence[TargetLock] = (),
) -> str | None:
    if other_lock := _find_conflicting_lock(lock, [*granted_locks, *preceding_locks]):
        return (
            f"Waiting for the task {other_lock.namespace}/{other_lock.task_name}, which has the "
            "same target. To run both tasks concurrently, set spec.shareTarget"
        )
    task_count = sum(not granted_lock.is_suspended for granted_lock in granted_locks)
    if task_count >= settings.max_running_tasks:
        return f"Waiting in the queue: at most {settings.max_running_tasks} tasks run concurrently"
    if _is_namespace_full(lock.namespace, granted_locks, settings):
        return (
            f"Waiting in the queue: at most {settings.namespace_task_limit} tasks of one "
            "namespace run concurrently"
        )
    return None
