"""The criteria that a run is evaluated against: the SLO, goodput limits and a baseline."""

from typing import Annotated

from pydantic import Field

from benchtask.spec.latency import LatencyMetric, convert_user_speed
from benchtask.spec.limits import Milliseconds, ResourceName
from benchtask.spec.model import Model
from benchtask.spec.rules import ValidationRule, require_at_most_one
from benchtask.spec.source import Source

TOLERANCE_PERCENT = 5.0


class LatencyLimit(Model):
    max_ms: Milliseconds
    """The limit, in milliseconds."""
    percentile: Annotated[float, Field(ge=1, le=100)] = 99.0
    """The percentage of requests that must be within the limit, such as 99 or 99.9."""


class UserSpeedLimit(Model):
    min: Annotated[float, Field(ge=0.001, le=1_000_000)]
    """The limit, in output tokens per second."""
    percentile: Annotated[float, Field(ge=1, le=100)] = 99.0
    """The percentage of requests that must be at least this fast."""


class Slo(Model):
    """Every limit is optional. Without limits, the task has no verdict."""

    rules = (require_at_most_one("tpot", "tokensPerSecondPerUser"),)

    min_success_percent: Annotated[float, Field(gt=1, le=100)] | None = None
    """The minimum success rate, such as 99. If unset, a failed request exceeds every limit."""
    min_correct_percent: Annotated[float, Field(gt=1, le=100)] | None = None
    """The minimum share of checked responses that are correct, such as 99."""
    ttft: LatencyLimit | None = None
    """Time to the first token."""
    time_to_answer: LatencyLimit | None = None
    """Time to the first token that is not reasoning. A response with none exceeds the limit."""
    tpot: LatencyLimit | None = None
    """A request's mean time per token after the first."""
    tokens_per_second_per_user: UserSpeedLimit | None = None
    """A request's output speed after the first token. It is a limit on tpot, as a rate."""
    itl: LatencyLimit | None = None
    """The intervals between token chunks, pooled over requests."""
    e2e: LatencyLimit | None = None
    """Time to the last token."""

    @property
    def latency_limits(self) -> dict[str, LatencyLimit]:
        limits = {metric: getattr(self, metric.attribute_name) for metric in LatencyMetric}
        if speed := self.tokens_per_second_per_user:
            limits[LatencyMetric.TPOT] = LatencyLimit(
                max_ms=convert_user_speed(speed.min), percentile=speed.percentile
            )
        return {metric: limit for metric, limit in limits.items() if limit}

    def get_speed_limit(self, metric: str) -> UserSpeedLimit | None:
        """Return the user speed limit from which the limit on `metric` is derived, if any."""
        return self.tokens_per_second_per_user if metric == LatencyMetric.TPOT else None

    def __bool__(self) -> bool:
        return bool(self.min_success_percent or self.min_correct_percent or self.latency_limits)


class Goodput(Model):
    """Per-request limits that define the goodput. They do not affect the verdict."""

    ttft_ms: Milliseconds | None = None
    """Time to the first token."""
    tpot_ms: Milliseconds | None = None
    """Mean time per token after the first."""
    mean_itl_ms: Milliseconds | None = None
    """Mean interval between token chunks."""
    e2e_ms: Milliseconds | None = None
    """Time to the last token."""
    e2e_per_token_ms: Milliseconds | None = None
    """Time to the last token, divided by the number of output tokens."""


class Baseline(Model):
    """An earlier run to compare with. A regression fails a pipeline, as a missed SLO does."""

    rules = (
        ValidationRule(
            "set exactly one of source, task or lastPassing: true",
            "(has(self.source) ? 1 : 0) + (has(self.task) ? 1 : 0) + (self.lastPassing ? 1 : 0)"
            " == 1",
            lambda baseline: (
                sum(map(bool, (baseline.source, baseline.task, baseline.last_passing))) == 1
            ),
        ),
    )

    source: Source | None = None
    """A stored result file. It does not change when tasks are deleted or run again."""
    task: ResourceName | None = None
    """A completed BenchmarkTask in the same namespace."""
    last_passing: bool = False
    """Compare with this task's last passing run."""
    tolerance_percent: Annotated[float, Field(ge=0, le=1000)] = TOLERANCE_PERCENT
    """A smaller change is not a regression."""
