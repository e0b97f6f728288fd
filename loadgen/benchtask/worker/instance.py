"""The program of an instance, which is the same in a pod and in a local run.

An instance loads the task and runs the preflight once. It then sends the load itself or, if it
needs several workers, forks them and merges their reports.
"""

import asyncio
import functools
import gc
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import override

import uvloop

from benchtask.coordinator.messages import Action, Command, WorkerConfig, WorkerReport, WorkerState
from benchtask.errors import Reason, RunError
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.mix import has_known_end, list_class_steps
from benchtask.planning.plan import Step
from benchtask.planning.shard import SINGLE_WORKER, WorkerShare
from benchtask.planning.workers import estimate_worker_count
from benchtask.results.status import StatusReason
from benchtask.spec.redaction import register_withheld_values
from benchtask.worker.channel import SocketChannel
from benchtask.worker.command_loop import CommandLoop
from benchtask.worker.context import WorkerContext, open_record_writer, prepare_worker
from benchtask.worker.failures import convert_errors
from benchtask.worker.pool import PoolRunner, WorkerPool
from benchtask.worker.pooled_worker import run_pooled_worker
from benchtask.worker.processes import ChildProcess, start_processes, stop_processes
from benchtask.worker.server_monitor import ServerMonitor
from benchtask.worker.step_requests import StepRequests

MIN_REPORT_INTERVAL_SECONDS = 2.0
MAX_REPORTS_PER_SECOND = 10  # The limit applies to all instances together.
GC_ALLOCATION_THRESHOLD = 200_000


def run_instance(config: WorkerConfig, control_socket: socket.socket) -> None:
    """Execute the commands on `control_socket`, as the program of a child process.

    An event loop is closed only before a fork, because closing waits for its threads, and a
    cancelled one may still be reading a file.
    """
    register_withheld_values(config.spec)
    with tempfile.TemporaryDirectory(prefix="benchtask-", ignore_cleanup_errors=True) as directory:
        runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        context = runner.run(_prepare_until_shutdown(config, control_socket, Path(directory)))
        if context is None:
            return
        # Garbage collection would block socket reads, and sending load creates no reference cycles.
        gc.freeze()
        gc.set_threshold(GC_ALLOCATION_THRESHOLD)
        workers: list[ChildProcess] = []
        if context.worker_count > 1:
            runner.close()
            programs = [functools.partial(run_pooled_worker, context)] * context.worker_count
            workers = start_processes(programs, parent_handles=[control_socket])
            runner = asyncio.Runner(loop_factory=uvloop.new_event_loop)
        try:
            runner.run(_serve_coordinator(context, control_socket, workers))
        finally:
            stop_processes(workers)


async def _prepare_until_shutdown(
    config: WorkerConfig, control_socket: socket.socket, directory: Path
) -> WorkerContext | None:
    """Return the prepared context, or None if the run ends first. A failure is reported."""
    channel = await SocketChannel.open(control_socket.dup())
    commands = channel.receive_messages(Command)

    async def wait_for_shutdown() -> None:
        async for command in commands:
            if command.action == Action.SHUTDOWN:
                return

    try:
        first_command = await anext(commands, None)
        if first_command is None or first_command.action == Action.SHUTDOWN:
            return None
        shutdown_task = asyncio.create_task(wait_for_shutdown())
        prepare_task = asyncio.create_task(
            _prepare_instance(config, first_command, channel, directory)
        )
        await asyncio.wait([shutdown_task, prepare_task], return_when=asyncio.FIRST_COMPLETED)
        if not shutdown_task.done() and (context := prepare_task.result()):
            shutdown_task.cancel()
            return context
        await shutdown_task
        prepare_task.cancel()
        await asyncio.wait([prepare_task])
        return None
    finally:
        await channel.close()


async def _prepare_instance(
    config: WorkerConfig, first_command: Command, channel: SocketChannel, directory: Path
) -> WorkerContext | None:
    try:
        with convert_errors():
            if first_command.step:
                raise RunError(
                    Reason.INSTANCE_LOST,
                    f"Instance {config.instance_index} started during step "
                    f"{first_command.step.number}, after the run's preflight",
                )
            open_record_writer(config, worker_index=0)  # Fail early if it is not writable.
            return await prepare_worker(config, directory)
    except RunError as error:
        failure = StatusReason(reason=error.reason, message=str(error))
        report = WorkerReport(run=config.run, state=WorkerState.FAILED, failure=failure)
        channel.send_message(report)
        return None


async def _serve_coordinator(
    context: WorkerContext, control_socket: socket.socket, workers: Sequence[ChildProcess]
) -> None:
    channel = await SocketChannel.open(control_socket)
    pool = WorkerPool(context.config, workers)
    server_monitor = ServerMonitor(context)
    await pool.connect()
    channel.send_message(
        WorkerReport(run=context.config.run, state=WorkerState.READY, plan=context.plan)
    )
    try:
        await _InstanceLoop(context, channel, pool, server_monitor).serve_commands(Command)
    finally:
        await server_monitor.close()
        await pool.close()
        await channel.close()


class _InstanceLoop(CommandLoop[Command]):
    """Adds the work that is done once for each instance: pauses, the warm-up and scraping."""

    def __init__(
        self,
        context: WorkerContext,
        channel: SocketChannel,
        pool: WorkerPool,
        server_monitor: ServerMonitor,
    ) -> None:
        report_interval_seconds = max(
            MIN_REPORT_INTERVAL_SECONDS, context.plan.instance_count / MAX_REPORTS_PER_SECOND
        )
        super().__init__(context, channel, report_interval_seconds)
        self._pool = pool
        self._server_monitor = server_monitor
        self._previous_step: Step | None = None

    @override
    async def _run_step(self, step: Step, command: Command) -> StepMetrics:
        await asyncio.sleep(step.pause_seconds)
        is_first_of_target = step.starts_target(self._previous_step)
        self._previous_step = step
        if is_first_of_target:
            await self._send_warmup(step)
            await self._server_monitor.select_target(step.target_index)
        self._server_monitor.select_step(step)
        if self._pool.workers:
            metrics = await self._send_load(PoolRunner(self._pool, step, self._divide_step(step)))
        else:
            metrics = await self._send_load(await self._create_step_runner(step, SINGLE_WORKER))
        was_stopped = self._action != Action.RUN
        server = await self._server_monitor.finish_step(step, metrics, was_stopped=was_stopped)
        return metrics.replace(server=server)

    @override
    async def _wait_for_start(self) -> None:
        await self._server_monitor.start_step()
        await super()._wait_for_start()

    async def _send_warmup(self, step: Step) -> None:
        class_steps = list_class_steps(self._context.plan, step)
        for context, class_step in zip(self._context.classes, class_steps, strict=True):
            requests = StepRequests(context, class_step.step, SINGLE_WORKER, keeps_records=False)
            await requests.send_warmup()

    def _divide_step(self, step: Step) -> list[WorkerShare]:
        context = self._context
        plan = context.plan
        worker_count = context.worker_count
        if context.config.spec.workers is None:
            needed_count = estimate_worker_count(plan, step, context.config.instance_index)
            worker_count = min(worker_count, needed_count)
        # A fixed class may have to end with the weighted ones, so each worker needs one of those.
        shares_by_class = [
            context.divide_class_step(class_step, worker_count)
            for class_step in list_class_steps(plan, step)
            if has_known_end(step.stage) or not class_step.plan.has_fixed_load
        ]
        return max(shares_by_class, key=len)
