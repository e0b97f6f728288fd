"""`benchtask run` and `plan`, from the manifest to the exit code."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.cli import BENCHTASK_COMMAND, CliResult, run_cli, run_task, write_task
from tests.support.processes import wait_for_exit, wait_until
from tests.support.scripted_server import build_response, run_server, wrap_load_handler

pytestmark = pytest.mark.without_server_metrics

LONG_STAGES = [{"concurrency": 1, "requests": 2}, {"concurrency": 2, "durationSeconds": 100}]


def get_load_request_bodies(url):
    return [body for _, body in url.requests if body["max_tokens"] != 1]


def test_three_instances_run_every_stage_of_every_point(tmp_path, simulator):
    url = simulator()
    cli_result = run_task(
        tmp_path,
        url,
        target={"extraBody": {"temperature": 0.5}},
        workload={
            "fixedLength": [
                {"inputTokens": token_count, "outputTokens": 5} for token_count in (20, 300)
            ]
        },
        stages=[
            {"concurrency": 2, "requests": 7},
            {"rate": 30, "durationSeconds": 0.3, "arrivals": "constant"},
        ],
        parallelInstances=3,
        slo={"ttft": {"maxMs": 60_000}},
    )
    assert (cli_result.exit_code, cli_result.status["phase"], cli_result.status["sloMet"]) == (
        0,
        "Completed",
        True,
    )
    assert [step_result["requests"]["succeeded"] for step_result in cli_result.step_results] == [
        21,
        27,
        21,
        27,
    ]
    assert [step_result["meanInputTokens"] for step_result in cli_result.step_results] == [
        20,
        20,
        300,
        300,
    ]
    request_bodies = get_load_request_bodies(url)
    assert len({body["prompt"] for body in request_bodies}) == len(request_bodies) == 96 + 3
    assert all(body["temperature"] == 0.5 and body["ignore_eos"] for body in request_bodies)
    assert [record["position"] for record in cli_result.records[:21]] == list(range(21))
    assert len({record["requestId"] for record in cli_result.records}) == 96
    assert max(map(len, cli_result.output.splitlines())) <= 100


@pytest.mark.parametrize(
    ("api", "with_tokenizer"), [("completions", True), ("chat", True), ("chat", False)]
)
def test_server_counts_requested_token_lengths(
    tmp_path, simulator, tokenizer_file, api, with_tokenizer
):
    spec = {"tokenizer": {"path": str(tokenizer_file.parent)}} if with_tokenizer else {}
    cli_result = run_task(
        tmp_path, simulator(tokenizer=tokenizer_file), target={"api": api}, **spec
    )
    assert {(record["inputTokens"], record["outputTokens"]) for record in cli_result.records} == {
        (32, 4)
    }


def test_non_streaming_responses_have_e2e_and_no_ttft(tmp_path, simulator):
    step_result = run_task(tmp_path, simulator(), target={"stream": False}).step_results[0]
    assert step_result["e2eMs"]["count"] == 6
    assert not {"ttftMs", "tpotMs", "itlMs"} & step_result.keys()


def test_fixed_seed_repeats_prompts_without_cache_hits(tmp_path, simulator):
    url = simulator()
    prompts = []
    for _ in range(2):
        url.requests.clear()
        assert run_task(tmp_path, url, seed=7).step_results[0]["cachedPercent"] == 0
        prompts.append(sorted(body["prompt"] for body in get_load_request_bodies(url)))
    assert prompts[0] == prompts[1]


def test_slo_violation_completes_with_exit_code_3(tmp_path, simulator):
    cli_result = run_task(tmp_path, simulator(ttft_ms=20), slo={"ttft": {"maxMs": 10}})
    assert (cli_result.exit_code, cli_result.status["phase"], cli_result.status["sloMet"]) == (
        3,
        "Completed",
        False,
    )
    true_conditions = {
        condition["type"]
        for condition in cli_result.status["conditions"]
        if condition["status"] == "True"
    }
    assert true_conditions == {"Complete", "Stalled"}


def test_step_without_successes_is_stored_and_fails_run(tmp_path):
    with run_server(
        wrap_load_handler(lambda request: request.send(build_response(500, {"error": "CUDA OOM"})))
    ) as server:
        stages = [{"concurrency": 1, "requests": 3}] * 2
        cli_result = run_task(tmp_path, server.url, target={"model": "m"}, stages=stages)
    assert (cli_result.exit_code, cli_result.status["reason"]) == (1, "AllRequestsFailed")
    assert [step_result["errors"] for step_result in cli_result.step_results] == [
        [{"cause": "HTTP500", "count": 3, "message": "CUDA OOM"}]
    ]
    assert [record["error"]["cause"] for record in cli_result.records] == ["HTTP500"] * 3


def test_targets_get_same_lengths_and_continue_after_one_times_out(tmp_path, simulator):
    shared_url = simulator()
    slow_url = simulator(itl_ms=60_000)
    lengths = {"type": "uniform", "min": 20, "max": 200}
    urls = {"a": shared_url, "slow": slow_url, "b": shared_url}
    cli_result = run_task(
        tmp_path,
        targets=[{"name": name, "url": url.url} for name, url in urls.items()],
        workload={"fixedLength": [{"inputDistribution": lengths, "outputTokens": 2}]},
        timeoutSeconds=3,
    )
    assert (cli_result.exit_code, cli_result.status["reason"]) == (1, "Timeout")
    assert [
        (step_result["target"], step_result["cachedPercent"])
        for step_result in cli_result.step_results
    ] == [
        ("a", 0),
        ("b", 0),
    ]
    input_token_counts = [record["inputTokens"] for record in cli_result.records]
    assert input_token_counts[:6] == input_token_counts[6:]
    assert len(set(input_token_counts)) > 1


def start_run_and_wait_for_second_step(tmp_path, url):
    records = tmp_path / "records.jsonl"
    output_options = ["--output", tmp_path / "result.json", "--records", records]
    task = write_task(tmp_path, url, stages=LONG_STAGES, parallelInstances=2)
    process = psutil.Popen(
        [*BENCHTASK_COMMAND, "run", task, *output_options], stdout=subprocess.DEVNULL
    )
    wait_until(lambda: records.exists() and b'"step":2' in records.read_bytes())
    return process


@pytest.mark.parametrize(
    ("signal_number", "phase"), [(signal.SIGINT, "Cancelled"), (signal.SIGKILL, "Running")]
)
def test_interruption_keeps_completed_step_and_stops_workers(
    tmp_path, simulator, signal_number, phase
):
    process = start_run_and_wait_for_second_step(tmp_path, simulator(serves_metrics=True))
    descendants = process.children(recursive=True)
    process.send_signal(signal_number)
    cli_result = CliResult(process.wait(30), "", tmp_path)
    assert cli_result.exit_code != 0
    assert cli_result.status["phase"] == phase
    assert [
        step_result["step"]
        for step_result in cli_result.step_results
        if not step_result.get("partial")
    ] == [1]
    assert {record["step"] for record in cli_result.records} == {1, 2}
    wait_for_exit(descendants)


def test_low_open_file_limit_is_rejected_before_load(tmp_path, simulator):
    url = simulator()
    task = write_task(tmp_path, url, stages=[{"concurrency": 500, "requests": 500}])
    command = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *BENCHTASK_COMMAND, "run", task]
    process = subprocess.run(command, capture_output=True, text=True)
    assert (process.returncode, url.requests) == (1, [])
    assert "limit of 256" in process.stdout


def test_exceeding_open_file_limit_marks_client_saturated(tmp_path, simulator):
    stages = [{"rate": 400, "requests": 120, "arrivals": "constant"}]
    task = write_task(
        tmp_path, simulator(ttft_ms=500, max_running=200, serves_metrics=True), stages=stages
    )
    output_options = ["--output", tmp_path / "result.json", "--records", tmp_path / "records.jsonl"]
    command = [
        "sh",
        "-c",
        'ulimit -n 70 && exec "$@"',
        "sh",
        *BENCHTASK_COMMAND,
        "run",
        task,
        *output_options,
    ]
    cli_result = CliResult(subprocess.run(command, capture_output=True).returncode, "", tmp_path)
    assert [error["cause"] for error in cli_result.step_results[0]["errors"]] == ["ClientResources"]
    assert (cli_result.step_results[0]["client"]["saturated"], len(cli_result.records)) == (
        True,
        120,
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a full disk")
def test_full_disk_and_closed_pipe_do_not_prevent_other_outputs(tmp_path, simulator):
    output_options = ["--output", "/dev/full", "--html", tmp_path / "report.html"]
    command = [*BENCHTASK_COMMAND, "run", write_task(tmp_path, simulator()), *output_options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode != 0
    assert "Every step ran" in (tmp_path / "report.html").read_text()


def test_closed_terminal_does_not_prevent_outputs(tmp_path, simulator):
    task = write_task(tmp_path, simulator())
    report = tmp_path / "report.html"
    master_fd, slave_fd = pty.openpty()
    command = [*BENCHTASK_COMMAND, "run", task, "--html", report]
    env = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=slave_fd, stderr=slave_fd, env=env):
        os.close(slave_fd)
        os.read(master_fd, 1)
        os.close(master_fd)
    assert "Every step ran" in report.read_text()


def test_run_rejects_task_file_as_output(tmp_path):
    task = write_task(tmp_path, "http://127.0.0.1:1")
    process = run_cli("run", task, "--output", task)
    assert process.returncode == 2
    assert json.loads(task.read_text())["metadata"] == {"name": "test"}


def test_run_without_required_baseline_does_not_pass(tmp_path):
    cli_result = run_task(
        tmp_path, "http://unused", baseline={"task": "old"}, options=["--simulate"]
    )
    assert (cli_result.exit_code, cli_result.status["phase"]) == (1, "Completed")
    assert "--baseline" in cli_result.output


def test_plan_counts_traffic_without_sending_requests(tmp_path, simulator):
    url = simulator()
    stages = [
        {"concurrency": 4, "requests": 20},
        {"rate": 0.7, "durationSeconds": 10, "arrivals": "constant"},
    ]
    process = run_cli("plan", write_task(tmp_path, url, stages=stages, parallelInstances=3))
    assert "81 requests with 2,592 input and 324 output tokens" in process.stdout
    assert (process.returncode, url.requests) == (0, [])


def test_search_does_not_mark_idle_instance_saturated(tmp_path, simulator):
    search = {"concurrency": {"max": 1}, "durationSeconds": 1.2}
    slo = {"e2e": {"maxMs": 60_000}}
    cli_result = run_task(
        tmp_path,
        simulator(itl_ms=20, serves_metrics=True),
        search=search,
        slo=slo,
        parallelInstances=2,
    )
    assert (cli_result.exit_code, cli_result.status["capacity"][0]["concurrency"]) == (0, 1)


def test_plan_warns_when_stages_exceed_timeout(tmp_path):
    task = write_task(tmp_path, "http://unused", stages=LONG_STAGES, timeoutSeconds=60)
    assert "The stages take 100 s" in run_cli("plan", task).stdout
