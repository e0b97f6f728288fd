"""Renders results as `vllm bench serve --append-result` does: one JSON object on each line."""

import json
from collections.abc import Sequence
from typing import Any

from benchtask import __version__
from benchtask.reports.interchange.steps import (
    ExportedStep,
    iter_exported_steps,
    remove_unknown_values,
)
from benchtask.results.run_result import RunResult
from benchtask.spec.latency import LatencyMetric
from benchtask.spec.load import DEFAULT_BURSTINESS
from benchtask.spec.target import ApiType

_BACKENDS: dict[str | None, str] = {
    ApiType.COMPLETIONS: "openai",
    ApiType.CHAT: "openai-chat",
    ApiType.RESPONSES: "openai-responses",
    ApiType.EMBEDDINGS: "openai-embeddings",
    ApiType.RERANK: "vllm-rerank",
}
_METRIC_NAMES = {
    LatencyMetric.TTFT: "ttft",
    LatencyMetric.TPOT: "tpot",
    LatencyMetric.ITL: "itl",
    LatencyMetric.E2E: "e2el",
}


def render_vllm_json(results: Sequence[RunResult]) -> str:
    records = (
        _describe_run(step) | _describe_load(step) | _get_totals(step) | _get_latencies(step)
        for step in iter_exported_steps(results)
    )
    return "".join(f"{json.dumps(remove_unknown_values(record))}\n" for record in records)


def _describe_run(step: ExportedStep) -> dict[str, Any]:
    time_range = step.get_time_range()
    return {
        "date": time_range[1].astimezone().strftime("%Y%m%d-%H%M%S") if time_range else None,
        "endpoint_type": _BACKENDS.get(step.target.api),
        "backend": _BACKENDS.get(step.target.api),
        "label": step.label,
        "model_id": step.model,
        "num_prompts": step.result.requests.sent,
        # vLLM writes each --metadata pair as a top-level string.
        "benchtask_version": __version__,
        "benchtask_step": str(step.result.step),
        "benchtask_outcome": step.outcome,
    }


def _describe_load(step: ExportedStep) -> dict[str, Any]:
    stage = step.result.stage
    load: dict[str, Any] = {"max_concurrency": step.max_concurrency}
    if stage.concurrency:
        load["request_rate"] = "inf"
    if stage.rate:
        rate = load["request_rate"] = step.result.load.offered
        # Constant arrivals have an infinite burstiness, which JSON cannot represent.
        if stage.arrival_process != "constant":
            load["burstiness"] = stage.burstiness or DEFAULT_BURSTINESS
        if stage.has_changing_rate:
            load["ramp_up_strategy"] = "linear"
            load["ramp_up_start_rps"] = round(rate * stage.start_rate_factor, 6)
            load["ramp_up_end_rps"] = round(rate * stage.end_rate_factor, 6)
    return load


def _get_totals(step: ExportedStep) -> dict[str, Any]:
    result = step.result
    totals: dict[str, Any] = {
        "duration": result.duration_seconds,
        "completed": result.requests.succeeded,
        "failed": result.requests.failed,
        "request_throughput": result.requests_per_second,
        "request_goodput": result.goodput.requests_per_second if result.goodput else None,
        "output_throughput": result.output_tokens_per_second,
        "input_sequence_throughput": result.inputs_per_second,
        "total_token_throughput": step.total_token_rate,
    }
    if metrics := step.metrics:
        has_input_counts = metrics.counted_input_count == metrics.succeeded_count
        totals["total_input_tokens"] = metrics.input_tokens if has_input_counts else None
        totals["total_output_tokens"] = None if metrics.input_count else metrics.output_tokens
        totals["total_input_sequences"] = metrics.input_count or None
    return totals


def _get_latencies(step: ExportedStep) -> dict[str, float | None]:
    latencies: dict[str, float | None] = {}
    for metric, name in _METRIC_NAMES.items():
        if statistics := step.compute_statistics(metric):
            latencies[f"mean_{name}_ms"] = statistics.mean
            latencies[f"median_{name}_ms"] = statistics.percentiles[50]
            latencies[f"std_{name}_ms"] = statistics.standard_deviation
            for percentile, value in statistics.percentiles.items():
                latencies[f"p{percentile:g}_{name}_ms"] = value
    return latencies
