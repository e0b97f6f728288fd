"""Combines the plans that the instances report into the plan of the run."""

from collections.abc import Sequence

from benchtask.errors import Reason
from benchtask.planning.plan import Plan
from benchtask.results.status import StatusReason, TargetInfo


def find_plan_mismatch(plans: Sequence[Plan]) -> StatusReason | None:
    """Return a failure if `plans` differ in anything except their targets and warnings."""
    first_plan, *other_plans = map(_remove_observations, plans)
    if all(plan == first_plan for plan in other_plans):
        return None
    message = "The instances read different files. Pin each source, such as a git ref to a commit"
    return StatusReason(reason=Reason.INSTANCES_DISAGREE, message=message)


def _remove_observations(plan: Plan) -> Plan:
    classes = [entry.replace(plan=_remove_observations(entry.plan)) for entry in plan.classes or ()]
    return plan.replace(targets=[], classes=classes).replace_warnings([])


def merge_plans(plans: Sequence[Plan]) -> Plan:
    """Return the first plan, with the preflight results and the warnings of all `plans`."""
    observations_by_target = zip(*(plan.targets for plan in plans), strict=True)
    targets = [_merge_target(observations) for observations in observations_by_target]
    warnings = dict.fromkeys(warning for plan in plans for warning in plan.get_warnings())
    classes = [
        entries[0].replace(plan=merge_plans([entry.plan for entry in entries]))
        for entries in zip(*(plan.classes or () for plan in plans), strict=True)
    ]
    for entry in classes:  # The instances may have been served different models for a class.
        targets = [
            target.replace(failure=target.failure or class_target.failure)
            for target, class_target in zip(targets, entry.plan.targets, strict=True)
        ]
    merged_plan = plans[0].replace(targets=targets, classes=classes or None)
    return merged_plan.replace_warnings(list(warnings))


def _merge_target(observations: Sequence[TargetInfo]) -> TargetInfo:
    """Combine the instances' `observations` of one target. A failure in any of them applies."""
    failed_observations = (observation for observation in observations if observation.failure)
    target = next(failed_observations, observations[0])
    if not target.failure and len({observation.model for observation in observations}) > 1:
        message = "The instances were served different models. Set target.model"
        target = target.replace(
            failure=StatusReason(reason=Reason.INSTANCES_DISAGREE, message=message)
        )
    if any(observation.honors_cache_salt is False for observation in observations):
        target = target.replace(honors_cache_salt=False)
    if any(observation.honors_media_uuid is False for observation in observations):
        target = target.replace(honors_media_uuid=False)
    return target
