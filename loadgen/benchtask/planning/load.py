"""Divides a stage's load among the instances, and computes its totals."""

import math
from dataclasses import dataclass

from benchtask.metrics.histogram import to_fraction
from benchtask.planning.plan import Plan
from benchtask.spec.load import DEFAULT_BURSTINESS, Stage

MIN_REPLAY_SECONDS = 1.0  # This gives a rate to a trace whose requests all have one timestamp.


@dataclass(frozen=True)
class InstanceLoad:
    """One instance's load in a step. The instance is idle if concurrency and rate are both 0."""

    concurrency: int
    rate: float
    """The mean rate, if the stage's rate changes."""
    request_count: int | None
    """The exact request count or, if the stage also has a duration, the maximum."""


def _split_count(total: int, instance_index: int, instance_count: int) -> int:
    """Return the part of `total` for `instance_index`. Low indexes take the remainder."""
    quotient, remainder = divmod(total, instance_count)
    return quotient + 1 if instance_index < remainder else quotient


def get_replay_seconds(plan: Plan, stage: Stage) -> float:
    """Return the time for which a speedup stage sends, with its ramp, if no turn is delayed."""
    if plan.classes:
        weighted_plans = (class_plan.plan for class_plan in plan.classes if class_plan.weight)
        return max(get_replay_seconds(class_plan, stage) for class_plan in weighted_plans)
    if not (plan.trace_extent and stage.speedup):
        return 0.0
    max_seconds = (stage.ramp_seconds or 0) + (stage.duration_seconds or math.inf)
    return min(plan.trace_extent.duration_seconds / stage.speedup, max_seconds)


def _estimate_replay_rate(plan: Plan, stage: Stage) -> float:
    """Return the mean requests per second of a speedup stage, over all instances."""
    if not plan.trace_extent:
        return 0.0
    replay_seconds = plan.trace_extent.duration_seconds / stage.load
    return plan.trace_extent.request_count / max(replay_seconds, MIN_REPLAY_SECONDS)


def get_instance_load(plan: Plan, stage: Stage, instance_index: int) -> InstanceLoad:
    """Return the load that the instance at `instance_index` applies in `stage`."""
    if stage.speedup:
        return InstanceLoad(
            concurrency=0,
            rate=_estimate_replay_rate(plan, stage) / plan.instance_count,
            request_count=None,
        )
    concurrency = stage.concurrency or 0
    rate = to_fraction(stage.load if stage.rate else 0)
    request_count = stage.requests
    if plan.divides_load:
        concurrency = _split_count(concurrency, instance_index, plan.instance_count)
        rate /= plan.instance_count
    if stage.duration_seconds is None and request_count is None and not plan.has_fixed_load:
        request_count = (
            _split_count(plan.row_count, instance_index, plan.instance_count)
            if plan.row_count
            else plan.session_count
        )
        if plan.requests_per_instance:
            request_count = plan.requests_per_instance[instance_index]
    elif stage.duration_seconds and stage.arrival_process in ("constant", "scattered", "gamma"):
        expected_count = rate * to_fraction(stage.duration_seconds)
        count = math.ceil(expected_count)
        # Only an explicit `scattered` stage rounds up in each instance, and not in the total.
        if plan.search or stage.arrivals != "scattered":
            count = _split_count(
                math.ceil(expected_count * plan.instance_count), instance_index, plan.instance_count
            )
        request_count = min(count, request_count or count)
    return InstanceLoad(concurrency=concurrency, rate=float(rate), request_count=request_count)


def get_total_load(plan: Plan, stage: Stage) -> float:
    """Return the concurrency, rate or speedup over all instances."""
    if plan.divides_load or stage.speedup:
        return stage.load
    return float(to_fraction(stage.load) * plan.instance_count)


def get_total_request_count(plan: Plan, stage: Stage) -> int | None:
    """Return the request count over all instances, or None if only a duration ends the stage.

    The count of a speedup stage is a maximum, since it includes the ramp and ignores the duration.
    """
    if stage.speedup and plan.trace_extent:
        return plan.trace_extent.request_count
    counts = [
        get_instance_load(plan, stage, instance_index).request_count
        for instance_index in range(plan.instance_count)
    ]
    return None if None in counts else sum(count or 0 for count in counts)


def count_pass_requests(plan: Plan) -> int:
    """Return the number of requests in one pass over a dataset, or 0 for other workloads."""
    return sum(plan.requests_per_instance or [plan.row_count or 0])


def format_rate(stage: Stage, mean_rate: float, number_format: str = "g") -> str:
    """Format `mean_rate` or, if the stage's rate changes, the range that has this mean."""
    if not stage.has_changing_rate:
        return format(mean_rate, number_format)
    start_rate = mean_rate * stage.start_rate_factor
    end_rate = mean_rate * stage.end_rate_factor
    return f"{start_rate:{number_format}} to {end_rate:{number_format}}"


def describe_load_shape(stage: Stage) -> list[str]:
    """Return the settings that make two stages with one load and arrival process differ."""
    descriptions = []
    if stage.burstiness not in (None, DEFAULT_BURSTINESS):
        descriptions.append(f"burstiness {stage.burstiness:g}")
    if stage.max_concurrency:
        descriptions.append(f"at most {stage.max_concurrency} in flight per instance")
    if disconnect := stage.disconnect:
        descriptions.append(
            f"{disconnect.percent:g}% disconnecting after {disconnect.after_seconds:g} s"
        )
    return descriptions


def format_load(stage: Stage, load: float, *, counts_users: bool = False) -> str:
    if counts_users:
        return f"{load:g} user{'s' if load > 1 else ''}"
    if stage.speedup:
        return f"speedup {load:g}"
    return (
        f"concurrency {load:g}" if stage.concurrency else f"{format_rate(stage, load)} requests/s"
    )
