"""Runs a task in a new interpreter.

A run forks, installs signal handlers and starts an event loop. In a separate process, none of that
affects the caller's threads, handlers or loop.
"""

import collections
import contextlib
import os
import pickle
import subprocess
import sys
import tempfile

from benchtask.errors import Reason, RunError
from benchtask.python_api.messages import RunRequest, RunResponse
from benchtask.spec.credentials import redact_secrets

_STOP_TIMEOUT_SECONDS = 30
_REPORTED_LINE_COUNT = 20
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "TTY_COMPATIBLE": "0",  # A notebook sets FORCE_COLOR, but does not support cursor movement.
}


def run_in_subprocess(request: RunRequest, *, verbose: bool) -> RunResponse:
    """Wait for the run. If an exception interrupts the wait, stop the run before it propagates."""
    last_lines: collections.deque[str] = collections.deque(maxlen=_REPORTED_LINE_COUNT)
    with tempfile.TemporaryFile() as response_file:
        descriptor = response_file.fileno()
        with subprocess.Popen(
            [sys.executable, "-P", "-u", "-m", "benchtask.python_api.runner", str(descriptor)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[descriptor],
            env=os.environ | _ENVIRONMENT,
            start_new_session=True,  # Only the caller decides what Ctrl-C does.
        ) as process:
            assert process.stdin
            assert process.stdout
            try:
                with contextlib.suppress(BrokenPipeError):  # Its output then gives the cause.
                    pickle.dump(request, process.stdin)
                    process.stdin.flush()
                for line in process.stdout:
                    last_lines.append(line.decode(errors="replace"))
                    if verbose:
                        print(last_lines[-1], end="", file=sys.stderr, flush=True)
                process.wait()
            except BaseException:
                _stop_process(process)
                raise
        response_file.seek(0)
        response_json = response_file.read()
    if process.returncode != 0:
        raise RunError(
            Reason.INTERNAL_ERROR,
            f"The run's process exited with code {process.returncode}:\n"
            + redact_secrets("".join(last_lines)),
        )
    return RunResponse.model_validate_json(response_json)


def _stop_process(process: subprocess.Popen[bytes]) -> None:
    """Cancel the run, and let it write its outputs. A second interrupt kills it."""
    process.terminate()
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=_STOP_TIMEOUT_SECONDS)
    finally:
        process.kill()
        process.wait()
