"""The work queue. It serializes each task's reconciles, and runs none for an idle task."""

import asyncio
import logging
import time
from contextlib import nullcontext, suppress
from http import HTTPStatus

from benchtask_operator.controller import metrics
from benchtask_operator.controller.context import ReconcileContext
from benchtask_operator.controller.reconciler import reconcile
from benchtask_operator.kube.client import ApiError, KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol.settings import Settings

MAX_CONCURRENT_IDLE_RECONCILES = 4
INITIAL_RETRY_DELAY_SECONDS = 0.5
MAX_RETRY_DELAY_SECONDS = 8.0
MAX_DEBOUNCE_SECONDS = 0.3
_CACHED_METADATA_KEYS = ("namespace", "name", "uid", "generation", "resourceVersion")
logger = logging.getLogger(__name__)


class WorkQueue:
    def __init__(self, api: KubernetesClient, settings: Settings) -> None:
        self.context = ReconcileContext(api=api, settings=settings, enqueue_task=self.enqueue_task)
        self.cached_tasks: dict[str, KubernetesObject] = {}
        """The last watched version of each task, by UID. A reconcile reads its task again."""
        self._wake_events: dict[str, asyncio.Event] = {}
        self._reconcile_loops: set[asyncio.Task[None]] = set()
        self._idle_semaphore = asyncio.Semaphore(MAX_CONCURRENT_IDLE_RECONCILES)

    def update_task(self, task: KubernetesObject) -> None:
        """Cache `task` and enqueue it."""
        status = task.get("status", {})
        # Metrics need only the result count and each target's latest result. Repeating a
        # reference to the latest result keeps the count and frees the other results.
        results = status.get("results", [])
        latest_result_by_target = {result["target"]: result for result in results}
        cached_results = [latest_result_by_target[result["target"]] for result in results]
        metadata = {key: task["metadata"][key] for key in _CACHED_METADATA_KEYS}
        self.cached_tasks[metadata["uid"]] = {
            "metadata": metadata,
            "status": status | {"results": cached_results},
        }
        self.enqueue_task(metadata["uid"])

    def remove_task(self, task_uid: str) -> None:
        """Enqueue a final reconcile of a deleted task, and remove it from the cache."""
        self.enqueue_task(task_uid)
        self.cached_tasks.pop(task_uid, None)

    def enqueue_task(self, task_uid: str) -> None:
        if task_uid in self.cached_tasks:
            self.start_reconcile_loop(self.cached_tasks[task_uid])
        if task_uid in self._wake_events:
            self._wake_events[task_uid].set()

    def start_reconcile_loop(self, task: KubernetesObject) -> None:
        """Reconcile `task`, which may be deleted, unless it already has a reconcile loop."""
        task_uid = task["metadata"]["uid"]
        if task_uid not in self._wake_events:
            self._wake_events[task_uid] = asyncio.Event()
            loop_task = asyncio.create_task(self._run_reconcile_loop(task))
            self._reconcile_loops.add(loop_task)
            loop_task.add_done_callback(self._reconcile_loops.discard)

    def stop(self) -> None:
        """Cancel all reconciles immediately, so they never overlap with the next operator's."""
        self.cached_tasks.clear()
        for loop_task in self._reconcile_loops:
            loop_task.cancel()

    async def _run_reconcile_loop(self, task: KubernetesObject) -> None:
        task_uid = task["metadata"]["uid"]
        wake_event = self._wake_events[task_uid]
        retry_delay_seconds = INITIAL_RETRY_DELAY_SECONDS
        requeue_seconds: float | None = 0
        while requeue_seconds is not None or wake_event.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(wake_event.wait(), requeue_seconds)
            lock = self.context.target_locks.get(task_uid)
            try:
                # A running task must not wait behind the idle tasks that a restart enqueues.
                async with nullcontext() if lock and lock.is_held else self._idle_semaphore:
                    wake_event.clear()
                    start_time = time.monotonic()
                    metrics.RECONCILE_COUNTER.inc()
                    requeue_seconds = await reconcile(self.context, task)
                retry_delay_seconds = INITIAL_RETRY_DELAY_SECONDS
                # Instances report continuously. This delay batches their watch events.
                await asyncio.sleep(min(time.monotonic() - start_time, MAX_DEBOUNCE_SECONDS))
            except Exception as error:
                requeue_seconds = retry_delay_seconds
                retry_delay_seconds = min(2 * retry_delay_seconds, MAX_RETRY_DELAY_SECONDS)
                _record_error(task, error)
        del self._wake_events[task_uid]


def _record_error(task: KubernetesObject, error: Exception) -> None:
    if isinstance(error, ApiError) and error.code == HTTPStatus.CONFLICT:
        return  # Conflicts are normal under optimistic concurrency.
    metrics.RECONCILE_ERROR_COUNTER.inc()
    logger.warning(
        "%s/%s: the reconcile failed and will be retried: %s",
        task["metadata"]["namespace"],
        task["metadata"]["name"],
        error,
        exc_info=None if isinstance(error, ApiError) else error,
    )
