import inspect
import signal
import socket
import subprocess
import sys
from dataclasses import asdict

import httpx
import pytest

from benchtask.cli.simulate import run_simulator
from benchtask.errors import InvalidInputError, RunError
from benchtask.local.signals import restore_signal_handlers
from benchtask.simulator.settings import Settings


@pytest.mark.parametrize("stop_method", [signal.SIGTERM, signal.SIGINT, "close stdin"])
def test_process_prints_url_and_exits_cleanly_during_response(stop_method):
    command = [sys.executable, "-m", "benchtask.simulator"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    long_request = {"prompt": "a", "max_tokens": 100_000, "ignore_eos": True, "stream": True}
    with subprocess.Popen(command, text=True, **pipes) as process:
        url = process.stdout.readline().strip()
        with httpx.stream(
            "POST", url + "/v1/completions", json=long_request, timeout=60
        ) as response:
            assert response.is_success
            if stop_method == "close stdin":
                process.stdin.close()
            else:
                process.send_signal(stop_method)
            assert process.wait(30) == 0
        assert (process.stdout.read(), process.stderr.read()) == ("", "")


def test_simulate_reports_port_in_use():
    # uvloop does not restore the handlers that the simulator installs.
    with socket.create_server(("127.0.0.1", 0)) as listener, restore_signal_handlers():
        port = listener.getsockname()[1]
        with pytest.raises(RunError, match=f"port {port}: Address already in use.*--port"):
            run_simulator(port=port)


@pytest.mark.parametrize(
    ("name", "value"),
    [("max_running", 0), ("jitter", 2), ("itl_ms", float("nan")), ("ttft_ms", float("inf"))],
)
def test_out_of_range_setting_error_names_option(name, value):
    with pytest.raises(InvalidInputError, match="--" + name.replace("_", "-")):
        Settings(**{name: value})


def test_cli_options_match_settings_defaults():
    parameters = inspect.signature(run_simulator).parameters
    options = {name: parameter.default for name, parameter in parameters.items()}
    test_only_settings = {"unparsed_reasoning": False, "ignore_cache_salt": False}
    assert options | test_only_settings == asdict(Settings()) | {"host": "127.0.0.1", "port": 8000}
