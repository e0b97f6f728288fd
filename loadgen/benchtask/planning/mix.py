"""Divides a step among the request classes of a mix.

Each class gets a plan and a step of its own, so code that handles one workload handles a class.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from benchtask.planning.canonical_settings import hash_canonical_form
from benchtask.planning.load import get_replay_seconds, get_total_load
from benchtask.planning.plan import ClassPlan, Plan, Step, WorkloadPoint
from benchtask.results.status import TargetInfo
from benchtask.spec.load import Stage

MAX_LABELED_CLASSES = 4


@dataclass(frozen=True, kw_only=True)
class ClassStep:
    """One class's part of a step."""

    name: str | None
    """None for the only class of a workload that is not a mix."""
    plan: Plan
    step: Step


def list_class_steps(plan: Plan, step: Step) -> list[ClassStep]:
    """Return each class's part of `step`, in the order of the mix."""
    if plan.classes is None:
        return [ClassStep(name=None, plan=plan, step=step)]
    weights = [class_plan.weight for class_plan in plan.classes if class_plan.weight]
    weighted_stages = iter(_divide_stage(step.stage, weights))
    class_steps = []
    for class_plan in plan.classes:
        if class_plan.weight:
            stage = next(weighted_stages)
        else:
            stage = _build_fixed_stage(class_plan, step.stage)
        class_steps.append(
            ClassStep(name=class_plan.name, plan=class_plan.plan, step=step.replace(stage=stage))
        )
    return class_steps


def combine_rate_classes(class_steps: Sequence[ClassStep]) -> tuple[Plan, Stage]:
    """Return a plan and a stage that have the total rate of `class_steps` over all instances."""
    stages = [class_step.step.stage for class_step in class_steps]
    loads = [get_total_load(class_step.plan, class_step.step.stage) for class_step in class_steps]
    end_rate = math.sumprod(loads, [stage.end_rate_factor for stage in stages])
    largest_class = class_steps[loads.index(max(loads))]
    return largest_class.plan.replace(has_fixed_load=True), largest_class.step.stage.replace(
        rate=math.sumprod(loads, [stage.start_rate_factor for stage in stages]),
        end_rate=end_rate if any(stage.end_rate for stage in stages) else None,
    )


def describe_mix(classes: Sequence[ClassPlan]) -> WorkloadPoint:
    """The key covers the workloads and the loads, but not the order or the scale of the weights."""
    total_weight = sum(class_plan.weight or 0 for class_plan in classes)
    settings_by_name = {
        class_plan.name: [
            class_plan.plan.points[0].key,
            f"{(class_plan.weight or 0) / total_weight:.6g}",
            class_plan.rate,
            class_plan.concurrency,
            class_plan.speedup,
        ]
        for class_plan in classes
    }
    names = ", ".join(settings_by_name)
    if len(classes) > MAX_LABELED_CLASSES:
        names = f"{len(classes)} classes"
    return WorkloadPoint(
        label=f"mix of {names}",
        key=hash_canonical_form(["mix", settings_by_name]),
    )


def apply_class_plans(plan: Plan, class_plans: Sequence[Plan]) -> Plan:
    """Return `plan` with the targets and the warnings from the preflight of each class.

    The server's context limit can have removed requests from a trace, which changes its point.
    """
    observations_by_target = zip(*(class_plan.targets for class_plan in class_plans), strict=True)
    warnings = [warning for source in (plan, *class_plans) for warning in source.get_warnings()]
    if plan.classes:
        classes = [
            class_plan.replace(plan=checked_plan.replace(stages=[]).replace_warnings([]))
            for class_plan, checked_plan in zip(plan.classes, class_plans, strict=True)
        ]
        plan = plan.replace(classes=classes, points=[describe_mix(classes)])
    else:
        plan = class_plans[0].replace(inputs_hash=plan.inputs_hash)
    targets = [_combine_class_targets(observations) for observations in observations_by_target]
    return plan.replace(targets=targets).replace_warnings(list(dict.fromkeys(warnings)))


def _combine_class_targets(observations: Sequence[TargetInfo]) -> TargetInfo:
    """Return the first failure or else the properties that all classes have in common."""
    for observation in observations:
        if observation.failure:
            return observation
    differing_fields = {
        name: None
        for name, value in observations[0]
        if any(getattr(observation, name) != value for observation in observations)
    }
    return observations[0].replace(**differing_fields)


def has_known_end(stage: Stage) -> bool:
    """Return whether only its duration ends `stage`, so that a fixed class can end by itself."""
    return stage.duration_seconds is not None and not (stage.requests or stage.speedup)


def get_fixed_replay_seconds(plan: Plan) -> float | None:
    """Return the duration of the longest trace with a fixed speedup, or None if there is none."""
    return max(
        (
            get_replay_seconds(class_plan.plan, Stage(speedup=class_plan.speedup))
            for class_plan in plan.classes or ()
            if class_plan.speedup
        ),
        default=None,
    )


def _build_fixed_stage(class_plan: ClassPlan, stage: Stage) -> Stage:
    return Stage(
        concurrency=class_plan.concurrency,
        rate=class_plan.rate,
        speedup=class_plan.speedup,
        # Scattered arrivals need a request count, which follows only from a duration.
        arrivals="poisson" if class_plan.rate and not stage.duration_seconds else None,
        duration_seconds=stage.duration_seconds,
        ramp_seconds=stage.ramp_seconds,
    )


def _divide_stage(stage: Stage, weights: Sequence[float]) -> list[Stage]:
    """Return a stage for each of `weights`. Together they apply the load of `stage`."""
    changes: dict[str, Sequence[float]] = {}
    # Each load follows the rounded one before it, so that the classes end together.
    if stage.concurrency:
        changes["concurrency"] = weights = apportion_count(stage.concurrency, weights)
    if stage.requests:
        changes["requests"] = weights = apportion_count(stage.requests, weights)
    if stage.rate:
        changes["rate"] = _apportion_rate(stage.rate, weights)
    if stage.end_rate:
        changes["end_rate"] = _apportion_rate(stage.end_rate, weights)
    if stage.max_concurrency:
        changes["max_concurrency"] = apportion_count(stage.max_concurrency, weights)
    return [
        stage.replace(**{name: values[index] for name, values in changes.items()})
        for index in range(len(weights))
    ]


def _apportion_rate(rate: float, weights: Sequence[float]) -> list[float]:
    """Round to the digits that a float holds, since a rounding error could add a request."""
    return [float(f"{rate * weight / sum(weights):.12g}") for weight in weights]


def apportion_count(total: int, weights: Sequence[float]) -> list[int]:
    """Divide `total` in proportion to `weights`, by the Sainte-Laguë method.

    Each part is at least 1, so `total` must be at least the number of weights.
    """
    unreserved_count = total - len(weights)
    counts = [max(math.floor(unreserved_count * weight / sum(weights)), 1) for weight in weights]
    while sum(counts) < total:
        index = max(range(len(weights)), key=lambda index: weights[index] / (counts[index] + 0.5))
        counts[index] += 1
    return counts
