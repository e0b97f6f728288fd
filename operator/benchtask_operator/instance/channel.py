"""An instance's channel: it watches the run's control ConfigMap, and writes its report."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator
from http import HTTPStatus

from benchtask.coordinator.messages import Action, Command, WorkerReport
from benchtask.errors import Reason, RunError
from benchtask.metrics.size_limit import limit_metrics_size
from benchtask_operator.kube.client import (
    ApiError,
    KubernetesClient,
    build_resource_path,
)
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol.control_state import (
    COMMAND_KEY,
    HEARTBEAT_KEY,
    OWNER_POD_KEY,
    REPORT_KEY,
)

# The operator cannot write heartbeats during an API server outage, so the heartbeat timeout is
# then multiplied by this factor.
OUTAGE_TIMEOUT_FACTOR = 6
RETRY_DELAY_SECONDS = 1.0
MAX_WATCH_SECONDS = 20
# How long a report is retried after `close`. It must fit in the termination grace period.
FINAL_REPORT_TIMEOUT_SECONDS = 8.0
logger = logging.getLogger(__name__)


class ConfigMapChannel:
    def __init__(
        self,
        api: KubernetesClient,
        *,
        namespace: str,
        control_name: str,
        report_name: str,
        pod_uid: str,
        heartbeat_timeout_seconds: int,
    ) -> None:
        self._api = api
        self._namespace = namespace
        self._control_name = control_name
        self._report_name = report_name
        self._pod_uid = pod_uid
        self._heartbeat_timeout_seconds = heartbeat_timeout_seconds
        self._last_heartbeat_time = time.monotonic()
        self._last_error_time = self._last_heartbeat_time
        self._control_data: dict[str, str] = {}
        self._report_config_map: KubernetesObject | None = None
        self._write_lock = asyncio.Lock()
        self._commands: asyncio.Queue[Command | None] = asyncio.Queue()
        self._send_deadline = math.inf
        self.is_closed = False
        self.timed_out = False

    def get_time(self) -> float:
        return self._api.get_server_time()

    def close(self) -> None:
        """End the command stream. The report of an interrupted step can still be sent."""
        self._send_deadline = min(
            self._send_deadline, time.monotonic() + FINAL_REPORT_TIMEOUT_SECONDS
        )
        self.is_closed = True
        self._commands.put_nowait(None)

    async def receive_commands(self) -> AsyncIterator[Command]:
        while not self.is_closed and (command := await self._commands.get()):
            yield command

    async def watch_commands(self) -> None:
        """Queue each new command until the run ends or the operator's heartbeat times out."""
        try:
            while not self.is_closed:
                try:
                    if not await self._watch_control_config_map():
                        return
                    self._check_heartbeat()
                except ApiError as error:
                    await self._handle_api_error(error)
        finally:
            self.close()

    async def _watch_control_config_map(self) -> bool:
        """Run one watch request, and return whether the run continues."""
        timeout_seconds = min(self._heartbeat_timeout_seconds // 2, MAX_WATCH_SECONDS)
        selector = f"metadata.name={self._control_name}"
        events = self._api.watch("ConfigMap", self._namespace, timeout_seconds, selector)
        config_map_exists = False
        async for event_type, config_map in events:
            if event_type == "DELETED":
                return False
            config_map_exists = True
            data = config_map["data"]
            if data[HEARTBEAT_KEY] != self._control_data.get(HEARTBEAT_KEY):
                self._last_heartbeat_time = time.monotonic()
            if data[COMMAND_KEY] != self._control_data.get(COMMAND_KEY):
                command = Command.model_validate_json(data[COMMAND_KEY], extra="ignore")
                self._commands.put_nowait(command)
                if command.action == Action.SHUTDOWN:
                    return False
            self._control_data = data
        return (
            config_map_exists or await self.read_object("ConfigMap", self._control_name) is not None
        )

    def _check_heartbeat(self) -> None:
        timeout_seconds = self._heartbeat_timeout_seconds
        deadline = max(self._last_heartbeat_time, self._last_error_time) + timeout_seconds
        outage_deadline = self._last_heartbeat_time + OUTAGE_TIMEOUT_FACTOR * timeout_seconds
        if time.monotonic() > min(deadline, outage_deadline):
            self.timed_out = True
            self.close()

    async def _handle_api_error(self, error: ApiError) -> None:
        logger.warning("Retrying a failed API server request: %s", error)
        self._last_error_time = time.monotonic()
        self._check_heartbeat()
        await asyncio.sleep(RETRY_DELAY_SECONDS)

    async def read_object(self, kind: str, name: str) -> KubernetesObject | None:
        """Get an object, with retries, because a mesh sidecar may not have set up the network."""
        while not self.is_closed:
            try:
                return await self._api.get(kind, self._namespace, name)
            except ApiError as error:
                await self._handle_api_error(error)
        return None

    async def write_config_map(self, name: str, data: dict[str, str]) -> None:
        """Set keys of an existing ConfigMap, with retries."""
        while config_map := await self.read_object("ConfigMap", name):
            try:
                await self._api.patch_config_map(config_map, data)
                return
            except ApiError as error:
                await self._handle_api_error(error)

    async def acquire_index(self) -> None:
        """Acquire the Job index. A Job can start two pods for one index, and only one may run."""
        await self._write_report_data({})

    async def send_report(self, report: WorkerReport) -> None:
        if report.metrics:
            report = report.replace(metrics=limit_metrics_size(report.metrics))
        await self._write_report_data({REPORT_KEY: report.model_dump_json(exclude_defaults=True)})

    async def _write_report_data(self, data: dict[str, str]) -> None:
        """Patch the report at a known version, so a delayed write cannot overwrite a later one."""
        async with self._write_lock:
            while time.monotonic() < self._send_deadline:
                try:
                    await self._patch_report(data)
                    return
                except ApiError as error:
                    is_deleted = error.code in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
                    if self.is_closed and is_deleted:
                        return  # The run's Role and ConfigMaps were deleted.
                    if error.code != HTTPStatus.CONFLICT:
                        await self._handle_api_error(error)

    async def _patch_report(self, data: dict[str, str]) -> None:
        report_path = build_resource_path("ConfigMap", self._namespace, self._report_name)
        config_map = self._report_config_map or await self._api.send_request("GET", report_path)
        owner_uid = config_map.get("data", {}).get(OWNER_POD_KEY, self._pod_uid)
        if owner_uid != self._pod_uid:
            raise RunError(Reason.POD_LOST, f"pod {owner_uid} already holds this instance's index")
        # If the patch fails, the version is unknown and the next attempt must read it again.
        self._report_config_map = None
        data = data | {OWNER_POD_KEY: self._pod_uid}
        self._report_config_map = await self._api.patch_config_map(config_map, data)
