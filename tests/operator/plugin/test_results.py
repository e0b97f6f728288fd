"""Tests the files that `kubectl benchtask results` writes from a task and its step ConfigMaps."""

from types import SimpleNamespace

from typer.testing import CliRunner

from benchtask.planning.completed_step import CompletedStep
from benchtask.results.status import Status
from benchtask.storage.result_file import read_result
from benchtask_operator.plugin import kubectl
from benchtask_operator.plugin.main import app
from benchtask_operator.protocol import runs
from benchtask_operator.protocol.names import get_job_name
from benchtask_operator.protocol.step_store import build_step_data
from tests.operator.factories import make_task
from tests.support.results import make_result, simulate_step


def test_results_command_writes_the_metrics_of_each_step(monkeypatch, tmp_path):
    steps = []

    def record_step(step):
        steps.append(step)
        return simulate_step(step)

    result = make_result(record_step)
    task, _ = make_task()
    run_status = runs.create_run_status(task, None, Status())
    status = result.status.replace(
        run=run_status.run, observed_uid=run_status.observed_uid, observed_generation=1
    )
    config_maps = [
        {
            "metadata": {"name": f"{get_job_name(task, status.run)}-step-{step.number}"},
            "data": build_step_data(CompletedStep(step=step, result=row, metrics=metrics)),
        }
        for step, row, metrics in zip(steps, status.results, result.step_metrics, strict=True)
    ]
    client = SimpleNamespace(
        get_task=lambda name: task | {"status": status.to_dict()},
        list_objects=lambda resource, selector: config_maps,
    )
    monkeypatch.setattr(kubectl, "Kubectl", lambda **options: client)

    options = ["--output", f"{tmp_path}/result.json"]
    invocation = CliRunner().invoke(app, ["results", "task", *options], catch_exceptions=False)

    assert invocation.exit_code == 3, invocation.output  # The last step misses the SLO.
    stored_result = read_result(tmp_path / "result.json")
    assert stored_result.status.results == result.status.results
    assert stored_result.step_metrics == result.step_metrics
