"""Runs the CLI in a subprocess."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchtask.cli.main import main

BENCHTASK_COMMAND = [sys.executable, "-m", "benchtask"]
TIMEOUT_SECONDS = 120


def write_task(directory, url=None, target=None, **spec):
    defaults = {"workload": {"fixedLength": [{"inputTokens": 32, "outputTokens": 4}]}}
    if url:
        defaults["target"] = {"url": str(url)} | (target or {})
    if "search" not in spec:
        defaults["stages"] = [{"concurrency": 2, "requests": 6}]
    task = {"apiVersion": "benchtask.dev/v1alpha1", "kind": "BenchmarkTask"}
    task |= {"metadata": {"name": "test"}, "spec": defaults | spec}
    path = directory / "task.yaml"
    path.write_text(json.dumps(task))
    return path


def run_cli(*arguments, env=None, cwd=None):
    """Run a command in a fork that has the modules imported, which saves most of its CPU time."""
    arguments = [str(argument) for argument in arguments]
    process = _run_in_fork(arguments, dict(os.environ) | (env or {}), cwd or Path.cwd())
    assert "Traceback" not in process.stderr, process.stderr
    return process


def _run_in_fork(arguments, environment, cwd):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", "tests.support.preload"])
    with tempfile.TemporaryDirectory() as directory:
        output_paths = [Path(directory, name) for name in ("stdout", "stderr")]
        process = context.Process(
            target=_run_main, args=(arguments, environment, cwd, output_paths)
        )
        process.start()
        process.join(TIMEOUT_SECONDS)
        if process.exitcode is None:
            process.kill()
            raise subprocess.TimeoutExpired(arguments, TIMEOUT_SECONDS)
        outputs = [path.read_text() for path in output_paths]
    return subprocess.CompletedProcess(arguments, process.exitcode, *outputs)


def _run_main(arguments, environment, cwd, output_paths):
    for stream, path in zip((sys.stdout, sys.stderr), output_paths, strict=True):
        with path.open("wb") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    os.chdir(cwd)
    sys.argv = ["benchtask", *arguments]
    main()


@dataclass
class CliResult:
    """The exit code, the printed output and the output files of `benchtask run`."""

    exit_code: int
    output: str
    output_directory: Path

    @property
    def result(self):
        return json.loads((self.output_directory / "result.json").read_text())

    @property
    def status(self):
        return self.result["status"]

    @property
    def step_results(self):
        return self.status["results"]

    @property
    def records(self):
        lines = (self.output_directory / "records.jsonl").read_bytes().splitlines()
        return [json.loads(line) for line in lines]


def run_task(directory, url=None, *, options=(), env=None, **spec) -> CliResult:
    """Write a task with the fields of `spec` to `directory`, and run it with outputs there."""
    output_options = [
        "--output",
        directory / "result.json",
        "--records",
        directory / "records.jsonl",
    ]
    process = run_cli("run", write_task(directory, url, **spec), *output_options, *options, env=env)
    return CliResult(process.returncode, process.stdout + process.stderr, directory)
