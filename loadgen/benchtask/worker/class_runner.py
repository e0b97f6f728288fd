"""Runs one request class of a step in one worker."""

import contextlib
import math
from collections import deque
from time import monotonic_ns

from benchtask.apis.request_context import RequestContext
from benchtask.checks.answers import Mismatch
from benchtask.collectors.answer_checker import AnswerChecker
from benchtask.collectors.latency_aggregator import LimitCounter
from benchtask.collectors.metrics_collector import MetricsCollector
from benchtask.collectors.record_writer import RecordWriter
from benchtask.executors.base import ExecutorConfig
from benchtask.executors.factory import create_executor
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.load import get_instance_load
from benchtask.planning.plan import Step
from benchtask.transport.pool import ConnectionPool
from benchtask.worker.context import ClassContext
from benchtask.workloads.distributions import create_rng, derive_repetition_seed

MAX_UNCHECKED_REQUESTS = 1024


class ClassRunner:
    """Connects a class's executor to its connection pool, collector and record writer."""

    def __init__(
        self,
        context: ClassContext,
        step: Step,
        executor_config: ExecutorConfig,
        record_writer: RecordWriter | None,
        *,
        class_count: int,
        task_counter: LimitCounter | None,
        detects_leaks: bool,
    ) -> None:
        """`step` is the class's part of the step."""
        config = context.config
        endpoint = context.endpoints[step.target_index]
        options = endpoint.api_options
        self.name = context.task.name
        self.is_fixed = bool(context.plan.has_fixed_load)
        self._step_number = step.number
        self._target_name = endpoint.target_info.name
        self._record_writer = record_writer
        self._checker = AnswerChecker(detects_leaks=detects_leaks)
        self._unchecked_requests: deque[tuple[RequestContext, int]] = deque()
        # Continue the rotation over the target's addresses where the earlier workers end.
        first_address_index = sum(
            get_instance_load(context.plan, step.stage, index).concurrency or 1
            for index in range(config.instance_index)
        ) + executor_config.shard.worker.count_earlier_slots(executor_config.load.concurrency)
        pool_count = executor_config.shard.worker.count * class_count
        self.pool = ConnectionPool(
            endpoint.client_config, first_address_index + context.class_index, pool_count
        )
        seed = derive_repetition_seed(config.seed, step.repetition)
        arrival_rng = create_rng(
            "arrivals", seed, step.point_index, step.stage_index, config.instance_index
        )
        self.executor = create_executor(
            executor_config,
            self.pool,
            self._record_request,
            arrival_rng,
            class_phase=context.class_index / class_count,
        )
        self.collector = MetricsCollector(
            context.plan,
            context.task.tokenizer,
            self.executor.state,
            forces_output_length=bool(options.extra_body.get("ignore_eos", options.ignore_eos)),
            template_tokens=endpoint.text_generator.template_token_count,
            task_counter=task_counter,
        )

    async def prepare_load(self) -> None:
        """Encode the first requests and open their connections."""
        self.executor.prefetch_requests()
        # A connection that fails here fails again for a request, where the failure is counted.
        with contextlib.suppress(OSError):
            connect_times_ns = await self.pool.open_connections(self.executor.get_prefetch_count())
            self.collector.add_connect_times(connect_times_ns)

    def build_metrics(self, start_time: float, *, is_final: bool) -> StepMetrics:
        metrics = self.collector.build_metrics(
            monotonic_ns(), start_time=start_time, is_final=is_final
        )
        return metrics.replace(correctness=self._checker.build_metrics())

    def check_responses(self, deadline_ns: float = math.inf) -> None:
        """Check the queued responses until `deadline_ns`, outside the request callbacks."""
        while self._unchecked_requests and monotonic_ns() < deadline_ns:
            self._check_next_response()

    def _check_next_response(self) -> None:
        context, output_tokens = self._unchecked_requests.popleft()
        mismatch = self._checker.check_request(context)
        self.collector.add_checked_request(context, is_correct=mismatch is None)
        self._write_record(context, output_tokens, mismatch)

    def _record_request(self, context: RequestContext) -> None:
        output_tokens = self.collector.add_request(context)
        if not self._checker.needs_check(context):
            self._write_record(context, output_tokens, mismatch=None)
            return
        self._unchecked_requests.append((context, output_tokens))
        if len(self._unchecked_requests) > MAX_UNCHECKED_REQUESTS:
            self._check_next_response()

    def _write_record(
        self, context: RequestContext, output_tokens: int, mismatch: Mismatch | None
    ) -> None:
        if self._record_writer and context.is_measured:
            self._record_writer.write_record(
                context,
                output_tokens,
                self._step_number,
                self._target_name,
                self.executor.state.start_ns,
                class_name=self.name,
                mismatch=mismatch,
            )
