"""A worker's counters and histograms for one step. They merge exactly, in any order."""

import functools
import operator
from collections.abc import Iterable, Mapping
from typing import Annotated, Self

from pydantic import Field

from benchtask.metrics.histogram import Histogram
from benchtask.metrics.latency_bounds import LatencyBounds
from benchtask.metrics.merging import MergeableModel, add_by_key
from benchtask.metrics.server_metrics import ServerMetrics
from benchtask.metrics.server_reports import ServerReports
from benchtask.metrics.slo_timeline import SloTimeline
from benchtask.metrics.timeline import Timeline
from benchtask.spec.latency import LatencyMetric
from benchtask.spec.model import Model

TICK_INTERVAL_NS = 20_000_000
"""The interval at which a worker samples its event loop lag."""


class ErrorSummary(Model):
    """The failed requests that have one cause."""

    count: int
    message: str
    """One of their error messages, which is the server's message if it sent one."""

    def __add__(self, other: Self) -> ErrorSummary:
        return ErrorSummary(
            count=self.count + other.count, message=min(self.message, other.message)
        )


def _keep_first_value(first_value: object, _: object) -> object:
    return first_value


class SessionMetrics(MergeableModel):
    """The sessions of measured requests. A session belongs to one worker."""

    count: int
    duration: Histogram
    """The duration of each session whose requests were all measured and successful."""


class ReplayMetrics(MergeableModel):
    """The recorded values of a trace's measured requests, with times from the step start."""

    input_tokens: int = 0
    input_count: int = 0
    """The successful requests that have a recorded prompt length."""
    output_tokens: int = 0
    output_count: int = 0
    """The successful requests that have a recorded response length."""
    planned_time_sum_ns: int = 0
    """The sum of the planned times, which are the recorded times divided by the speedup."""
    due_time_sum_ns: int = 0
    """The sum of the times at which the requests were due, after the responses they waited for."""
    last_planned_ns: Annotated[int, max] = 0
    last_sent_ns: Annotated[int, max] = 0
    send_error: Histogram = Histogram()
    """The absolute difference between each request's send time and its planned time."""


class RecentMetrics(MergeableModel):
    """The last seconds of a running step. Each worker divides by its own window, so rates add."""

    window_seconds: Annotated[float, max]
    requests_per_second: float
    errors_per_second: float
    output_tokens_per_second: float
    has_output_tokens: Annotated[bool, max]
    in_flight_count: int
    latencies: Annotated[dict[str, Histogram], add_by_key]


class CorrectnessMetrics(MergeableModel):
    """The results of the checks of responses."""

    checked_count: int = 0
    """Measured, successful responses whose request has a check."""
    incorrect_counts: Annotated[dict[str, int], add_by_key] = {}
    """The part of `checked_count` that is incorrect, by IncorrectReason."""
    leak_count: int = 0
    """All responses with another request's canary code, including those of the ramp."""

    @property
    def incorrect_count(self) -> int:
        return sum(self.incorrect_counts.values())

    @property
    def correct_percent(self) -> float:
        return 100 * (self.checked_count - self.incorrect_count) / self.checked_count


class StepMetrics(MergeableModel):
    """Times are relative to the step start."""

    sent_count: int = Field(default=0, alias="sent")
    succeeded_count: int = Field(default=0, alias="succeeded")
    failed_count: int = Field(default=0, alias="failed")
    disconnected_count: int = 0
    """Requests that the stage's `disconnect` selected. They neither succeeded nor failed."""
    late_disconnect_count: int = 0
    """The part of `disconnected_count` whose response was complete before the disconnect."""
    errors: Annotated[dict[str, ErrorSummary], add_by_key] = Field(default={}, alias="failures")
    over_limit_counts: Annotated[dict[str, int], add_by_key] = Field(default={}, alias="overLimit")
    """For each latency limit, the count of requests (for ITL, gaps) certainly above it."""
    uncertain_counts: Annotated[dict[str, int], add_by_key] = {}
    """For each latency limit, the count of samples whose bounds are on both sides of it."""
    goodput_count: int = Field(default=0, alias="good")
    """Successful requests that certainly met every goodput limit."""
    goodput_input_tokens: int = 0
    goodput_output_tokens: int = 0

    ttft: Histogram = Histogram()
    time_to_answer: Histogram = Histogram()
    tpot: Histogram = Histogram()
    itl: Histogram = Histogram()
    e2e: Histogram = Histogram()
    latency_bounds: Annotated[dict[str, LatencyBounds], add_by_key] = {}
    """The bounds of each latency that has inexact samples."""
    kernel_timestamp_count: int = 0
    """Successful requests whose arrival times come from the kernel."""
    batched_count: int = 0
    """Successful requests that were read many chunks at a time, and so add nothing to `itl`."""
    connect: Histogram = Histogram()
    queue_time: Histogram = Histogram()
    """The wait of each request that had to queue under the stage's `maxConcurrency`."""
    schedule_delay: Histogram = Field(default=Histogram(), alias="late")
    """The delay between the scheduled and the actual start of each request."""
    event_loop_lag: Histogram = Field(default=Histogram(), alias="lag")
    """How late the event loop ran a timer, sampled every TICK_INTERVAL_NS."""
    lost_slot_ns: int = 0
    """Closed-loop slot time between a response's arrival and the next send, without think time."""
    timeline: Timeline = Timeline()
    slo_timeline: SloTimeline | None = None
    """It can be large, so only a worker's final report has it."""
    recent: RecentMetrics | None = None
    """Only the report of a running worker has it."""

    output_tokens: int = 0
    output_tokens_squared_sum: int = Field(default=0, alias="outputSquares")
    """The sum of the squared response lengths, which gives their variance."""
    reasoning_tokens: int = 0
    uncounted_reasoning_count: int = 0
    """Responses with an unknown number of reasoning tokens."""
    unanswered_count: int = 0
    """Successful responses that ended during their reasoning."""
    input_count: int = 0
    """The texts of successful embeddings and rerank requests."""
    chunk_count: int = Field(default=0, alias="chunks")
    input_tokens: int = 0
    counted_input_count: int = Field(default=0, alias="inputsCounted")
    input_token_error_sum: int = Field(default=0, alias="inputExcess")
    """Actual minus requested input tokens, over the requests for which both are known."""
    output_token_error_sum: int = Field(default=0, alias="outputExcess")
    """Actual minus requested output tokens, over the requests for which both are known."""
    forced_output_tokens: int = 0
    """The sum of the forced output lengths of successful requests."""
    missing_output_tokens: int = 0
    """The part of `forced_output_tokens` that the server did not generate."""
    expected_input_tokens: int = 0
    """The sum of the prompt lengths, over the requests where both it and the count are known."""
    missing_input_tokens: int = 0
    """The part of `expected_input_tokens` that the server did not count."""
    single_token_count: int = 0
    """Responses of one token for each choice, which have no TPOT or ITL by definition."""
    cached_tokens: int = 0
    cached_content_tokens: int = 0
    """Cached tokens beyond the chat template, which is cached for any prompt."""
    cache_reported_tokens: int = 0
    """Prompt tokens of the responses that reported a cached token count."""
    ideal_cached_tokens: int = 0
    """The prompt tokens that an unbounded cache of earlier prompts would have served."""
    ideal_basis_tokens: int = 0
    """Prompt tokens of the successful requests whose ideal cached token count is known."""
    sessions: SessionMetrics | None = None
    replay: ReplayMetrics | None = None
    correctness: CorrectnessMetrics | None = None
    estimated_usage_count: int = Field(default=0, alias="estimated")
    truncated_count: int = Field(default=0, alias="cutByLength")
    repeated_row_count: int = Field(default=0, alias="repeated")
    delayed_request_count: int = Field(default=0, alias="heldBack")
    """Arrivals that had to wait for a session's previous turn."""
    ramp_request_count: int = Field(default=0, alias="rampRequests")
    unfilled_slot_count: int = 0
    """Closed-loop slots for which the workload had no request when they opened."""
    backoff_ns: int = 0
    """Closed-loop slot time spent in back-off, between the ramp and the drain."""
    think_ns: int = 0
    """The sum of the think times of measured requests."""
    synchronized_count: int = 0
    """Closed-loop responses that ended almost together with the previous one."""

    first_sent_ns: Annotated[int | None, min] = None
    last_token_ns: Annotated[int | None, max] = None
    last_failure_ns: Annotated[int | None, max] = None
    send_duration_ns: Annotated[int, max] = Field(default=0, alias="sendingNs")
    """The time at which sending stopped or, in a running step, the elapsed time."""
    in_flight_sum_ns: int = Field(default=0, alias="busyNs")
    """The sum of the time in flight of all requests, between the ramp and the drain."""
    steady_milli_tokens_per_s: int = 0
    steady_milli_requests_per_s: int = 0
    steady_weighted_ms: int = 0
    """The steady request rate times the instance's sending time after the ramp."""
    no_steady_state_count: int = Field(default=0, alias="unsteady")
    """Instances whose step was too short to have a steady state."""
    earliest_start: Annotated[float | None, min] = None
    """The earliest step start of any worker, in seconds on the shared clock."""
    latest_start: Annotated[float | None, max] = None

    cpu_percent: Annotated[float, max] = 0.0
    throttled_percent: Annotated[float | None, max] = None
    aborted_worker_count: int = Field(default=0, alias="gaveUp")
    """Instances that stopped because the server kept failing."""
    interrupted_count: int = 0
    """Instances whose metrics end before their step did."""
    server: Annotated[ServerMetrics | None, _keep_first_value] = None
    """Only the first instance samples the server."""
    server_reports: ServerReports | None = None
    bucket_group_size: Annotated[int | None, max] = None
    """How many adjacent histogram buckets were merged, so that the metrics fit in a ConfigMap."""
    classes: Annotated[dict[str, StepMetrics] | None, add_by_key] = None
    """The metrics of each class of a mix, without those of the process."""

    # Only release 0.1 wrote these fields. They exist so that its files load and dump unchanged.
    request_lag_ns: int | None = None
    stalled_percent: Annotated[float | None, max] = None

    @classmethod
    def from_classes(cls, metrics_by_class: Mapping[str | None, StepMetrics]) -> StepMetrics:
        """Return the sum over the classes. The key None is a workload that is not a mix."""
        classes = {name: metrics for name, metrics in metrics_by_class.items() if name}
        total = functools.reduce(operator.add, metrics_by_class.values())
        return total.replace(classes=classes or None)

    def replace_process_metrics(self, source: StepMetrics) -> StepMetrics:
        """Return a copy with the fields of `source` that describe the process, and no request."""
        return self.replace(
            event_loop_lag=source.event_loop_lag,
            cpu_percent=source.cpu_percent,
            throttled_percent=source.throttled_percent,
        )

    def get_class_metrics(self, name: str | None) -> StepMetrics:
        """Return the metrics of the class `name`. None is a workload that is not a mix."""
        if name is None:
            return self
        metrics = (self.classes or {}).get(name) or StepMetrics()
        return metrics.replace_process_metrics(self).replace(
            interrupted_count=self.interrupted_count
        )

    def to_counts(self) -> StepMetrics:
        """Return a copy without buckets and timeline, which is much cheaper to add."""
        histograms = {
            name: Histogram(count=value.count)
            for name, value in self
            if isinstance(value, Histogram)
        }
        bounds = {metric: value.to_counts() for metric, value in self.latency_bounds.items()}
        classes = {name: metrics.to_counts() for name, metrics in (self.classes or {}).items()}
        return self.replace(
            timeline=Timeline(),
            slo_timeline=None,
            recent=None,
            latency_bounds=bounds,
            classes=classes or None,
            sessions=None,
            replay=None,
            **histograms,
        )

    def get_histogram(self, metric: str) -> Histogram:
        """Return the histogram of `metric`, which is a value of `LatencyMetric`."""
        histogram: Histogram = getattr(self, LatencyMetric(metric).attribute_name)
        return histogram

    def get_bounds(self, metric: str) -> LatencyBounds:
        return self.latency_bounds.get(metric) or LatencyBounds()

    def build_bound_histograms(self, metric: str) -> tuple[Histogram, Histogram]:
        """Return the lowest and the highest distribution that `metric` can truly have had."""
        histogram = self.get_histogram(metric)
        bounds = self.get_bounds(metric)
        return bounds.build_lower_histogram(histogram), bounds.build_upper_histogram(histogram)

    def count_sampled_requests(self, metric: str) -> int:
        """Return the number of successful requests from which `metric` was sampled."""
        if metric == LatencyMetric.ITL:
            return self.succeeded_count - self.batched_count
        return self.succeeded_count

    def count_infinite_samples(self, metric: str) -> int:
        """Return the successful requests that exceed any limit on `metric`, and have no sample."""
        return self.unanswered_count if metric == LatencyMetric.TIME_TO_ANSWER else 0

    @property
    def leak_count(self) -> int:
        return self.correctness.leak_count if self.correctness else 0

    @property
    def has_reasoning(self) -> bool:
        return bool(self.reasoning_tokens or self.uncounted_reasoning_count)

    @property
    def late_read_count(self) -> int:
        """The number of responses that may lack a TPOT only because the client read them late."""
        return self.get_bounds(LatencyMetric.TPOT).unreported_count

    @property
    def length_variance(self) -> float:
        """The variance of the response length, relative to the squared mean."""
        squared_total = (self.output_tokens or 1) ** 2
        return max(self.output_tokens_squared_sum * self.succeeded_count / squared_total - 1, 0)

    @property
    def ended_count(self) -> int:
        return self.succeeded_count + self.failed_count

    @property
    def end_ns(self) -> int:
        """The time at which sending had stopped and the last request had ended."""
        return max(self.last_token_ns or 0, self.last_failure_ns or 0, self.send_duration_ns)

    @property
    def start_spread_seconds(self) -> float:
        """The time between the first and the last worker's step start."""
        return (self.latest_start or 0) - (self.earliest_start or 0)


def merge_step_metrics(step_metrics: Iterable[StepMetrics]) -> StepMetrics:
    return sum(step_metrics, StepMetrics())
