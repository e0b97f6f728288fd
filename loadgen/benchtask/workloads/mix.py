"""Derives the spec of each class of a mix, and builds the mix's plan from those of its classes."""

from collections.abc import Sequence
from dataclasses import replace

from benchtask.errors import InvalidInputError
from benchtask.planning.mix import describe_mix
from benchtask.planning.plan import ClassPlan, Plan
from benchtask.results.findings import prefix_class_name
from benchtask.spec.load import Search
from benchtask.spec.mix import RequestClass, TaskWorkload
from benchtask.spec.task import Spec


def derive_class_spec(spec: Spec, request_class: RequestClass) -> Spec:
    """Return the task that sends only `request_class`. A fixed class has no stages or search."""
    class_spec = spec.replace(
        target=None,
        targets=[request_class.apply_to_target(target) for target in spec.all_targets],
        workload=TaskWorkload.model_construct(**dict(request_class.workload)),
        slo=request_class.slo,
    )
    if request_class.has_fixed_load:
        return class_spec.replace(stages=None, search=None)
    return class_spec


def build_mix_plan(spec: Spec, mix: Sequence[RequestClass], class_plans: Sequence[Plan]) -> Plan:
    """Raises InvalidInputError if a stage would leave a weighted class without load."""
    classes = [
        ClassPlan(
            name=request_class.name,
            weight=request_class.effective_weight,
            rate=request_class.rate,
            concurrency=request_class.concurrency,
            speedup=request_class.speedup,
            plan=plan.replace_warnings([]),
        )
        for request_class, plan in zip(mix, class_plans, strict=True)
    ]
    weighted_count = sum(class_plan.weight is not None for class_plan in classes)
    for stage_index, stage in enumerate(spec.stages or ()):
        counts = {
            "concurrency": stage.concurrency,
            "requests": stage.requests,
            "maxConcurrency": stage.max_concurrency,
        }
        for name, count in counts.items():
            _check_divisible(f"spec.stages[{stage_index}].{name}", count, weighted_count)
    warnings = [
        replace(warning, message=prefix_class_name(request_class.name, warning.message))
        for request_class, plan in zip(mix, class_plans, strict=True)
        for warning in plan.get_warnings()
    ]
    return Plan.from_spec(
        spec,
        points=[describe_mix(classes)],
        search=_limit_search(spec.search, weighted_count) if spec.search else None,
        has_synthetic_text=any(plan.has_synthetic_text for plan in class_plans),
        classes=classes,
    ).replace_warnings(warnings)


def _check_divisible(field_path: str, count: int | None, weighted_count: int) -> None:
    if count is not None and count < weighted_count:
        raise InvalidInputError(
            f"{field_path}: found {count}, expected at least {weighted_count}, "
            "because each weighted class of the mix needs one"
        )


def _limit_search(search: Search, weighted_count: int) -> Search:
    """Return `search` without the concurrencies at which a weighted class would have no slot."""
    bounds = search.concurrency
    if bounds is None:
        return search
    _check_divisible("spec.search.concurrency.max", bounds.max, weighted_count)
    return search.replace(concurrency=bounds.replace(min=max(bounds.min, weighted_count)))
