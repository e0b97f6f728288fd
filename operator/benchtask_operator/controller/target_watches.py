"""Watches the resources behind named targets, and enqueues the tasks that measured them.

It does not use kopf, which would not detect a KServe that is installed after the operator starts.
"""

import asyncio
import logging
from http import HTTPStatus

from benchtask_operator.controller.work_queue import WorkQueue
from benchtask_operator.kube.client import ApiError
from benchtask_operator.targets.resolution import KSERVE_KINDS, SERVICE_NAME_LABEL

# A Service's rollout changes its EndpointSlices, which cost less to watch than all pods.
WATCHED_KINDS = (*KSERVE_KINDS, "EndpointSlice")
WATCH_TIMEOUT_SECONDS = 600
RETRY_DELAY_SECONDS = 3
logger = logging.getLogger(__name__)


async def watch_targets(work_queue: WorkQueue, kind: str) -> None:
    """Enqueue the affected tasks whenever the generation of an object of `kind` changes."""
    target_kind = "Service" if kind == "EndpointSlice" else kind
    api = work_queue.context.api
    namespace = work_queue.context.settings.namespace
    generations: dict[str, int] = {}
    while True:
        try:
            events = api.watch(kind, namespace, WATCH_TIMEOUT_SECONDS, only_metadata=True)
            async for event_type, resource in events:
                metadata = resource["metadata"]
                previous_generation = generations.pop(metadata["uid"], None)
                if event_type != "DELETED":
                    generations[metadata["uid"]] = metadata["generation"]
                if previous_generation != generations.get(metadata["uid"]):
                    service_name = metadata.get("labels", {}).get(SERVICE_NAME_LABEL)
                    _enqueue_tasks(work_queue, target_kind, metadata["namespace"], service_name)
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                logger.warning("The watch of %s failed and will be retried: %s", kind, error)
            await asyncio.sleep(RETRY_DELAY_SECONDS)
        if generations:  # An object can be deleted between two watches.
            generations.clear()
            _enqueue_tasks(work_queue, target_kind)


def _enqueue_tasks(
    work_queue: WorkQueue, kind: str, namespace: str | None = None, name: str | None = None
) -> None:
    """Enqueue each task with a target of `kind`. A `namespace` or `name` of None matches all."""
    for task_uid, task in work_queue.cached_tasks.items():
        if namespace not in (None, task["metadata"]["namespace"]):
            continue
        for target in task["status"].get("targets", []):
            deployment = target.get("deployment", {})
            if deployment.get("kind") == kind and name in (None, deployment.get("name")):
                work_queue.enqueue_task(task_uid)
