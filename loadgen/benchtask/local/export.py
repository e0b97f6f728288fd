"""Exports a local run to the destination in spec.export."""

import sys
import tempfile
import time
from pathlib import Path

from benchtask.coordinator.conditions import set_conditions
from benchtask.errors import Reason, RunError, StorageError
from benchtask.local.output_writer import OutputWriter
from benchtask.results.run_result import RunResult
from benchtask.results.status import ExportState, ExportStatus
from benchtask.spec.export import Export
from benchtask.spec.manifest import Manifest
from benchtask.storage import exports
from benchtask.storage.directories import Directory, LocalDirectory
from benchtask.storage.records import get_shard_filename
lazy from benchtask.reports.html import render_html  # Jinja is slow to import.

RETRY_TIMEOUT_SECONDS = 120


def start_export(export: Export | None, manifest: Manifest, run: str) -> ExportStatus | None:
    """Name the run's directory and check that it is writable, if there is a destination."""
    if not export or not export.has_destination:
        return None
    export_status = exports.build_export_status(export, manifest.metadata, run, time.time())
    exports.check_write_access(export, export_status.directory, manifest.base_directory)
    return export_status


def export_run(
    export: Export, base_directory: Path, result: RunResult, writer: OutputWriter
) -> None:
    """Export `result` and the records of `writer`, and update the state in its result file.

    If the destination stays unavailable, the files are kept locally and RunError is raised.
    """
    export_status = result.status.export
    assert export_status
    records_path = writer.find_new_records()
    report_html = render_html([result])

    def write_files(destination: Directory) -> None:
        if records_path:
            name = exports.get_records_name(export_status.directory, get_shard_filename(0))
            destination.upload_file(name, records_path)
        exports.write_exported_run(destination, result, report_html)

    try:
        exports.retry_storage_operation(
            lambda: write_files(exports.open_destination(export, base_directory)),
            RETRY_TIMEOUT_SECONDS,
        )
    except (StorageError, KeyboardInterrupt) as error:
        backup_directory = Path(tempfile.mkdtemp(prefix="benchtask-export-"))
        write_files(LocalDirectory(backup_directory))
        raise RunError(
            Reason.EXPORT_FAILED,
            f"{str(error) or 'The export was interrupted'}. The run is kept in "
            f"{backup_directory}: copy that directory's content to the destination",
        ) from None
    print(f"Exported to {export_status.report_url or export_status.location}", file=sys.stderr)
    status = result.status.replace(export=export_status.replace(state=ExportState.EXPORTED))
    writer.write_checkpoint(result.replace(status=set_conditions(status, status, time.time())))
