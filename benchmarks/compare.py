"""Runs benchtask and its peers alternately, and prints the median metrics as a Markdown table.

Each single run is printed to standard error as it ends.

python -m benchmarks.compare TOKENIZER_DIRECTORY --peer ./vllm-rs [--scenario heavy ...]
"""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks import clients
from benchmarks.clients import Metrics, Scenario
from benchmarks.harness import measure_client
from benchmarks.tables import print_header, print_row


def make_closed_loop_scenario(concurrency: int, request_count: int) -> Scenario:
    return Scenario(
        concurrency=concurrency, request_count=request_count, input_tokens=1024, output_tokens=256
    )


def make_open_loop_scenario(rate: int, request_count: int) -> Scenario:
    return Scenario(rate=rate, request_count=request_count, input_tokens=128, output_tokens=16)


_BUSY_SCENARIO = make_closed_loop_scenario(256, request_count=1280)
_HEAVY_SCENARIO = make_closed_loop_scenario(1024, request_count=4096)
DEFAULT_SCENARIOS = {
    "light": replace(make_closed_loop_scenario(8, request_count=80), output_tokens=128),
    "busy": _BUSY_SCENARIO,
    "heavy": _HEAVY_SCENARIO,
    "rate": make_open_loop_scenario(1000, request_count=10_000),
    "many-streams": replace(make_closed_loop_scenario(5000, request_count=10_000), itl_ms=100),
    "long-prompts": replace(_BUSY_SCENARIO, input_tokens=32_000),
    "cpu-hog": replace(_BUSY_SCENARIO, has_cpu_contention=True),
}
_SHARED_PREFIX = {
    "groups": 16,
    "promptsPerGroup": 64,
    "prefixTokens": 896,
    "uniqueTokens": 128,
    "outputTokens": 256,
}
_CONVERSATIONS = {
    "count": 400,
    "turns": 4,
    "inputTokens": 256,
    "outputTokens": 256,
    "startAtFirstTurn": True,  # The server would log the priming requests as load.
}
_DATASET = {"source": {"path": "prompts.jsonl"}, "outputTokens": 256}
_MIX_WORKLOAD = {"fixedLength": [{"inputTokens": 1024, "outputTokens": 256}]}
_MIX = [{"name": f"class{index}", "workload": _MIX_WORKLOAD} for index in range(8)]
# This load does not saturate a slow core, so each variant shows only the cost of its feature.
_BASELINE = make_closed_loop_scenario(400, request_count=1600)
EXTENDED_SCENARIOS = {
    "plain": _BASELINE,
    "heavy-x10": replace(_HEAVY_SCENARIO, request_count=40_960),
    "chat": replace(_BASELINE, api="chat"),
    "records": replace(_BASELINE, writes_records=True),
    "dataset": replace(_BASELINE, spec_overrides={"workload": {"dataset": _DATASET}}),
    "mix": replace(_BASELINE, spec_overrides={"workload": {"mix": _MIX}}),
    "prefix": replace(_BASELINE, spec_overrides={"workload": {"sharedPrefix": _SHARED_PREFIX}}),
    "conversations": replace(
        _BASELINE, api="chat", spec_overrides={"workload": {"conversations": _CONVERSATIONS}}
    ),
    "https": replace(_BUSY_SCENARIO, nginx_mode="https"),
    "proxy": replace(_BUSY_SCENARIO, nginx_mode="proxy"),
    "one-token": replace(make_open_loop_scenario(5000, request_count=50_000), output_tokens=1),
    # This is the request count of one hour at 100 requests/s.
    "hour": make_open_loop_scenario(2000, request_count=360_000),
}
# Each metric has a heading and a format specification.
COLUMNS = {
    "load_percent": ("Load reached, %", ".1f"),
    "cpu_us_per_token": ("CPU µs per token", ".2f"),
    "total_cpu_seconds": ("Total CPU, s", ".2f"),
    "peak_mib": ("Peak MiB", ".0f"),
    "startup_seconds": ("Start, s", ".2f"),
    "ttft_p50": ("TTFT p50 error, ms", ".2f"),
    "ttft_p99": ("TTFT p99 error, ms", ".2f"),
    "tpot_p50": ("TPOT p50 error, ms", ".3f"),
    "e2e_p50": ("E2E p50 error, ms", ".2f"),
    "e2e_p99": ("E2E p99 error, ms", ".2f"),
    "bound_p50": ("timingErrorMs p50", ".2f"),
    "bound_p99": ("timingErrorMs p99", ".2f"),
    "saturated": ("Reported saturation", ".0f"),
}
HEADINGS = ["Scenario", "Client", *(heading for heading, _ in COLUMNS.values())]
RESOURCE_METRICS = ("cpu_us_per_token", "total_cpu_seconds", "peak_mib", "startup_seconds")
RATIO_METRICS = ("load_percent", "cpu_us_per_token", "peak_mib", "startup_seconds")


def run_scenario(peer_path: Path | None, scenario: Scenario, tokenizer_path: Path) -> Metrics:
    """Run the peer, or benchtask if it is None. Latencies are errors: reported minus actual."""
    with tempfile.TemporaryDirectory() as directory_name:
        output_directory = Path(directory_name)

        def build_command(url: str) -> list[str]:
            arguments = (scenario, url, tokenizer_path, output_directory)
            if peer_path:
                return [str(peer_path.resolve()), *clients.build_vllm_arguments(*arguments)]
            return clients.prepare_benchtask_command(*arguments)

        actual = measure_client(
            build_command,
            output_directory,
            scenario.itl_ms,
            request_count=scenario.request_count,
            nginx_mode=scenario.nginx_mode,
            has_cpu_contention=scenario.has_cpu_contention,
        )
        result = json.loads((output_directory / "result.json").read_text())
    parse_result = clients.parse_vllm_result if peer_path else clients.parse_benchtask_result
    errors = {name: value - actual.get(name, 0) for name, value in parse_result(result).items()}
    metrics = {name: actual[name] for name in RESOURCE_METRICS}
    metrics["load_percent"] = 100 * actual["tokens_per_second"] / scenario.ideal_tokens_per_second
    return metrics | errors


def get_scenario(name: str) -> Scenario:
    """Return a predefined scenario, or one named rate-N or streams-N to find a core's capacity."""
    if scenario := (DEFAULT_SCENARIOS | EXTENDED_SCENARIOS).get(name):
        return scenario
    load_type, _, load_text = name.partition("-")
    load = int(load_text)
    if load_type == "rate":
        return make_open_loop_scenario(load, request_count=10 * load)
    return make_closed_loop_scenario(load, request_count=4 * load)


def compute_median(runs: list[Metrics], name: str) -> float:
    return statistics.median(run[name] for run in runs)


def format_medians(runs: list[Metrics]) -> list[str]:
    return [
        format(compute_median(runs, name), format_spec) if name in runs[0] else ""
        for name, (_, format_spec) in COLUMNS.items()
    ]


def format_ratios(runs: list[Metrics], peer_runs: list[Metrics]) -> list[str]:
    """Return the median of `runs` divided by that of `peer_runs`, for each of RATIO_METRICS."""
    return [
        f"{compute_median(runs, name) / compute_median(peer_runs, name):.2f}"
        if name in RATIO_METRICS
        else ""
        for name in COLUMNS
    ]


def get_client_name(peer_path: Path | None) -> str:
    return peer_path.name if peer_path else "benchtask"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", type=Path, help="a directory with a model's tokenizer files")
    parser.add_argument("--peer", type=Path, action="append", default=[], help="vllm-rs or vllm")
    parser.add_argument(
        "--scenario", nargs="+", default=list(DEFAULT_SCENARIOS), help=", ".join(EXTENDED_SCENARIOS)
    )
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print_header(HEADINGS)
    for name in options.scenario:
        runs_by_peer: dict[Path | None, list[Metrics]] = {
            peer_path: [] for peer_path in [None, *options.peer]
        }
        for run_number in range(1, options.runs + 1):
            for peer_path, runs in runs_by_peer.items():
                runs.append(run_scenario(peer_path, get_scenario(name), options.tokenizer))
                label = f"{get_client_name(peer_path)}, run {run_number}"
                print_row([name, label, *format_medians(runs[-1:])], sys.stderr)
        for peer_path, runs in runs_by_peer.items():
            print_row([name, get_client_name(peer_path), *format_medians(runs)])
        for peer_path in options.peer:
            ratios = format_ratios(runs_by_peer[None], runs_by_peer[peer_path])
            print_row([name, f"benchtask / {peer_path.name}", *ratios])


if __name__ == "__main__":
    main()
