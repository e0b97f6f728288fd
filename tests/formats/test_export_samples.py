"""Exported runs must stay listable and readable. The samples omit report.html, which has 5 MB."""

import json
from pathlib import Path

import pytest

from benchtask.storage import exports
from benchtask.storage.directories import LocalDirectory
from benchtask.storage.records import merge_records
from tests.formats.json_values import assert_values_preserved


@pytest.mark.parametrize(
    "export_directory",
    sorted(Path(__file__).parent.glob("[0-9]*/export")),
    ids=lambda path: path.parent.name,
)
def test_exported_run_is_listed_and_read(export_directory, tmp_path):
    [exported_run] = exports.list_exported_runs(LocalDirectory(export_directory))
    run_directory = export_directory / exported_run.directory
    result = exports.read_result_at(str(run_directory))
    assert (exported_run.task, exported_run.run) == (result.name, result.status.run)
    stored_data = json.loads((run_directory / exports.RESULT_FILE).read_text())
    assert_values_preserved(stored_data, result.to_dict())

    merged_path = tmp_path / "records.jsonl"
    merge_records(run_directory / exports.RECORDS_DIRECTORY, merged_path)
    request_count = sum(step_result.requests.sent for step_result in result.status.results)
    assert len(merged_path.read_text().splitlines()) == request_count
