"""The exit code, the conditions and every report show one outcome."""

from xml.etree.ElementTree import fromstring

import pytest

from benchtask.analysis.outcome import get_measured_outcome, get_outcome
from benchtask.coordinator.conditions import set_conditions
from benchtask.reports.html import render_html
from benchtask.reports.junit import render_junit
from benchtask.reports.markdown import render_markdown
from benchtask.reports.terminal import print_results
from benchtask.results.run_result import RunResult
from benchtask.results.status import Regression, Status, StatusReason
from tests.support.results import get_exit_code

SLO_MET_STATUS = Status(
    phase="Completed", slo_met=True, reason="SLOMet", message="Every step passed"
)
MEASURED_STATUS = Status(phase="Completed", reason="Measured", message="Every step ran")
SLO_MISSED_STATUS = Status(
    phase="Completed", slo_met=False, reason="SLOMissed", message="TTFT is high"
)
NO_VERDICT_STATUS = Status(
    phase="Completed", reason="NoVerdict", message="The client was saturated"
)
BAD_INPUT_STATUS = Status(phase="Failed", reason="BadInput", message="No such file")
CANCELLED_STATUS = Status(phase="Cancelled", reason="Cancelled", message="The run was cancelled")
RUNNING_STATUS = Status(phase="Running", reason="Running", message="Step 1")
TARGET_CHANGE = StatusReason(reason="TargetChanged", message="The target changed after the run")


def add_regression(status, regressed):
    return status.replace(
        regression=Regression(baseline="b", regressed=regressed, message="Compared")
    )


CASES = [
    (SLO_MET_STATUS, None, "SLOMet", 0, "SLO met"),
    (MEASURED_STATUS, None, "Measured", 0, "Completed"),
    (SLO_MISSED_STATUS, None, "SLOMissed", 3, "SLO missed"),
    (NO_VERDICT_STATUS, None, "NoVerdict", 1, "No verdict"),
    (BAD_INPUT_STATUS, None, "BadInput", 2, "Failed (BadInput)"),
    (CANCELLED_STATUS, None, "Cancelled", 1, "Cancelled"),
    (RUNNING_STATUS, TARGET_CHANGE, "Running", 1, "Unfinished"),
    (add_regression(SLO_MET_STATUS, False), None, "SLOMet", 0, "SLO met"),
    (add_regression(SLO_MET_STATUS, True), None, "Regressed", 3, "Regressed"),
    (add_regression(MEASURED_STATUS, None), None, "NoBaseline", 1, "No verdict"),
    (add_regression(SLO_MISSED_STATUS, True), None, "SLOMissed", 3, "SLO missed"),
    (SLO_MET_STATUS, TARGET_CHANGE, "TargetChanged", 1, "No verdict"),
    (SLO_MISSED_STATUS, TARGET_CHANGE, "TargetChanged", 1, "No verdict"),
    (add_regression(SLO_MET_STATUS, True), TARGET_CHANGE, "TargetChanged", 1, "No verdict"),
]


@pytest.mark.parametrize("release", ["0.1", "current"])
@pytest.mark.parametrize(
    ("measured_status", "target_change", "reason", "expected_code", "headline"), CASES
)
def test_every_view_shows_one_outcome(
    measured_status, target_change, reason, expected_code, headline, release, capsys
):
    status = set_conditions(measured_status, None, 0, target_change)
    assert status.reason == status.get_condition("Ready").reason == reason
    message = status.message
    if release == "0.1":  # It stored the same conditions, with the measured reason and message.
        status = status.replace(reason=measured_status.reason, message=measured_status.message)
    status = Status.model_validate(status.to_dict())
    result = RunResult(metadata={}, spec={}, status=status)

    outcome = get_outcome(status)
    assert (outcome.reason, outcome.message, get_exit_code(status)) == (
        reason,
        message,
        expected_code,
    )
    assert (
        (status.get_condition("Ready").status == "True") == outcome.passed == (expected_code == 0)
    )
    print_results([result])
    assert f"{headline}: {message}" in capsys.readouterr().out
    assert f"**{headline}:** {message}" in render_markdown([result])
    assert f"<strong>{headline}</strong>" in render_html([result])
    junit = fromstring(render_junit([result]))
    assert int(junit.get("failures")) + int(junit.get("errors")) == min(expected_code, 1)


@pytest.mark.parametrize(("measured_status", "target_change"), [case[:2] for case in CASES])
def test_set_conditions_is_idempotent_and_recovers_measured_reason(measured_status, target_change):
    status = set_conditions(measured_status, None, 0, target_change)
    assert set_conditions(status, status, 60, target_change) == status
    assert get_measured_outcome(status) == get_measured_outcome(measured_status)
    assert set_conditions(status, None, 0) == set_conditions(measured_status, None, 0)


def test_new_reason_takes_precedence_over_stale_conditions():
    stale_status = set_conditions(RUNNING_STATUS, None, 0)
    ended_status = stale_status.replace(
        phase="Failed", reason="PodLost", message="A pod was deleted"
    )
    assert (
        get_outcome(ended_status).reason
        == set_conditions(ended_status, stale_status, 1).reason
        == "PodLost"
    )


def test_outdated_status_without_conditions_does_not_pass():
    assert (
        get_exit_code(set_conditions(SLO_MET_STATUS, None, 0, TARGET_CHANGE).replace(conditions=[]))
        == 1
    )
