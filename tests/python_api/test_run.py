import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest

import benchtask
from benchtask.local.signals import restore_signal_handlers
from benchtask.storage.result_file import write_result
from tests.support.cli import write_task
from tests.support.processes import wait_until
from tests.support.results import make_scaled_result

pytestmark = pytest.mark.without_server_metrics

STORED_RESULT_PATH = Path(__file__).parents[1] / "formats/0.1.0/result.json"
LONG_STAGES = [{"concurrency": 1, "durationSeconds": 100}]


def build_spec(url, **fields):
    return {
        "target": {"url": str(url)},
        "workload": {"fixedLength": [{"inputTokens": 32, "outputTokens": 4}]},
        "stages": [{"concurrency": 1, "requests": 3}],
    } | fields


def wait_for_load(server):
    wait_until(lambda: len(server.requests) >= 10)


async def test_run_returns_a_missed_slo_inside_an_event_loop(simulator, capfd):
    interrupt_handler = signal.getsignal(signal.SIGINT)
    result = benchtask.run(
        benchtask.Spec.model_validate(build_spec(simulator(ttft_ms=20))),
        overrides={"spec.stages[0].concurrency": np.int64(2), "spec.slo.ttft.maxMs": 0.001},
        name="after",
        labels={"gpu": "h100"},
    )
    (row,) = result.to_rows()
    assert (row["run"], row["concurrency"], row["label_gpu"]) == ("after", 2, "h100")
    assert (result.outcome.passed, result.outcome.reason) == (False, "SLOMissed")
    assert capfd.readouterr() == ("", "")
    assert signal.getsignal(signal.SIGINT) is interrupt_handler


def test_invalid_task_raises_invalid_input_error(tmp_path):
    with pytest.raises(benchtask.InvalidInputError, match=r"overrides: spec\.seed: must be"):
        benchtask.run(write_task(tmp_path, "http://127.0.0.1:1"), overrides={"spec.seed": -1})
    with pytest.raises(benchtask.InvalidInputError, match="not object"):
        benchtask.run({"seed": object()})
    with pytest.raises(benchtask.InvalidInputError, match="task is a URL"):
        benchtask.run("http://127.0.0.1:1")


def test_failed_run_raises_with_its_result(simulator):
    with pytest.raises(benchtask.RunFailedError) as error_info:
        benchtask.run(build_spec(simulator()), overrides={"spec.target.model": "absent"})
    assert error_info.value.reason == "UnknownModel"
    assert error_info.value.result.status.phase == "Failed"


def test_keyboard_interrupt_stops_the_run_and_keeps_its_output(simulator, tmp_path):
    server = simulator(serves_metrics=True)
    run_processes = []
    earlier_processes = set(psutil.Process().children(recursive=True))

    def interrupt_run():
        wait_for_load(server)
        run_processes.extend(set(psutil.Process().children(recursive=True)) - earlier_processes)
        os.kill(os.getpid(), signal.SIGINT)

    with restore_signal_handlers():
        # A shell's background job starts with SIGINT ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt_run).start()
        with pytest.raises(KeyboardInterrupt):
            benchtask.run(build_spec(server, stages=LONG_STAGES), output=tmp_path / "result.json")
    assert {process.is_running() for process in run_processes} == {False}
    assert benchtask.load_result(tmp_path / "result.json").status.phase == "Cancelled"


def test_run_stops_when_its_caller_is_killed(simulator, tmp_path):
    server = simulator()
    task_path = write_task(tmp_path, server, stages=LONG_STAGES)
    program = "import benchtask, sys; benchtask.run(sys.argv[1], output='result.json')"
    with subprocess.Popen([sys.executable, "-c", program, task_path], cwd=tmp_path) as caller:
        wait_for_load(server)
        instance = psutil.Process(caller.pid).children(recursive=True)[-1]
        caller.kill()
    instance.wait(timeout=30)
    assert not instance.is_running()


def test_stored_result_can_be_saved_and_compared(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    result = benchtask.load_result(STORED_RESULT_PATH)
    result.save("~/runs/copy.json")
    assert benchtask.load_result("~/runs/copy.json").to_rows() == result.to_rows()
    assert benchtask.compare(result, tmp_path / "runs/copy.json").step_comparisons
    with pytest.raises(benchtask.InvalidInputError, match="tolerance_percent"):
        benchtask.compare(result, result, tolerance_percent=float("nan"))


def test_compare_takes_several_results_on_each_side(tmp_path):
    baselines = [make_scaled_result(1, seed) for seed in range(3)]
    for seed in range(3):
        write_result(tmp_path / f"{seed}.json", make_scaled_result(2, seed))
    comparison = benchtask.compare(baselines, tmp_path.glob("*.json"))
    assert comparison.regressed is True
    assert repr(comparison) == f"Comparison(regressed=True, message={comparison.message!r})"
    assert {row.repetition for row in comparison.candidate.status.results} == {1, 2, 3}
    with pytest.raises(benchtask.InvalidInputError, match="one run twice"):
        benchtask.compare([baselines[0], baselines[0]], baselines[1])
    with pytest.raises(benchtask.InvalidInputError, match="has no result"):
        benchtask.compare([], baselines)


def test_command_line_imports_no_heavy_library():
    program = "import sys, benchtask.cli.main; print({'numpy', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
