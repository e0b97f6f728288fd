"""Tests `benchtask trend` on exported results, from the files to the table and the page."""

import functools

import pytest
from typer.testing import CliRunner

from benchtask.cli.main import app
from benchtask.errors import InvalidInputError
from benchtask.local.trend import analyze_exported_runs
from benchtask.results.status import LimitingFactor, TargetInfo
from benchtask.spec.load import Stage
from benchtask.storage.directories import LocalDirectory
from tests.support.results import (
    SEARCH,
    make_failed_result,
    make_result,
    make_scaled_result,
    replace_status,
    simulate_step,
)
from tests.support.trends import export_nightly_runs

STAGES = [Stage(concurrency=8, requests=200)]


@functools.cache
def make_run(latency_factor=1.0, seed=0, version="0.11", **options):
    targets = [TargetInfo(name="llama", server_version=version)]
    return make_scaled_result(latency_factor, seed, stages=STAGES, targets=targets, **options)


def make_runs(count, latency_factor=1.0, **options):
    return [make_run(latency_factor, seed % 4, **options) for seed in range(count)]


@pytest.fixture
def run_trend(tmp_path):
    """Return a function that exports results, and returns the exit code and the output."""

    def export_and_run(results, *options):
        export_nightly_runs(LocalDirectory(tmp_path), results)
        result = CliRunner().invoke(app, ["trend", str(tmp_path), *options], catch_exceptions=False)
        return result.exit_code, " ".join(result.stdout.split())

    return export_and_run


def test_shift_is_marked_with_the_setting_that_changed(run_trend):
    results = [*make_runs(6), make_failed_result(), *make_runs(4, 1.3, version="0.12")]
    exit_code, output = run_trend(results)
    assert exit_code == 3
    assert "Worse: Shift at run 8-5d41402a (2027-01-08 02:00)" in output
    assert 'Changed target.serverVersion: "0.11" -> "0.12"' in output
    assert "run 7-5d41402a, Unreachable: Nothing listens there" in output
    assert run_trend([], "--tolerance", "40")[0] == 0
    assert run_trend([], "--last", "4")[0] == 1


def test_drift_is_found_although_no_run_exceeds_the_tolerance(run_trend):
    exit_code, output = run_trend([make_run(1.02**index, index) for index in range(12)])
    assert exit_code == 3
    assert "Worse: Drift from run 1-5d41402a" in output
    assert "Shift" not in output


def test_new_failures_are_a_regression(run_trend):
    failing_run = make_result(lambda step: simulate_step(step, failed_count=4), stages=STAGES)
    exit_code, output = run_trend([*make_runs(5), *[failing_run] * 4])
    assert exit_code == 3
    assert "Success 100 -> 98.0 % (-1.96 points, worse)" in output


def test_changed_workload_starts_a_new_series(run_trend):
    exit_code, output = run_trend([*make_runs(6), *make_runs(4, 2.0, workload="longer")])
    assert exit_code == 1
    assert "longer, concurrency 8 has 4" in output


def test_search_is_followed_by_its_capacity(run_trend):
    results = [make_scaled_result(factor, search=SEARCH) for factor in (1, 100)]
    exit_code, output = run_trend([results[0]] * 5 + [results[1]] * 3)
    assert exit_code == 3
    assert "-> 0 concurrency (-100.0%, worse)" in output


@pytest.mark.parametrize(("limited_by", "expected_code"), [("UncertainBacklog", 0), ("Client", 1)])
def test_lower_bound_is_followed_if_the_server_set_it(run_trend, limited_by, expected_code):
    result = make_scaled_result(1, search=SEARCH)
    capacities = [
        capacity.replace(limited_by=LimitingFactor(limited_by))
        for capacity in result.status.capacity
    ]
    exit_code, _ = run_trend([replace_status(result, capacity=capacities)] * 6)
    assert exit_code == expected_code


def test_step_with_no_verdict_is_neither_plotted_nor_a_pass(run_trend):
    slow_run = make_run(2.0)
    rows = [row.replace(no_verdict="saturated") for row in slow_run.status.results]
    exit_code, output = run_trend([*make_runs(6), *[replace_status(slow_run, results=rows)] * 3])
    assert exit_code == 1
    assert "No verdict: The latest run is incomplete: Step 1: saturated" in output


@pytest.mark.parametrize(("run_index", "expected_exit_code"), [(2, 0), (-1, 1)])
def test_damaged_file_is_named_and_skipped(run_trend, tmp_path, run_index, expected_exit_code):
    export_nightly_runs(LocalDirectory(tmp_path), make_runs(8))
    path = sorted(tmp_path.rglob("result.json"))[run_index]
    path.write_bytes(path.read_bytes()[:500])
    exit_code, output = run_trend([])
    assert exit_code == expected_exit_code
    assert f"{path.relative_to(tmp_path)}: not a result file" in output


def test_tasks_under_one_prefix_have_separate_trends(run_trend, tmp_path):
    export_nightly_runs(LocalDirectory(tmp_path), make_runs(6, 2.0), name="other")
    export_nightly_runs(LocalDirectory(tmp_path), [make_failed_result()], name="failing")
    exit_code, output = run_trend(make_runs(6), "--html", str(tmp_path / "trend.html"))
    assert (exit_code, output.count("Not worse"), output.count("No verdict")) == (1, 2, 1)
    assert (tmp_path / "trend.html").read_text().count("<h1>team/") == 3


def test_directory_without_runs_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="contains no exported run"):
        analyze_exported_runs(str(tmp_path), None, 5)
