"""The change in one metric, and the operations that build and widen its confidence interval."""

import math
from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto

MIN_LATENCY_CHANGE_MS = 1.0
MAX_MASKED_CHANGE_PERCENT = 15
"""A larger slowdown does not pass, even if the variation between runs could explain it."""
MAX_LOG_MARGIN = 10
UNBOUNDED_RATIO_INTERVAL = (0.0, math.inf)


class MetricType(Enum):
    CAPACITY = auto()
    SUCCESS = auto()
    THROUGHPUT = auto()
    USER_SPEED = auto()
    LATENCY = auto()
    COST = auto()


class ChangeOutcome(StrEnum):
    WORSE = "worse"
    BETTER = "better"
    WITHIN_TOLERANCE = "small"
    WITHIN_NOISE = "noise"


@dataclass(frozen=True, kw_only=True)
class MetricChange:
    """One metric in two runs. `name` and `unit` are only for display."""

    metric_type: MetricType
    name: str
    unit: str
    baseline: float
    candidate: float
    difference: float
    """In percent, or in percentage points if `is_in_points`. The bounds have the same unit."""
    lower_bound: float
    upper_bound: float
    exceeds_tolerance: bool
    is_undecided: bool = False
    """The reported values are worse, but the client's own delays could explain that."""
    is_masked: bool = False
    """The change is large and worse, but the variation between runs could explain that."""
    is_in_slo: bool = False
    """An SLO limits this statistic."""
    is_default_summary: bool = False
    """This statistic summarizes the latency if no SLO limits one."""

    @property
    def is_in_points(self) -> bool:
        return self.metric_type is MetricType.SUCCESS

    @property
    def is_significantly_worse(self) -> bool:
        """Whether the whole interval is on the worse side of 0, regardless of the tolerance."""
        is_lower_better = self.metric_type in (MetricType.LATENCY, MetricType.COST)
        return self.lower_bound > 0 if is_lower_better else self.upper_bound < 0

    @property
    def inverse_ratio_interval(self) -> tuple[float, float]:
        """The confidence interval of `baseline / candidate`."""
        low_ratio, high_ratio = (1 + bound / 100 for bound in (self.lower_bound, self.upper_bound))
        return 1 / high_ratio if high_ratio else math.inf, 1 / low_ratio if low_ratio else math.inf

    @property
    def outcome(self) -> ChangeOutcome:
        if self.lower_bound <= 0 <= self.upper_bound:
            return ChangeOutcome.WITHIN_NOISE
        if not self.exceeds_tolerance:
            return ChangeOutcome.WITHIN_TOLERANCE
        return ChangeOutcome.WORSE if self.is_significantly_worse else ChangeOutcome.BETTER

    @property
    def formatted_difference(self) -> str:
        if self.is_in_points:
            return f"{self.difference:+z.2f} points"
        return format_relative_change(self.baseline, self.candidate)


def compute_percent_change(baseline: float, candidate: float) -> float:
    return 100 * (candidate / baseline - 1)


def format_relative_change(baseline: float, candidate: float) -> str:
    return f"{compute_percent_change(baseline, candidate):+z,.1f}%"


def compute_relative_change(
    metric_type: MetricType,
    *,
    name: str,
    unit: str,
    baseline: float,
    candidate: float,
    ratio_interval: tuple[float, float],
    tolerance_percent: float,
) -> MetricChange:
    """Return the change in percent.

    `ratio_interval` is the confidence interval of `candidate / baseline`.
    """
    difference = compute_percent_change(baseline, candidate)
    low_ratio, high_ratio = ratio_interval
    is_negligible = (
        metric_type is MetricType.LATENCY and abs(candidate - baseline) <= MIN_LATENCY_CHANGE_MS
    )
    return MetricChange(
        metric_type=metric_type,
        name=name,
        unit=unit,
        baseline=baseline,
        candidate=candidate,
        difference=difference,
        lower_bound=100 * (low_ratio - 1),
        upper_bound=100 * (high_ratio - 1),
        exceeds_tolerance=abs(difference) > tolerance_percent and not is_negligible,
    )


def include_run_variation(change: MetricChange, run_margin: float) -> MetricChange:
    """Widen the interval of `change` to `run_margin`, if it is narrower than that.

    `run_margin` is in points for a change in points, and else in the logarithm of the ratio.
    """
    if not run_margin:
        return change
    if change.is_in_points:
        lower_bound, upper_bound = change.difference - run_margin, change.difference + run_margin
    else:
        ratios = build_ratio_interval(change.candidate / change.baseline, run_margin)
        lower_bound, upper_bound = (compute_percent_change(1, ratio) for ratio in ratios)
    widened_change = replace(
        change,
        lower_bound=min(change.lower_bound, lower_bound),
        upper_bound=max(change.upper_bound, upper_bound),
    )
    is_masked = (
        change.outcome == ChangeOutcome.WORSE
        and widened_change.outcome != ChangeOutcome.WORSE
        and abs(change.difference) > MAX_MASKED_CHANGE_PERCENT
    )
    return replace(widened_change, is_masked=is_masked)


def include_client_error(
    reported_change: MetricChange,
    *,
    min_change: MetricChange,
    max_change: MetricChange,
    run_margin: float,
) -> MetricChange:
    """Widen `reported_change` to `min_change` and `max_change`, which bound the true change."""
    reported_change, min_change, max_change = (
        include_run_variation(change, run_margin)
        for change in (reported_change, min_change, max_change)
    )
    widened_change = replace(
        reported_change,
        lower_bound=min_change.lower_bound,
        upper_bound=max_change.upper_bound,
        exceeds_tolerance=all(
            change.exceeds_tolerance for change in (reported_change, min_change, max_change)
        ),
    )
    is_worse = reported_change.outcome == ChangeOutcome.WORSE
    return replace(
        widened_change, is_undecided=is_worse and widened_change.outcome != ChangeOutcome.WORSE
    )


def build_ratio_interval(ratio: float, log_margin: float) -> tuple[float, float]:
    if log_margin >= MAX_LOG_MARGIN:
        return UNBOUNDED_RATIO_INTERVAL
    return ratio / math.exp(log_margin), ratio * math.exp(log_margin)
