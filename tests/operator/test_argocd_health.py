"""Runs Argo CD's health check as Argo CD does: Lua 5.1, with `obj` and no string library."""

from pathlib import Path

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from benchtask.coordinator.conditions import set_conditions
from benchtask.results.status import Regression, Status, StatusReason
from benchtask.spec.task import GROUP, KIND

HEALTH_CHECK_PATH = Path(__file__).parents[2] / "examples/gitops/argocd/health.yaml"


def run_health_check(status):
    script = yaml.safe_load(HEALTH_CHECK_PATH.read_text())["data"]
    lua = LuaRuntime()
    task = {"metadata": {"generation": 2}} | ({} if status is None else {"status": status})
    lua.globals().obj = lua.table_from(task, recursive=True)
    lua.globals().string = None
    return dict(lua.execute(script[f"resource.customizations.health.{GROUP}_{KIND}"]))


def make_status(target_change=None, **fields):
    default_fields = {
        "phase": "Completed",
        "reason": "SLOMet",
        "message": "status message",
        "observed_generation": 2,
    }
    return set_conditions(Status(**default_fields | fields), None, 0, target_change).to_dict()


def make_regression_status(regressed):
    return make_status(
        regression=Regression(baseline="old", regressed=regressed, message="status message")
    )


CASES = {
    "SLO met": (make_status(slo_met=True), "Healthy"),
    "only measured": (make_status(reason="Measured"), "Healthy"),
    "no regression": (make_regression_status(False), "Healthy"),
    "no status": (None, "Progressing"),
    "the CRD's default": ({"observedGeneration": -1}, "Progressing"),
    "no conditions": ({"observedGeneration": 2, "phase": "Completed"}, "Progressing"),
    "passed in an earlier generation": (
        make_status(slo_met=True, observed_generation=1),
        "Progressing",
    ),
    "failed in an earlier generation": (
        make_status(reason="SLOMissed", observed_generation=1),
        "Progressing",
    ),
    "pending": (make_status(phase="Pending", reason="Preparing"), "Progressing"),
    "running": (make_status(phase="Running", reason="Running"), "Progressing"),
    "SLO missed": (make_status(reason="SLOMissed", slo_met=False), "Degraded"),
    "no verdict": (make_status(reason="NoVerdict"), "Degraded"),
    "cancelled": (make_status(phase="Cancelled", reason="Cancelled"), "Degraded"),
    "failed": (make_status(phase="Failed", reason="OutOfMemory"), "Degraded"),
    "regressed": (make_regression_status(True), "Degraded"),
    "no baseline": (make_regression_status(None), "Degraded"),
    "changed target": (
        make_status(StatusReason(reason="TargetChanged", message="status message")),
        "Degraded",
    ),
}


@pytest.mark.parametrize(("status", "expected"), CASES.values(), ids=CASES)
def test_health_check_reports_healthy_only_for_current_passing_run(status, expected):
    health = run_health_check(status)
    assert health["status"] == expected
    assert expected == "Progressing" or health["message"] == "status message"
