"""The first phase of a reconcile: reads everything that the decision needs, and writes nothing."""

from dataclasses import dataclass, field, replace

from benchtask.errors import RunError
from benchtask.results.status import Status, StatusReason
from benchtask.spec.manifest import parse_spec
from benchtask.spec.task import Spec
from benchtask_operator.controller import triggers
from benchtask_operator.controller.active_run import ActiveRunSnapshot, observe_active_run
from benchtask_operator.controller.admission import AdmissionSnapshot, observe_admission
from benchtask_operator.controller.cleanup import CleanupSnapshot, observe_cleanup
from benchtask_operator.controller.context import ReconcileContext
from benchtask_operator.controller.export_snapshot import ExportSnapshot, observe_exports
from benchtask_operator.controller.fair_queue import QueueSnapshot
from benchtask_operator.controller.job_creation import JobCreationSnapshot
from benchtask_operator.controller.requeue import get_backoff_seconds
from benchtask_operator.controller.target_locks import TargetLock
from benchtask_operator.kube.client import ApiError
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import runs
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.targets import resolution

type RunSnapshot = AdmissionSnapshot | JobCreationSnapshot | ActiveRunSnapshot


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    settings: Settings
    status: Status
    is_deleted: bool = False
    spec: Spec | None = None
    """None if the spec is invalid, or the task is deleted."""
    cleanup: CleanupSnapshot = field(default_factory=CleanupSnapshot)
    """Empty while a run is active."""
    exports: ExportSnapshot = field(default_factory=ExportSnapshot)
    target_change: StatusReason | None = None
    """How the target differs from the one that `status` describes."""
    run: RunSnapshot | None = None
    """None if the run has ended, is being replaced, or cannot be considered for admission."""
    run_error: RunError | None = None
    """An invalid spec or run state, which fails the run."""
    api_error: ApiError | None = None
    """A failed read. The reconcile performs only the cleanup, and is then retried."""
    lock: TargetLock | None = None
    queue: QueueSnapshot = field(default_factory=QueueSnapshot)
    progress_write_time: float = 0.0


async def observe(
    context: ReconcileContext, task: KubernetesObject, *, is_deleted: bool
) -> Snapshot:
    """Read the state of `task`. The target locks in the result are valid until the next await."""
    task_uid = task["metadata"]["uid"]
    status = Status() if is_deleted else runs.parse_status(task)
    snapshot = Snapshot(settings=context.settings, status=status, is_deleted=is_deleted)
    if not runs.is_active(status):
        context.clear_run_caches(task_uid)
        # The garbage collector also stops a deleted task's load, but it can lag by a minute.
        if not is_deleted or task_uid in context.target_locks:
            cleanup = await observe_cleanup(context.api, task, status)
            snapshot = replace(snapshot, cleanup=cleanup)
    exports = await observe_exports(context, task, status, is_deleted=is_deleted)
    snapshot = replace(snapshot, exports=exports)
    if not is_deleted:
        snapshot = await _observe_run(context, task, snapshot)
    return replace(
        snapshot,
        lock=context.target_locks.get(task_uid),
        queue=context.get_queue_snapshot(task_uid),
        progress_write_time=context.progress_write_times.get(task_uid, 0.0),
    )


async def _observe_run(
    context: ReconcileContext, task: KubernetesObject, snapshot: Snapshot
) -> Snapshot:
    status = snapshot.status
    try:
        spec = parse_spec(task.get("spec", {}))
        snapshot = replace(snapshot, spec=spec)
        if runs.is_new_run_requested(task, spec, status):
            return snapshot
        if status.has_ended or runs.is_active(status):
            namespace = task["metadata"]["namespace"]
            target_change = await resolution.detect_target_change(
                context.api, namespace, spec, status
            )
            snapshot = replace(snapshot, target_change=target_change)
        if status.has_ended or triggers.should_start_run(
            task, spec, status, snapshot.target_change
        ):
            return snapshot
        if runs.is_active(status):
            run = await observe_active_run(context, task, spec, status, snapshot.target_change)
            return replace(snapshot, run=run)
        if spec.cancel or not snapshot.cleanup.has_load_stopped:
            return snapshot
        if get_backoff_seconds(status, context.api.get_server_time()):
            return snapshot
        admission = await observe_admission(context.api, task, spec, context.settings)
        return replace(snapshot, run=admission)
    except RunError as error:
        return replace(snapshot, run_error=error)
    except ApiError as error:
        return replace(snapshot, api_error=error)
