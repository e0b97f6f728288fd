"""Relays commands and reports between a run's ConfigMaps and the pod's instance process."""

import asyncio
import logging
import os
import signal
import time
from multiprocessing.connection import Connection

from benchtask.coordinator.messages import Action, Command, WorkerConfig, WorkerReport, WorkerState
from benchtask.errors import Reason, RunError
from benchtask.results.status import StatusReason
from benchtask.spec.credentials import redact_secrets
from benchtask.spec.manifest import parse_spec
from benchtask.spec.redaction import register_withheld_values
from benchtask.spec.source import PVC_MOUNT_ROOT
from benchtask.spec.task import KIND
from benchtask.worker.channel import SocketChannel
from benchtask.worker.processes import ChildProcess
from benchtask_operator.instance import logs
from benchtask_operator.instance.channel import ConfigMapChannel
from benchtask_operator.instance.storage import InstanceStorage
from benchtask_operator.kube.client import KubernetesClient
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import names, runs
from benchtask_operator.protocol.control_state import HEARTBEAT_TIMEOUT_EXIT_CODE, ControlState

_PHASE_BY_ACTION = {
    Action.PREPARE: "Loading the files and checking the targets",
    Action.SETUP_STEP: "Setting up",
    Action.RUN: "Sending load",
    Action.STOP: "Waiting for the requests in flight",
    Action.ABORT: "Aborting",
    Action.SHUTDOWN: "Shutting down",
}
logger = logging.getLogger(__name__)


async def relay_run(
    instance: ChildProcess,
    config_sender: Connection,
    storage: InstanceStorage,
    *,
    namespace: str,
    task_name: str,
    run_id: str,
    heartbeat_timeout_seconds: int,
) -> int:
    """Configure `instance`, relay its messages until it exits, and return the pod's exit code."""
    index = int(os.environ["JOB_COMPLETION_INDEX"])
    task_reference = {"metadata": {"name": task_name}}
    control_name = names.get_control_name(task_reference, run_id)
    async with KubernetesClient.in_cluster() as api:
        channel = ConfigMapChannel(
            api,
            namespace=namespace,
            control_name=control_name,
            report_name=names.get_report_name(task_reference, run_id, index),
            pod_uid=os.environ["POD_UID"],
            heartbeat_timeout_seconds=heartbeat_timeout_seconds,
        )
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, channel.close)
        task = await channel.read_object(KIND, task_name)
        control_config_map = await channel.read_object("ConfigMap", control_name)
        if task and control_config_map:
            config = _build_worker_config(
                task, ControlState.from_config_map(control_config_map), run_id, index
            )
            register_withheld_values(config.spec)
            await channel.acquire_index()
            try:
                if index == 0:
                    baseline_name = names.get_baseline_name(task, run_id)
                    await storage.prepare_run(config.spec, channel, baseline_name)
            except RunError as error:
                await _report_failure(channel, run_id, error)
                return 0
            records_directory = storage.select_records_directory(config.records_directory, index)
            config_sender.send(config.replace(records_directory=records_directory))
            watch_task = asyncio.create_task(channel.watch_commands())
            await _relay_messages(channel, instance, run_id)
            if watch_task.done():
                watch_task.result()
            watch_task.cancel()
    return HEARTBEAT_TIMEOUT_EXIT_CODE if channel.timed_out else 0


async def _report_failure(channel: ConfigMapChannel, run_id: str, error: RunError) -> None:
    """Report `error` as the instance would, and wait for the end of the run."""
    failure = StatusReason(reason=error.reason, message=redact_secrets(str(error)))
    report = WorkerReport(run=run_id, state=WorkerState.FAILED, failure=failure)
    _log_report(report)
    await channel.send_report(report)
    await channel.watch_commands()


async def _relay_messages(channel: ConfigMapChannel, instance: ChildProcess, run_id: str) -> None:
    """Raises RunError if `instance` exits before its commands end."""
    instance_channel = await SocketChannel.open(instance.control_socket)
    reports: asyncio.Queue[WorkerReport] = asyncio.Queue(maxsize=1)

    async def forward_commands() -> None:
        async for command in channel.receive_commands():
            _log_command(command)
            if command.run != run_id or command.action == Action.SHUTDOWN:
                break
            instance_channel.send_message(command)
        instance_channel.send_eof()

    async def queue_latest_report() -> None:
        try:
            async for report in instance_channel.receive_messages(WorkerReport):
                if reports.full():
                    reports.get_nowait()
                reports.put_nowait(report)
        finally:
            reports.shutdown()

    command_task = asyncio.create_task(forward_commands())
    report_task = asyncio.create_task(queue_latest_report())
    try:
        while True:
            report = await reports.get()
            _log_report(report)
            await channel.send_report(_shift_start_times(report, channel.get_time() - time.time()))
    except asyncio.QueueShutDown:
        await report_task
        if not command_task.done():
            message = f"the instance process {instance.describe_exit()}"
            raise RunError(Reason.INSTANCE_CRASHED, message) from None
    finally:
        await instance_channel.close()


def _log_command(command: Command) -> None:
    prefix = f"Step {command.step.number}: " if command.step else ""
    logger.info("%s%s", prefix, _PHASE_BY_ACTION[command.action])


def _log_report(report: WorkerReport) -> None:
    if report.failure:
        logs.log_lines(f"{report.failure.reason}: {report.failure.message}")
    elif report.state == WorkerState.READY:
        logger.info("Ready")
    elif report.state == WorkerState.DONE and (metrics := report.metrics):
        logger.info(
            "Step %s: Done. %d requests succeeded, and %d failed",
            report.step_number,
            metrics.succeeded_count,
            metrics.failed_count,
        )


def _shift_start_times(report: WorkerReport, offset_seconds: float) -> WorkerReport:
    """Convert the start times in `report` from the node's clock to that of the API server."""
    metrics = report.metrics
    if metrics is None or metrics.earliest_start is None or metrics.latest_start is None:
        return report
    shifted_metrics = metrics.replace(
        earliest_start=metrics.earliest_start + offset_seconds,
        latest_start=metrics.latest_start + offset_seconds,
    )
    return report.replace(metrics=shifted_metrics)


def _build_worker_config(
    task: KubernetesObject, control_state: ControlState, run_id: str, index: int
) -> WorkerConfig:
    spec = parse_spec(task["spec"])
    if not runs.matches_spec(run_id, task, spec):
        raise RunError(Reason.POD_LOST, "the task's spec changed while this pod was starting")
    records_directory = None
    if spec.records:
        relative_directory = names.get_records_directory(task, run_id, spec.records)
        records_directory = f"{PVC_MOUNT_ROOT}/{spec.records.claim_name}/{relative_directory}"
    return WorkerConfig(
        run=run_id,
        instance_index=index,
        seed=control_state.state.seed,
        spec=spec,
        endpoints=control_state.addresses,
        records_directory=records_directory,
    )
