"""Converts a capacity to the replicas and the cost of a demand, assuming linear scaling."""

import math
from fractions import Fraction

from benchtask.analysis.summaries import round_value
from benchtask.metrics.histogram import to_fraction
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.plan import Plan
from benchtask.results.status import LOWER_BOUND_FACTORS, Capacity, DeploymentInfo, SizingResult
from benchtask.results.step_result import StepResult
from benchtask.spec.sizing import Sizing

_SECONDS_PER_HOUR = 3600
_PRICED_TOKEN_COUNT = 1_000_000


def count_replicas(
    deployment: DeploymentInfo | None, result: StepResult, sizing: Sizing | None
) -> int | None:
    """Return the replicas that served a step: the cluster's count, or else the spec's."""
    initial_count = deployment.replicas if deployment else None
    return result.replicas or initial_count or (sizing.replicas if sizing else None)


def count_accelerators(
    deployment: DeploymentInfo | None, result: StepResult, sizing: Sizing | None
) -> int | None:
    """Return the accelerators that served a step.

    The cluster's count is from the start of the run, so it is void if the target was scaled since.
    """
    if deployment and deployment.accelerators and result.replicas in (None, deployment.replicas):
        return deployment.accelerators
    replica_count = count_replicas(deployment, result, sizing)
    if sizing and sizing.accelerators_per_replica and replica_count:
        return sizing.accelerators_per_replica * replica_count
    return None


def compute_sizing(
    plan: Plan, capacity: Capacity, completed_step: CompletedStep
) -> SizingResult | None:
    """Return the sizing for `capacity`, which `completed_step` measured."""
    sizing = plan.sizing
    if not (sizing and sizing.needs_capacity):
        return None
    result = completed_step.result
    deployment = plan.targets[completed_step.step.target_index].deployment
    measured_replicas = count_replicas(deployment, result, sizing)
    served_load = _compute_served_load(plan, sizing, capacity, result)
    has_fixed_load = any(class_plan.plan.has_fixed_load for class_plan in plan.classes or ())
    sized = SizingResult(
        message=_describe_assumptions(
            sizing, capacity, served_load, measured_replicas, has_fixed_load=has_fixed_load
        )
    )
    if measured_replicas is None:
        return sized
    price = sizing.price_per_replica_hour
    if price:
        sized = _add_token_cost(sized, price * measured_replicas, capacity, completed_step.metrics)
    if not (sizing.demand and served_load):
        return sized
    scale = to_fraction(sizing.demand) / to_fraction(served_load)
    if has_fixed_load:  # Fewer replicas than were measured may not carry the fixed load.
        scale = max(scale, Fraction(1))
    replica_count = math.ceil(scale * measured_replicas)
    accelerator_count = None
    if measured_accelerators := count_accelerators(deployment, result, sizing):
        accelerator_count = math.ceil(
            Fraction(measured_accelerators * replica_count, measured_replicas)
        )
    return sized.replace(
        replicas=replica_count,
        accelerators=accelerator_count,
        cost_per_hour=round_value(price * replica_count) if price else None,
    )


def _compute_served_load(
    plan: Plan, sizing: Sizing, capacity: Capacity, result: StepResult
) -> float | None:
    """Return the capacity in the demand's unit, or None if a conversion would overstate it."""
    if capacity.concurrency:
        # A closed loop never builds a backlog, so its throughput says nothing about a rate.
        return capacity.concurrency if sizing.concurrency else None
    if sizing.rate and capacity.rate:
        return capacity.rate
    fixed_names = {entry.name for entry in plan.classes or () if entry.plan.has_fixed_load}
    load = 0.0
    for row in result.classes or [result]:
        throughput = row.effective_throughput
        if row.name in fixed_names or not (throughput and row.e2e_ms):
            continue
        # By Little's law, users are the rate times the duration of a response and its think time.
        cycle_seconds = row.e2e_ms.mean / 1000 + (row.load.mean_think_seconds or 0)
        load += throughput.requests_per_second * (cycle_seconds if sizing.concurrency else 1)
    return round_value(load) or None


def _add_token_cost(
    sized: SizingResult, cost_per_hour: float, capacity: Capacity, metrics: StepMetrics
) -> SizingResult:
    """Charge `cost_per_hour` to the goodput's output tokens or, without any, its input tokens."""

    def compute_cost(token_rate: float | None, good_tokens: int, all_tokens: int) -> float | None:
        if metrics.goodput_count == metrics.succeeded_count:
            good_tokens = all_tokens
        if not (token_rate and good_tokens):
            return None
        good_tokens_per_hour = _SECONDS_PER_HOUR * token_rate * good_tokens / all_tokens
        return round_value(_PRICED_TOKEN_COUNT * cost_per_hour / good_tokens_per_hour)

    if capacity.output_tokens_per_second:
        cost = compute_cost(
            capacity.output_tokens_per_second, metrics.goodput_output_tokens, metrics.output_tokens
        )
        return sized.replace(cost_per_million_output_tokens=cost)
    cost = compute_cost(
        capacity.input_tokens_per_second, metrics.goodput_input_tokens, metrics.input_tokens
    )
    return sized.replace(cost_per_million_input_tokens=cost)


def format_demand_load(sizing: Sizing, load: float) -> str:
    return f"{load:,.10g} {'users' if sizing.concurrency else 'requests/s'}"


def _describe_assumptions(
    sizing: Sizing,
    capacity: Capacity,
    served_load: float | None,
    measured_replicas: int | None,
    *,
    has_fixed_load: bool,
) -> str:
    source = "the measured deployment"
    if measured_replicas:
        source = f"{measured_replicas:,} measured replica{'s' if measured_replicas > 1 else ''}"
    sentences = [f"This assumes linear scaling from {source}."]
    if sizing.demand and served_load:
        sentences = [
            f"This assumes linear scaling from {format_demand_load(sizing, served_load)} on "
            f"{source} to {format_demand_load(sizing, sizing.demand)}."
        ]
        if sizing.concurrency and not capacity.concurrency:
            sentences.append("The users at capacity are the mean that its arrivals kept active.")
        if has_fixed_load:
            sentences.append(
                "The demand is that of the weighted classes. The fixed classes' load scales with "
                "the replicas, which are never fewer than were measured."
            )
    elif sizing.demand:
        load_type = "concurrency" if sizing.concurrency else "rate"
        sentences.append(f"To size for sizing.{load_type}, measure a capacity by {load_type}.")
    if measured_replicas is None:
        sentences.append("Its replica count is unknown: set sizing.replicas.")
    elif sizing.replicas not in (None, measured_replicas):
        sentences.append(f"The cluster's count replaces sizing.replicas ({sizing.replicas}).")
    if capacity.limited_by in LOWER_BOUND_FACTORS:
        sentences.append("The capacity is a lower bound, so replicas and costs may be lower.")
    return " ".join(sentences)
