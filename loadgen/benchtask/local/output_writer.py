"""Writes the outputs of a run. An existing file is replaced only if the run has measurements."""

import contextlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from benchtask.errors import Reason, RunError
from benchtask.reports.terminal import print_results
from benchtask.results.run_result import RunResult
from benchtask.results.status import Status
from benchtask.storage.files import STANDARD_OUTPUT, is_stream, write_atomically
from benchtask.storage.output_paths import has_content
from benchtask.storage.records import merge_records
from benchtask.storage.result_file import write_result
lazy from benchtask.reports.html import render_html  # Jinja is slow to import.


@dataclass(frozen=True)
class OutputPaths:
    """The paths of the options that name an output."""

    result: Path | None
    records: Path | None
    html: Path | None

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.result, self.records, self.html) if path]


class OutputWriter:
    """Writes the outputs of `benchtask run` and of the kubectl plugin."""

    def __init__(self, outputs: OutputPaths) -> None:
        self._outputs = outputs
        self._existing_paths = set(filter(has_content, outputs.paths))
        self.records_path = outputs.records.resolve() if outputs.records else None
        self._records_started = False
        self._records_backup: Path | None = None

    def start_records(self) -> None:
        """Move existing records to a backup, before the workers append to `records_path`."""
        path = self.records_path
        if not path or self._records_started:
            return
        if has_content(path):
            backup_path = path.with_name(f"{path.name}.{os.getpid()}.backup")
            try:
                self._records_backup = path.replace(backup_path)
            except OSError as error:
                message = f"Can't replace {path}: {error.strerror}"
                raise RunError(Reason.RECORDS_NOT_WRITTEN, message) from None
        self._records_started = True

    def write_checkpoint(self, result: RunResult) -> None:
        """Store the completed steps, unless the output is a stream, which cannot be rewritten."""
        path = self._outputs.result
        if not path or is_stream(path):
            return
        if self._may_write(path, result.status):
            write_result(path, result)

    def write_final(self, result: RunResult) -> None:
        """Write every output and the table. A failure of one does not prevent the others."""
        outputs = self._outputs
        with contextlib.ExitStack() as stack:  # Callbacks run in reverse order.
            stack.callback(self._report_unchanged_files, result.status)
            stack.callback(self._finish_records)
            if outputs.html and self._may_write(outputs.html, result.status):
                stack.callback(_write_html, outputs.html, result)
            stack.callback(self._print_table, result)
            if outputs.result and self._may_write(outputs.result, result.status):
                write_result(outputs.result, result)

    def find_new_records(self) -> Path | None:
        """Return the records file after `write_final`, unless it is empty or an earlier run's."""
        path = self.records_path
        is_new = self._outputs.records not in self._existing_paths
        return path if path and is_new and has_content(path) else None

    def _may_write(self, path: Path, status: Status) -> bool:
        has_measurements = any(
            step_result.requests.succeeded or step_result.requests.failed
            for step_result in status.results
        )
        return has_measurements or path not in self._existing_paths

    def _print_table(self, result: RunResult) -> None:
        stream = sys.stderr if STANDARD_OUTPUT in self._outputs.paths else sys.stdout
        with contextlib.redirect_stdout(stream):
            print_results([result])

    def _finish_records(self) -> None:
        path = self.records_path
        backup_path = self._records_backup
        if not path or not self._records_started:
            return
        if has_content(path):
            self._existing_paths -= {self._outputs.records}
            if backup_path:
                backup_path.unlink(missing_ok=True)
            merge_records(path, path)
        elif backup_path:
            backup_path.replace(path)

    def _report_unchanged_files(self, status: Status) -> None:
        for path in self._outputs.paths:
            if not self._may_write(path, status):
                print(
                    f"This run measured nothing, so {path} still holds an earlier run.",
                    file=sys.stderr,
                )


def _write_html(path: Path, result: RunResult) -> None:
    write_atomically(path, render_html([result]))
