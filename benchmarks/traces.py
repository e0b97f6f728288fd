"""Replays a generated trace with benchtask and its peers, and prints the targets met or missed.

python -m benchmarks.traces TOKENIZER_DIRECTORY --vllm ./vllm --aiperf ./aiperf
"""

import argparse
import itertools
import json
import math
import random
import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TypedDict

import numpy as np

from benchmarks import clients, harness
from benchmarks.clients import Metrics
from benchmarks.tables import MAX_PEER_RATIO, Target, print_header, print_row, print_targets

ROW_COUNT = 12_000
TOTAL_INPUT_TOKENS = 145_000_000
TRACE_SECONDS = 3600
SPEEDUP = 20
ITL_MS = 10
BLOCK_TOKENS = 512
MAX_BURST_SIZE = 28
MAX_BURST_PROBABILITY = 0.02
BURST_SIZE_RANGE = (4, 16)
INPUT_LOGNORMAL_SIGMA = 1.1
INPUT_WEIGHT_RANGE = (0.1, 18)  # This keeps each request within the server's context limit.
MAX_OUTPUT_TOKENS = 600
PREFIX_REUSE_PROBABILITY = 0.5
PREFIX_HISTORY_ROWS = 300
HUB_REVISION = "0" * 40
COLUMNS = {
    "startup_seconds": "Start, s",
    "lateness_p50": "Lateness p50, ms",
    "lateness_p99": "Lateness p99, ms",
    "total_cpu_seconds": "Total CPU, s",
    "peak_mib": "Peak MiB",
}
LIMITS = {"startup_seconds": 3, "lateness_p99": 10, "peak_mib": 300}
PEER_METRICS = ("startup_seconds", "total_cpu_seconds", "peak_mib")


class TraceRow(TypedDict):
    """A row in Mooncake's format. `timestamp` is in milliseconds."""

    timestamp: float
    input_length: int
    output_length: int
    hash_ids: list[int]


type CommandBuilder = Callable[[list[TraceRow], Path, str], list[str]]
"""Takes the rows, an output directory and the server's URL."""


def generate_timestamps_ms(rng: random.Random) -> list[int]:
    """Return ROW_COUNT times, in bursts that are evenly spaced over TRACE_SECONDS."""
    burst_sizes: list[int] = []
    while sum(burst_sizes) < ROW_COUNT:
        is_largest = rng.random() < MAX_BURST_PROBABILITY
        burst_sizes.append(MAX_BURST_SIZE if is_largest else rng.randint(*BURST_SIZE_RANGE))
    interval_ms = 1000 * TRACE_SECONDS // len(burst_sizes)
    timestamps = [
        index * interval_ms for index, size in enumerate(burst_sizes) for _ in range(size)
    ]
    return timestamps[:ROW_COUNT]


def generate_trace() -> list[TraceRow]:
    rng = random.Random(0)
    weights = np.clip(
        [rng.lognormvariate(0, INPUT_LOGNORMAL_SIGMA) for _ in range(ROW_COUNT)],
        *INPUT_WEIGHT_RANGE,
    )
    input_lengths = np.round(weights * TOTAL_INPUT_TOKENS / weights.sum()).astype(int).tolist()
    new_block_ids = itertools.count(1)
    rows: list[TraceRow] = []
    for timestamp, input_length in zip(generate_timestamps_ms(rng), input_lengths, strict=True):
        block_count = math.ceil(input_length / BLOCK_TOKENS)
        block_ids = [0]  # The system prompt.
        if rows and rng.random() < PREFIX_REUSE_PROBABILITY:
            block_ids = rng.choice(rows[-PREFIX_HISTORY_ROWS:])["hash_ids"][:-1]
        block_ids = block_ids[: block_count - 1]  # A partial block is never shared.
        block_ids += itertools.islice(new_block_ids, block_count - len(block_ids))
        rows.append(
            TraceRow(
                timestamp=timestamp,
                input_length=input_length,
                output_length=rng.randint(1, MAX_OUTPUT_TOKENS),
                hash_ids=block_ids,
            )
        )
    return rows


def select_window(rows: list[TraceRow], end_seconds: float) -> list[TraceRow]:
    return [row for row in rows if row["timestamp"] < 1000 * end_seconds]


def write_trace(rows: Iterable[TraceRow], output_directory: Path) -> str:
    path = output_directory / "trace.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return str(path)


def prepare_benchtask_command(
    tokenizer_path: Path,
    rows: list[TraceRow],
    output_directory: Path,
    url: str,
    *,
    duration_seconds: float | None = None,
) -> list[str]:
    spec = {
        "target": {"url": url},
        "workload": {"trace": {"source": {"path": write_trace(rows, output_directory)}}},
        "stages": [{"speedup": SPEEDUP, "durationSeconds": duration_seconds}],
    }
    return clients.prepare_task_command(spec, tokenizer_path, output_directory)


def prepare_vllm_command(
    program: Path, tokenizer_path: Path, rows: list[TraceRow], output_directory: Path, url: str
) -> list[str]:
    options = (
        f"--dataset-name timed_trace --num-prompts {len(rows)} "
        f"--timed-trace-chunk-hash-size {BLOCK_TOKENS} "
        f"--timed-trace-sec-multiplier {1 / 1000 / SPEEDUP:f}"
    )
    return [
        str(program.resolve()),
        *clients.build_common_vllm_arguments(url, tokenizer_path),
        *options.split(),
        *("--dataset-path", write_trace(rows, output_directory)),
    ]


def write_hub_cache(tokenizer_path: Path, cache_directory: Path) -> str:
    """Store the tokenizer in a Hugging Face cache, and return its repository name.

    AIPerf 0.13 decodes a trace's prompts in offline mode, in which it refuses a directory.
    """
    repository_directory = cache_directory / "models--local--tokenizer"
    shutil.copytree(tokenizer_path, repository_directory / "snapshots" / HUB_REVISION)
    (repository_directory / "refs").mkdir()
    (repository_directory / "refs" / "main").write_text(HUB_REVISION)
    return "local/tokenizer"


def prepare_aiperf_command(
    program: Path, tokenizer_path: Path, rows: list[TraceRow], output_directory: Path, url: str
) -> list[str]:
    scaled_rows: list[TraceRow] = [{**row, "timestamp": row["timestamp"] / SPEEDUP} for row in rows]
    options = (
        f"profile --model truth --url {url} --endpoint-type completions --streaming "
        "--custom-dataset-type mooncake_trace --fixed-schedule --use-server-token-count "
        "--ui-type none --no-gpu-telemetry --no-server-metrics"
    )
    cache_directory = output_directory / "hub"
    return [
        *("env", "HF_HUB_OFFLINE=1", f"HF_HUB_CACHE={cache_directory}"),
        str(program.resolve()),
        *options.split(),
        *("--tokenizer", write_hub_cache(tokenizer_path, cache_directory)),
        *("--input-file", write_trace(scaled_rows, output_directory)),
        *("--artifact-dir", str(output_directory / "artifacts")),
    ]


def measure_replay(
    prepare_command: CommandBuilder, file_rows: list[TraceRow], sent_rows: list[TraceRow]
) -> Metrics:
    """Run a client on a file with `file_rows`, of which it must send `sent_rows`."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        build_command = partial(prepare_command, file_rows, directory)
        metrics = harness.measure_client(
            build_command, directory, ITL_MS, request_count=len(sent_rows)
        )
        arrival_times_ms = np.sort(harness.read_truth_log(directory).arrival_times) * 1000
    offsets_ms = arrival_times_ms - np.array([row["timestamp"] for row in sent_rows]) / SPEEDUP
    # The server does not know when the client started, so the most punctual request defines 0.
    lateness_ms = offsets_ms - offsets_ms.min()
    return metrics | {
        f"lateness_p{percentile}": harness.compute_percentile(lateness_ms, percentile)
        for percentile in (50, 99)
    }


def describe_rows(rows: list[TraceRow]) -> str:
    input_tokens = sum(row["input_length"] for row in rows)
    return f"{len(rows):,} rows, {input_tokens / 1e6:.1f}M tokens"


def print_metrics(
    client_name: str, file_rows: list[TraceRow], sent_rows: list[TraceRow], metrics: Metrics
) -> None:
    figures = [f"{metrics[name]:.2f}" for name in COLUMNS]
    print_row([client_name, describe_rows(file_rows), describe_rows(sent_rows), *figures])


def compare_with_peers(
    rows: list[TraceRow], tokenizer_path: Path, peers: dict[str, CommandBuilder]
) -> list[Target]:
    """Replay `rows` with every client, and return the targets against each of `peers`."""
    metrics_by_client = {}
    benchtask = {"benchtask": partial(prepare_benchtask_command, tokenizer_path)}
    for client_name, prepare_command in (benchtask | peers).items():
        metrics_by_client[client_name] = measure_replay(prepare_command, rows, rows)
        print_metrics(client_name, rows, rows, metrics_by_client[client_name])
    return [
        Target(
            name=f"{COLUMNS[name]}: benchtask / {peer_name}",
            actual=metrics_by_client["benchtask"][name] / metrics_by_client[peer_name][name],
            limit=MAX_PEER_RATIO,
        )
        for peer_name in peers
        for name in PEER_METRICS
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", type=Path, help="a directory with a model's tokenizer files")
    parser.add_argument("--vllm", type=Path, action="append", default=[], help="vllm or vllm-rs")
    parser.add_argument("--aiperf", type=Path)
    parser.add_argument(
        "--sent-seconds",
        type=float,
        default=TRACE_SECONDS / 2,
        help="the recorded time that benchtask sends, after it has loaded the whole trace",
    )
    parser.add_argument(
        "--peer-seconds", type=float, default=180, help="the recorded time in the peers' trace"
    )
    options = parser.parse_args()
    rows = generate_trace()
    print_header(["Client", "Trace file", "Sent", *COLUMNS.values()])
    sent_rows = select_window(rows, options.sent_seconds)
    prepare_command = partial(
        prepare_benchtask_command,
        options.tokenizer,
        duration_seconds=options.sent_seconds / SPEEDUP,
    )
    metrics = measure_replay(prepare_command, rows, sent_rows)
    print_metrics("benchtask", rows, sent_rows, metrics)
    targets = [
        Target(name=f"{COLUMNS[name]}: benchtask, whole file", actual=metrics[name], limit=limit)
        for name, limit in LIMITS.items()
    ]
    peers: dict[str, CommandBuilder] = {
        path.name: partial(prepare_vllm_command, path, options.tokenizer) for path in options.vllm
    }
    if options.aiperf:
        peers["AIPerf"] = partial(prepare_aiperf_command, options.aiperf, options.tokenizer)
    if peers:
        window_rows = select_window(rows, options.peer_seconds)
        targets += compare_with_peers(window_rows, options.tokenizer, peers)
    print_targets(targets)


if __name__ == "__main__":
    main()
