"""The operator's process. A watch only enqueues tasks, so a missed event causes only a delay."""

import asyncio
import logging
import os
import signal
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import kopf
from aiohttp import web

from benchtask.errors import RunError
from benchtask.spec.task import GROUP, KIND, PLURAL, VERSION
from benchtask_operator.controller import metrics
from benchtask_operator.controller.context import ReconcileContext
from benchtask_operator.controller.export_snapshot import list_exporting_tasks
from benchtask_operator.controller.target_locks import TargetLock
from benchtask_operator.controller.target_watches import WATCHED_KINDS, watch_targets
from benchtask_operator.controller.work_queue import WorkQueue
from benchtask_operator.kube.client import (
    SERVICE_ACCOUNT_DIRECTORY,
    ApiError,
    KubernetesClient,
    get_server_url,
)
from benchtask_operator.kube.leader_election import LeaderElector, LeadershipLostError
from benchtask_operator.protocol import names, runs
from benchtask_operator.protocol.control_state import ControlState
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.settings import Settings

HEALTH_PORT = 8081
CONNECT_TIMEOUT_SECONDS = 10
RETRY_DELAYS_SECONDS = (1, 1, 2, 3, 5)
WATCH_SERVER_TIMEOUT_SECONDS = 60
WATCH_CLIENT_TIMEOUT_SECONDS = 70
LIST_PAGE_SIZE = 20
RESYNC_INTERVAL_SECONDS = 30
# This allows a stalled watch to time out and reconnect before the liveness probe fails.
MAX_STALE_RESYNCS = 5
_COMPONENT_BY_CHILD_RESOURCE = {
    ("", "v1", "configmaps"): Component.REPORT,
    ("", "v1", "pods"): Component.INSTANCE,
    ("batch", "v1", "jobs"): Component.INSTANCE,
}
logger = logging.getLogger(__name__)

type StaleCounts = Counter[tuple[str, str]]
"""How many consecutive resyncs found a cached task outdated, by UID and resourceVersion."""


async def run_operator(*, check_only: bool) -> str | None:
    """Run until the process is terminated. Returns an error message if it cannot continue."""
    settings = Settings.from_environment()
    # The Lease has its own connections, so a renewal never waits behind the reconciles.
    async with KubernetesClient.in_cluster() as api, KubernetesClient.in_cluster() as lease_api:
        elector = LeaderElector(
            lease_api,
            namespace=settings.lease_namespace,
            lease_name=settings.lease_name,
            identity=os.environ["POD_ID"],
        )
        api.can_write = elector.is_leader
        try:
            # Without the CRD or a permission, kopf would idle and report that it is healthy.
            for kind in (KIND, "ConfigMap", "Pod", "Job", "ResourceQuota"):
                selector = f"{names.COMPONENT_LABEL}={Component.INSTANCE}"
                await api.list_objects(kind, settings.namespace, selector, only_metadata=True)
            await elector.read_lease()
        except ApiError as error:
            return f"Cannot start: {error}. Check that the CRD and the chart's roles are installed"
        return None if check_only else await _run_replica(WorkQueue(api, settings), elector)


async def _run_replica(work_queue: WorkQueue, elector: LeaderElector) -> str | None:
    """Stand by until this replica is elected, and then reconcile until it stops or is replaced."""
    metrics.LEADER_GAUGE.set_function(elector.is_leader)
    metrics.start_metrics_server(
        work_queue.context.settings.metrics_port,
        lambda: list(work_queue.cached_tasks.values()) if elector.is_leader() else [],
    )
    stale_counts: StaleCounts = Counter()
    main_task = asyncio.current_task()
    assert main_task
    # Process 1 ignores a signal that has no handler. kopf replaces this handler when it starts.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, main_task.cancel)
    error_message = None
    try:
        async with _serve_health_checks(stale_counts):
            logger.info("Waiting for the Lease %s", work_queue.context.settings.lease_name)
            await elector.acquire_lease()
            await _run_leader(work_queue, elector, stale_counts)
    except* LeadershipLostError as errors:
        error_message = str(errors.exceptions[0])
    except* asyncio.CancelledError:
        logger.info("Stopping")
    finally:
        work_queue.stop()
        await elector.release_lease()
    return error_message


@asynccontextmanager
async def _serve_health_checks(stale_counts: StaleCounts) -> AsyncIterator[None]:
    async def check_task_watch(_request: web.Request) -> web.Response:
        if max(stale_counts.values(), default=0) >= MAX_STALE_RESYNCS:
            raise web.HTTPServiceUnavailable(
                text=f"The task watch has missed a change for {MAX_STALE_RESYNCS} resyncs"
            )
        return web.Response(text="ok")

    application = web.Application()
    application.router.add_get("/healthz", check_task_watch)
    runner = web.AppRunner(application)
    await runner.setup()
    try:
        await web.TCPSite(runner, port=HEALTH_PORT).start()
        yield
    finally:
        await runner.cleanup()


async def _run_leader(
    work_queue: WorkQueue, elector: LeaderElector, stale_counts: StaleCounts
) -> None:
    settings = work_queue.context.settings
    async with asyncio.TaskGroup() as task_group:
        background_tasks = [task_group.create_task(elector.maintain_lease())]
        await _restore_target_locks(work_queue.context)
        logger.info("Serving %s", settings.namespace or "every namespace")
        background_tasks.append(task_group.create_task(_resync_tasks(work_queue, stale_counts)))
        for kind in WATCHED_KINDS:
            background_tasks.append(task_group.create_task(watch_targets(work_queue, kind)))
        await kopf.operator(
            registry=_register_handlers(work_queue),
            settings=_build_kopf_settings(),
            standalone=True,
            clusterwide=settings.namespace is None,
            namespaces=[settings.namespace] if settings.namespace else [],
        )
        for background_task in background_tasks:
            background_task.cancel()


async def _restore_target_locks(context: ReconcileContext) -> None:
    """Restore the locks before any reconcile, so no waiting task acquires a target in use."""
    async for task in context.api.iter_objects(KIND, context.settings.namespace):
        status = runs.parse_status(task)
        if not status.run or not runs.is_active(status):
            continue
        metadata = task["metadata"]
        config_map_name = names.get_control_name(task, status.run)
        config_map = await context.api.get("ConfigMap", metadata["namespace"], config_map_name)
        with suppress(RunError):  # The task's first reconcile reports the invalid state.
            lock = TargetLock(
                namespace=metadata["namespace"],
                task_name=metadata["name"],
                target_keys=ControlState.from_config_map(config_map).target_keys,
                is_held=True,
            )
            context.set_target_lock(metadata["uid"], lock)


def _build_kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.networking.connect_timeout = CONNECT_TIMEOUT_SECONDS
    settings.networking.error_backoffs = RETRY_DELAYS_SECONDS
    settings.watching.server_timeout = WATCH_SERVER_TIMEOUT_SECONDS
    settings.watching.client_timeout = WATCH_CLIENT_TIMEOUT_SECONDS
    settings.watching.chunk_size = LIST_PAGE_SIZE
    for resource, component in _COMPONENT_BY_CHILD_RESOURCE.items():
        settings.watching.label_selectors[resource] = f"{names.COMPONENT_LABEL}={component}"
    return settings


def _register_handlers(work_queue: WorkQueue) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def load_credentials(**_: Any) -> kopf.ConnectionInfo:
        return kopf.ConnectionInfo(
            server=get_server_url(),
            ca_path=str(SERVICE_ACCOUNT_DIRECTORY / "ca.crt"),
            token=(SERVICE_ACCOUNT_DIRECTORY / "token").read_text().strip(),
        )

    @kopf.on.event(GROUP, VERSION, PLURAL, registry=registry)
    async def handle_task_event(event: Any, **_: Any) -> None:
        work_queue.update_task(event["object"])
        if event["type"] == "DELETED":
            work_queue.remove_task(event["object"]["metadata"]["uid"])

    async def handle_child_event(labels: Any, **_: Any) -> None:
        work_queue.enqueue_task(labels.get(names.TASK_UID_LABEL, ""))

    for resource in _COMPONENT_BY_CHILD_RESOURCE:
        kopf.on.event(*resource, registry=registry)(handle_child_event)

    @kopf.on.cleanup(registry=registry)
    async def stop_work_queue(**_: Any) -> None:
        work_queue.stop()

    return registry


async def _resync_tasks(work_queue: WorkQueue, stale_counts: StaleCounts) -> None:
    """Periodically enqueue the tasks whose changes the watch missed, and update `stale_counts`."""
    context = work_queue.context
    while True:
        await asyncio.sleep(RESYNC_INTERVAL_SECONDS)
        cached_versions = {
            uid: task["metadata"]["resourceVersion"]
            for uid, task in work_queue.cached_tasks.items()
        }
        try:
            # In this order, a task that has an export and is not listed has been deleted.
            exporting_tasks = await list_exporting_tasks(context.api, context.settings.namespace)
            tasks = await context.api.list_objects(
                KIND, context.settings.namespace, only_metadata=True
            )
        except ApiError:
            continue
        current_versions = {
            task["metadata"]["uid"]: task["metadata"]["resourceVersion"] for task in tasks
        }
        for uid in cached_versions.keys() - current_versions.keys():
            work_queue.remove_task(uid)
        for task in exporting_tasks:
            if task["metadata"]["uid"] not in current_versions:
                work_queue.start_reconcile_loop(task)
        previous_counts = stale_counts.copy()
        stale_counts.clear()
        for uid, current_version in current_versions.items():
            cached_version = cached_versions.get(uid, "")
            if cached_version != current_version:
                stale_counts[uid, cached_version] = previous_counts[uid, cached_version] + 1
                work_queue.enqueue_task(uid)
