"""Builds step metrics from completed requests, which it aggregates in batches."""

from collections import deque

import numpy as np
from tokenizers import CompiledTokenizer

from benchtask.apis.request_context import RequestContext
from benchtask.collectors.failures import FailureAggregator
from benchtask.collectors.fidelity_aggregator import FidelityAggregator
from benchtask.collectors.latency_aggregator import LatencyAggregator, LimitCounter
from benchtask.collectors.load_aggregator import LoadAggregator
from benchtask.collectors.request_batch import RequestBatch, ResponseTimings
from benchtask.collectors.server_report_aggregator import ServerReportAggregator
from benchtask.collectors.session_aggregator import SessionAggregator
from benchtask.collectors.slo_timeline_aggregator import SloTimelineAggregator
from benchtask.collectors.steady_state import SteadyStateEstimator, SteadyThroughput
from benchtask.collectors.timeline_aggregator import TimelineAggregator
from benchtask.collectors.usage_aggregator import UsageAggregator
from benchtask.executors.state import MAX_TIME_NS, ExecutionState
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan
from benchtask.spec.latency import LatencyMetric

BATCH_SIZE = 8192  # Aggregating this many integers blocks the event loop for under a millisecond.
MAX_PENDING_BATCHES = 128


class MetricsCollector:
    """Collects the metrics of the requests of one executor."""

    def __init__(
        self,
        plan: Plan,
        tokenizer: CompiledTokenizer | None,
        state: ExecutionState,
        *,
        forces_output_length: bool = True,
        template_tokens: int = 0,
        task_counter: LimitCounter | None = None,
    ) -> None:
        """`template_tokens` is the number of tokens that the server adds to every prompt."""
        self._state = state
        self._open_batch = RequestBatch()
        self._pending_batches: deque[RequestBatch] = deque()
        self._truncated_count = 0
        self._repeated_row_count = 0
        self._disconnected_count = 0
        self._late_disconnect_count = 0
        self._failures = FailureAggregator()
        slos = [plan.slo, task_counter.slo] if task_counter else [plan.slo]
        self._slo_timeline = SloTimelineAggregator(state, slos) if any(slos) else None
        self._latencies = LatencyAggregator(plan, task_counter, self._slo_timeline)
        self._load = LoadAggregator(state)
        self._server_reports = ServerReportAggregator()
        self._fidelity = FidelityAggregator(state)
        self._sessions = SessionAggregator()
        self._steady_state = SteadyStateEstimator(state)
        self._timeline = TimelineAggregator(state)
        self._usage = UsageAggregator(tokenizer, forces_output_length, template_tokens)

    def add_request(self, context: RequestContext) -> int:
        """Add a completed request. Return its output token count, which is 0 if it failed."""
        request = context.request
        response = context.response
        output_tokens = 0
        if context.is_disconnected:
            if context.is_measured:
                self._disconnected_count += 1
                self._late_disconnect_count += not response.error_cause
        elif response.input_count and not response.error_cause:
            self._usage.add_estimated_input(context)
        elif not response.error_cause:
            output_tokens = response.output_tokens or self._usage.add_estimated_usage(context)
            is_truncated = request.output_tokens is None and response.finish_reason == "length"
            if is_truncated and context.is_measured:
                self._truncated_count += 1
        elif context.is_measured:
            self._failures.add_failure(context, response.error_cause)
        if context.is_measured:
            self._server_reports.add_response(response)
            self._fidelity.add_request(context)
            self._sessions.add_request(context)
        if request.is_repeated and context.is_measured:
            self._repeated_row_count += 1
        self._open_batch.append(context, output_tokens)
        if len(self._open_batch) > BATCH_SIZE:
            self._close_batch()
            if len(self._pending_batches) > MAX_PENDING_BATCHES:
                self.aggregate_next_batch()
        return output_tokens

    def add_checked_request(self, context: RequestContext, *, is_correct: bool) -> None:
        """Add the result of a check, which is made some time after `add_request`."""
        if self._slo_timeline:
            self._slo_timeline.add_checked_request(context, is_correct=is_correct)

    def add_connect_times(self, durations_ns: list[int]) -> None:
        """Record connections that were opened before the step, for which no request waited."""
        self._load.connect_time.add(np.array(durations_ns, np.int64))

    def _close_batch(self) -> None:
        if self._open_batch:
            self._pending_batches.append(self._open_batch)
            self._open_batch = RequestBatch()

    @property
    def has_pending_batch(self) -> bool:
        return bool(self._pending_batches)

    def aggregate_next_batch(self) -> None:
        """Aggregate one batch. Call it periodically, so that `add_request` does not have to."""
        if not self._pending_batches:
            return
        requests, token_times_ns, token_errors_ns = self._pending_batches.popleft().to_arrays()
        responses = requests.select(requests.chunk_count > 0)
        measured_responses = responses.select(responses.is_measured > 0)
        timings = ResponseTimings(responses, token_times_ns, token_errors_ns)
        self._load.add_requests(requests)
        self._load.add_responses(measured_responses)
        self._timeline.add_batch(requests, responses, timings)
        if self._slo_timeline:
            self._slo_timeline.add_batch(requests, responses, timings)
        self._steady_state.add_completions(requests.completed_ns)
        self._steady_state.add_responses(responses, timings)
        self._latencies.add_responses(responses, timings)
        self._usage.add_responses(measured_responses)

    def build_metrics(
        self,
        now_ns: int = MAX_TIME_NS,
        *,
        start_time: float | None = None,
        is_final: bool = True,
    ) -> StepMetrics:
        """Return the metrics of the requests that have completed by `now_ns`.

        `start_time` is the start of the step, in seconds on the clock that all workers share.
        """
        self._close_batch()
        while self._pending_batches:
            self.aggregate_next_batch()
        state = self._state
        usage = self._usage.totals
        send_end_ns = state.stop_ns if state.is_stopped else now_ns
        e2e = self._latencies.build_histogram(LatencyMetric.E2E)
        estimate = self._steady_state.estimate_throughput(e2e, send_end_ns)
        throughput = estimate or SteadyThroughput()
        slo_timeline = self._slo_timeline if is_final else None
        metrics = StepMetrics(
            sent_count=state.sent_count,
            succeeded_count=usage.response_count,
            failed_count=self._failures.failure_count,
            disconnected_count=self._disconnected_count,
            late_disconnect_count=self._late_disconnect_count,
            errors=self._failures.build_summaries(),
            goodput_count=self._latencies.goodput_count,
            goodput_input_tokens=self._latencies.goodput_input_tokens,
            goodput_output_tokens=self._latencies.goodput_output_tokens,
            ttft=self._latencies.build_histogram(LatencyMetric.TTFT),
            time_to_answer=self._latencies.build_histogram(LatencyMetric.TIME_TO_ANSWER),
            tpot=self._latencies.build_histogram(LatencyMetric.TPOT),
            itl=self._latencies.build_histogram(LatencyMetric.ITL),
            e2e=e2e,
            latency_bounds=self._latencies.build_bounds(),
            kernel_timestamp_count=self._latencies.kernel_timestamp_count,
            batched_count=self._latencies.batched_count,
            connect=self._load.connect_time.build(),
            queue_time=self._load.queue_time.build(),
            schedule_delay=self._load.schedule_delay.build(),
            timeline=self._timeline.build_timeline(),
            slo_timeline=slo_timeline.build_timeline() if slo_timeline else None,
            output_tokens=usage.output_tokens,
            output_tokens_squared_sum=usage.output_tokens_squared_sum,
            reasoning_tokens=usage.reasoning_tokens,
            uncounted_reasoning_count=usage.uncounted_reasoning_count,
            unanswered_count=usage.unanswered_count,
            input_count=usage.input_count,
            chunk_count=usage.chunk_count,
            input_tokens=usage.input_tokens,
            counted_input_count=usage.counted_input_count,
            input_token_error_sum=usage.input_token_error_sum,
            output_token_error_sum=usage.output_token_error_sum,
            forced_output_tokens=usage.forced_output_tokens,
            missing_output_tokens=usage.missing_output_tokens,
            expected_input_tokens=usage.expected_input_tokens,
            missing_input_tokens=usage.missing_input_tokens,
            single_token_count=usage.single_token_count,
            cached_tokens=usage.cached_tokens,
            cached_content_tokens=usage.cached_content_tokens,
            cache_reported_tokens=usage.cache_reported_tokens,
            ideal_cached_tokens=self._fidelity.ideal_cached_tokens,
            ideal_basis_tokens=self._fidelity.ideal_basis_tokens,
            sessions=self._sessions.build_metrics(),
            replay=self._fidelity.build_replay_metrics(),
            estimated_usage_count=usage.estimated_usage_count,
            truncated_count=self._truncated_count,
            repeated_row_count=self._repeated_row_count,
            delayed_request_count=state.delayed_request_count,
            ramp_request_count=self._load.ramp_request_count,
            unfilled_slot_count=state.unfilled_slot_count,
            backoff_ns=state.compute_backoff_ns(send_end_ns),
            think_ns=self._load.think_time_sum_ns,
            synchronized_count=self._load.synchronized_count,
            first_sent_ns=self._to_step_time(self._load.first_sent_ns),
            last_token_ns=self._to_step_time(self._latencies.last_token_ns),
            last_failure_ns=self._to_step_time(self._failures.last_failure_ns),
            send_duration_ns=max(send_end_ns - state.start_ns, 0),
            in_flight_sum_ns=self._load.in_flight_sum_ns,
            steady_milli_tokens_per_s=throughput.milli_tokens_per_second,
            steady_milli_requests_per_s=throughput.milli_requests_per_second,
            steady_weighted_ms=throughput.weighted_duration_ms,
            no_steady_state_count=int(estimate is None and state.sent_count > 0),
            earliest_start=start_time,
            latest_start=start_time,
            lost_slot_ns=self._load.lost_slot_ns,
            aborted_worker_count=int(state.is_circuit_open),
            server_reports=self._server_reports.build_reports(),
            interrupted_count=int(state.is_aborted),
        )
        return self._latencies.limit_counter.apply_counts(metrics)

    def _to_step_time(self, time_ns: int | None) -> int | None:
        """Return `time_ns` relative to the start of the step, or None if it was never set."""
        if not time_ns or time_ns == MAX_TIME_NS:
            return None
        return time_ns - self._state.start_ns
