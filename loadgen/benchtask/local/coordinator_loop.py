"""Runs the coordinator of a local run, whose instances are child processes."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Callable, Sequence

from benchtask.coordinator.messages import Command, WorkerConfig, WorkerReport
from benchtask.coordinator.state_machine import (
    RunState,
    advance_run,
    cancel_run,
    fail_run,
    start_run,
)
from benchtask.coordinator.status import build_status
from benchtask.errors import Reason
from benchtask.local.signals import set_interrupt_handler
from benchtask.planning.completed_step import CompletedStep
from benchtask.results.status import Status, StatusReason
from benchtask.worker.channel import SocketChannel
from benchtask.worker.instance import run_instance
from benchtask.worker.processes import (
    EXIT_TIMEOUT_SECONDS,
    ChildProcess,
    start_processes,
    stop_processes,
)

type StatusCallback = Callable[[Status, Sequence[CompletedStep]], None]


def run_coordinator(config: WorkerConfig, on_status: StatusCallback) -> None:
    """Run to completion, and call `on_status` for each new status, including the final one.

    This replaces the interrupt handlers, so call it inside `restore_signal_handlers`.
    """
    instances = start_processes(
        functools.partial(run_instance, config.replace(instance_index=index))
        for index in range(config.spec.parallel_instances)
    )
    try:
        asyncio.run(_LocalCoordinator(config, instances).run(on_status))
    finally:
        stop_processes(instances)


class _LocalCoordinator:
    def __init__(self, config: WorkerConfig, instances: list[ChildProcess]) -> None:
        self._instances = instances
        self._reports: list[WorkerReport | None] = [None] * len(instances)
        self._state_changed = asyncio.Event()
        self._state = start_run(
            config.run, config.seed, time.time(), config.spec.start_timeout_seconds
        )

    async def run(self, on_status: StatusCallback) -> None:
        loop = asyncio.get_running_loop()

        def schedule_cancellation() -> None:
            if not loop.is_closed():
                loop.call_soon_threadsafe(self._cancel_run)

        set_interrupt_handler(schedule_cancellation)
        channels = [await SocketChannel.open(child.control_socket) for child in self._instances]
        reader_tasks = [
            asyncio.create_task(self._read_reports(instance_index, channel))
            for instance_index, channel in enumerate(channels)
        ]
        await self._advance_run_to_completion(on_status, channels)
        for channel in channels:
            channel.send_eof()
        await asyncio.wait(reader_tasks, timeout=EXIT_TIMEOUT_SECONDS)

    async def _advance_run_to_completion(
        self, on_status: StatusCallback, channels: list[SocketChannel]
    ) -> None:
        completed_steps: list[CompletedStep] = []
        last_command: Command | None = None
        last_status: Status | None = None
        while True:
            self._state_changed.clear()
            self._state, new_step = advance_run(
                self._state, completed_steps, self._reports, time.time()
            )
            if new_step:
                completed_steps.append(new_step)
            # Publish the status before the command. A completed step is then stored before the
            # next one starts, and rendering does not compete with the start of the load.
            status = build_status(self._state, completed_steps, self._reports)
            if status != last_status:
                last_status = status
                on_status(status, completed_steps)
            command = self._state.command
            if command != last_command:
                last_command = command
                for channel in channels:
                    channel.send_message(command)
            if self._state.end_time:
                return
            timeout_seconds = self._state.deadline - time.time()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._state_changed.wait(), timeout_seconds)

    async def _read_reports(self, instance_index: int, channel: SocketChannel) -> None:
        """Store an instance's reports until it exits, which fails a run that has not ended."""
        async for report in channel.receive_messages(WorkerReport):
            self._reports[instance_index] = report
            self._state_changed.set()
        message = f"Instance {instance_index} {self._instances[instance_index].describe_exit()}"
        failure = StatusReason(reason=Reason.INSTANCE_LOST, message=message)
        self._set_state(
            fail_run(self._state, failure, time.time(), lost_instances={instance_index})
        )

    def _cancel_run(self) -> None:
        self._set_state(cancel_run(self._state, time.time()))

    def _set_state(self, state: RunState) -> None:
        self._state = state
        self._state_changed.set()
