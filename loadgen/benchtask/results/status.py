"""A task's status, which is the same for a local run and a cluster run."""

from datetime import UTC, datetime
from enum import StrEnum

from benchtask.results.enum_field import EnumField
from benchtask.results.findings import Finding, WarningsModel
from benchtask.results.step_result import LatencySummary, RequestCounts, Series, StepResult
from benchtask.results.stored_findings import load_run_warnings
from benchtask.spec.model import Model


class Phase(StrEnum):
    PENDING = "Pending"
    RUNNING = "Running"
    COMPLETED = "Completed"
    FAILED = "Failed"
    CANCELLED = "Cancelled"


class ConditionType(StrEnum):
    COMPLETE = "Complete"
    FAILED = "Failed"
    SLO_MET = "SLOMet"
    READY = "Ready"
    RECONCILING = "Reconciling"
    STALLED = "Stalled"
    REGRESSED = "Regressed"
    EXPORTED = "Exported"
    SCHEDULED = "Scheduled"


class ConditionStatus(StrEnum):
    TRUE = "True"
    FALSE = "False"
    UNKNOWN = "Unknown"


class LimitingFactor(StrEnum):
    SLO = "SLO"
    BACKLOG = "Backlog"
    UNCERTAIN_BACKLOG = "UncertainBacklog"
    FAILURES = "Failures"
    LEAK = "Leak"
    THROUGHPUT = "Throughput"
    CLIENT = "Client"
    NO_VERDICT = "NoVerdict"
    RANGE = "Range"


MEASUREMENT_FACTORS = (LimitingFactor.CLIENT, LimitingFactor.NO_VERDICT)
"""The measurement set the limit, so the capacity does not follow the server's speed."""
NO_VERDICT_FACTORS = (*MEASUREMENT_FACTORS, LimitingFactor.UNCERTAIN_BACKLOG)
"""The next higher load had no verdict, so it may be within the server's capacity."""
LOWER_BOUND_FACTORS = (*NO_VERDICT_FACTORS, LimitingFactor.RANGE)
"""The server's capacity may be higher than the measured one."""


def format_timestamp(seconds: float) -> str:
    """Format the Unix time `seconds` as a Kubernetes timestamp."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Condition(Model):
    type: str
    status: EnumField[ConditionStatus]
    reason: str
    message: str
    last_transition_time: str
    observed_generation: int | None = None


class StatusReason(Model):
    reason: str
    message: str


class DeploymentInfo(Model):
    """The deployment settings that the operator read from a named target."""

    kind: str
    name: str | None = None
    uid: str | None = None
    generation: int | None = None
    revisions: list[str] | None = None
    """For a Service, the workload and pod template hash of its ready pods."""
    model_uri: str | None = None
    replicas: int | None = None
    """The replica count when the run started. Each step result also has a count."""
    image: str | None = None
    accelerators: int | None = None
    """The total over all replicas, including prefill, decode and worker pods."""
    tensor_parallel: int | None = None
    max_sequences: int | None = None
    memory_utilization: float | None = None


class TargetInfo(Model):
    """The properties of a measured target."""

    name: str
    url: str | None = None
    model: str | None = None
    api: str | None = None
    context_limit: int | None = None
    server_version: str | None = None
    honors_cache_salt: bool | None = None
    """Whether cache_salt isolates the prefix cache. Absent if the task sends no salt."""
    honors_media_uuid: bool | None = None
    """Whether a uuid isolates the media caches. Absent if the task sends no unchanged media."""
    connection_policy: str | None = None
    """rotate or persistent. Absent in 0.1 results, which are comparable with both."""
    deployment: DeploymentInfo | None = None
    failure: StatusReason | None = None
    """The reason that some steps of this target did not run."""


class SizingResult(Model):
    """The replicas and the cost for spec.sizing. A figure whose inputs are unknown is absent."""

    replicas: int | None = None
    accelerators: int | None = None
    cost_per_hour: float | None = None
    cost_per_million_output_tokens: float | None = None
    """At capacity, counting only the tokens of the requests that met every limit."""
    cost_per_million_input_tokens: float | None = None
    """The same figure for embeddings and rerank."""
    message: str
    """The assumptions."""


class Capacity(Series):
    """The highest load that passed. The measurements are absent if no load passed."""

    concurrency: int | None = None
    """The concurrency over all instances."""
    rate: float | None = None
    """Requests per second, over all instances."""
    speedup: float | None = None
    """The multiple of a trace's recorded speed."""
    step: int | None = None
    """The step that ran at this load."""
    requests_per_second: float | None = None
    output_tokens_per_second: float | None = None
    output_tokens_per_second_per_accelerator: float | None = None
    input_tokens_per_second: float | None = None
    inputs_per_second: float | None = None
    """For embeddings and rerank, the texts or documents per second."""
    ttft_ms: LatencySummary | None = None
    tpot_ms: LatencySummary | None = None
    e2e_ms: LatencySummary | None = None
    sizing: SizingResult | None = None
    limited_by: EnumField[LimitingFactor]
    """The factor that prevented a higher load. Range means that the highest tested load passed."""
    message: str

    @property
    def load(self) -> float:
        """The concurrency, rate or speedup, or 0 if no load passed."""
        return self.concurrency or self.rate or self.speedup or 0


class RecentSummary(Model):
    """The last seconds of the running step, over all instances."""

    window_seconds: float
    requests_per_second: float
    """Successful requests."""
    output_tokens_per_second: float | None = None
    errors_per_second: float
    in_flight: int
    ttft_ms: LatencySummary | None = None
    tpot_ms: LatencySummary | None = None
    e2e_ms: LatencySummary | None = None


class Progress(Model):
    """The running step."""

    step: int
    steps: int | None = None
    """The total number of steps. Absent in a search."""
    step_of_total: str | None = None
    """Such as 2/5, for kubectl get."""
    description: str
    percent: int
    sent: int
    succeeded: int
    failed: int
    recent: RecentSummary | None = None


class Regression(Model):
    """The comparison with spec.baseline."""

    baseline: str
    """The name of the baseline run."""
    regressed: bool | None = None
    """Absent if there is no baseline, or if the comparison is inconclusive."""
    inconclusive: bool | None = None
    """True if a baseline exists but gave no verdict. Such a run never becomes lastPassing."""
    message: str


class ExportState(StrEnum):
    PENDING = "Pending"
    RETRYING = "Retrying"
    EXPORTED = "Exported"
    FAILED = "Failed"


class ExportStatus(Model):
    """Where spec.export stores a run."""

    run: str
    state: EnumField[ExportState]
    """Retrying follows a failed attempt. Exported and Failed are final."""
    directory: str
    """The run's directory, relative to the destination."""
    location: str
    """The URL or path of that directory."""
    report_url: str | None = None
    """The link to the HTML report, if spec.export.publicUrl is set."""
    message: str | None = None
    """The last error or, once exported, the parts of the run that were missing."""

    @property
    def has_ended(self) -> bool:
        return self.state in (ExportState.EXPORTED, ExportState.FAILED)


class ScheduleStatus(Model):
    """The state of spec.schedule."""

    cron: str
    time_zone: str
    last_time: str | None = None
    """The scheduled time of the latest run that the schedule started."""
    next_time: str | None = None
    """Absent while suspended or cancelled. In the past while it waits for a run to end."""
    error: str | None = None
    """Why cron selects no time."""


class HeadlineFigures(Model):
    """One step of an earlier run: its capacity, or else its highest throughput."""

    target: str
    workload: str
    load: str
    is_capacity: bool
    requests_per_second: float | None = None
    output_tokens_per_second: float | None = None
    ttft_p99_ms: float | None = None
    tpot_p99_ms: float | None = None
    e2e_p99_ms: float | None = None


class RunSummary(Model):
    run: str
    generation: int
    phase: EnumField[Phase]
    reason: str | None = None
    slo_met: bool | None = None
    regressed: bool | None = None
    inconclusive: bool | None = None
    completion_time: str | None = None
    requests: RequestCounts | None = None
    """Measured requests over all steps. Absent in an entry from release 0.1."""
    figures: list[HeadlineFigures] | None = None
    """One entry for each of the first eight targets and workload points."""
    export: ExportStatus | None = None

    @property
    def is_empty(self) -> bool:
        """Whether the run ended without sending a request."""
        has_sent_nothing = self.requests is not None and self.requests.sent == 0
        return self.phase != Phase.COMPLETED and has_sent_nothing


class RequeueState(Model):
    """The attempts to start a run that ended before any load."""

    count: int
    reason: str
    """Why the last attempt could not start, such as Unschedulable."""
    retry_time: str
    """The earliest time of the next attempt."""
    timeout_start_time: str
    """The time from which spec.startTimeoutSeconds counts over all attempts."""


class InstanceLog(Model):
    """The last log lines of a failed instance, with credentials redacted."""

    pod: str
    lines: list[str]


class Status(WarningsModel):
    """The state of the current run, and its results so far."""

    phase: EnumField[Phase] = Phase.PENDING
    """Running from the first step. A task that misses its SLO is still Completed."""
    reason: str | None = None
    """The reason for the phase or the outcome, as one CamelCase word."""
    message: str | None = None
    """The reason as a sentence, with a hint if the run failed."""
    slo_met: bool | None = None
    """Whether the run met the SLO. Absent if there is no SLO or no verdict."""
    observed_generation: int = -1
    """The generation of the spec that this status describes."""
    observed_uid: str | None = None
    """The UID of the task that this status describes. Another UID identifies a restored task."""
    original_uid: str | None = None
    """For a restored task, the UID under which the run was created."""
    run: str | None = None
    """The run's name."""
    rerun: str | None = None
    """The value of spec.rerun when the run was created."""
    admitted: bool | None = None
    """True once the operator has allowed the run to create its pods. Absent in a local run."""
    requeue: RequeueState | None = None
    """Present if the run released its pods because they could not all start."""
    instance_log: InstanceLog | None = None
    seed: int | None = None
    """Set spec.seed to this value to send the same requests again."""
    start_time: str | None = None
    """The time at which the run started."""
    completion_time: str | None = None
    """The time at which the run ended."""
    heartbeat_time: str | None = None
    """Until the run ends, the operator renews this at least once a minute."""
    conditions: list[Condition] = []
    """Complete, Failed and SLOMet, and for GitOps tools Ready, Reconciling and Stalled."""
    progress: Progress | None = None
    headline: str | None = None
    """The main figure, as text for kubectl get."""
    targets: list[TargetInfo] = []
    results: list[StepResult] = []
    """One result for each step, added when the step ends."""
    capacity: list[Capacity] = []
    """One entry for each target and workload point."""
    regression: Regression | None = None
    export: ExportStatus | None = None
    pending_exports: list[ExportStatus] | None = None
    """The exports of earlier runs that have not ended."""
    schedule: ScheduleStatus | None = None
    warnings: list[str] = []
    """Warnings about the whole run. Each step result also has warnings."""
    warning_codes: list[str] | None = None
    """The stable code of each entry of warnings, in the same order."""
    history: list[RunSummary] = []
    """The verdicts and headline figures of earlier runs, the latest first."""

    @property
    def has_ended(self) -> bool:
        return self.phase in (Phase.COMPLETED, Phase.FAILED, Phase.CANCELLED)

    def get_condition(self, condition_type: str) -> Condition | None:
        matches = (condition for condition in self.conditions if condition.type == condition_type)
        return next(matches, None)

    def get_warnings(self) -> list[Finding]:
        return load_run_warnings(self.warnings, self.warning_codes)
