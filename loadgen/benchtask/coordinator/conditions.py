"""The conditions that users and pipelines wait on. Ready is true only for a run that passed."""

from benchtask.analysis.outcome import (
    Outcome,
    decide_outcome,
    get_measured_outcome,
    get_regression_outcome,
)
from benchtask.errors import Reason
from benchtask.results.status import (
    Condition,
    ConditionStatus,
    ConditionType,
    ExportState,
    Phase,
    ScheduleStatus,
    Status,
    StatusReason,
    format_timestamp,
)

_CONDITION_STATUSES = {
    True: ConditionStatus.TRUE,
    False: ConditionStatus.FALSE,
    None: ConditionStatus.UNKNOWN,
}


def set_conditions(
    status: Status,
    previous_status: Status | None,
    now: float,
    outdated_reason: StatusReason | None = None,
) -> Status:
    """Return `status` with its conditions, and with the overall outcome as reason and message.

    `outdated_reason` states why the verdict no longer describes the target. Complete, Failed
    and SLOMet keep the measured reason. Ready, Reconciling and Stalled follow kstatus: exactly
    one is true.
    """
    measured_outcome = get_measured_outcome(status)
    overall_outcome = decide_outcome(status, outdated_reason)
    desired_conditions: dict[ConditionType, tuple[bool | None, Outcome]] = {
        ConditionType.COMPLETE: (status.phase == Phase.COMPLETED, measured_outcome),
        ConditionType.FAILED: (status.phase == Phase.FAILED, measured_outcome),
        ConditionType.SLO_MET: (status.slo_met, measured_outcome),
        ConditionType.READY: (overall_outcome.passed, overall_outcome),
        ConditionType.RECONCILING: (not status.has_ended, measured_outcome),
        ConditionType.STALLED: (status.has_ended and not overall_outcome.passed, overall_outcome),
    }
    if regression := status.regression:
        outcome = get_regression_outcome(regression)
        desired_conditions[ConditionType.REGRESSED] = (regression.regressed, outcome)
    if export_condition := _describe_exports(status):
        desired_conditions[ConditionType.EXPORTED] = export_condition
    if status.schedule:
        outcome = _describe_schedule(status.schedule)
        desired_conditions[ConditionType.SCHEDULED] = (outcome.passed, outcome)
    observed_generation = status.observed_generation if status.observed_generation > 0 else None
    conditions = []
    for condition_type, (value, outcome) in desired_conditions.items():
        condition_status = _CONDITION_STATUSES[value]
        previous_condition = (
            previous_status.get_condition(condition_type) if previous_status else None
        )
        transition_time = format_timestamp(now)
        if previous_condition and previous_condition.status == condition_status:
            transition_time = previous_condition.last_transition_time
        condition = Condition(
            type=condition_type,
            status=condition_status,
            reason=outcome.reason,
            message=outcome.message,
            last_transition_time=transition_time,
            observed_generation=observed_generation,
        )
        conditions.append(condition)
    return status.replace(
        conditions=conditions, reason=overall_outcome.reason, message=overall_outcome.message
    )


def _describe_exports(status: Status) -> tuple[bool | None, Outcome] | None:
    """Return the Exported condition, which is true once no run of the task awaits its export.

    Earlier runs that sent no request do not count, since the edit of a mistyped Secret or node
    selector cannot repair their exports.
    """
    empty_runs = {entry.run for entry in status.history if entry.is_empty}
    exports = [
        export
        for export in (status.export, *(status.pending_exports or ()))
        if export and export.run not in empty_runs
    ]
    for export in exports:
        if export.state in (ExportState.RETRYING, ExportState.FAILED):
            message = f"Run {export.run}: {export.message}"
            return False, Outcome(passed=False, reason=Reason.EXPORT_FAILED, message=message)
    for export in exports:
        if export.state == ExportState.PENDING:
            message = f"Run {export.run} will be exported to {export.location}"
            return None, Outcome(passed=False, reason=Reason.EXPORT_PENDING, message=message)
    if status.export:
        message = f"Exported to {status.export.location}"
        if status.export.message:
            message += f". {status.export.message}"
        return True, Outcome(passed=True, reason=Reason.EXPORTED, message=message)
    return None


def _describe_schedule(schedule: ScheduleStatus) -> Outcome:
    if schedule.error:
        return Outcome(passed=False, reason=Reason.INVALID_SCHEDULE, message=schedule.error)
    if schedule.next_time is None:
        message = "No run is scheduled while spec.schedule.suspend or spec.cancel is true"
        return Outcome(passed=False, reason=Reason.SUSPENDED, message=message)
    message = f"The next run is due at {schedule.next_time}"
    return Outcome(passed=True, reason=Reason.SCHEDULED, message=message)
