"""The state that all reconciles share. After a restart, it is rebuilt from the API server."""

from collections.abc import Callable
from dataclasses import dataclass, field

from benchtask.results.status import format_timestamp
from benchtask_operator.controller.actions import CacheSteps
from benchtask_operator.controller.fair_queue import QueueSnapshot
from benchtask_operator.controller.target_locks import TargetLock
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.protocol.settings import Settings


@dataclass(kw_only=True)
class ReconcileContext:
    """Each dictionary is keyed by task UID, except for `release_times`."""

    api: KubernetesClient
    settings: Settings
    enqueue_task: Callable[[str], None]
    """Requests a reconcile of the task with the given UID."""
    target_locks: dict[str, TargetLock] = field(default_factory=dict)
    step_cache: dict[str, CacheSteps] = field(default_factory=dict)
    progress_write_times: dict[str, float] = field(default_factory=dict)
    rejections: dict[str, str] = field(default_factory=dict)
    """The error for an optional object, until the next reconcile reads it."""
    release_times: dict[str, str] = field(default_factory=dict)
    """When each namespace that has a lock last released one. It only orders the queue."""

    def get_queue_snapshot(self, task_uid: str) -> QueueSnapshot:
        other_locks = [lock for uid, lock in self.target_locks.items() if uid != task_uid]
        return QueueSnapshot(other_locks=other_locks, release_times=self.release_times)

    def set_target_lock(self, task_uid: str, lock: TargetLock | None) -> None:
        """Set the target lock of `task_uid`, or release it if `lock` is None.

        Enqueues the waiting tasks if the change can affect them.
        """
        previous_lock = self.target_locks.pop(task_uid, None)
        if lock:
            self.target_locks[task_uid] = lock
        elif previous_lock:
            self._record_release(previous_lock)
        is_new_waiter = previous_lock is None and lock is not None and not lock.is_held
        if lock == previous_lock or is_new_waiter:
            return
        for other_uid, other_lock in self.target_locks.items():
            if not other_lock.is_held:
                self.enqueue_task(other_uid)

    def _record_release(self, lock: TargetLock) -> None:
        if not any(other.namespace == lock.namespace for other in self.target_locks.values()):
            self.release_times.pop(lock.namespace, None)
        elif lock.is_held:
            self.release_times[lock.namespace] = format_timestamp(self.api.get_server_time())

    def clear_run_caches(self, task_uid: str) -> None:
        self.step_cache.pop(task_uid, None)
        self.progress_write_times.pop(task_uid, None)
