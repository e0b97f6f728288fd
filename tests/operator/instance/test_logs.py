import logging
import os
import subprocess
import sys

from benchtask.spec.source import SECRET_VARIABLE_PREFIX
from benchtask_operator.instance import logs


def test_termination_log_has_last_lines_without_secret(tmp_path, monkeypatch, caplog):
    secret = "correct horse battery staple"
    monkeypatch.setenv(f"{SECRET_VARIABLE_PREFIX}0", f"{secret}\n")
    monkeypatch.setattr(logs.logger, "handlers", [logs.TailHandler(tmp_path / "log")])
    caplog.set_level(logging.ERROR)
    logs.register_secret_variables()
    reader, writer = os.pipe()
    forwarder = logs.start_log_forwarder(reader)
    with os.fdopen(writer, "w") as pipe:
        pipe.writelines(f"{index} {'x ' * 500}\n" for index in range(40))
        pipe.write(f"ValueError: {secret}")
    forwarder.join()
    text = (tmp_path / "log").read_text()
    assert len(text.splitlines()) == logs.MAX_TAIL_LINES
    assert len(text.encode()) <= 4096
    assert text.endswith("ValueError: [hidden]")
    assert secret not in caplog.text


CRASHING_POD_PROGRAM = """
import asyncio, pathlib, sys
from benchtask.errors import RunError
from benchtask_operator.instance import logs, runner

async def relay_run(instance, config_sender, storage, **_):
    config_sender.send("an invalid config")
    raise RunError("InstanceCrashed", await asyncio.to_thread(instance.describe_exit))

logs.TERMINATION_LOG_PATH = pathlib.Path(sys.argv[1])
runner.relay_run = relay_run
sys.exit(runner.run_pod("namespace", "task", "run", 60))
"""


def test_termination_log_has_traceback_of_instance_process_before_exit_reason(tmp_path):
    command = [sys.executable, "-c", CRASHING_POD_PROGRAM, tmp_path / "log"]
    assert subprocess.run(command, check=False).returncode == 1
    lines = (tmp_path / "log").read_text().splitlines()
    assert any(line.startswith("AttributeError") for line in lines)
    assert lines[-1] == "exited with code 1"
