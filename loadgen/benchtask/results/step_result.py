"""The result of one step, as it appears in `status.results`."""

from enum import StrEnum

from benchtask.metrics.server_metrics import ServerMetrics
from benchtask.results.findings import Finding, WarningsModel
from benchtask.results.over_time import ReplicaUsage, SloOverTime
from benchtask.results.stored_findings import (
    load_diagnosis,
    load_legacy_violation,
    load_step_warnings,
)
from benchtask.spec.latency import LatencyMetric
from benchtask.spec.load import Stage
from benchtask.spec.model import Model


class LatencySummary(Model):
    """Latency statistics in milliseconds. Percentiles are by nearest rank, within 0.1%."""

    count: int
    mean: float
    p50: float
    p90: float
    p95: float
    p99: float
    max: float


class RequestCounts(Model):
    sent: int
    succeeded: int
    failed: int
    disconnected: int | None = None
    """Requests that the stage's disconnect selected. They neither succeeded nor failed."""


class ErrorCount(Model):
    cause: str
    count: int
    message: str


class LoadSummary(Model):
    """The offered and the achieved load, over all instances."""

    offered: float
    """The stage's concurrency, rate or speedup. With endRate, it is the mean rate."""
    achieved: float | None = None
    """The mean number of requests in flight, the requests sent per second, or the speedup."""
    late_ms: LatencySummary | None = None
    """The delay between the scheduled and the actual start of requests."""
    queue_ms: LatencySummary | None = None
    """The wait of the requests that queued under maxConcurrency. TTFT and E2E include it."""
    backoff_seconds: float | None = None
    """The time that closed-loop slots spent in back-off after failures, summed over the slots."""
    mean_think_seconds: float | None = None
    """The pause after a response. With it, a concurrency counts users, not requests in flight."""


class TimestampSource(StrEnum):
    KERNEL = "Kernel"
    READ = "Read"


class ClientHealth(Model):
    """The health of the load generators. CPU values are the maximum over the instances."""

    saturated: bool
    """The client could not offer the load."""
    cpu_percent: float
    """The CPU usage as a percentage of one core."""
    throttled_percent: float | None = None
    """The percentage of scheduler periods in which a CPU limit throttled the process."""
    lag_ms: LatencySummary | None = None
    """How late the client ran its timers. This delays sends, but not kernel timestamps."""
    timing_error_ms: LatencySummary | None = None
    """For each statistic, how far that of TTFT, TPOT, ITL or E2E can be from its true value."""
    timestamp_source: str | None = None
    """Kernel if every arrival time came from the kernel, or else Read."""
    itl_sample_percent: float | None = None
    """The percentage of responses from which ITL was sampled, if the rest were read in batches."""


class Throughput(Model):
    requests_per_second: float
    output_tokens_per_second: float | None = None
    input_tokens_per_second: float | None = None
    inputs_per_second: float | None = None


class GoodputSummary(Model):
    percent: float
    """The percentage of the sent requests that certainly met every limit."""
    requests_per_second: float | None = None


class SessionSummary(Model):
    count: int
    """The sessions that had a measured request."""
    completed: int
    """The sessions whose requests were all measured and successful."""
    duration_ms: LatencySummary | None = None
    """The time from a completed session's first request to its last response."""


class RecordedSummary(Model):
    """What a trace recorded for the step's requests, for comparison with the measured values."""

    mean_input_tokens: float | None = None
    """The recorded prompt length of the successful requests."""
    mean_output_tokens: float | None = None
    """The recorded response length of the successful requests."""
    last_send_seconds: float | None = None
    """In a speedup stage, the last request's recorded time divided by the speedup."""
    actual_last_send_seconds: float | None = None
    """In a speedup stage, the time from the step's start to its last request."""
    send_error_ms: LatencySummary | None = None
    """How far each request was sent from its recorded time divided by the speedup."""


class Series(Model):
    """One target with one workload point."""

    target: str
    workload: str
    """The label of the workload point."""
    workload_key: str | None = None
    """Identifies every workload setting that determines the load. Comparisons match on it."""
    input_tokens: int | None = None
    """The requested prompt length, if it is fixed."""
    output_tokens: int | None = None
    """The requested response length, if it is fixed."""


class SloMissDetail(Model):
    code: str
    """The stable code of the miss, such as Latency or Backlog."""
    metric: str | None = None
    """The latency whose limit was missed: ttft, timeToAnswer, tpot, itl or e2e."""


class StepResult(Series, WarningsModel):
    step: int
    """The step's number, from 1."""
    repetition: int | None = None
    """With spec.repetitions, the repetition's number, from 1."""
    name: str | None = None
    """In an item of classes, the class's name."""
    model: str | None = None
    """In an item of classes, the model that the class requested."""
    stage: Stage
    """The load of each instance or, in a search, of all instances together."""
    probe: bool | None = None
    """A search chose this step, so an SLO violation in it does not fail the task."""
    partial: bool | None = None
    """The step was interrupted. It has no verdict, sets no capacity and is not compared."""
    instances: int
    replicas: int | None = None
    """The ready replicas of a named target when the step ended."""
    replica_usage: ReplicaUsage | None = None
    """The ready replicas of a named target during the step."""
    requests: RequestCounts
    """Measured requests, over all instances."""
    errors: list[ErrorCount] = []
    """Failures by cause, the most frequent first."""
    ttft_ms: LatencySummary | None = None
    """Time to the first token, in milliseconds."""
    time_to_answer_ms: LatencySummary | None = None
    """Time to the first token that is not reasoning, over the responses that had one."""
    tpot_ms: LatencySummary | None = None
    """A request's mean time for each token after the first arrival, in milliseconds."""
    itl_ms: LatencySummary | None = None
    """The gaps between token chunks, pooled over requests, in milliseconds."""
    e2e_ms: LatencySummary | None = None
    """Time to the last token, in milliseconds."""
    connect_ms: LatencySummary | None = None
    """Connection time. It is not in ttftMs and e2eMs, but counts against their limits."""
    slo_percentiles: dict[str, dict[str, float]] | None = None
    """The measured value at each limit's percentile, such as {ttft: {p99.9: 412}}."""
    duration_seconds: float | None = None
    """The time from the end of the ramp until sending stopped and the last request ended."""
    requests_per_second: float | None = None
    """Successful requests divided by durationSeconds."""
    output_tokens_per_second: float | None = None
    """Output tokens of successful requests divided by durationSeconds."""
    input_tokens_per_second: float | None = None
    """Input tokens of successful requests divided by durationSeconds."""
    inputs_per_second: float | None = None
    """For embeddings and rerank, the texts or documents divided by durationSeconds."""
    steady: Throughput | None = None
    """Throughput without the ramp and the drain."""
    goodput: GoodputSummary | None = None
    """The requests that met every limit."""
    mean_input_tokens: float | None = None
    mean_output_tokens: float | None = None
    mean_reasoning_tokens: float | None = None
    """The part of meanOutputTokens that is reasoning. Absent if there was none."""
    no_answer: int | None = None
    """Successful responses that ended during their reasoning. Absent if none had reasoning."""
    correct_percent: float | None = None
    """The percentage of checked responses that were correct. Absent if none was checked."""
    checked: int | None = None
    """Successful responses that were checked against a schema, a tool choice or expected text."""
    leaks: int | None = None
    """Responses that contained another request's canary code. Any leak fails the step."""
    tokens_estimated: bool | None = None
    """Some token counts are estimates, because the server sent no usage."""
    cached_percent: float | None = None
    """The percentage of prompt tokens that the server reported as cached."""
    ideal_cached_percent: float | None = None
    """The percentage of prompt tokens that an unbounded cache of earlier prompts would serve."""
    sessions: SessionSummary | None = None
    recorded: RecordedSummary | None = None
    cut_by_length: int | None = None
    """Responses with no forced length that a length limit truncated."""
    repeated_rows: int | None = None
    """Requests whose dataset row had been sent before in this step."""
    load: LoadSummary
    client: ClientHealth
    overloaded: bool | None = None
    """In a rate or speedup stage, requests arrived faster than the server finished them."""
    server: ServerMetrics | None = None
    diagnosis: str | None = None
    """The likely bottleneck, from the server's metrics."""
    diagnosis_code: str | None = None
    """The stable code of diagnosis, such as Queueing."""
    slo_met: bool | None = None
    """Whether the step met the SLO. Absent if there is no SLO or no verdict."""
    slo_misses: list[str] = []
    """A message for each limit that was missed."""
    slo_miss_details: list[SloMissDetail] | None = None
    """The stable code and the metric of each entry of sloMisses, in the same order."""
    slo_over_time: SloOverTime | None = None
    """The outages of a step that has an SLO and sends for at least 30 seconds."""
    no_verdict: str | None = None
    """The reason that the step has no verdict."""
    no_verdict_code: str | None = None
    """The stable code of noVerdict, such as ClientSaturated."""
    warnings: list[str] = []
    """Conditions that limit the accuracy of this result."""
    warning_codes: list[str] | None = None
    """The stable code of each entry of warnings, in the same order."""
    classes: list[StepResult] | None = None
    """In a mix, a result like this one for each class. Warnings and error messages are here."""

    def get_slo_violations(self) -> list[Finding]:
        details = self.slo_miss_details
        if details is None or len(details) != len(self.slo_misses):
            return list(map(load_legacy_violation, self.slo_misses))
        return [
            Finding(detail.code, message, detail.metric)
            for detail, message in zip(details, self.slo_misses, strict=True)
        ]

    def get_warnings(self) -> list[Finding]:
        return load_step_warnings(self.warnings, self.warning_codes)

    def get_diagnosis(self) -> Finding | None:
        return load_diagnosis(self.diagnosis, self.diagnosis_code) if self.diagnosis else None

    def get_latency(self, metric: str) -> LatencySummary | None:
        """Return the statistics of `metric`, which is a value of `LatencyMetric`."""
        summary: LatencySummary | None = getattr(self, f"{LatencyMetric(metric).attribute_name}_ms")
        return summary

    def has_distinct_latency(self, metric: str) -> bool:
        """Return False for a time to answer that only repeats the TTFT."""
        return metric != LatencyMetric.TIME_TO_ANSWER or self.no_answer is not None

    @property
    def counts_users(self) -> bool:
        """Whether the load is a number of users, some of whom think and have no request open."""
        return bool(self.stage.concurrency and self.load.mean_think_seconds)

    @property
    def is_conclusive(self) -> bool:
        return not self.no_verdict and not self.partial

    @property
    def effective_throughput(self) -> Throughput | None:
        """The steady throughput if there is one, or else the throughput of the whole step."""
        if self.steady or self.requests_per_second is None:
            return self.steady
        return Throughput(
            requests_per_second=self.requests_per_second,
            output_tokens_per_second=self.output_tokens_per_second,
            input_tokens_per_second=self.input_tokens_per_second,
            inputs_per_second=self.inputs_per_second,
        )
