"""Several workers send exactly the load of one worker, and stop together."""

import contextlib
import itertools
import json
import signal
import subprocess
import time

import psutil
import pytest

from tests.support.cli import BENCHTASK_COMMAND, CliResult, run_task, write_task
from tests.support.processes import WAIT_TIMEOUT_SECONDS, wait_for_exit, wait_until
from tests.support.scripted_server import (
    build_completion_response,
    build_response,
    run_server,
    wrap_load_handler,
)

pytestmark = pytest.mark.without_server_metrics

WORKER_COUNT = 3
RESPONSE_COUNT = 30
# A killed worker is counted up to its last report, which it sends every second.
REPORT_DELAY_SECONDS = 2.5


def run_with_workers(directory, url, workers, **spec):
    output_directory = directory / str(workers)
    output_directory.mkdir()
    cli_result = run_task(output_directory, url, workers=workers, seed=1, **spec)
    assert cli_result.exit_code == 0, cli_result.output
    return cli_result


def test_workers_send_the_requests_of_one_worker(tmp_path, simulator):
    stages = [
        {"concurrency": 4, "requests": 11},
        {"concurrency": 1, "requests": 2},
        {"concurrency": 8, "requests": 2},
        {"rate": 200, "arrivals": "scattered", "requests": 125},
        {"rate": 200, "durationSeconds": 0.7, "rampSeconds": 0.1},
    ]
    observations = []
    for workers in (1, WORKER_COUNT):
        server = simulator()
        cli_result = run_with_workers(
            tmp_path, server, workers, stages=stages, warmupRequests=2, parallelInstances=2
        )
        observations.append(
            {
                "prompts": sorted(
                    body["prompt"] for _, body in server.requests if body["max_tokens"] == 4
                ),
                "request_count": len(server.requests),
                "request_counts": [
                    step_result["requests"] for step_result in cli_result.step_results
                ],
                "records": [(record["step"], record["position"]) for record in cli_result.records],
            }
        )
    assert observations[0] == observations[1]
    assert [counts["succeeded"] for counts in observations[1]["request_counts"][:4]] == [
        22,
        4,
        4,
        250,
    ]


def test_workers_send_each_turn_of_a_dataset_once(tmp_path, simulator):
    turn_counts = [5, 1, 1, 3, 1, 2, 1]
    rows = [
        {"turns": [f"row {row} turn {turn}" for turn in range(count)]}
        for row, count in enumerate(turn_counts)
    ]
    path = tmp_path / "turns.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    workload = {"dataset": {"source": {"path": str(path)}, "outputTokens": 4}}
    cli_result = run_with_workers(
        tmp_path, simulator(), WORKER_COUNT, workload=workload, stages=[{"concurrency": 4}]
    )
    assert [record["position"] for record in cli_result.records] == list(range(sum(turn_counts)))
    assert cli_result.step_results[0]["repeatedRows"] == 0


def test_steady_throughput_of_a_small_divided_load(tmp_path, simulator):
    stages = [
        {"rate": 40, "arrivals": "constant", "durationSeconds": 3},
        {"concurrency": WORKER_COUNT, "requests": 60},
    ]
    cli_result = run_with_workers(tmp_path, simulator(ttft_ms=50), WORKER_COUNT, stages=stages)
    open_loop_result, closed_loop_result = cli_result.step_results
    assert open_loop_result["requests"]["sent"] == 120
    assert open_loop_result["steady"]["requestsPerSecond"] == pytest.approx(40, rel=0.15)
    expected_rate = WORKER_COUNT * 1000 / closed_loop_result["e2eMs"]["mean"]
    assert closed_loop_result["steady"]["requestsPerSecond"] == pytest.approx(
        expected_rate, rel=0.3
    )


def test_worker_refused_because_of_its_sibling_continues(tmp_path):
    request_indexes = itertools.count()

    def serve_first_and_refuse_others(request):
        if next(request_indexes):
            return request.send(build_response(429, {"error": "busy"}, "retry-after: 0\r\n"))
        time.sleep(3.5)
        return request.send(build_completion_response(request.body))

    with run_server(wrap_load_handler(serve_first_and_refuse_others)) as server:
        cli_result = run_task(
            tmp_path,
            server.url,
            target={"model": "m"},
            stages=[{"concurrency": 2, "durationSeconds": 3.4}],
            limits={"maxConsecutiveFailures": 2},
            warmupRequests=0,
            workers=2,
        )
    assert cli_result.step_results[0]["requests"]["failed"] > 2
    assert cli_result.result["tallies"][0].get("gaveUp", 0) == 0


@contextlib.contextmanager
def start_blocked_run(directory):
    """Yield a run and its instance once the server holds one request of each worker."""
    request_indexes = itertools.count()

    def respond_or_hang(request):
        if next(request_indexes) < RESPONSE_COUNT:
            return request.send(build_completion_response(request.body))
        return request.wait_for_disconnect()

    with run_server(wrap_load_handler(respond_or_hang)) as server:
        task = write_task(
            directory,
            server.url,
            target={"model": "m"},
            stages=[{"concurrency": WORKER_COUNT, "durationSeconds": 60}],
            warmupRequests=0,
            workers=WORKER_COUNT,
        )
        command = [*BENCHTASK_COMMAND, "run", task, "--output", "result.json"]
        with psutil.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until(lambda: len(server.load_bodies) == RESPONSE_COUNT + WORKER_COUNT)
                [instance] = process.children()
                descendants = [instance, *instance.children()]
                assert len(descendants) == 1 + WORKER_COUNT
                yield process, instance
                process.wait(WAIT_TIMEOUT_SECONDS)
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        wait_for_exit(descendants, WAIT_TIMEOUT_SECONDS)
        assert len(server.load_bodies) == RESPONSE_COUNT + WORKER_COUNT


def read_partial_status(directory, process):
    cli_result = CliResult(process.returncode, "", directory)
    [step_result] = cli_result.step_results
    assert (cli_result.exit_code, step_result["partial"]) == (1, True)
    assert step_result["requests"]["succeeded"] == RESPONSE_COUNT
    return cli_result.status


def test_sigterm_aborts_every_worker(tmp_path):
    with start_blocked_run(tmp_path) as (process, _):
        process.send_signal(signal.SIGTERM)
    assert read_partial_status(tmp_path, process)["reason"] == "Cancelled"


def test_lost_worker_fails_the_run_with_a_partial_result(tmp_path):
    with start_blocked_run(tmp_path) as (process, instance):
        time.sleep(REPORT_DELAY_SECONDS)
        instance.children()[1].kill()
    status = read_partial_status(tmp_path, process)
    assert status["reason"] == "InstanceLost"
    assert "Worker 1 of instance 0 was killed by signal 9" in status["message"]


@pytest.mark.parametrize("killed_index", [0, 1], ids=["coordinator", "instance"])
def test_workers_exit_when_an_ancestor_is_killed(tmp_path, killed_index):
    with start_blocked_run(tmp_path) as ancestors:
        workers = ancestors[1].children()
        ancestors[killed_index].kill()
    wait_for_exit(workers)
