"""The overall outcome of a task, which every report, condition and exit code shows."""

from dataclasses import dataclass

from benchtask.errors import Reason
from benchtask.results.status import (
    ConditionStatus,
    ConditionType,
    Phase,
    Regression,
    RunSummary,
    Status,
    StatusReason,
)

PASSING_REASONS = (Reason.SLO_MET, Reason.MEASURED)
REGRESSION_REASONS = {True: Reason.REGRESSED, False: Reason.NO_REGRESSION, None: Reason.NO_BASELINE}
"""The reason for each value of `status.regression.regressed`."""
_VERDICT_REASONS = (Reason.SLO_MISSED, Reason.NO_VERDICT, *REGRESSION_REASONS.values())
_EXIT_CODES: dict[str, int] = {Reason.BAD_INPUT: 2, Reason.SLO_MISSED: 3, Reason.REGRESSED: 3}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    passed: bool
    """False for a run that has not ended."""
    reason: str
    message: str

    @property
    def exit_code(self) -> int:
        """0 for a pass, 2 for invalid input, 3 for an SLO miss or a regression, and else 1."""
        return 0 if self.passed else _EXIT_CODES.get(self.reason, 1)


def get_outcome(status: Status) -> Outcome:
    """Decide the outcome from `status` alone, whether it is new or stored by any release."""
    return decide_outcome(status, _get_stored_invalidation(status))


def decide_outcome(status: Status, outdated_reason: StatusReason | None) -> Outcome:
    """Combine the measurement, the baseline comparison and `outdated_reason`.

    `outdated_reason` is the reason that the measurement no longer describes the target. It replaces
    any such cause that is stored in the conditions of `status`.
    """
    if outdated_reason and status.has_ended:
        return Outcome(passed=False, reason=outdated_reason.reason, message=outdated_reason.message)
    measured_outcome = get_measured_outcome(status)
    if measured_outcome.passed and status.regression and status.regression.regressed is not False:
        return get_regression_outcome(status.regression)
    return measured_outcome


def get_measured_outcome(status: Status) -> Outcome:
    """Return the outcome of the run itself, without its baseline or a later target change.

    Use this, and not `status.reason`, to decide whether a run can serve as a baseline.
    """
    reason = status.reason
    message = status.message or ""
    ready_condition = status.get_condition(ConditionType.READY)
    complete_condition = status.get_condition(ConditionType.COMPLETE)
    # Once status.reason repeats the overall outcome, only Complete contains the measured one.
    if (
        ready_condition
        and complete_condition
        and (ready_condition.reason, ready_condition.message) == (reason, message)
    ):
        reason = complete_condition.reason
        message = complete_condition.message
    reason = reason or status.phase
    passed = status.phase == Phase.COMPLETED and reason in (*PASSING_REASONS, status.phase)
    return Outcome(passed=passed, reason=reason, message=message)


def can_serve_as_baseline(run: RunSummary) -> bool:
    """Return whether an earlier run passed, and was not stopped by its own comparison."""
    has_passed = run.phase == Phase.COMPLETED and run.reason in PASSING_REASONS
    return has_passed and not run.regressed and not run.inconclusive


def get_regression_outcome(regression: Regression) -> Outcome:
    return Outcome(
        passed=regression.regressed is False,
        reason=REGRESSION_REASONS[regression.regressed],
        message=regression.message,
    )


def _get_stored_invalidation(status: Status) -> StatusReason | None:
    """Return the cause in the Stalled condition, unless it is an SLO or baseline verdict."""
    stalled_condition = status.get_condition(ConditionType.STALLED)
    if (
        stalled_condition is None
        or stalled_condition.status != ConditionStatus.TRUE
        or stalled_condition.reason in _VERDICT_REASONS
    ):
        return None
    return StatusReason(reason=stalled_condition.reason, message=stalled_condition.message)
