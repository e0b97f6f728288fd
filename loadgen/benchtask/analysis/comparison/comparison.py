"""The outcome of a comparison, from which every view of it is rendered."""

from dataclasses import dataclass

from benchtask.analysis.comparison.change import ChangeOutcome, MetricChange, MetricType
from benchtask.analysis.comparison.differences import Difference
from benchtask.analysis.comparison.matching import SeriesKey
from benchtask.analysis.comparison.merging import count_runs
from benchtask.results.run_result import RunResult
from benchtask.results.status import Capacity
from benchtask.results.step_result import StepResult

# A user speed repeats a TPOT, and a deployment may cost more by design.
_UNGATED_TYPES = (MetricType.USER_SPEED, MetricType.COST)


@dataclass(frozen=True, kw_only=True)
class StepComparison:
    """The changes in one step, or in the capacity of one series."""

    label: str
    series: SeriesKey
    changes: list[MetricChange]
    step_results: list[StepResult]
    """The compared rows of both sides. Empty for a capacity."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    baseline: RunResult
    """The baseline's results, merged into one."""
    candidate: RunResult
    tolerance_percent: float
    step_comparisons: list[StepComparison]
    capacities: dict[SeriesKey, tuple[Capacity, Capacity]]
    """The capacity of both sides, for each series in which the two are comparable."""
    skipped_steps: list[str]
    """Steps that were not compared, each with the reason."""
    differences: list[Difference]
    blockers: list[str]
    """Findings that prevent a pass, although they prove no regression."""
    regressed: bool | None
    """None if the new run cannot pass, although no metric is known to be worse."""
    message: str

    def __repr__(self) -> str:
        """The default would print both results in a notebook."""
        return f"Comparison(regressed={self.regressed}, message={self.message!r})"

    @property
    def run_counts(self) -> tuple[int, int]:
        return count_runs(self.baseline), count_runs(self.candidate)

    @property
    def includes_run_variation(self) -> bool:
        """Whether the intervals include the noise between runs, and not only that within a run."""
        return max(self.run_counts) > 1


def list_regressions(steps: list[StepComparison]) -> list[tuple[StepComparison, MetricChange]]:
    """Return the changes that are regressions, the most severe first."""
    regressions = [
        (step, change)
        for step in steps
        for change in step.changes
        if change.outcome == ChangeOutcome.WORSE and change.metric_type not in _UNGATED_TYPES
    ]
    return sorted(regressions, key=lambda entry: _get_severity(entry[1]), reverse=True)


def _get_severity(change: MetricChange) -> tuple[bool, float]:
    """Rank capacity and success above other metrics, and then by the smallest likely change."""
    is_primary = change.metric_type in (MetricType.CAPACITY, MetricType.SUCCESS)
    return is_primary, min(abs(change.lower_bound), abs(change.upper_bound))
