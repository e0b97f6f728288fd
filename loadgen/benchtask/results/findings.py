"""Structured SLO violations, warnings, no-verdict reasons and diagnoses.

Logic reads a finding's `code` and `metric`, and only users read its `message`. The codes are
stored in results, so their values must not change.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from benchtask.spec.model import Model

UNCLASSIFIED_CODE = "Unclassified"
"""The code of a message that was stored without one. Such findings differ only by message."""


class SloViolationCode(StrEnum):
    SUCCESS_RATE = "SuccessRate"
    LATENCY = "Latency"
    CONNECTION_WAIT = "ConnectionWait"
    FAILED_REQUESTS = "FailedRequests"
    NO_ANSWER = "NoAnswer"
    CORRECT_RATE = "CorrectRate"
    LEAK = "Leak"
    BACKLOG = "Backlog"


class NoVerdictCode(StrEnum):
    """These also occur as warning codes, because each such reason is repeated as a warning."""

    INTERRUPTED = "Interrupted"
    CLIENT_SATURATED = "ClientSaturated"
    TIMING_ERROR = "TimingError"
    START_SKEW = "StartSkew"
    TOO_FEW_REQUESTS = "TooFewRequests"
    TOO_FEW_USERS = "TooFewUsers"
    TOO_FEW_CHECKS = "TooFewChecks"
    NO_REQUESTS = "NoRequests"
    CONCURRENCY_NOT_REACHED = "ConcurrencyNotReached"
    CONCURRENCY_NOT_HELD = "ConcurrencyNotHeld"
    REQUESTS_DELAYED = "RequestsDelayed"
    SPEEDUP_NOT_REACHED = "SpeedupNotReached"
    SHORT_RESPONSES = "ShortResponses"
    TRUNCATED_PROMPTS = "TruncatedPrompts"
    UNEXPECTED_CACHE_HITS = "UnexpectedCacheHits"
    CACHED_ROWS = "CachedRows"
    STEP_TOO_SHORT = "StepTooShort"
    UNCERTAIN_BACKLOG = "UncertainBacklog"
    METRIC_MISSING = "MetricMissing"
    BUFFERED_RESPONSES = "BufferedResponses"
    CLASS_FAILED = "ClassFailed"
    CLASS_ENDED_EARLY = "ClassEndedEarly"


class WarningCode(StrEnum):
    # Warnings about one step.
    OVERLOADED = "Overloaded"
    BACKOFF = "Backoff"
    CLIENT_QUEUE = "ClientQueue"
    LATE_DISCONNECT = "LateDisconnect"
    TOO_FEW_SAMPLES = "TooFewSamples"
    NO_STEADY_STATE = "NoSteadyState"
    TOKENS_ESTIMATED = "TokensEstimated"
    INPUT_LENGTH = "InputLength"
    OUTPUT_LENGTH = "OutputLength"
    TRUNCATED_RESPONSES = "TruncatedResponses"
    INCORRECT_RESPONSES = "IncorrectResponses"
    REPEATED_ROWS = "RepeatedRows"
    MULTI_TOKEN_CHUNKS = "MultiTokenChunks"
    CLIENT_PAUSED = "ClientPaused"
    COARSE_PERCENTILES = "CoarsePercentiles"
    SLOW_CONNECT = "SlowConnect"
    SYNCHRONIZED_REQUESTS = "SynchronizedRequests"
    OTHER_TRAFFIC = "OtherTraffic"
    PARTIAL_SERVER_METRICS = "PartialServerMetrics"
    REPLICA_IMBALANCE = "ReplicaImbalance"
    REQUESTS_SHED = "RequestsShed"
    SYNTHETIC_SPECULATION = "SyntheticSpeculation"
    GPU_POWER = "GpuPower"
    CACHE_ROUTING = "CacheRouting"
    CACHE_EVICTION = "CacheEviction"
    CACHE_MISSES = "CacheMisses"

    # Warnings about the whole run.
    SIMULATED = "Simulated"
    PROXY = "Proxy"
    SHORT_TIMEOUT = "ShortTimeout"
    INFERENCE_PERF_TRANSLATION = "InferencePerfTranslation"
    DATASET_COLUMNS_IGNORED = "DatasetColumnsIgnored"
    TRACE_REQUESTS_CHANGED = "TraceRequestsChanged"
    TIMESTAMPS_IGNORED = "TimestampsIgnored"
    DATASET_CONTENT_IGNORED = "DatasetContentIgnored"
    DATASET_MODEL_REPLACED = "DatasetModelReplaced"
    DATASET_ROWS_SKIPPED = "DatasetRowsSkipped"


class DiagnosisCode(StrEnum):
    PREEMPTION = "Preemption"
    KV_CACHE_FULL = "KvCacheFull"
    OUTSIDE_SERVER = "OutsideServer"
    CLIENT = "Client"
    MAX_CONCURRENCY = "MaxConcurrency"
    FRONT_END = "FrontEnd"
    QUEUEING = "Queueing"
    PREFILL = "Prefill"
    DECODE = "Decode"
    GATEWAY_QUEUE = "GatewayQueue"
    PREFILL_POOL = "PrefillPool"
    AMBIGUOUS = "Ambiguous"


@dataclass(frozen=True)
class Finding:
    """A message for the user, with a stable code."""

    code: str
    message: str
    metric: str | None = None
    """The `LatencyMetric` whose limit an SLO violation is about."""


def prefix_class_name(class_name: str | None, message: str) -> str:
    """Return `message` with the name of the request class that it is about, if there is one."""
    return f"class {class_name}: {message}" if class_name else message


class WarningsModel(Model):
    """The base of a model that has the fields `warnings` and `warning_codes`."""

    def replace_warnings(self, warnings: Sequence[Finding]) -> Self:
        """Return a copy with the messages and the codes of `warnings`."""
        codes = [warning.code for warning in warnings]
        has_codes = any(code != UNCLASSIFIED_CODE for code in codes)
        messages = [warning.message for warning in warnings]
        return self.replace(warnings=messages, warning_codes=codes if has_codes else None)
