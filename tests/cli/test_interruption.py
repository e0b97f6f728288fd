"""A 10-minute stage that is interrupted keeps what it measured, and stops its load."""

import contextlib
import signal
import subprocess
import time

import psutil
import pytest

from tests.support.cli import BENCHTASK_COMMAND, CliResult, write_task
from tests.support.processes import WAIT_TIMEOUT_SECONDS, wait_for_exit, wait_until
from tests.support.scripted_server import build_completion_response, run_server, wrap_load_handler

INSTANCE_COUNT = 2
CONCURRENCY = 2
RESPONSE_COUNT = 60
TOTAL_IN_FLIGHT = INSTANCE_COUNT * CONCURRENCY
# Workers report every 2 s, and a killed one is counted up to its last report.
REPORT_DELAY_SECONDS = 5


@contextlib.contextmanager
def start_long_run(directory, **spec):
    """Yield a run once the server has sent RESPONSE_COUNT responses and holds all later requests.

    The server's log is then constant, so the step's counts can be compared with it exactly.
    """
    remaining_responses = iter(range(RESPONSE_COUNT, 0, -1))

    def respond_or_hang(request):
        return (
            request.send(build_completion_response(request.body))
            if next(remaining_responses, 0)
            else request.wait_for_disconnect()
        )

    with run_server(wrap_load_handler(respond_or_hang)) as server:
        task = write_task(
            directory,
            server.url,
            target={"model": "m"},
            stages=[{"concurrency": CONCURRENCY, "durationSeconds": 600}],
            parallelInstances=INSTANCE_COUNT,
            warmupRequests=0,
            slo={"ttft": {"maxMs": 60_000}},
            **spec,
        )
        options = ["--output", "result.json", "--records", "records.jsonl", "--html", "page.html"]
        command = [*BENCHTASK_COMMAND, "run", task, *options]
        with psutil.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: len(server.load_bodies) == RESPONSE_COUNT + TOTAL_IN_FLIGHT)
                descendants = process.children(recursive=True)
                yield process
                process.wait(WAIT_TIMEOUT_SECONDS)
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        wait_for_exit(descendants)
        assert len(server.load_bodies) == RESPONSE_COUNT + TOTAL_IN_FLIGHT


def assert_partial_step(directory, exit_code, expected_reason):
    cli_result = CliResult(exit_code, "", directory)
    assert (cli_result.exit_code, cli_result.status["reason"]) == (1, expected_reason)
    (step_result,) = cli_result.step_results
    assert step_result["partial"] is True
    assert (step_result["requests"]["succeeded"], step_result["requests"]["failed"]) == (
        RESPONSE_COUNT,
        0,
    )
    assert RESPONSE_COUNT <= step_result["requests"]["sent"] <= RESPONSE_COUNT + TOTAL_IN_FLIGHT
    assert step_result["ttftMs"]["count"] == RESPONSE_COUNT
    assert "sloMet" not in step_result
    assert "sloMet" not in cli_result.status
    assert cli_result.status["capacity"] == []
    assert sum("error" not in record for record in cli_result.records) == RESPONSE_COUNT
    assert step_result["workload"] in (directory / "page.html").read_text()


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGTSTP])
def test_signal_keeps_partial_step(tmp_path, signal_number):
    with start_long_run(tmp_path) as process:
        process.send_signal(signal_number)
    assert_partial_step(tmp_path, process.returncode, "Cancelled")


def test_repeated_ctrl_c_loses_no_output(tmp_path):
    with start_long_run(tmp_path) as process:
        while not (tmp_path / "page.html").exists() and process.poll() is None:
            process.send_signal(signal.SIGINT)
            time.sleep(0.02)
    assert (
        CliResult(process.returncode, "", tmp_path).step_results[0]["requests"]["succeeded"]
        == RESPONSE_COUNT
    )
    assert (tmp_path / "page.html").exists()


def test_timeout_keeps_partial_step(tmp_path):
    with start_long_run(tmp_path, timeoutSeconds=5) as process:
        pass
    assert_partial_step(tmp_path, process.returncode, "Timeout")


def test_killed_instance_keeps_partial_step(tmp_path):
    with start_long_run(tmp_path) as process:
        time.sleep(REPORT_DELAY_SECONDS)
        process.children()[0].kill()
    assert_partial_step(tmp_path, process.returncode, "InstanceLost")
