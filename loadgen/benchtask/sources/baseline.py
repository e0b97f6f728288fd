"""Reads the stored result that a run is compared with."""

from pathlib import Path

from benchtask.errors import InvalidInputError
from benchtask.results.run_result import RunResult
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.source import Source
from benchtask.storage.result_file import parse_result

SOURCE_FIELD_PATH = "spec.baseline.source"


def fetch_baseline(source: Source, fetcher: SourceFetcher) -> RunResult:
    """Fetch and validate `spec.baseline.source`. Raises InvalidInputError."""
    content = fetcher.fetch(source, SOURCE_FIELD_PATH).read_bytes()
    baseline = parse_result(content, SOURCE_FIELD_PATH)
    check_step_metrics(baseline, SOURCE_FIELD_PATH)
    return baseline


def check_step_metrics(baseline: RunResult, location: Path | str) -> None:
    if not baseline.step_metrics:
        raise InvalidInputError(
            f"{location} has no step metrics to compare with. Use a file from --output"
        )
