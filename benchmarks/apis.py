"""Measures the cost of each API, of images and of a mix, and prints the targets met or missed.

python -m benchmarks.apis TOKENIZER_DIRECTORY --peer ./vllm-rs
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import compare
from benchmarks.clients import VLLM_BACKENDS, Metrics, Scenario
from benchmarks.tables import MAX_PEER_RATIO, Target, print_header, print_row, print_targets

_STREAMS = compare.make_closed_loop_scenario(256, request_count=768)
SCENARIOS = {
    "chat": replace(_STREAMS, api="chat"),
    "responses": replace(_STREAMS, api="responses"),
    "messages": replace(_STREAMS, api="messages"),
    "embeddings": replace(
        compare.make_open_loop_scenario(2000, request_count=10_000),
        api="embeddings",
        output_tokens=1,
    ),
    "images": replace(
        compare.make_open_loop_scenario(100, request_count=500), api="chat", image_size_pixels=512
    ),
    "plain": compare.EXTENDED_SCENARIOS["plain"],
    "mix": compare.EXTENDED_SCENARIOS["mix"],
}
# Each scenario has a baseline, and a limit on its CPU time per token relative to that baseline.
CPU_RATIO_LIMITS = {"responses": ("chat", 1.3), "messages": ("chat", 1.3), "mix": ("plain", 1.1)}
MAX_EXTRA_ERROR_MS = 1.0
MIN_LOAD_PERCENT = 99


def scale_scenario(scenario: Scenario, factor: float) -> Scenario:
    """Multiply the load and the request count by `factor`."""
    return replace(
        scenario,
        request_count=round(scenario.request_count * factor),
        concurrency=round(scenario.concurrency * factor),
        rate=round(scenario.rate * factor),
    )


def iter_benchtask_targets(metrics_by_scenario: dict[str, Metrics]) -> Iterator[Target]:
    for name, metrics in metrics_by_scenario.items():
        if SCENARIOS[name].rate:
            yield Target(
                name=f"{name}: load reached, %",
                actual=metrics["load_percent"],
                limit=MIN_LOAD_PERCENT,
                is_minimum=True,
            )
            yield Target(name=f"{name}: reported saturation", actual=metrics["saturated"], limit=0)
    for name, (baseline_name, max_ratio) in CPU_RATIO_LIMITS.items():
        if not {name, baseline_name} <= metrics_by_scenario.keys():
            continue
        metrics, baseline = metrics_by_scenario[name], metrics_by_scenario[baseline_name]
        yield Target(
            name=f"{name} / {baseline_name}: CPU per token",
            actual=metrics["cpu_us_per_token"] / baseline["cpu_us_per_token"],
            limit=max_ratio,
        )
        for key in ("ttft_p99", "e2e_p99"):
            yield Target(
                name=f"{name} - {baseline_name}: absolute {compare.COLUMNS[key][0]}",
                actual=abs(metrics[key]) - abs(baseline[key]),
                limit=MAX_EXTRA_ERROR_MS,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizer", type=Path, help="a directory with a model's tokenizer files")
    parser.add_argument("--peer", type=Path, action="append", default=[], help="vllm-rs or vllm")
    parser.add_argument("--scenario", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--scale", type=float, default=1, help="a factor for every load")
    options = parser.parse_args()
    print_header(compare.HEADINGS)
    metrics_by_scenario = {}
    peer_targets = []
    for name in options.scenario:
        scenario = scale_scenario(SCENARIOS[name], options.scale)
        metrics = compare.run_scenario(None, scenario, options.tokenizer)
        metrics_by_scenario[name] = metrics
        print_row([name, "benchtask", *compare.format_medians([metrics])])
        if name in ("plain", "mix") or scenario.api not in VLLM_BACKENDS:
            continue
        for peer_path in options.peer:
            peer_metrics = compare.run_scenario(peer_path, scenario, options.tokenizer)
            print_row([name, peer_path.name, *compare.format_medians([peer_metrics])])
            # The peers generate every prompt and image before the load, so start-up must count.
            peer_targets.append(
                Target(
                    name=f"{name}: total CPU, benchtask / {peer_path.name}",
                    actual=metrics["total_cpu_seconds"] / peer_metrics["total_cpu_seconds"],
                    limit=MAX_PEER_RATIO,
                )
            )
    print_targets([*iter_benchtask_targets(metrics_by_scenario), *peer_targets])
    if options.scale != 1:
        print(f"\nThe loads were multiplied by {options.scale:g}. The targets assume 1.")


if __name__ == "__main__":
    main()
