"""Reads exported records from a real S3 server, with the plugin and with `benchtask`."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from benchtask.cli.main import app
from benchtask.errors import InvalidInputError, RunError
from benchtask.results.status import Status
from benchtask.storage.directories import open_directory
from benchtask.storage.exports import build_export_status
from benchtask.storage.result_file import read_result
from benchtask_operator.plugin.records import enable_records, fetch_records
from tests.operator.factories import make_task

SAMPLE_DIRECTORY = Path(__file__).parents[2] / "formats" / "0.1.0"
RECORD_LINES = (SAMPLE_DIRECTORY / "records.jsonl").read_bytes().splitlines(keepends=True)
KUBECTL = SimpleNamespace(run_command=lambda *args: b"")


@pytest.fixture
def exported_run(s3_url):
    """An ended run whose two instances have uploaded their records."""
    task, spec = make_task(parallelInstances=2, export={"s3": {"url": s3_url}, "records": True})
    export_status = build_export_status(spec.export, task["metadata"], "1-0a", 0)
    bucket = open_directory(export_status.location)
    for index in range(2):
        bucket.create_file(f"records/instance-{index}.jsonl", b"".join(RECORD_LINES[index::2]))
    results = read_result(SAMPLE_DIRECTORY / "result.json").status.results
    status = Status(run="1-0a", export=export_status, results=results)
    return SimpleNamespace(task=task, spec=spec, status=status, bucket=bucket)


def test_plugin_merges_exported_records_and_reports_a_missing_shard(exported_run, tmp_path):
    output_path = tmp_path / "records.jsonl"
    arguments = (KUBECTL, exported_run.task, exported_run.spec, exported_run.status, output_path)
    fetch_records(*arguments, None)
    assert sorted(output_path.read_bytes().splitlines(keepends=True)) == sorted(RECORD_LINES)

    exported_run.bucket.delete_file("records/instance-1.jsonl")
    with pytest.raises(RunError, match=r"has no instance-1\.jsonl"):
        fetch_records(*arguments, None)
    assert len(output_path.read_bytes().splitlines()) == len(RECORD_LINES[::2])


def test_records_option_enables_export_only_if_the_bucket_is_readable(s3_url, monkeypatch):
    _, spec = make_task(export={"s3": {"url": s3_url}})
    assert enable_records(KUBECTL, spec, None, None).export == spec.export.replace(records=True)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "incorrect-secret-key")
    with pytest.raises(InvalidInputError, match="access was denied"):
        enable_records(KUBECTL, spec, None, None)


def test_records_option_needs_a_destination():
    _, spec = make_task()
    with pytest.raises(InvalidInputError, match="--pvc"):
        enable_records(KUBECTL, spec, None, "benchtask:1")
    assert enable_records(KUBECTL, spec, "data", "benchtask:1").records.claim_name == "data"


def test_report_and_records_commands_read_s3_urls(exported_run, tmp_path):
    def run_command(*arguments):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    location = exported_run.status.export.location
    merged_path = tmp_path / "merged.jsonl"
    run_command("records", location, "--output", merged_path)
    records = list(map(json.loads, merged_path.read_text().splitlines()))
    assert len(records) == len(RECORD_LINES)
    expected_summary = run_command("report", merged_path, "--csv", "-")
    assert run_command("report", f"{location}/records/", "--csv", "-") == expected_summary
    exported_run.bucket.upload_file("merged.jsonl", merged_path)
    assert run_command("report", f"{location}/merged.jsonl", "--csv", "-") == expected_summary
    with pytest.raises(InvalidInputError, match="contains no instance-"):
        run_command("report", f"{location}/absent/records")
