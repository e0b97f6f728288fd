"""The layout of exported runs. It names, writes, lists and reads them.

    DESTINATION/[NAMESPACE/]TASK/20270108T020000Z-RUN/result.json
                                                      report.html
                                                      records/instance-N.jsonl

The result file is written last, so a run that is listed has all of its files.
"""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

from benchtask.errors import Reason, RunError, StorageError
from benchtask.results.run_result import RunResult
from benchtask.results.status import ConditionType, ExportState, ExportStatus
from benchtask.spec.export import Export
from benchtask.spec.source import PVC_MOUNT_ROOT
from benchtask.storage.directories import Directory, LocalDirectory, open_directory
from benchtask.storage.result_file import parse_result, read_result, serialize_result
from benchtask.storage.s3 import S3_SCHEME, S3Directory

PVC_SCHEME = "pvc://"
RESULT_FILE = "result.json"
REPORT_FILE = "report.html"
RECORDS_DIRECTORY = "records"
RETRY_DELAY_SECONDS = 5
_WRITE_CHECK_FILE = "write-check"
_TIME_FORMAT = "%Y%m%dT%H%M%SZ"
_RUN_DIRECTORY = re.compile(r"(?:^|/)(?P<time>\d{8}T\d{6}Z)-(?P<run>[0-9a-f-]+)/?$")
_UNSAFE_NAME_CHARACTERS = re.compile(r"^\.|[^-\w.]", re.ASCII)
_MAX_CONCURRENT_READS = 16


@dataclass(frozen=True, order=True, kw_only=True)
class ExportedRun:
    """A complete run in a destination. Instances sort by time."""

    creation_time: datetime
    run: str
    directory: str
    """The run's directory, relative to the listed directory."""
    task: str
    """The parent of `directory`, such as NAMESPACE/TASK. Empty if a task's directory was listed."""


def build_export_status(
    export: Export, metadata: dict[str, Any], run: str, creation_time: float
) -> ExportStatus:
    """Name the directory of a new run. `run` is unique, so no other run has that directory."""
    timestamp = datetime.fromtimestamp(creation_time, UTC).strftime(_TIME_FORMAT)
    names = [metadata.get("namespace"), metadata.get("name"), f"{timestamp}-{run}"]
    directory = "/".join(_UNSAFE_NAME_CHARACTERS.sub("_", str(name)) for name in names if name)
    report_url = None
    if export.public_url:
        report_url = f"{export.public_url.rstrip('/')}/{quote(directory)}/{REPORT_FILE}"
    return ExportStatus(
        run=run,
        state=ExportState.PENDING,
        directory=directory,
        location=f"{describe_destination(export).rstrip('/')}/{directory}",
        report_url=report_url,
    )


def describe_destination(export: Export) -> str:
    if export.s3:
        return export.s3.url
    if export.pvc:
        return f"{PVC_SCHEME}{Path(export.pvc.claim_name, export.pvc.path.lstrip('/'))}"
    return export.path or ""


def open_destination(export: Export, base_directory: Path = Path()) -> Directory:
    """Open the destination. A relative `export.path` is resolved against `base_directory`."""
    if export.s3:
        return S3Directory(export.s3)
    if export.pvc:
        return LocalDirectory(
            Path(PVC_MOUNT_ROOT, export.pvc.claim_name, export.pvc.path.lstrip("/"))
        )
    # Path.expanduser raises for an unknown user.
    return LocalDirectory(base_directory / os.path.expanduser(export.path or ""))  # noqa: PTH111


def check_write_access(export: Export, run_directory: str, base_directory: Path = Path()) -> None:
    """Raise RunError unless a file can be created in `run_directory`."""
    name = f"{run_directory}/{_WRITE_CHECK_FILE}"
    try:
        destination = open_destination(export, base_directory)
        destination.create_file(name, b"benchtask checks write access before it sends load\n")
    except StorageError as error:
        raise RunError(Reason.EXPORT_FAILED, f"spec.export: {error}. No load was sent") from None
    with suppress(StorageError):  # A policy that forbids deletion is valid.
        destination.delete_file(name)


def get_records_name(run_directory: str, filename: str) -> str:
    return f"{run_directory}/{RECORDS_DIRECTORY}/{filename}"


def retry_storage_operation(operation: Callable[[], None], timeout_seconds: float) -> None:
    """Call `operation` until it succeeds. Raises its StorageError after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while True:
        try:
            return operation()
        except StorageError as error:
            if time.monotonic() >= deadline:
                raise
            print(f"{error}. Retrying in {RETRY_DELAY_SECONDS} s", file=sys.stderr)
            time.sleep(RETRY_DELAY_SECONDS)


def write_exported_run(destination: Directory, result: RunResult, report_html: str) -> None:
    """Complete the export in `result.status.export`. Files that exist are not replaced."""
    assert result.status.export
    export_status = result.status.export.replace(state=ExportState.EXPORTED, message=None)
    conditions = [
        condition
        for condition in result.status.conditions
        if condition.type != ConditionType.EXPORTED
    ]
    status = result.status.replace(
        export=export_status, pending_exports=None, conditions=conditions
    )
    directory = export_status.directory
    destination.create_file(f"{directory}/{REPORT_FILE}", report_html.encode())
    destination.create_file(
        f"{directory}/{RESULT_FILE}", serialize_result(result.replace(status=status)).encode()
    )


def list_exported_runs(root: Directory) -> list[ExportedRun]:
    """Return the complete runs at any depth under `root`, oldest first. No file is read."""
    runs = []
    for name in root.list_names():
        directory, _, filename = name.rpartition("/")
        match = _RUN_DIRECTORY.search(directory)
        if match and filename == RESULT_FILE:
            with suppress(ValueError):  # The digits are not a date, so it is not a run.
                run = ExportedRun(
                    creation_time=datetime.fromisoformat(match["time"]),
                    run=match["run"],
                    directory=directory,
                    task=directory[: match.start()],
                )
                runs.append(run)
    return sorted(runs)


def iter_exported_files(root: Directory, runs: Sequence[ExportedRun]) -> Iterator[bytes]:
    """Yield the result file of each run in order, for `parse_result`. Reads are concurrent."""
    names = [f"{run.directory}/{RESULT_FILE}" for run in runs]
    with ThreadPoolExecutor(_MAX_CONCURRENT_READS) as executor:
        yield from executor.map(root.read_bytes, names, buffersize=2 * _MAX_CONCURRENT_READS)


def read_result_at(location: str) -> RunResult:
    """Read a path or an s3:// URL, of a result file or of an exported run's directory."""
    if _RUN_DIRECTORY.search(location):
        location = f"{location.rstrip('/')}/{RESULT_FILE}"
    if location.startswith(S3_SCHEME):
        return parse_result(open_directory(location).read_bytes(""), location)
    return read_result(Path(location))
