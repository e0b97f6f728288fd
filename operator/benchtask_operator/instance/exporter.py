"""The program of an export pod. It makes one attempt, and the kubelet restarts it on failure."""

from pathlib import Path

from benchtask.errors import RunError
from benchtask.reports.html import render_html
from benchtask.results.run_result import RunResult, build_result_from_redacted_spec
from benchtask.results.status import Status
from benchtask.spec.credentials import redact_secrets
from benchtask.storage import exports
from benchtask.storage.directories import Directory
from benchtask.storage.records import get_shard_filename
from benchtask_operator.protocol.export_state import (
    REQUEST_KEY,
    STATUS_KEY,
    ExportRequest,
    decompress_text,
)
from benchtask_operator.protocol.step_store import parse_step_data, select_step_metrics


def run_exporter(export_directory: Path, steps_root: Path, termination_log_path: Path) -> int:
    """Return the exit code. The termination log has the error, or the parts that were missing."""
    exit_code = 0
    try:
        message = _export_run(export_directory, steps_root)
    except RunError as error:
        message = redact_secrets(str(error))
        exit_code = 1
    print(message or "Exported")
    termination_log_path.write_text(message, "utf-8")
    return exit_code


def _export_run(export_directory: Path, steps_root: Path) -> str:
    request_json = (export_directory / REQUEST_KEY).read_bytes()
    request = ExportRequest.model_validate_json(request_json, extra="ignore")
    status_json = decompress_text((export_directory / STATUS_KEY).read_text())
    status = Status.model_validate_json(status_json, extra="ignore")
    # The kubelet keeps each volume's real files in directories whose names start with a dot.
    steps = parse_step_data((path.name, path.read_text()) for path in steps_root.glob("*/[!.]*"))
    step_metrics = select_step_metrics(steps, status)
    has_all_steps = len(step_metrics) == len(status.results)
    result = build_result_from_redacted_spec(
        request.metadata, request.redacted_spec, status, step_metrics
    )

    destination = exports.open_destination(request.export)
    notes = [] if has_all_steps else ["A step's ConfigMap was deleted, so there are no histograms"]
    if missing_indexes := _find_missing_records(destination, request, result):
        notes.append(f"The records of instance {', '.join(missing_indexes)} were not uploaded")
    exports.write_exported_run(destination, result, render_html([result]))
    return ". ".join(notes)


def _find_missing_records(
    destination: Directory, request: ExportRequest, result: RunResult
) -> list[str]:
    assert result.status.export
    if not request.records_instance_count or not result.status.results:
        return []
    directory = result.status.export.directory
    stored_names = destination.list_names(directory)
    return [
        str(index)
        for index in range(request.records_instance_count)
        if exports.get_records_name(directory, get_shard_filename(index)) not in stored_names
    ]
