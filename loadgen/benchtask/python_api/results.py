"""Loads, tabulates and compares results."""

import os
from collections.abc import Iterable
from pathlib import Path

from benchtask.analysis.comparison.comparison import Comparison
from benchtask.analysis.comparison.runs import compare_runs
from benchtask.analysis.outcome import Outcome, get_outcome
from benchtask.errors import InvalidInputError
from benchtask.reports.csv import Cell, build_rows
from benchtask.results.run_result import RunResult
from benchtask.spec.slo import TOLERANCE_PERCENT
from benchtask.storage.exports import read_result_at
from benchtask.storage.files import check_path_writable
from benchtask.storage.result_file import write_result

type PathLike = str | os.PathLike[str]
type ResultSource = RunResult | PathLike


def expand_home(path: PathLike) -> str:
    """Expand a leading ~, as a shell does for the command line. An s3:// URL is unchanged."""
    return os.path.expanduser(path)  # noqa: PTH111


class Result(RunResult):
    """The content of a result file."""

    @staticmethod
    def from_run_result(result: RunResult) -> Result:
        return Result.model_construct(**dict(result))

    @property
    def outcome(self) -> Outcome:
        """Whether the run passed, with the reason and the message that the command line prints."""
        return get_outcome(self.status)

    def to_rows(self) -> list[dict[str, Cell]]:
        """Return a flat row for each step and class, with the CSV report's columns and the labels.

        An unknown value is None. `pandas.DataFrame` accepts the list as it is.
        """
        labels = {f"label_{key}": value for key, value in self.metadata.get("labels", {}).items()}
        return [row | labels for row in build_rows([self])]

    def save(self, path: PathLike) -> None:
        """Write the result file, which `load_result` and every command can read."""
        output_path = Path(expand_home(path))
        check_path_writable(output_path)
        write_result(output_path, self)

    def __repr__(self) -> str:
        step_count = len(self.status.results)
        return f"Result(name={self.name!r}, outcome='{self.outcome.reason}', steps={step_count})"

    __str__ = __repr__


def load_result(path: PathLike) -> Result:
    """Load a result of this or an earlier release, from a path or an s3:// URL.

    Raises InvalidInputError if it is missing or is not a result.
    """
    return Result.from_run_result(read_result_at(expand_home(path)))


def compare(
    baseline: ResultSource | Iterable[ResultSource],
    candidate: ResultSource | Iterable[ResultSource],
    *,
    tolerance_percent: float = TOLERANCE_PERCENT,
) -> Comparison:
    """Compare two runs as `benchtask compare` does. A side with several results has repetitions.

    Raises InvalidInputError if they cannot be compared, as with different workloads.
    """
    if not tolerance_percent >= 0:  # NaN would hide every regression.
        raise InvalidInputError(f"tolerance_percent must be at least 0, not {tolerance_percent}")
    return compare_runs(_resolve_side(baseline), _resolve_side(candidate), tolerance_percent)


def _resolve_side(side: ResultSource | Iterable[ResultSource]) -> list[RunResult]:
    sources = [side] if isinstance(side, RunResult | str | os.PathLike) else side
    return [source if isinstance(source, RunResult) else load_result(source) for source in sources]
