"""The messages between `benchtask.run` and the process that runs its task."""

from pathlib import Path
from typing import Any

from benchtask.results.status import StatusReason
from benchtask.spec.model import Model
from benchtask.spec.overrides import Override


class RunRequest(Model):
    task: Path | dict[str, Any]
    """The path of a manifest, or a manifest or a spec as JSON data."""
    overrides: list[Override]
    simulate: bool
    baseline_path: Path | None
    result_path: Path | None
    records_path: Path | None
    html_path: Path | None


class RunResponse(Model):
    """Exactly one field is set."""

    result_json: str | None = None
    error: StatusReason | None = None
