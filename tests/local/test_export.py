import json
import re
from pathlib import Path

import pytest

from benchtask.errors import RunError
from benchtask.local import export as local_export
from benchtask.local.output_writer import OutputPaths, OutputWriter
from benchtask.spec.export import Export
from benchtask.storage import exports
from benchtask.storage.directories import open_directory
from benchtask.storage.result_file import serialize_result
from tests.support.cli import run_cli, write_task
from tests.support.results import make_result, make_scaled_result, replace_status

pytestmark = pytest.mark.without_server_metrics

WRONG_KEY = "Xq7Lm2Vt9Rb4Nz6Hc1Wd8Kp3"


def test_run_reads_from_and_exports_to_a_bucket(simulator, s3_url, tmp_path):
    """The forked instance must be able to use S3 after its parent has."""
    bucket = open_directory(s3_url)
    bucket.create_file("prompts.jsonl", b'{"prompt": "one"}\n{"prompt": "two"}\n')
    task_path = write_task(
        tmp_path,
        simulator(),
        workload={"dataset": {"source": {"s3": {"url": f"{s3_url}/prompts.jsonl"}}}},
        stages=[{"concurrency": 1}],
        export={"s3": {"url": s3_url}, "records": True, "publicUrl": "https://results.example"},
    )

    process = run_cli("run", task_path, "--output", tmp_path / "result.json")

    assert process.returncode == 0, process.stderr
    [run] = exports.list_exported_runs(bucket)
    status = json.loads((tmp_path / "result.json").read_text())["status"]
    assert status["export"]["state"] == "Exported"
    assert status["export"]["reportUrl"] == f"https://results.example/{run.directory}/report.html"
    result = exports.read_result_at(status["export"]["location"])
    assert result.step_metrics[0].e2e.count == 2
    assert b"<html" in bucket.read_bytes(f"{run.directory}/report.html")
    assert bucket.read_bytes(f"{run.directory}/records/instance-0.jsonl").count(b"\n") == 2


def test_wrong_key_stops_the_run_before_any_request(
    benchtask, simulator, s3_url, tmp_path, monkeypatch
):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", WRONG_KEY)
    server = simulator()
    exit_code, output = benchtask(
        "run", write_task(tmp_path, server, export={"s3": {"url": s3_url}})
    )
    assert (exit_code, server.requests) == (1, [])
    assert "access was denied" in output
    assert WRONG_KEY not in output


def test_failed_run_is_exported_without_an_earlier_runs_records(simulator, tmp_path):
    records_path = tmp_path / "records.jsonl"
    records_path.write_text('{"step": 1, "position": 0}\n')
    task_path = write_task(tmp_path, simulator(), {"model": "unknown"}, export={"path": "runs"})

    assert run_cli("run", task_path, "--records", records_path).returncode == 1

    [run_directory] = (tmp_path / "runs/test").iterdir()
    assert sorted(path.name for path in run_directory.iterdir()) == ["report.html", "result.json"]
    assert exports.read_result_at(str(run_directory)).status.reason == "UnknownModel"


def test_result_is_kept_if_the_destination_stays_unavailable(tmp_path, monkeypatch):
    monkeypatch.setattr(local_export, "RETRY_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "file").touch()
    export = Export(path="file")
    export_status = exports.build_export_status(export, {"name": "test"}, "aa", 0)
    result = replace_status(make_result(), export=export_status)
    writer = OutputWriter(OutputPaths(result=None, records=None, html=None))

    with pytest.raises(RunError, match="Not a directory") as raised:
        local_export.export_run(export, tmp_path, result, writer)

    backup_directory = Path(re.search("kept in (.*): ", str(raised.value))[1])
    saved_result = exports.read_result_at(str(backup_directory / export_status.directory))
    assert saved_result.step_metrics == result.step_metrics


def test_report_and_compare_read_from_a_bucket(benchtask, s3_url):
    bucket = open_directory(s3_url)
    for name, latency_factor in (("fast", 1), ("slow", 2)):
        bucket.create_file(name, serialize_result(make_scaled_result(latency_factor)).encode())
    assert benchtask("compare", f"{s3_url}/fast", f"{s3_url}/slow")[0] == 3
    assert benchtask("report", f"{s3_url}/slow") == benchtask("report", make_scaled_result(2))


def test_pinned_baseline_is_compared_with_the_run(simulator, tmp_path):
    stages = [{"concurrency": 8, "requests": 40}]
    task_path = write_task(tmp_path, simulator(), stages=stages)
    run_cli("run", task_path, "--output", tmp_path / "baseline.json")
    baseline = {"source": {"path": "baseline.json"}}
    task_path = write_task(tmp_path, simulator(ttft_ms=400), stages=stages, baseline=baseline)

    run_cli("run", task_path, "--output", tmp_path / "result.json")

    regression = exports.read_result_at(str(tmp_path / "result.json")).status.regression
    assert (regression.baseline, regression.regressed) == ("test", True), regression.message


def test_invalid_baseline_stops_the_run_before_any_request(benchtask, simulator, tmp_path):
    server = simulator()
    task_path = write_task(tmp_path, server, baseline={"source": {"inline": "{}"}})
    exit_code, output = benchtask("run", task_path)
    assert (exit_code, server.requests) == (2, [])
    assert "spec.baseline.source: not a result file" in output
