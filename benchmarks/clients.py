"""Builds each load generator's command for a scenario, and parses the metrics that it reports."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from benchmarks.harness import TTFT_MS

Metrics = dict[str, float]
VLLM_BACKENDS = {
    "completions": ("openai", "/v1/completions"),
    "chat": ("openai-chat", "/v1/chat/completions"),
    "responses": ("openai-responses", "/v1/responses"),
    "embeddings": ("openai-embeddings", "/v1/embeddings"),
}
"""The backend and the route of each API that vLLM's clients have."""
VLLM_METRIC_NAMES = {
    "ttft_p50": "median_ttft_ms",
    "ttft_p99": "p99_ttft_ms",
    "tpot_p50": "median_tpot_ms",
    "e2e_p50": "median_e2el_ms",
    "e2e_p99": "p99_e2el_ms",
}


@dataclass(frozen=True, kw_only=True)
class Scenario:
    request_count: int
    input_tokens: int
    output_tokens: int
    concurrency: int = 0
    rate: int = 0
    itl_ms: float = 10
    api: str = "completions"
    image_size_pixels: int | None = None
    """If set, each request has a new square image with this width."""
    spec_overrides: dict[str, Any] = field(default_factory=dict)
    """Changes to benchtask's task, for scenarios that the peers do not run."""
    writes_records: bool = False
    has_cpu_contention: bool = False
    """If true, a busy loop competes for the client's core."""
    nginx_mode: Literal["https", "proxy"] | None = None
    """If set, nginx is between the client and the server, and its delay counts as error."""

    @property
    def ideal_tokens_per_second(self) -> float:
        e2e_seconds = (TTFT_MS + self.itl_ms * (self.output_tokens - 1)) / 1000
        if self.concurrency:
            return self.concurrency * self.output_tokens / e2e_seconds
        duration_seconds = (self.request_count - 1) / self.rate + e2e_seconds
        return self.request_count * self.output_tokens / duration_seconds


def prepare_benchtask_command(
    scenario: Scenario, url: str, tokenizer_path: Path, output_directory: Path
) -> list[str]:
    """Write the task's input files to `output_directory`, and return the command that runs it."""
    if "dataset" in scenario.spec_overrides.get("workload", {}):
        rows = (
            {"prompt": f"{index}" + " word" * scenario.input_tokens}
            for index in range(scenario.request_count)
        )
        (output_directory / "prompts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    spec = _build_spec(scenario, url)
    command = prepare_task_command(spec, tokenizer_path, output_directory)
    if scenario.writes_records:
        command += ["--records", f"{output_directory}/records.jsonl"]
    return command


def prepare_task_command(
    spec: dict[str, Any], tokenizer_path: Path, output_directory: Path
) -> list[str]:
    """Write a task with `spec` and no warm-up, and return the command that runs it."""
    task_path = output_directory / "task.yaml"
    task = {
        "apiVersion": "benchtask.dev/v1alpha1",
        "kind": "BenchmarkTask",
        "metadata": {"name": "benchmark"},
        "spec": {"tokenizer": {"path": str(tokenizer_path.resolve())}, "warmupRequests": 0, **spec},
    }
    task_path.write_text(json.dumps(task))
    command = [sys.executable, "-m", "benchtask", "run", str(task_path)]
    return [*command, "--output", f"{output_directory}/result.json"]


def _build_spec(scenario: Scenario, url: str) -> dict[str, Any]:
    stage: dict[str, Any] = {"requests": scenario.request_count}
    if scenario.concurrency:
        stage["concurrency"] = scenario.concurrency
    else:
        stage |= {"rate": scenario.rate, "arrivals": "constant"}
    target: dict[str, Any] = {"url": url, "api": scenario.api}
    if scenario.nginx_mode:
        target["tls"] = {"ca": {"path": "ca.pem"}}
    if scenario.nginx_mode == "proxy":
        target["proxy"] = url
    point: dict[str, Any] = {"inputTokens": scenario.input_tokens}
    if scenario.api != "embeddings":
        point["outputTokens"] = scenario.output_tokens
    if size := scenario.image_size_pixels:
        point["images"] = {"count": 1, "width": size, "height": size}
    return {
        "workload": {"fixedLength": [point]},
        "stages": [stage],
        **scenario.spec_overrides,
        "target": target,
    }


def parse_benchtask_result(result: Any) -> Metrics:
    step_result = result["status"]["results"][0]
    metrics = {
        f"{name}_{statistic}": step_result[f"{name}Ms"][statistic]
        for name in ("ttft", "tpot", "e2e")
        for statistic in ("p50", "p99")
        if f"{name}Ms" in step_result
    }
    client = step_result["client"]
    metrics["bound_p50"] = client["timingErrorMs"]["p50"]
    metrics["bound_p99"] = client["timingErrorMs"]["p99"]
    metrics["saturated"] = client["saturated"]
    return metrics


def build_common_vllm_arguments(url: str, tokenizer_path: Path) -> list[str]:
    options = (
        f"bench serve --model truth --base-url {url} --ignore-eos "
        "--ready-check-timeout-sec 0 --disable-tqdm"
    )
    return [*options.split(), "--tokenizer", str(tokenizer_path)]


def build_vllm_arguments(
    scenario: Scenario, url: str, tokenizer_path: Path, output_directory: Path
) -> list[str]:
    """Return the arguments for `vllm`, or for `vllm-rs`, the Rust client in its wheel."""
    if scenario.concurrency:
        load_options = f"--max-concurrency {scenario.concurrency}"
    else:
        load_options = f"--request-rate {scenario.rate} --burstiness 1000"
    backend, route = VLLM_BACKENDS[scenario.api]
    dataset_options = "--dataset-name random"
    if size := scenario.image_size_pixels:
        dataset_options = (
            f"--dataset-name random-mm --random-mm-bucket-config {{({size},{size},1):1}}"
        )
    options = (
        f"--backend {backend} --endpoint {route} {dataset_options} "
        f"{load_options} --num-prompts {scenario.request_count} "
        f"--random-input-len {scenario.input_tokens} --random-output-len {scenario.output_tokens} "
        "--percentile-metrics ttft,tpot,e2el --save-result"
    )
    arguments = build_common_vllm_arguments(url, tokenizer_path) + options.split()
    arguments += ["--result-filename", f"{output_directory}/result.json"]
    if scenario.nginx_mode == "https":
        arguments.append("--insecure")
    return arguments


def parse_vllm_result(result: Any) -> Metrics:
    """An embeddings result has only the E2E latency."""
    return {name: result[key] for name, key in VLLM_METRIC_NAMES.items() if key in result}
