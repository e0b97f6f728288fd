"""Writes results as llm-d benchmark reports, with one YAML file for each step."""

import json
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from benchtask import __version__
from benchtask.reports.interchange.steps import (
    ExportedStep,
    iter_exported_steps,
    remove_unknown_values,
)
from benchtask.results.run_result import RunResult
from benchtask.spec.latency import LatencyMetric
from benchtask.storage.files import write_atomically

FORMAT_VERSION = "0.2.1"
# llm-d-prism lists only files with this text in their names.
_FILE_PREFIX = "benchmark_report_v0.2"
_UNKNOWN = "unknown"  # For text that the format requires.
# llm-d-prism ignores `units` and assumes seconds.
_LATENCY_KEYS_AND_UNITS = {
    LatencyMetric.TTFT: ("time_to_first_token", "s"),
    LatencyMetric.TPOT: ("time_per_output_token", "s/token"),
    LatencyMetric.ITL: ("inter_token_latency", "s/token"),
    LatencyMetric.E2E: ("request_latency", "s"),
}


def write_llm_d_reports(directory: Path, results: Sequence[RunResult]) -> None:
    """Write the reports. A file's name identifies its run and step, so others are not replaced."""
    for step in iter_exported_steps(results):
        report = _build_report(step)
        name = f"{_FILE_PREFIX}_step{step.result.step}_{report['run']['uid']}.yaml"
        write_atomically(directory / name, yaml.safe_dump(report, sort_keys=False))


def _build_report(step: ExportedStep) -> dict[str, Any]:
    result = step.result
    aggregate = {
        "requests": {
            "total": result.requests.sent,
            "failures": result.requests.failed,
            "incomplete": result.requests.disconnected,
            "input_length": _build_mean("count", result.mean_input_tokens),
            "output_length": _build_mean("count", result.mean_output_tokens),
        },
        "latency": {
            key: _build_latency(step, metric, units)
            for metric, (key, units) in _LATENCY_KEYS_AND_UNITS.items()
        },
        "throughput": {
            "input_token_rate": _build_mean("tokens/s", result.input_tokens_per_second),
            "output_token_rate": _build_mean("tokens/s", result.output_tokens_per_second),
            "total_token_rate": _build_mean("tokens/s", step.total_token_rate),
            "request_rate": _build_mean("queries/s", result.requests_per_second),
        },
    }
    report = {
        "version": FORMAT_VERSION,
        "run": _describe_run(step),
        "scenario": {"stack": _describe_stack(step), "load": _describe_load(step)},
        "results": {"request_performance": {"aggregate": aggregate}},
    }
    return remove_unknown_values(report)


def _derive_id(*parts: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, json.dumps(parts)))


def _describe_run(step: ExportedStep) -> dict[str, Any]:
    status = step.run.status
    result = step.result
    series_id = _derive_id(
        step.run.name,
        status.run,
        status.start_time,
        status.seed,
        result.target,
        result.workload,
        result.name,
    )
    time = None
    if time_range := step.get_time_range():
        start, end = time_range
        duration = f"PT{result.duration_seconds:.3f}S"
        time = {"start": start.isoformat(), "end": end.isoformat(), "duration": duration}
    return {
        "uid": _derive_id(series_id, result.step),
        "eid": series_id,
        "time": time,
        "description": step.label,
        "keywords": [f"outcome: {step.outcome}", *([f"model: {step.model}"] if step.model else [])],
    }


def _describe_stack(step: ExportedStep) -> list[dict[str, Any]] | None:
    """Return None unless the model and the counts, which the format requires, are known."""
    replica_count, accelerator_count = step.deployment_size
    if not (step.model and replica_count and accelerator_count):
        return None
    accelerators_per_replica, remainder = divmod(accelerator_count, replica_count)
    if remainder:
        return None
    deployment = step.target.deployment
    engine = {
        "kind": "inference_engine",
        "tool": deployment.image if deployment and deployment.image else _UNKNOWN,
        "tool_version": step.target.server_version or _UNKNOWN,
        "role": "replica",
        "replicas": replica_count,
        "model": {"name": step.model},
        "accelerator": {
            "model": _UNKNOWN,
            "count": accelerators_per_replica,
            "parallelism": {"tp": deployment.tensor_parallel if deployment else None},
        },
    }
    engine = remove_unknown_values(engine)
    metadata = {"label": step.target.name, "cfg_id": _derive_id(engine)}
    return [{"metadata": metadata, "standardized": engine, "native": {}}]


def _describe_load(step: ExportedStep) -> dict[str, Any] | None:
    """Return None if the input length, which the format requires, is unknown."""
    result = step.result
    input_length = _build_length(result.input_tokens, result.mean_input_tokens)
    if input_length is None:
        return None
    return {
        "metadata": {"cfg_id": result.workload_key, "description": result.workload},
        "standardized": {
            "tool": "benchtask",
            "tool_version": __version__,
            "source": _UNKNOWN if result.repeated_rows is None else "sampled",
            "stage": step.stage_index,
            "rate_qps": result.load.offered if result.stage.rate else None,
            "concurrency": step.max_concurrency,
            "input_seq_len": input_length,
            "output_seq_len": _build_length(result.output_tokens, result.mean_output_tokens),
        },
        "native": {"config": {"stage": result.stage.to_dict(), "instances": result.instances}},
    }


def _build_length(fixed_tokens: int | None, mean_tokens: float | None) -> dict[str, Any] | None:
    if fixed_tokens:
        return {"distribution": "fixed", "value": fixed_tokens}
    return {"distribution": "other", "value": mean_tokens} if mean_tokens else None


def _build_mean(units: str, mean: float | None) -> dict[str, Any] | None:
    return None if mean is None else {"units": units, "mean": mean}


def _build_latency(step: ExportedStep, metric: LatencyMetric, units: str) -> dict[str, Any] | None:
    statistics = step.compute_statistics(metric)
    if statistics is None:
        return None
    values_ms = {
        "mean": statistics.mean,
        "stddev": statistics.standard_deviation,
        "min": statistics.minimum,
        **{
            f"p{percentile:g}".replace(".", "p"): value
            for percentile, value in statistics.percentiles.items()
        },
        "max": statistics.maximum,
    }
    return {"units": units} | {
        key: round(value_ms / 1000, 9)
        for key, value_ms in values_ms.items()
        if value_ms is not None
    }
