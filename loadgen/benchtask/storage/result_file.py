"""Reads and writes result files, which contain a task, its status and its step metrics."""

import json
import zlib
from pathlib import Path

from pydantic import ValidationError

from benchtask.errors import InvalidInputError
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.run_result import FORMAT_VERSION, RunResult
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.redaction import redact_spec
from benchtask.spec.task import KIND
from benchtask.storage.files import write_atomically


def serialize_result(result: RunResult) -> str:
    return result.model_dump_json(exclude_none=True, indent=1) + "\n"


def write_result(path: Path, result: RunResult) -> None:
    write_atomically(path, serialize_result(result))


def read_result(path: Path) -> RunResult:
    """Load a result file of this or an earlier release, or raise InvalidInputError."""
    try:
        return parse_result(path.read_bytes(), str(path))
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None


def parse_result(content: bytes, path: str, *, with_step_metrics: bool = True) -> RunResult:
    """Parse the content of a result file. `path` appears only in error messages."""
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"{path}: not a result file, since it is not JSON ({error})"
        ) from None
    if not isinstance(document, dict) or document.get("kind") != KIND or "status" not in document:
        raise InvalidInputError(f"{path}: not a result file. `benchtask run --output` writes one")
    version = document.get("formatVersion", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InvalidInputError(
            f"{path} has format version {version}, and this benchtask reads up to "
            f"{FORMAT_VERSION}: upgrade benchtask"
        )
    if not with_step_metrics:  # Validating the histograms takes most of the time.
        document.pop("tallies", None)
    try:
        result = RunResult.model_validate(document, extra="ignore")
    except ValidationError as error:
        first_error = error.errors()[0]
        field_path = ".".join(map(str, first_error["loc"]))
        raise InvalidInputError(
            sanitize_message(f"{path} is corrupt: {field_path}: {first_error['msg']}")
        ) from None
    if result.step_metrics and len(result.step_metrics) != len(result.status.results):
        raise InvalidInputError(
            f"{path} is corrupt: tallies has {len(result.step_metrics)} items, "
            f"but status.results has {len(result.status.results)}"
        )
    if not all(map(_is_consistent, result.step_metrics)):
        raise InvalidInputError(
            f"{path} is corrupt: tallies has an inconsistent histogram or timeline"
        )
    # A file from release 0.1 or from `kubectl get -o json` can contain credentials.
    return result.replace(spec=redact_spec(result.spec))


def _is_consistent(metrics: StepMetrics) -> bool:
    """Return whether the timeline decodes, and each histogram's buckets add up to its count."""
    histograms = (metrics.ttft, metrics.tpot, metrics.itl, metrics.e2e)
    try:
        metrics.timeline.to_array(metrics.timeline.interval_ns)
        for histogram in histograms:
            _, bucket_counts = histogram.decode_buckets()
            if bucket_counts.sum() != histogram.count:
                return False
    except ValueError, ZeroDivisionError, zlib.error:
        return False
    return True
