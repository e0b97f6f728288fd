"""Decides when a target gets no more load, and records the failure in the plan."""

from benchtask.errors import Reason
from benchtask.metrics.error_cause import ErrorCause
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.plan import Plan
from benchtask.results.status import StatusReason


def find_target_failure(completed_step: CompletedStep) -> StatusReason | None:
    """Return the reason to send no more load to the target of `completed_step`, or None."""
    metrics = completed_step.metrics
    result = completed_step.result
    if metrics.succeeded_count and not metrics.aborted_worker_count:
        return None
    if not result.errors:
        message = f"Step {result.step} measured no request. Make it longer than one response time"
        return StatusReason(reason=Reason.NOTHING_MEASURED, message=message)
    top_error = result.errors[0]
    if top_error.cause == ErrorCause.CLIENT_RESOURCES:
        message = f"In step {result.step}, {result.no_verdict}"
        return StatusReason(reason=Reason.CLIENT_RESOURCES, message=message)
    error_summary = f"Most often {top_error.cause}: {top_error.message}"
    if metrics.aborted_worker_count:
        message = (
            f"Step {result.step} stopped early, because the server kept failing "
            f"(see spec.limits.maxConsecutiveFailures). {error_summary}"
        )
        return StatusReason(reason=Reason.SERVER_FAILING, message=message)
    message = f"All {metrics.sent_count} requests of step {result.step} failed. {error_summary}"
    return StatusReason(reason=Reason.ALL_REQUESTS_FAILED, message=message)


def set_target_failure(plan: Plan, target_index: int, failure: StatusReason | None) -> Plan:
    targets = list(plan.targets)
    targets[target_index] = targets[target_index].replace(failure=failure)
    return plan.replace(targets=targets)


def get_run_failure(plan: Plan) -> StatusReason | None:
    """Return the failure of the first failed target, or None."""
    for target in plan.targets:
        if not target.failure:
            continue
        if len(plan.targets) == 1:
            return target.failure
        return target.failure.replace(message=f"Target {target.name}: {target.failure.message}")
    return None
