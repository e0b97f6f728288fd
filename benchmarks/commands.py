"""Times every command on a usual input and on one ten times its size.

python -m benchmarks.commands TOKENIZER_DIRECTORY [--context NAME]

With --context it times the plugin instead, in a disposable cluster with the chart installed.
"""

import argparse
import json
import re
import secrets
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks import harness, traces
from benchmarks.cluster import Kubectl, build_manifest, deploy_simulator
from benchmarks.tables import print_header, print_row
from benchtask.spec.export import Export
from benchtask.storage.exports import RESULT_FILE, build_export_status

SCALES = (1, 10)
STEP_COUNT = 10
DATASET_ROW_COUNT = 10_000
EXPORTED_RUN_COUNT = 100
ITL_MS = 1
LOCAL_COMMANDS = [
    "benchtask --help",
    "benchtask init http://localhost:8000",
    "benchtask schema",
    "benchtask plan steps.json",
    "benchtask plan dataset.json",
    "benchtask plan trace.json",
    "benchtask run steps.json -o a.json",
    "benchtask run steps.json -o b.json --records b.jsonl",
    "benchtask report a.json",
    "benchtask report a.json --html a.html",
    "benchtask report a.json --csv a.csv --markdown a.md --junit a.xml",
    "benchtask report a.json --vllm-json vllm.jsonl --llm-d llm-d",
    "benchtask report b.jsonl",
    "benchtask records b.jsonl -o sorted.jsonl",
    "benchtask compare a.json b.json",
    "benchtask compare a.json b.json --html compare.html",
    "python -c \"import benchtask; benchtask.load_result('a.json').to_rows()\"",
    "benchtask trend runs",
    "benchtask trend runs --html trend.html",
]
PLUGIN_COMMANDS = [
    "kubectl-benchtask run --help",
    "kubectl-benchtask run steps.json",
    "kubectl-benchtask results steps",
    "kubectl-benchtask results steps -o a.json --html a.html",
    "kubectl-benchtask cancel steps",
]


class Measurement(NamedTuple):
    wall_seconds: float
    peak_mib: float


def measure_command(command: str, directory: Path, prefix: list[str]) -> Measurement:
    """Run `command` in `directory`. Exits if the command fails."""
    program, *arguments = shlex.split(command)
    log_path = directory / "command.log"
    with log_path.open("w") as log_file:
        start_time = time.monotonic()
        process = psutil.Popen(
            [*prefix, Path(sys.executable).with_name(program), *arguments],
            cwd=directory,
            stdout=log_file,
            stderr=log_file,
        )
        _, peak_memory_bytes = harness.monitor_process_tree(process)
    wall_seconds = time.monotonic() - start_time
    log_text = log_path.read_text()
    # By chance, two runs of one task can compare as worse, or with no verdict.
    is_chance_outcome = "compare" in arguments and not re.search("Error|Traceback", log_text)
    if process.returncode and not is_chance_outcome:
        sys.exit(f"{command} exited with {process.returncode}:\n{log_text}")
    return Measurement(wall_seconds, peak_memory_bytes / 2**20)


def write_task(directory: Path, name: str, **spec: Any) -> None:
    (directory / f"{name}.json").write_text(json.dumps(build_manifest(name, **spec)))


def build_steps(scale: int, concurrency: int, request_count: int) -> dict[str, Any]:
    """Return the workload and the stages of a task with `scale` * STEP_COUNT steps."""
    points = [{"inputTokens": 128 + index, "outputTokens": 16} for index in range(scale)]
    stages = [
        {"concurrency": concurrency + index, "requests": request_count}
        for index in range(STEP_COUNT)
    ]
    return {"workload": {"fixedLength": points}, "stages": stages}


def generate_long_trace(scale: int) -> Iterator[traces.TraceRow]:
    """Yield `scale` successive copies of the benchmark trace, which share no block."""
    rows = traces.generate_trace()
    block_count = 1 + max(max(row["hash_ids"]) for row in rows)
    for index in range(scale):
        for row in rows:
            yield row | {
                "timestamp": row["timestamp"] + index * 1000 * traces.TRACE_SECONDS,
                "hash_ids": [block_id + index * block_count for block_id in row["hash_ids"]],
            }


def write_local_inputs(directory: Path, scale: int, url: str, tokenizer_path: Path) -> None:
    settings = {"target": {"url": url}, "tokenizer": {"path": str(tokenizer_path.resolve())}}
    write_task(directory, "steps", **settings, **build_steps(scale, 100, request_count=1000))
    prompts = (f"{index}" + " word" * 200 for index in range(scale * DATASET_ROW_COUNT))
    with (directory / "prompts.jsonl").open("w") as dataset_file:
        dataset_file.writelines(f"{json.dumps({'prompt': prompt})}\n" for prompt in prompts)
    dataset = {"source": {"path": "prompts.jsonl"}, "outputTokens": 16}
    write_task(directory, "dataset", **settings, workload={"dataset": dataset})
    trace = {"source": {"path": traces.write_trace(generate_long_trace(scale), directory)}}
    write_task(directory, "trace", **settings, workload={"trace": trace}, stages=[{"speedup": 1}])


def write_exported_runs(directory: Path, result_path: Path, run_count: int) -> None:
    """Export `run_count` nightly copies of one result."""
    for index in range(run_count):
        creation_time = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=index)
        status = build_export_status(Export(), {}, f"{index:x}", creation_time.timestamp())
        (directory / status.directory).mkdir(parents=True)
        shutil.copy(result_path, directory / status.directory / RESULT_FILE)


def measure_local_commands(directory: Path, scale: int, tokenizer_path: Path) -> list[Measurement]:
    with harness.run_truth_server(directory, ITL_MS) as url:
        write_local_inputs(directory, scale, url, tokenizer_path)
        write_task(directory, "nightly", target={"url": url}, **build_steps(1, 10, 100))
        measure_command("benchtask run nightly.json -o n.json", directory, harness.ON_CLIENT_CORE)
        write_exported_runs(directory / "runs", directory / "n.json", scale * EXPORTED_RUN_COUNT)
        return [
            measure_command(command, directory, harness.ON_CLIENT_CORE)
            for command in LOCAL_COMMANDS
        ]


def measure_plugin_commands(directory: Path, scale: int, context: str) -> list[Measurement]:
    kubectl = Kubectl(context, f"benchtask-benchmark-{secrets.token_hex(3)}")
    kubectl.run_command("create", "namespace", kubectl.namespace)
    try:
        deploy_simulator(kubectl, kubectl.get_operator_pod()["spec"]["containers"][0]["image"])
        write_task(directory, "steps", **build_steps(scale, 10, request_count=40))
        options = shlex.join(["--context", context, "--namespace", kubectl.namespace])
        return [
            measure_command(f"{command} {options}", directory, []) for command in PLUGIN_COMMANDS
        ]
    finally:
        kubectl.run_command("delete", "namespace", kubectl.namespace, "--wait=false")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", type=Path, help="a directory with a model's tokenizer files")
    parser.add_argument("--context")
    options = parser.parse_args()
    measurements_by_scale = []
    for scale in SCALES:
        with tempfile.TemporaryDirectory() as directory_name:
            measurements_by_scale.append(
                measure_plugin_commands(Path(directory_name), scale, options.context)
                if options.context
                else measure_local_commands(Path(directory_name), scale, options.tokenizer)
            )
    print_header(["Command", "Seconds", "Seconds at 10x", "Peak MiB", "Peak MiB at 10x"])
    commands = PLUGIN_COMMANDS if options.context else LOCAL_COMMANDS
    for command, *measurements in zip(commands, *measurements_by_scale, strict=True):
        seconds = [f"{measurement.wall_seconds:.1f}" for measurement in measurements]
        memory = [f"{measurement.peak_mib:.0f}" for measurement in measurements]
        print_row([f"`{command}`", *seconds, *memory])


if __name__ == "__main__":
    main()
