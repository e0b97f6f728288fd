"""The program of a worker process in an instance that has several."""

import asyncio
import socket
from time import monotonic_ns
from typing import override

import uvloop

from benchtask.coordinator.messages import Command
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Step
from benchtask.planning.shard import WorkerShare
from benchtask.worker.channel import SocketChannel
from benchtask.worker.command_loop import CommandLoop
from benchtask.worker.context import WorkerContext

REPORT_INTERVAL_SECONDS = 1.0  # This is shorter than the interval of the instance's reports.
TIMER_MARGIN_NS = 2_000_000  # A timer can be this late, so the rest of a wait is polled.


class WorkerCommand(Command):
    """An instance's command to one of its workers. Without a step, the worker becomes idle."""

    share: WorkerShare
    start_ns: int = 0
    """The time on the monotonic clock at which all workers start, so their arrivals interleave."""


def run_pooled_worker(context: WorkerContext, control_socket: socket.socket) -> None:
    async def serve_instance() -> None:
        channel = await SocketChannel.open(control_socket)
        await _WorkerLoop(context, channel, REPORT_INTERVAL_SECONDS).serve_commands(WorkerCommand)
        await channel.close()

    uvloop.run(serve_instance())


class _WorkerLoop(CommandLoop[WorkerCommand]):
    _start_ns = 0

    @override
    async def _handle_command(self, command: WorkerCommand) -> None:
        self._start_ns = command.start_ns
        await super()._handle_command(command)

    @override
    async def _run_step(self, step: Step, command: WorkerCommand) -> StepMetrics:
        return await self._send_load(await self._create_step_runner(step, command.share))

    @override
    async def _wait_for_start(self) -> None:
        await super()._wait_for_start()
        while (remaining_ns := self._start_ns - monotonic_ns()) > 0:
            await asyncio.sleep(max(remaining_ns - TIMER_MARGIN_NS, 0) / 1e9)
