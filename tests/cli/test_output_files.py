"""An output never replaces an input, and a run without measurements replaces no file."""

import json
import os
import subprocess

import pytest
import yaml

from tests.support.cli import BENCHTASK_COMMAND, run_cli, run_task, write_task
from tests.support.scripted_server import build_response, run_server, wrap_load_handler

pytestmark = pytest.mark.without_server_metrics

UNREACHABLE_URL = "http://127.0.0.1:1"
DATASET_TEXT = '{"prompt": "hello"}\n'
OUTPUT_NAMES = ("result.json", "records.jsonl", "page.html")


def write_earlier_outputs(directory):
    for name in OUTPUT_NAMES:
        (directory / name).write_text("earlier")


def read_outputs(directory):
    return [(directory / name).read_text() for name in OUTPUT_NAMES]


def make_dataset_workload(path):
    return {"dataset": {"source": {"path": path}}}


@pytest.mark.parametrize(
    "spec",
    [
        {"workload": make_dataset_workload("missing.jsonl")},
        {"target": {"apiKey": {"env": "UNSET_TEST_KEY"}}},
        {"target": {"model": "mistyped"}},
    ],
    ids=["missing dataset", "unset key", "mistyped model"],
)
def test_rejected_run_keeps_earlier_outputs(tmp_path, simulator, spec):
    write_earlier_outputs(tmp_path)
    cli_result = run_task(tmp_path, simulator(), options=["--html", tmp_path / "page.html"], **spec)
    assert cli_result.exit_code in (1, 2)
    assert read_outputs(tmp_path) == ["earlier"] * 3
    assert cli_result.output.count("still holds an earlier run") == 3


def test_run_that_times_out_in_the_warmup_keeps_earlier_outputs(tmp_path):
    write_earlier_outputs(tmp_path)
    with run_server(wrap_load_handler(lambda request: request.wait_for_disconnect())) as server:
        options = ["--html", tmp_path / "page.html"]
        cli_result = run_task(
            tmp_path, server.url, target={"model": "m"}, options=options, timeoutSeconds=2
        )
    assert (cli_result.exit_code, bool(server.load_bodies)) == (1, True)
    assert read_outputs(tmp_path) == ["earlier"] * 3
    assert {path.name for path in tmp_path.iterdir()} == {*OUTPUT_NAMES, "task.yaml"}


def test_step_of_failed_requests_replaces_earlier_outputs(tmp_path):
    write_earlier_outputs(tmp_path)
    with run_server(
        wrap_load_handler(lambda request: request.send(build_response(500, {"error": "down"})))
    ) as server:
        options = ["--html", tmp_path / "page.html"]
        cli_result = run_task(tmp_path, server.url, target={"model": "m"}, options=options)
    assert cli_result.step_results[0]["requests"]["failed"] == len(cli_result.records) == 6
    assert "earlier" not in read_outputs(tmp_path)
    assert "earlier run" not in cli_result.output
    assert {path.name for path in tmp_path.iterdir()} == {*OUTPUT_NAMES, "task.yaml"}


def make_inference_perf_spec(source):
    return {"workload": {"inferencePerf": source}, "stages": None}


def format_config(data_path):
    return yaml.safe_dump({"data": {"type": "shareGPT", "path": str(data_path)}})


@pytest.mark.parametrize(
    ("spec", "option", "output_name"),
    [
        ({"workload": make_dataset_workload("data/input")}, "--records", "hard_link"),
        ({"workload": make_dataset_workload("data/input")}, "--html", "symbolic_link"),
        ({"workload": make_dataset_workload("~/data/input")}, "--output", "data/input"),
        ({"workload": make_dataset_workload("data")}, "--records", "hard_link"),
        ({"workload": make_dataset_workload("data")}, "--records", "data/new.jsonl"),
        ({"tokenizer": {"path": "data"}}, "--output", "data/input"),
        ({"target": {"tls": {"ca": {"path": "symbolic_link"}}}}, "--output", "data/input"),
        (make_inference_perf_spec({"path": "data/config.yaml"}), "--output", "data/input"),
        (make_inference_perf_spec({"inline": format_config("data/input")}), "-o", "hard_link"),
    ],
)
def test_run_rejects_an_output_that_is_an_input(tmp_path, spec, option, output_name):
    input_path = tmp_path / "data/input"
    input_path.parent.mkdir()
    input_path.write_text(DATASET_TEXT)
    (tmp_path / "data/config.yaml").write_text(format_config("input"))
    (tmp_path / "hard_link").hardlink_to(input_path)
    (tmp_path / "symbolic_link").symlink_to(input_path)
    task = write_task(tmp_path, UNREACHABLE_URL, **spec)
    process = run_cli("run", task, option, output_name, cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert (process.returncode, input_path.read_text()) == (2, DATASET_TEXT)
    assert "would change the input" in process.stderr


def test_run_protects_the_data_path_of_a_downloaded_inference_perf_file(tmp_path):
    input_path = tmp_path / "input"
    input_path.write_text(DATASET_TEXT)
    with run_server(
        lambda request: request.send(build_response(200, format_config(input_path).encode()))
    ) as server:
        task = write_task(tmp_path, server.url, **make_inference_perf_spec({"url": server.url}))
        process = run_cli("run", task, "--output", input_path)
    assert "would change the input" in process.stderr


def test_result_goes_to_standard_output_and_no_command_overwrites_it(tmp_path, simulator):
    task = write_task(tmp_path, simulator())
    process = run_cli("run", task, "-o", "-", cwd=tmp_path)
    result = json.loads(process.stdout)
    assert result["status"]["results"][0]["requests"]["succeeded"] == 6
    assert "Every step ran" in process.stderr
    assert not (tmp_path / "-").exists()

    path = tmp_path / "one.json"
    link = tmp_path / "link"
    single_line = json.dumps(result)
    path.write_text(single_line)
    link.hardlink_to(path)
    for arguments in (
        ["records", path, "-o", path],
        ["report", path, "--csv", link],
        ["run", task, "--baseline", path, "--records", link],
        ["run", task, "--records", "-"],
        ["run", task, "-o", "-", "--html", "-"],
    ):
        assert run_cli(*arguments, cwd=tmp_path).returncode == 2, arguments
        assert path.read_text() == single_line


@pytest.mark.parametrize("command", ["run", "plan"])
def test_full_temporary_directory_gives_a_message(tmp_path, command):
    """A file size limit makes a write fail as it does on a full disk."""
    (tmp_path / "data.jsonl").write_text(DATASET_TEXT * 20_000)
    task = write_task(tmp_path, UNREACHABLE_URL, workload=make_dataset_workload("data.jsonl"))
    process = subprocess.run(
        ["sh", "-c", 'ulimit -f 40 && exec "$@"', "sh", *BENCHTASK_COMMAND, command, task],
        capture_output=True,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
    )
    output = process.stdout + process.stderr
    assert process.returncode in (1, 2)
    assert "TMPDIR" in output
    assert "Traceback" not in output
