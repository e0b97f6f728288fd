"""The command loop that an instance and each of its workers run after the preflight."""

import asyncio
import contextlib
import time
from abc import ABC, abstractmethod
from typing import Protocol

from benchtask.collectors.record_writer import RecordWriter
from benchtask.coordinator.messages import Action, Command, WorkerReport, WorkerState
from benchtask.errors import RunError
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Step
from benchtask.planning.shard import WorkerShare
from benchtask.results.status import StatusReason
from benchtask.worker.channel import SocketChannel
from benchtask.worker.context import WorkerContext, open_record_writer
from benchtask.worker.failures import convert_errors
from benchtask.worker.step_runner import StepRunner, create_step_runner


class Runner(Protocol):
    """Applies the load of one step, in this process or in a pool of workers."""

    async def prepare_load(self) -> None: ...

    async def run(self) -> None: ...

    def build_metrics(self, start_time: float) -> StepMetrics: ...

    async def build_progress_metrics(self, start_time: float) -> StepMetrics: ...

    def stop(self) -> None: ...

    def abort(self) -> None: ...

    def close(self) -> None: ...


class CommandLoop[CommandT: Command](ABC):
    """Runs the steps that the parent process commands, and reports their state and metrics."""

    def __init__(
        self, context: WorkerContext, channel: SocketChannel, report_interval_seconds: float
    ) -> None:
        self._context = context
        self._channel = channel
        self._report_interval_seconds = report_interval_seconds
        self._record_writer: RecordWriter | None = None
        self._current_task: asyncio.Task[None] | None = None
        self._step_number = 0
        self._active_runner: Runner | None = None
        self._start_event = asyncio.Event()
        self._action = Action.SETUP_STEP
        self._unreported_metrics: StepMetrics | None = None
        """The metrics of a step that has started, until its final report is sent."""

    @abstractmethod
    async def _run_step(self, step: Step, command: CommandT) -> StepMetrics:
        """Create the runner of `step`, pass it to `_send_load`, and return the final metrics."""

    async def serve_commands(self, command_type: type[CommandT]) -> None:
        """Execute commands until a shutdown command arrives or the channel ends.

        Failures are reported through the channel, and not raised.
        """
        try:
            async for command in self._channel.receive_messages(command_type):
                if command.run != self._context.config.run or command.action == Action.SHUTDOWN:
                    break
                await self._handle_command(command)
        finally:
            await self._cancel_current_task()
            if self._unreported_metrics:  # The process was terminated during a step.
                metrics = self._unreported_metrics + StepMetrics(interrupted_count=1)
                self._send_report(WorkerState.DONE, metrics=metrics)
            if self._record_writer:
                self._record_writer.flush()

    async def _handle_command(self, command: CommandT) -> None:
        """Apply `command`. A repeated command never runs a step twice."""
        step = command.step
        if step is None or step.number > self._step_number:
            await self._cancel_current_task()
            self._unreported_metrics = None
        if step is None:
            return
        if step.number > self._step_number:
            self._step_number = step.number
            self._start_event = asyncio.Event()
            self._action = Action.SETUP_STEP
            self._current_task = asyncio.create_task(self._run_and_report_step(step, command))
        starts_step = command.action in (Action.RUN, Action.STOP, Action.ABORT)
        if starts_step and step.number == self._step_number:
            self._action = command.action
            self._start_event.set()
            self._apply_action()

    def _apply_action(self) -> None:
        if self._active_runner and self._action == Action.STOP:
            self._active_runner.stop()
        elif self._active_runner and self._action == Action.ABORT:
            self._active_runner.abort()

    async def _cancel_current_task(self) -> None:
        if self._current_task:
            self._current_task.cancel()
            await asyncio.wait([self._current_task])

    async def _run_and_report_step(self, step: Step, command: CommandT) -> None:
        try:
            with convert_errors():
                metrics = await self._run_step(step, command)
        except RunError as error:
            failure = StatusReason(reason=error.reason, message=str(error))
            self._send_report(WorkerState.FAILED, metrics=self._unreported_metrics, failure=failure)
        else:
            self._send_report(WorkerState.DONE, metrics=metrics)
        self._unreported_metrics = None

    def _send_report(
        self,
        state: WorkerState,
        *,
        metrics: StepMetrics | None = None,
        failure: StatusReason | None = None,
    ) -> None:
        report = WorkerReport(
            run=self._context.config.run,
            state=state,
            step_number=self._step_number,
            metrics=metrics,
            failure=failure,
        )
        self._channel.send_message(report)

    async def _create_step_runner(self, step: Step, share: WorkerShare) -> StepRunner:
        """Return a runner that applies `share` of the instance's load in this process."""
        context = self._context
        self._record_writer = self._record_writer or open_record_writer(context.config, share.index)
        return await create_step_runner(context, step, share, self._record_writer)

    async def _wait_for_start(self) -> None:
        self._send_report(WorkerState.STEP_READY)
        await self._start_event.wait()

    async def _send_load(self, runner: Runner) -> StepMetrics:
        """Prepare `runner`, run it once the step is started, and close it."""
        with contextlib.closing(runner):
            await runner.prepare_load()
            await self._wait_for_start()
            start_time = time.time()
            self._active_runner = runner
            self._apply_action()
            progress_task = asyncio.create_task(self._report_progress(runner, start_time))
            try:
                await runner.run()
            finally:
                self._active_runner = None
                progress_task.cancel()
                self._unreported_metrics = runner.build_metrics(start_time)
        return self._unreported_metrics

    async def _report_progress(self, runner: Runner, start_time: float) -> None:
        while True:
            await asyncio.sleep(self._report_interval_seconds)
            metrics = await runner.build_progress_metrics(start_time)
            self._send_report(WorkerState.RUNNING, metrics=metrics)
