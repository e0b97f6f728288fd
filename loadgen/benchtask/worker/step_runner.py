"""Runs one step in one worker. All setup happens first, so that the start only has to send."""

import asyncio
import gc
import itertools
from collections import deque
from collections.abc import Iterator
from time import monotonic_ns

from benchtask.collectors.latency_aggregator import LimitCounter
from benchtask.collectors.process_monitor import ProcessMonitor
from benchtask.collectors.recent_window import RecentWindow
from benchtask.collectors.record_writer import RecordWriter
from benchtask.executors.batching import BatchingPolicy
from benchtask.executors.file_limits import expand_file_table
from benchtask.executors.timers import TIMER_RESOLUTION_SECONDS, to_nanoseconds
from benchtask.metrics.step_metrics import TICK_INTERVAL_NS, StepMetrics
from benchtask.planning.load import get_replay_seconds
from benchtask.planning.mix import has_known_end, list_class_steps
from benchtask.planning.plan import Plan, Step
from benchtask.planning.shard import WorkerShare
from benchtask.worker.class_runner import ClassRunner
from benchtask.worker.context import WorkerContext
from benchtask.worker.step_requests import StepRequests

PREFETCH_BUDGET_NS = 400_000  # No response is read while a tick encodes requests.
CHECK_BUDGET_NS = 400_000


class StepRunner:
    """Runs a step's request classes together. They share the ticks and the process monitor."""

    def __init__(
        self,
        plan: Plan,
        step: Step,
        class_runners: list[ClassRunner],
        record_writer: RecordWriter | None,
        task_counter: LimitCounter | None,
    ) -> None:
        """In a mix, `task_counter` counts the requests of all classes for the task's SLO."""
        self._task_counter = task_counter
        self._has_known_end = has_known_end(step.stage)
        # One worker's part of a trace can end before the whole trace does.
        self._min_sending_ns = to_nanoseconds(get_replay_seconds(plan, step.stage))
        self._class_runners = deque(class_runners)
        self._record_writer = record_writer
        self._recent_window = RecentWindow()
        self._process_monitor: ProcessMonitor | None = None

    async def prepare_load(self) -> None:
        expand_file_table()
        for runner in self._class_runners:
            await runner.prepare_load()
        gc.collect()

    async def run(self) -> None:
        self._process_monitor = ProcessMonitor()
        try:
            async with asyncio.TaskGroup() as tasks:
                executor_tasks = [
                    tasks.create_task(runner.executor.run()) for runner in self._class_runners
                ]
                tick_task = tasks.create_task(self._run_ticks(self._process_monitor))
                await asyncio.wait(executor_tasks)
                tick_task.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        for runner in self._class_runners:
            runner.check_responses()
        if self._record_writer:
            self._record_writer.flush()

    def build_metrics(self, start_time: float) -> StepMetrics:
        """Return the metrics so far. `start_time` is the step's start on the shared clock."""
        *_, total = self._accumulate_classes(start_time, is_final=True)
        return self._add_worker_metrics(total)

    async def build_progress_metrics(self, start_time: float) -> StepMetrics:
        """Like `build_metrics`, with recent metrics. Responses are read between the classes."""
        runners = self._class_runners
        in_flight = [context for runner in runners for context in runner.executor.in_flight]
        elapsed_ns = monotonic_ns() - min(runner.executor.state.start_ns for runner in runners)
        totals = []
        for total in self._accumulate_classes(start_time, is_final=False):
            totals.append(total)
            await asyncio.sleep(TIMER_RESOLUTION_SECONDS)
        recent = self._recent_window.advance_window(totals[-1], in_flight, elapsed_ns)
        return self._add_worker_metrics(totals[-1]).replace(recent=recent)

    def _accumulate_classes(self, start_time: float, *, is_final: bool) -> Iterator[StepMetrics]:
        """Build the metrics of one class at a time, and yield the sum so far."""
        return itertools.accumulate(
            StepMetrics.from_classes(
                {runner.name: runner.build_metrics(start_time, is_final=is_final)}
            )
            for runner in list(self._class_runners)
        )

    def _add_worker_metrics(self, metrics: StepMetrics) -> StepMetrics:
        if self._task_counter:
            metrics = self._task_counter.apply_counts(metrics)
        # A worker with no load ends at once, and would report 100% CPU use for that instant.
        if self._process_monitor and metrics.sent_count:
            return metrics.replace_process_metrics(self._process_monitor.build_metrics())
        return metrics

    def stop(self) -> None:
        for runner in self._class_runners:
            runner.executor.stop()

    def abort(self) -> None:
        for runner in self._class_runners:
            runner.executor.abort()

    def close(self) -> None:
        for runner in self._class_runners:
            runner.pool.close()

    async def _run_ticks(self, process_monitor: ProcessMonitor) -> None:
        """Measure event loop lag, and do the work that is kept out of the request callbacks."""
        runners = self._class_runners
        while True:
            scheduled_ns = monotonic_ns() + TICK_INTERVAL_NS
            await asyncio.sleep(TICK_INTERVAL_NS / 1e9)
            lag_ns = monotonic_ns() - scheduled_ns
            process_monitor.record_tick(lag_ns)
            self._stop_dependent_classes()
            runners.rotate()  # The classes take turns to be first in a tick's budgets.
            for runner in runners:
                if runner.collector.has_pending_batch:
                    runner.collector.aggregate_next_batch()
                    break
            await asyncio.sleep(0)
            prefetch_deadline_ns = monotonic_ns() + PREFETCH_BUDGET_NS
            for runner in runners:
                runner.executor.prefetch_requests(prefetch_deadline_ns)
            await asyncio.sleep(0)
            check_deadline_ns = monotonic_ns() + CHECK_BUDGET_NS
            for runner in runners:
                runner.check_responses(check_deadline_ns)
            if self._record_writer:
                self._record_writer.flush()

    def _stop_dependent_classes(self) -> None:
        """Stop the fixed classes once the weighted ones have stopped, and all after an outage."""
        runners = self._class_runners
        if any(runner.executor.state.is_circuit_open for runner in runners):
            self.stop()
        elif not self._has_known_end:
            states = [runner.executor.state for runner in runners if not runner.is_fixed]
            end_ns = max(
                max(state.stop_ns, state.start_ns + self._min_sending_ns) for state in states
            )
            if end_ns <= monotonic_ns():
                for runner in runners:
                    if runner.is_fixed:
                        runner.executor.stop()


async def create_step_runner(
    context: WorkerContext, step: Step, share: WorkerShare, record_writer: RecordWriter | None
) -> StepRunner:
    """Return a runner for the classes in which the worker of `share` takes part."""
    batching_policy = BatchingPolicy()
    task_counter = LimitCounter(context.plan.slo) if context.plan.classes else None
    has_canary = any(entry.task.spec.workload.canary for entry in context.classes)
    class_runners = []
    class_steps = list_class_steps(context.plan, step)
    for class_context, class_step in zip(context.classes, class_steps, strict=True):
        class_shares = context.divide_class_step(class_step, share.count)
        if share.index >= len(class_shares):
            continue
        requests = StepRequests(
            class_context,
            class_step.step,
            class_shares[share.index],
            keeps_records=bool(record_writer),
            detects_leaks=has_canary,
        )
        limits_itl = context.plan.slo.itl or class_step.plan.slo.itl
        executor_config = await requests.prepare_executor_config(
            None if limits_itl else batching_policy
        )
        class_runners.append(
            ClassRunner(
                class_context,
                class_step.step,
                executor_config,
                record_writer,
                class_count=context.plan.class_count,
                task_counter=task_counter,
                detects_leaks=has_canary,
            )
        )
    return StepRunner(context.plan, step, class_runners, record_writer, task_counter)
