"""Builds a task's status from the state of its run."""

from collections.abc import Sequence
from typing import NamedTuple

from benchtask.coordinator.capacity import compute_capacity
from benchtask.coordinator.live_status import format_headline, summarize_recent_metrics
from benchtask.coordinator.messages import WorkerReport
from benchtask.coordinator.scheduling import filter_series_steps, is_series_complete
from benchtask.coordinator.state_machine import RunState, filter_current_reports
from benchtask.errors import Reason
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.load import format_load, get_total_load, get_total_request_count
from benchtask.planning.plan import Plan
from benchtask.results.status import (
    LOWER_BOUND_FACTORS,
    Capacity,
    Phase,
    Progress,
    Status,
    format_timestamp,
)
from benchtask.results.step_result import StepResult


class _Verdict(NamedTuple):
    slo_met: bool | None
    message: str


def build_status(
    state: RunState,
    completed_steps: Sequence[CompletedStep],
    reports: Sequence[WorkerReport | None],
) -> Status:
    """Return the status without its conditions, which `set_conditions` adds."""
    status = _build_run_status(state, completed_steps, reports)
    return status.replace(headline=format_headline(status))


def _build_run_status(
    state: RunState,
    completed_steps: Sequence[CompletedStep],
    reports: Sequence[WorkerReport | None],
) -> Status:
    plan = state.plan
    status = Status(
        run=state.command.run,
        seed=state.seed,
        start_time=format_timestamp(state.start_time),
        completion_time=format_timestamp(state.end_time) if state.end_time else None,
        results=[completed_step.result for completed_step in completed_steps],
    )
    if plan:
        capacities = _compute_capacities(plan, completed_steps)
        status = status.replace(targets=plan.targets, capacity=capacities)
        status = status.replace_warnings(plan.get_warnings())
    if state.cancelled:
        message = "The run was cancelled"
        return status.replace(phase=Phase.CANCELLED, reason=Reason.CANCELLED, message=message)
    if failure := state.failure:
        return status.replace(phase=Phase.FAILED, reason=failure.reason, message=failure.message)
    if plan and state.end_time:
        return _set_verdict(plan, status.replace(phase=Phase.COMPLETED))
    if progress := _build_progress(state, reports):
        return status.replace(
            phase=Phase.RUNNING,
            reason=Reason.RUNNING,
            message=f"Step {progress.step}: {progress.description}",
            progress=progress,
        )
    ready_count = len(filter_current_reports(state, reports))
    message = f"{ready_count} of {len(reports)} instances are ready"
    return status.replace(reason=Reason.PREPARING, message=message)


def _build_progress(state: RunState, reports: Sequence[WorkerReport | None]) -> Progress | None:
    plan = state.plan
    step = state.command.step
    if plan is None or step is None or state.end_time:
        return None
    worker_metrics = [
        report.metrics for report in filter_current_reports(state, reports) if report.metrics
    ]
    succeeded_count = sum(metrics.succeeded_count for metrics in worker_metrics)
    failed_count = sum(metrics.failed_count for metrics in worker_metrics)
    stage = step.stage
    completed_fraction = 0.0
    if request_count := get_total_request_count(plan, stage):
        completed_fraction = (succeeded_count + failed_count) / request_count
    if stage.duration_seconds:
        elapsed_seconds = (
            max((metrics.send_duration_ns for metrics in worker_metrics), default=0) / 1e9
        )
        planned_seconds = stage.duration_seconds + (stage.ramp_seconds or 0)
        completed_fraction = max(completed_fraction, elapsed_seconds / planned_seconds)
    labels = [plan.points[step.point_index].label, format_load(stage, get_total_load(plan, stage))]
    if len(plan.targets) > 1:
        labels.insert(0, plan.targets[step.target_index].name)
    if step.repetition:
        labels.append(f"repetition {step.repetition} of {plan.repetitions}")
    return Progress(
        step=step.number,
        steps=plan.step_count or None,
        step_of_total=f"{step.number}/{plan.step_count}" if plan.step_count else str(step.number),
        description=", ".join(labels),
        percent=min(int(100 * completed_fraction), 100),
        sent=sum(metrics.sent_count for metrics in worker_metrics),
        succeeded=succeeded_count,
        failed=failed_count,
        recent=summarize_recent_metrics(worker_metrics),
    )


def _compute_capacities(plan: Plan, completed_steps: Sequence[CompletedStep]) -> list[Capacity]:
    """Return the capacity of each series that has ended. An incomplete search has none."""
    capacities = []
    for target_index, target in enumerate(plan.targets):
        for point_index in range(len(plan.points)):
            steps = filter_series_steps(completed_steps, target_index, point_index)
            has_ended = is_series_complete(plan, steps) or (target.failure and not plan.search)
            if has_ended and (capacity := compute_capacity(plan, steps)):
                capacities.append(capacity)
    return capacities


def _set_verdict(plan: Plan, status: Status) -> Status:
    """Return `status` with the SLO verdict, reason and message of a completed run."""
    if leaking_result := next((result for result in status.results if result.leaks), None):
        # Nothing keeps a deployment under the load at which it leaks, so a search fails too.
        message = _get_step_verdict(leaking_result).message
        return status.replace(slo_met=False, reason=Reason.SLO_MISSED, message=message)
    required_load = plan.search.required if plan.search else None
    if not plan.has_slo and not required_load:
        message = "Every step ran. There is no SLO to judge"
        return status.replace(reason=Reason.MEASURED, message=message)
    if plan.search:
        verdicts = [_get_search_verdict(capacity, required_load) for capacity in status.capacity]
    else:
        verdicts = [_get_step_verdict(result) for result in status.results]
    for slo_met, reason in ((False, Reason.SLO_MISSED), (None, Reason.NO_VERDICT)):
        messages = [verdict.message for verdict in verdicts if verdict.slo_met is slo_met]
        if messages:
            suffix = f" (and {len(messages) - 1} more)" if len(messages) > 1 else ""
            return status.replace(slo_met=slo_met, reason=reason, message=messages[0] + suffix)
    message = "A load that meets the SLO was found" if plan.search else "Every step met the SLO"
    return status.replace(slo_met=True, reason=Reason.SLO_MET, message=message)


def _get_step_verdict(result: StepResult) -> _Verdict:
    explanation = "; ".join(result.slo_misses) or result.no_verdict
    return _Verdict(result.slo_met, f"Step {result.step}: {explanation}")


def _get_search_verdict(capacity: Capacity, required_load: float | None) -> _Verdict:
    if capacity.load and capacity.load >= (required_load or 0):
        return _Verdict(slo_met=True, message="")
    suffix = f" The task requires {required_load:g}" if required_load else ""
    slo_met = None if capacity.limited_by in LOWER_BOUND_FACTORS else False
    return _Verdict(slo_met, f"{capacity.target}: {capacity.message}{suffix}")
