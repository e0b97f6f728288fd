"""Runs an instance's steps in its worker processes, and merges their reports."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from time import monotonic_ns

from benchtask.coordinator.messages import Action, WorkerConfig, WorkerReport, WorkerState
from benchtask.errors import Reason, RunError
from benchtask.metrics.step_metrics import StepMetrics, merge_step_metrics
from benchtask.planning.plan import Step
from benchtask.planning.shard import WorkerShare
from benchtask.results.status import StatusReason
from benchtask.worker.channel import SocketChannel
from benchtask.worker.pooled_worker import WorkerCommand
from benchtask.worker.processes import ChildProcess

START_DELAY_NS = 20_000_000  # All workers receive the start command within this time.
ABORT_TIMEOUT_SECONDS = 3  # This is shorter than the time that an instance has to exit.


class WorkerPool:
    """The channels to an instance's workers, and the latest state of each worker."""

    def __init__(self, config: WorkerConfig, workers: Sequence[ChildProcess]) -> None:
        self.config = config
        self.workers = workers
        self.channels: list[SocketChannel] = []
        self.reports: dict[int, WorkerReport] = {}
        self.exit_failures: dict[int, StatusReason] = {}
        self._state_changed = asyncio.Event()
        self._reader_tasks: list[asyncio.Task[None]] = []

    async def connect(self) -> None:
        for index, worker in enumerate(self.workers):
            self.channels.append(await SocketChannel.open(worker.control_socket))
            self._reader_tasks.append(asyncio.create_task(self._read_reports(index)))

    async def close(self) -> None:
        for task in self._reader_tasks:
            task.cancel()
        for channel in self.channels:
            await channel.close()

    async def wait_until(self, condition: Callable[[], object]) -> None:
        """Wait until `condition`, which depends on the state of the workers, is true."""
        while not condition():
            self._state_changed.clear()
            await self._state_changed.wait()

    async def _read_reports(self, index: int) -> None:
        async for report in self.channels[index].receive_messages(WorkerReport):
            self.reports[index] = report
            self._state_changed.set()
        description = self.workers[index].describe_exit()
        message = f"Worker {index} of instance {self.config.instance_index} {description}"
        self.exit_failures[index] = StatusReason(reason=Reason.INSTANCE_LOST, message=message)
        self._state_changed.set()


class PoolRunner:
    """Runs one step in the workers that have one of `shares`. The other workers stay idle."""

    def __init__(self, pool: WorkerPool, step: Step, shares: Sequence[WorkerShare]) -> None:
        self._pool = pool
        self._step = step
        self._shares = shares
        self._action = Action.SETUP_STEP

    async def prepare_load(self) -> None:
        self._send_action(Action.SETUP_STEP)
        await self._pool.wait_until(
            lambda: self._find_failure() or len(self._list_reports()) == len(self._shares)
        )
        self._raise_failure()

    async def run(self) -> None:
        """Return when all workers are done. If one fails, abort the others and raise RunError."""
        try:
            self._raise_failure()
            if self._action == Action.SETUP_STEP:
                self._send_action(Action.RUN, start_ns=monotonic_ns() + START_DELAY_NS)
            await self._pool.wait_until(lambda: self._has_ended() or self._is_circuit_open())
            self.stop()
            await self._pool.wait_until(self._has_ended)
            self._raise_failure()
        except BaseException:
            self.abort()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(ABORT_TIMEOUT_SECONDS):
                    await self._pool.wait_until(self._are_all_finished)
            raise

    def build_metrics(self, _start_time: float) -> StepMetrics:
        """Merge the latest metrics of the workers, each of which records its own start time."""
        reports = self._list_reports()
        return merge_step_metrics(report.metrics for report in reports if report.metrics)

    async def build_progress_metrics(self, start_time: float) -> StepMetrics:
        return self.build_metrics(start_time)

    def stop(self) -> None:
        if self._action != Action.ABORT:
            self._send_action(Action.STOP)

    def abort(self) -> None:
        self._send_action(Action.ABORT)

    def close(self) -> None:
        """Make the workers idle, which cancels a setup that is still in progress."""
        self._send_action(Action.PREPARE)

    def _send_action(self, action: Action, start_ns: int = 0) -> None:
        self._action = action
        for share in self._shares:
            command = WorkerCommand(
                run=self._pool.config.run,
                action=action,
                step=None if action == Action.PREPARE else self._step,
                share=share,
                start_ns=start_ns,
            )
            self._pool.channels[share.index].send_message(command)

    def _get_report(self, share: WorkerShare) -> WorkerReport | None:
        report = self._pool.reports.get(share.index)
        return report if report and report.step_number == self._step.number else None

    def _list_reports(self) -> list[WorkerReport]:
        return [report for share in self._shares if (report := self._get_report(share))]

    def _is_done(self, share: WorkerShare) -> bool:
        report = self._get_report(share)
        return report is not None and report.state == WorkerState.DONE

    def _get_failure(self, share: WorkerShare) -> StatusReason | None:
        """A worker that exits after it is done fails only the next step that needs it."""
        report = self._get_report(share)
        if report and report.failure:
            return report.failure
        return None if self._is_done(share) else self._pool.exit_failures.get(share.index)

    def _find_failure(self) -> StatusReason | None:
        return next(filter(None, map(self._get_failure, self._shares)), None)

    def _raise_failure(self) -> None:
        if failure := self._find_failure():
            raise RunError(failure.reason, failure.message)

    def _are_all_finished(self) -> bool:
        return all(self._is_done(share) or self._get_failure(share) for share in self._shares)

    def _has_ended(self) -> bool:
        return self._find_failure() is not None or self._are_all_finished()

    def _is_circuit_open(self) -> bool:
        return any(
            report.metrics and report.metrics.aborted_worker_count
            for report in self._list_reports()
        )
