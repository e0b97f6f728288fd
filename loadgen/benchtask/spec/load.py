"""The load of a task: a list of stages, or a capacity search."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from benchtask.spec.limits import (
    MAX_CONCURRENCY,
    MAX_REQUESTS,
    Concurrency,
    NonNegativeSeconds,
    PositiveSeconds,
    Rate,
    SearchRate,
    Speedup,
)
from benchtask.spec.model import Model
from benchtask.spec.rules import MIN_NOT_ABOVE_MAX, ValidationRule, require_exactly_one

ArrivalProcess = Literal["poisson", "constant", "scattered", "gamma"]
Burstiness = Annotated[float, Field(ge=0.01, le=1000)]
LoadType = Literal["concurrency", "rate", "speedup"]

DEFAULT_BURSTINESS = 1.0

ARRIVALS_NEED_RATE = ValidationRule(
    "arrivals requires rate, not concurrency",
    "!has(self.arrivals) || has(self.rate)",
    lambda load: load.arrivals is None or load.rate is not None,
)
SPEEDUP_EXCLUDES_REQUESTS = ValidationRule(
    "speedup excludes requests: select rows with the trace's startSeconds and endSeconds",
    "!has(self.speedup) || !has(self.requests)",
    lambda stage: stage.speedup is None or stage.requests is None,
)
BURSTINESS_NEEDS_GAMMA = ValidationRule(
    "burstiness requires arrivals: gamma",
    "!has(self.burstiness) || (has(self.arrivals) && self.arrivals == 'gamma')",
    lambda load: load.burstiness is None or load.arrivals == "gamma",
)
END_RATE_NEEDS_DURATION = ValidationRule(
    "endRate requires rate and durationSeconds",
    "!has(self.endRate) || (has(self.rate) && has(self.durationSeconds))",
    lambda stage: stage.end_rate is None or None not in (stage.rate, stage.duration_seconds),
)
END_RATE_EXCLUDES_REQUESTS = ValidationRule(
    "endRate excludes requests, which could end the stage before it reaches endRate",
    "!has(self.endRate) || !has(self.requests)",
    lambda stage: stage.end_rate is None or stage.requests is None,
)
MAX_CONCURRENCY_NEEDS_RATE = ValidationRule(
    "maxConcurrency requires rate",
    "!has(self.maxConcurrency) || has(self.rate)",
    lambda stage: stage.max_concurrency is None or stage.rate is not None,
)


class Disconnect(Model):
    """Clients that close their connection early. They are in no latency or throughput figure."""

    percent: Annotated[float, Field(gt=0, lt=100)]
    """The percentage of the requests whose client disconnects."""
    after_seconds: PositiveSeconds
    """The time from sending such a request to closing its connection."""


class Stage(Model):
    """One load level. With both requests and durationSeconds, it stops at the first limit."""

    rules = (
        require_exactly_one("concurrency", "rate", "speedup"),
        ARRIVALS_NEED_RATE,
        SPEEDUP_EXCLUDES_REQUESTS,
        BURSTINESS_NEEDS_GAMMA,
        END_RATE_NEEDS_DURATION,
        END_RATE_EXCLUDES_REQUESTS,
        MAX_CONCURRENCY_NEEDS_RATE,
    )

    concurrency: Concurrency | None = None
    """Requests in flight from each instance. A new one is sent when one completes."""
    rate: Rate | None = None
    """Requests per second from each instance, sent without waiting for responses."""
    speedup: Speedup | None = None
    """Replays a trace's timestamps once, this many times as fast, divided among the instances."""
    arrivals: ArrivalProcess | None = None
    """scattered (the default): random times with an exact count; poisson; constant; or gamma."""
    burstiness: Burstiness | None = None
    """The shape of gamma arrivals, as in vLLM. 1 (the default) is Poisson, and less is burstier."""
    end_rate: Rate | None = None
    """The rate changes linearly from rate to this value. Such a stage sets no capacity."""
    max_concurrency: Concurrency | None = None
    """Arrivals wait while an instance has this many requests in flight. The wait is in TTFT."""
    disconnect: Disconnect | None = None
    """A share of the clients disconnects early."""
    requests: Annotated[int, Field(ge=1, le=MAX_REQUESTS)] | None = None
    """Stop after each instance has sent this many requests."""
    duration_seconds: PositiveSeconds | None = None
    """Stop sending after this duration. Requests in flight still complete and are measured."""
    ramp_seconds: NonNegativeSeconds | None = None
    """Unmeasured load before the stage, which excludes the initial burst from the percentiles."""
    pause_seconds: NonNegativeSeconds | None = None
    """Idle time before the next stage."""

    @property
    def arrival_process(self) -> ArrivalProcess | None:
        """None in a closed loop. The default offers exactly the rate, which poisson may not."""
        return (self.arrivals or "scattered") if self.rate else None

    @property
    def load(self) -> float:
        """The concurrency, the speedup or the mean rate."""
        if self.rate and self.end_rate:
            # Decimal arithmetic keeps a rounding error out of the request count.
            return float((Decimal(str(self.rate)) + Decimal(str(self.end_rate))) / 2)
        return self.concurrency or self.rate or self.speedup or 0

    @property
    def has_changing_rate(self) -> bool:
        return self.end_rate not in (None, self.rate)

    @property
    def start_rate_factor(self) -> float:
        """The rate at the start of the stage, divided by the mean rate."""
        return self.rate / self.load if self.rate else 1.0

    @property
    def end_rate_factor(self) -> float:
        return self.end_rate / self.load if self.end_rate else 1.0

    @property
    def peak_rate_factor(self) -> float:
        return max(self.start_rate_factor, self.end_rate_factor)

    @property
    def load_type(self) -> LoadType:
        if self.speedup:
            return "speedup"
        return "rate" if self.rate else "concurrency"

    @property
    def is_open_loop(self) -> bool:
        return self.load_type != "concurrency"


class ConcurrencyRange(Model):
    rules = (MIN_NOT_ABOVE_MAX,)

    min: Concurrency = 1
    """The lowest concurrency to try, over all instances."""
    max: Concurrency
    """The highest concurrency to try, over all instances."""


class RateRange(Model):
    rules = (MIN_NOT_ABOVE_MAX,)

    min: SearchRate = 1.0
    """The lowest rate to try, over all instances."""
    max: SearchRate
    """The highest rate to try, over all instances."""


class SpeedupRange(Model):
    rules = (MIN_NOT_ABOVE_MAX,)

    min: Speedup = 1.0
    """The lowest speedup to try."""
    max: Speedup
    """The highest speedup to try."""


class Search(Model):
    """Finds the highest load that meets the SLO or, without one, where throughput plateaus."""

    rules = (
        require_exactly_one("concurrency", "rate", "speedup"),
        ARRIVALS_NEED_RATE,
        BURSTINESS_NEEDS_GAMMA,
    )

    concurrency: ConcurrencyRange | None = None
    """Search by concurrency."""
    rate: RateRange | None = None
    """Search by requests per second."""
    speedup: SpeedupRange | None = None
    """Search by a trace's speed. Each step replays the whole selection, whatever its duration."""
    arrivals: ArrivalProcess | None = None
    """As in a stage."""
    burstiness: Burstiness | None = None
    """As in a stage."""
    duration_seconds: PositiveSeconds = 30.0
    """The minimum measured duration of a step. It is extended for long responses."""
    ramp_seconds: NonNegativeSeconds | None = None
    """Unmeasured load before each step. The default is a fifth of the step, or one E2E.

    With speedup, it is in the trace's recorded time, and the default is 0.
    """
    tolerance_percent: Annotated[float, Field(ge=0.5, le=100)] = 5.0
    """Stop when a passing and a failing load differ by at most this percentage."""
    required: Rate | None = None
    """The SLO is missed if the capacity is below this load."""

    @property
    def load_type(self) -> LoadType:
        if self.speedup:
            return "speedup"
        return "rate" if self.rate else "concurrency"

    @property
    def load_range(self) -> ConcurrencyRange | RateRange | SpeedupRange:
        load_range = self.concurrency or self.rate or self.speedup
        assert load_range is not None
        return load_range


class RequestLimits(Model):
    """Request timeouts and failure limits."""

    request_seconds: PositiveSeconds = 600.0
    """The timeout for a complete request."""
    stall_seconds: PositiveSeconds = 120.0
    """The timeout for each token of a streaming response."""
    drain_seconds: PositiveSeconds | None = None
    """The timeout for requests in flight when a stage stops sending. Default: requestSeconds."""
    max_in_flight: Concurrency = MAX_CONCURRENCY // 2
    """In a rate stage, the limit on requests in flight per instance. Further arrivals fail."""
    max_consecutive_failures: Annotated[int, Field(ge=0, le=MAX_REQUESTS)] = 20
    """The run stops after this many consecutive failures. 0 disables the limit."""
