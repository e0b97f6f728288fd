"""Pauses benchtask at random, and checks its statistics and verdicts against the server's log.

python -m benchmarks.pauses TOKENIZER_DIRECTORY [--runs 50] [--seed 0] [--scenario rate ...]
"""

import argparse
import contextlib
import json
import math
import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from benchmarks import harness
from benchmarks.clients import Scenario, prepare_benchtask_command
from benchmarks.harness import FloatArray, compute_percentile
from benchmarks.tables import print_header, print_row

MIN_PAUSE_SECONDS = 0.005
MAX_PAUSE_SECONDS = 0.5
MEAN_SECONDS_BETWEEN_PAUSES = 0.7
CLIENT_TIMEOUT_SECONDS = 120
HISTOGRAM_RESOLUTION = 0.001
# The server logs a token's time just before it writes the token.
TRUTH_TOLERANCE_MS = 0.2
PERCENTILES = {"p50": 50, "p90": 90, "p95": 95, "p99": 99}
LIMIT_FACTORS = (0.5, 0.97, 1.03, 1.3, 20)
"""A limit is the nominal latency times one of these, so that it is near or far from the truth."""
SCENARIOS = {
    "light": Scenario(concurrency=8, request_count=64, input_tokens=128, output_tokens=32),
    "busy": Scenario(concurrency=128, request_count=512, input_tokens=128, output_tokens=64),
    "batched": Scenario(concurrency=400, request_count=800, input_tokens=128, output_tokens=128),
    "rate": Scenario(rate=200, request_count=600, input_tokens=128, output_tokens=16),
}


def choose_limit(scenario: Scenario, rng: random.Random) -> tuple[str, dict[str, float]]:
    """Return a latency metric, and an SLO limit for it."""
    nominal_ms = {
        "ttft": harness.TTFT_MS,
        "tpot": scenario.itl_ms,
        "itl": scenario.itl_ms,
        "e2e": harness.TTFT_MS + scenario.itl_ms * (scenario.output_tokens - 1),
    }
    metric = rng.choice(list(nominal_ms))
    max_ms = round(nominal_ms[metric] * rng.choice(LIMIT_FACTORS), 3)
    return metric, {"maxMs": max_ms, "percentile": rng.choice((50, 90, 99))}


def pause_process_tree(client: psutil.Popen, seconds: float) -> None:
    with contextlib.ExitStack() as stack, contextlib.suppress(psutil.NoSuchProcess):
        for process in [client, *client.children(recursive=True)]:
            process.suspend()
            stack.callback(_resume_process, process)
        time.sleep(seconds)


def _resume_process(process: psutil.Process) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        process.resume()


def run_with_pauses(command: list[str], log_path: Path, rng: random.Random) -> None:
    """Run `command`, with pauses whose lengths are uniform on a logarithmic scale."""
    deadline = time.monotonic() + CLIENT_TIMEOUT_SECONDS
    with log_path.open("w") as log_file:
        client = psutil.Popen([*harness.ON_CLIENT_CORE, *command], stdout=log_file, stderr=log_file)
    while time.monotonic() < deadline:
        with contextlib.suppress(psutil.TimeoutExpired):
            client.wait(rng.expovariate(1 / MEAN_SECONDS_BETWEEN_PAUSES))
            return
        log_seconds = rng.uniform(math.log(MIN_PAUSE_SECONDS), math.log(MAX_PAUSE_SECONDS))
        pause_process_tree(client, math.exp(log_seconds))
    client.terminate()
    sys.exit(f"benchtask did not end within {CLIENT_TIMEOUT_SECONDS} s:\n{log_path.read_text()}")


def run_scenario(
    scenario: Scenario, tokenizer_path: Path, rng: random.Random
) -> tuple[dict[str, Any], dict[str, FloatArray]]:
    """Return the step's row, and the true samples of each latency in milliseconds."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        log_path = directory / "client.log"
        with harness.run_truth_server(directory, scenario.itl_ms, logs_gaps=True) as url:
            command = prepare_benchtask_command(scenario, url, tokenizer_path, directory)
            run_with_pauses(command, log_path, rng)
        result_path = directory / "result.json"
        rows = result_path.exists() and json.loads(result_path.read_text())["status"].get("results")
        if not rows:
            sys.exit(f"benchtask measured no step:\n{log_path.read_text()}")
        truth_ms = harness.read_truth_log(directory).compute_latencies_ms()
        return rows[0], truth_ms | {"itl": np.loadtxt(directory / "gaps.csv") * 1e3}


def find_bound_violations(row: dict[str, Any], truth_ms: dict[str, FloatArray]) -> list[str]:
    """Describe each reported percentile that is further from the truth than the row allows."""
    violations = []
    for metric, samples_ms in truth_ms.items():
        if not (summary := row.get(f"{metric}Ms")):
            continue
        is_sampled = metric == "itl" and "itlSamplePercent" in row["client"]
        for statistic, percentile in PERCENTILES.items():
            margin = _compute_rank_margin(row, percentile) if is_sampled else 0
            low_ms = compute_percentile(samples_ms, max(percentile - margin, 0))
            high_ms = compute_percentile(samples_ms, min(percentile + margin, 100))
            error_ms = max(low_ms - summary[statistic], summary[statistic] - high_ms)
            bound_ms = row["client"]["timingErrorMs"][statistic]
            if error_ms > bound_ms + HISTOGRAM_RESOLUTION * high_ms + TRUTH_TOLERANCE_MS:
                violations.append(
                    f"{metric} {statistic} is off by {error_ms:.2f} ms, bound {bound_ms:.2f} ms"
                )
    return violations


def _compute_rank_margin(row: dict[str, Any], percentile: float) -> float:
    """Return three standard errors of the rank of `percentile` among the sampled responses."""
    sampled_count = row["requests"]["succeeded"] * row["client"]["itlSamplePercent"] / 100
    return 3 * math.sqrt(percentile * (100 - percentile) / sampled_count)


def get_true_verdict(samples_ms: FloatArray, limit: dict[str, float]) -> bool | None:
    """Return whether the limit was met, or None if the server's log is too coarse to tell."""
    excess_ms = compute_percentile(samples_ms, limit["percentile"]) - limit["maxMs"]
    return None if abs(excess_ms) <= TRUTH_TOLERANCE_MS else excess_ms < 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", type=Path, help="a directory with a model's tokenizer files")
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    headings = ["Run", "Scenario", "Limit", "True verdict", "Verdict", "Bound p99, ms", "Faults"]
    print_header(headings)
    faulty_count = withheld_count = 0
    for run_index in range(options.runs):
        rng = random.Random(f"{options.seed}/{run_index}")
        name = options.scenario[run_index % len(options.scenario)]
        scenario = SCENARIOS[name]
        metric, limit = choose_limit(scenario, rng)
        scenario = replace(scenario, spec_overrides={"slo": {metric: limit}})
        row, truth_ms = run_scenario(scenario, options.tokenizer, rng)
        faults = find_bound_violations(row, truth_ms)
        true_verdict = get_true_verdict(truth_ms[metric], limit)
        verdict = row.get("sloMet")
        if None not in (verdict, true_verdict) and verdict != true_verdict:
            faults.append(f"wrong verdict {row['sloMisses']}")
        faulty_count += bool(faults)
        withheld_count += verdict is None
        print_row(
            [
                str(run_index + 1),
                name,
                f"{metric} p{limit['percentile']} {limit['maxMs']:g} ms",
                str(true_verdict),
                str(row.get("noVerdictCode", verdict)),
                f"{row['client']['timingErrorMs']['p99']:.2f}",
                "; ".join(faults),
            ]
        )
    print(f"\n{faulty_count} of {options.runs} runs had a fault. {withheld_count} had no verdict.")
    sys.exit(1 if faulty_count else 0)


if __name__ == "__main__":
    main()
