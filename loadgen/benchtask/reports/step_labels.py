"""The text that identifies a step in a report: its load and its outcome."""

from collections.abc import Sequence
from enum import Enum

from benchtask.planning.load import format_load, format_rate
from benchtask.results.step_result import StepResult

_LOAD_UNITS = {"concurrency": "", "rate": "/s", "speedup": "x"}
_LOAD_HEADINGS = {"concurrency": "Conc.", "rate": "Rate", "speedup": "Speedup"}


class StepOutcome(Enum):
    """The outcome of one step. The value is its text in a table."""

    PARTIAL = "partial"
    SATURATED = "saturated"
    NO_VERDICT = "no verdict"
    OVERLOADED = "overloaded"
    SLO_MET = "met"
    SLO_MISSED = "missed"
    MEASURED = ""


def get_step_outcome(step_result: StepResult) -> StepOutcome:
    if step_result.partial:
        return StepOutcome.PARTIAL
    if step_result.no_verdict:
        return StepOutcome.SATURATED if step_result.client.saturated else StepOutcome.NO_VERDICT
    if step_result.overloaded:
        return StepOutcome.OVERLOADED
    if step_result.slo_met is None:
        return StepOutcome.MEASURED
    return StepOutcome.SLO_MET if step_result.slo_met else StepOutcome.SLO_MISSED


def expand_classes(step_results: Sequence[StepResult]) -> list[StepResult]:
    """Return the rows of a table: each step's result, followed by those of its classes."""
    return [row for result in step_results for row in (result, *(result.classes or ()))]


def format_step_cell(step_result: StepResult) -> str:
    """Format the step's number and, in the row of a class, the class's name."""
    return f"{step_result.name} {step_result.step}" if step_result.name else str(step_result.step)


def format_step_load(step_result: StepResult) -> str:
    """Format the load over all instances for a sentence, such as "concurrency 8" or "8 users"."""
    load = step_result.load.offered
    return format_load(step_result.stage, load, counts_users=step_result.counts_users)


def format_load_cell(step_result: StepResult) -> str:
    """Format the load over all instances for a table, such as 8, 2.5/s or 2x."""
    unit = _LOAD_UNITS[step_result.stage.load_type]
    return format_rate(step_result.stage, step_result.load.offered, ",.10g") + unit


def get_total_max_concurrency(step_result: StepResult) -> int | None:
    """Return the stage's maxConcurrency over all instances, as the other loads are reported."""
    max_concurrency = step_result.stage.max_concurrency
    return max_concurrency * step_result.instances if max_concurrency else None


def get_load_heading(step_results: Sequence[StepResult]) -> str:
    headings = {_LOAD_HEADINGS[step_result.stage.load_type] for step_result in step_results}
    if headings == {_LOAD_HEADINGS["concurrency"]} and any(
        step_result.counts_users for step_result in step_results
    ):
        return "Users"
    return headings.pop() if len(headings) == 1 else "Load"
