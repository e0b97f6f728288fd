"""`benchtask report` on a records file."""

import csv
import json
import time
import tracemalloc
from datetime import datetime
from pathlib import Path

import pytest

from benchtask.apis.request_context import RequestContext
from benchtask.apis.response import Response
from benchtask.collectors.record_writer import RecordWriter
from benchtask.reports import records_statistics
from benchtask.reports.records_statistics import summarize_records
from benchtask.spec.credentials import register_secret
from benchtask.storage.records import merge_records
from benchtask.storage.result_file import read_result
from benchtask.workloads.request_source import RequestInput
from tests.support.cli import run_task

pytestmark = pytest.mark.without_server_metrics

SAMPLE_DIRECTORY = Path(__file__).parents[1] / "formats/0.1.0"


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def test_summary_of_release_0_1_records_agrees_with_its_result():
    expected_results = read_result(SAMPLE_DIRECTORY / "result.json").status.results
    step_results = summarize_records(SAMPLE_DIRECTORY / "records.jsonl")
    for step_result, expected in zip(step_results, expected_results, strict=True):
        assert (step_result.step, step_result.requests) == (expected.step, expected.requests)
        for name in ("requests_per_second", "output_tokens_per_second", "mean_input_tokens"):
            assert getattr(step_result, name) == pytest.approx(getattr(expected, name), rel=0.002)
        for metric in ("ttft", "tpot", "e2e"):
            assert step_result.get_latency(metric).to_dict() == pytest.approx(
                expected.get_latency(metric).to_dict(), rel=0.002
            )


def test_summary_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(records_statistics, "BATCH_SIZE", 1000)
    peak_byte_counts = []
    for record_count in (2000, 20_000):
        records = (
            {"step": 1, "position": index, "e2eMs": index % 100 + 1}
            for index in range(record_count)
        )
        path = write_records(tmp_path / "records.jsonl", records)
        tracemalloc.start()
        (step_result,) = summarize_records(path)
        peak_byte_counts.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert (step_result.e2e_ms.count, step_result.e2e_ms.mean) == (record_count, 50.5)
    assert peak_byte_counts[1] < peak_byte_counts[0] + 200_000


def test_report_prints_table_csv_and_markdown_and_rejects_html(benchtask, tmp_path):
    common_fields = {"step": 1, "target": "=llama", "startMs": 0}
    records = [
        common_fields | {"position": 0, "e2eMs": 500, "outputTokens": 40},
        common_fields | {"position": 1, "error": {"cause": "HTTP500", "message": "down"}},
    ]
    path = write_records(tmp_path / "records.jsonl", records)
    assert "Step 1: 1 x HTTP500: down" in benchtask("report", path)[1]
    assert "| 1 | =llama | 1 | 1 | 2.00 | 80.0 |" in benchtask("report", path, "--markdown", "-")[1]
    (line,) = csv.DictReader(benchtask("report", path, "--csv", "-")[1].splitlines())
    assert (line["target"], line["e2e_ms_max"], line["ttft_ms_max"]) == ("'=llama", "500.0", "")
    exit_code, _ = benchtask("report", path, "--html", tmp_path / "page.html")
    assert (exit_code, (tmp_path / "page.html").exists()) == (2, False)


def test_dataset_column_named_step_does_not_split_a_record(tmp_path):
    path = tmp_path / "records.jsonl"
    line = b'{"step":1,"position":0,"columns":{"step":7,"position":3}}\n'
    path.write_bytes(line[:30] + line + line)
    assert merge_records(path, path) == 2
    assert path.read_bytes() == line + line


def test_records_have_the_wall_clock_start_time(tmp_path, simulator):
    earliest_start_time = time.time()
    records = run_task(tmp_path, simulator(), env={"TZ": "Asia/Tokyo"}).records
    step_start_times = [
        datetime.fromisoformat(record["startTime"]).timestamp() - record["startMs"] / 1000
        for record in records
    ]
    assert earliest_start_time < min(step_start_times) <= max(step_start_times) < time.time()
    assert max(step_start_times) - min(step_start_times) < 0.1
    assert {next(iter(record)) for record in records} == {"step"}


def test_record_has_tool_calls_and_columns_without_credentials(tmp_path):
    key = "Zq7xK2mP9vL4nR8tW3yB6cD1"
    register_secret(key)
    response = Response(True)
    response.tool_calls = [{"function": {"name": "log_in", "arguments": f'{{"key": "{key}"}}'}}]
    context = RequestContext(
        RequestInput(0, "prompt", columns={"answer": 42}), "request-1", b"", response
    )
    record_writer = RecordWriter(tmp_path / "records.jsonl")
    record_writer.write_record(
        context, output_tokens=0, step_number=1, target_name="llama", step_start_ns=0
    )
    record_writer.flush()
    record = json.loads((tmp_path / "records.jsonl").read_text())
    expected_function = {"name": "log_in", "arguments": '{"key": "[hidden]"}'}
    assert record["toolCalls"] == [{"function": expected_function}]
    assert record["columns"] == {"answer": 42}
