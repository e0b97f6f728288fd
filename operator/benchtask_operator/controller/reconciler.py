"""Reconciles one task: observes it, decides, and applies the decision."""

import logging
from typing import assert_never

from benchtask.errors import RunError
from benchtask.results.status import Status
from benchtask.spec.task import KIND
from benchtask_operator.controller.actions import (
    CacheSteps,
    CreateObject,
    DeleteObject,
    PatchConfigMap,
    ReconcileAction,
    SetTargetLock,
)
from benchtask_operator.controller.context import ReconcileContext
from benchtask_operator.controller.decision import Decision, decide, decide_failure
from benchtask_operator.controller.restore import reconcile_restore
from benchtask_operator.controller.snapshot import observe
from benchtask_operator.controller.status_writer import write_status
from benchtask_operator.kube.objects import KubernetesObject

logger = logging.getLogger(__name__)


async def reconcile(context: ReconcileContext, cached_task: KubernetesObject) -> float | None:
    """Return the seconds until the next reconcile, or None to wait for a watch event."""
    api = context.api
    metadata = cached_task["metadata"]
    task = await api.get(KIND, metadata["namespace"], metadata["name"])
    is_deleted = (
        task is None
        or task["metadata"]["uid"] != metadata["uid"]
        or "deletionTimestamp" in task["metadata"]
    )
    if task is None or is_deleted:
        task = cached_task
    elif (requeue_seconds := await reconcile_restore(api, task)) is not None:
        return requeue_seconds

    # No await may separate these calls, or another task could acquire the same target lock.
    snapshot = await observe(context, task, is_deleted=is_deleted)
    decision = decide(task, snapshot, api.get_server_time())
    run_error = snapshot.run_error
    try:
        await apply(context, task, snapshot.status, decision)
    except RunError as error:  # The API server permanently rejected an object or the status.
        run_error = error
        decision = decide_failure(task, snapshot, error, api.get_server_time())
        await apply(context, task, snapshot.status, decision)
    if snapshot.api_error:
        raise snapshot.api_error
    if run_error and decision.status is None:
        logger.warning("%s/%s: %s", metadata["namespace"], metadata["name"], run_error)
    return decision.requeue_seconds


async def apply(
    context: ReconcileContext, task: KubernetesObject, previous_status: Status, decision: Decision
) -> None:
    """Perform the actions in order, and then write the status. The first error stops the rest."""
    for action in decision.actions:
        await _apply_action(context, task, action)
    if decision.status is None:
        return
    await write_status(context.api, task, previous_status, decision.status)
    if decision.status.progress:
        context.progress_write_times[task["metadata"]["uid"]] = context.api.get_server_time()


async def _apply_action(
    context: ReconcileContext, task: KubernetesObject, action: ReconcileAction
) -> None:
    metadata = task["metadata"]
    match action:
        case CreateObject():
            try:
                await context.api.create(action.body)
            except RunError as error:
                if not action.is_optional:
                    raise
                context.rejections[metadata["uid"]] = str(error)
        case DeleteObject():
            await context.api.delete(action.kind, metadata["namespace"], action.name)
        case PatchConfigMap():
            await context.api.patch_config_map(action.config_map, action.data)
        case SetTargetLock():
            context.set_target_lock(metadata["uid"], action.lock)
        case CacheSteps():
            context.step_cache[metadata["uid"]] = action
        case _:
            assert_never(action)
