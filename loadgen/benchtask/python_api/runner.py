"""The program that runs a task for `benchtask.run`.

It reads a pickled RunRequest from standard input, and writes a RunResponse to the file descriptor
in its argument. SIGTERM, or the end of standard input, cancels the run.
"""

import fcntl
import os
import pickle
import select
import signal
import sys
from pathlib import Path

from benchtask.errors import RunError
from benchtask.local.output_writer import OutputPaths
from benchtask.local.run import run_task
from benchtask.python_api.messages import RunRequest, RunResponse
from benchtask.results.run_result import RunResult
from benchtask.results.status import StatusReason
from benchtask.spec.credentials import redact_secrets
from benchtask.spec.manifest import build_manifest, create_task_document, load_manifest
from benchtask.storage.result_file import serialize_result


def _terminate_when_stdin_closes() -> None:
    """Stop the load if the caller is killed. This uses SIGIO, as a thread makes forking unsafe."""

    def terminate_if_closed(*_: object) -> None:
        readable_files, _writable_files, _failed_files = select.select([sys.stdin], [], [], 0)
        if readable_files:  # Nothing follows the request, so this is EOF.
            signal.raise_signal(signal.SIGTERM)

    signal.signal(signal.SIGIO, terminate_if_closed)
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)
    terminate_if_closed()


def _run_request(request: RunRequest) -> RunResult:
    if isinstance(request.task, Path):
        manifest = load_manifest(request.task, request.overrides)
    else:
        manifest = build_manifest(create_task_document(request.task), request.overrides)
    outputs = OutputPaths(
        result=request.result_path, records=request.records_path, html=request.html_path
    )
    return run_task(
        manifest, outputs, baseline_path=request.baseline_path, url=None, simulate=request.simulate
    )


def main() -> None:
    # Before the run installs its own handler, an exception removes its temporary files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    request = pickle.load(sys.stdin.buffer)
    _terminate_when_stdin_closes()
    try:
        response = RunResponse(result_json=serialize_result(_run_request(request)))
    except RunError as error:
        message = redact_secrets(str(error))
        response = RunResponse(error=StatusReason(reason=error.reason, message=message))
    with os.fdopen(int(sys.argv[1]), "w", encoding="utf-8") as response_file:
        response_file.write(response.model_dump_json())


if __name__ == "__main__":
    main()
