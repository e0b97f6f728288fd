"""Each release directory contains the files that the release stored. They must stay readable."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from benchtask.analysis.comparison.runs import compare_runs
from benchtask.planning.completed_step import CompletedStep
from benchtask.reports.html import render_html
from benchtask.results.run_result import RunResult
from benchtask.spec.manifest import load_manifest, parse_spec
from benchtask.storage.records import merge_records
from benchtask.storage.result_file import read_result
from tests.formats.json_values import assert_values_preserved

pytestmark = pytest.mark.parametrize(
    "release_directory", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda path: path.name
)


@pytest.mark.parametrize(
    ("filename", "model"), [("result.json", RunResult), ("step.json", CompletedStep)]
)
def test_sample_survives_load_and_dump(release_directory, filename, model):
    text = (release_directory / filename).read_text()
    # Forbidding unknown keys detects a renamed attribute whose stored value is the default.
    loaded_model = model.model_validate_json(text, extra="forbid")
    assert_values_preserved(json.loads(text), loaded_model.to_dict())


def test_read_result_preserves_stored_values(release_directory):
    path = release_directory / "result.json"
    assert_values_preserved(json.loads(path.read_text()), read_result(path).to_dict())


def test_spec_survives_load_and_dump(release_directory):
    manifest_path = release_directory / "task.yaml"
    written_spec = yaml.safe_load(manifest_path.read_text())["spec"]
    stored_spec = read_result(release_directory / "result.json").spec
    assert_values_preserved(written_spec, load_manifest(manifest_path).spec.to_dict())
    assert_values_preserved(stored_spec, parse_spec(stored_spec).to_dict())


def test_result_can_be_reported_and_compared(release_directory):
    result = read_result(release_directory / "result.json")
    assert result.status.slo_met
    assert result.status.results[0].workload in render_html([result])
    assert compare_runs(result, result, 5).regressed is False


def test_step_histogram_matches_recorded_latencies(release_directory):
    text = (release_directory / "step.json").read_text()
    completed_step = CompletedStep.model_validate_json(text, extra="ignore")
    records = map(json.loads, (release_directory / "records.jsonl").read_text().splitlines())
    ttfts_ms = [
        record["ttftMs"] for record in records if record["step"] == completed_step.step.number
    ]
    median_ms = np.percentile(ttfts_ms, 50, method="inverted_cdf")
    assert completed_step.metrics.ttft.get_percentile_ms(50) == pytest.approx(median_ms, rel=0.001)
    assert completed_step.result == read_result(release_directory / "result.json").status.results[0]


def test_merge_records_preserves_sorted_file(release_directory, tmp_path):
    records_path = release_directory / "records.jsonl"
    merge_records(records_path, tmp_path / "merged.jsonl")
    assert (tmp_path / "merged.jsonl").read_bytes() == records_path.read_bytes()
