"""Builds the plans and the results of mixes, without a server."""

from pathlib import Path

import numpy as np

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.mix import apply_class_plans
from benchtask.results.run_result import build_result
from benchtask.results.status import TargetInfo
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.manifest import parse_spec
from benchtask.workloads.resolve import resolve_task
from tests.support.results import iter_plan_statuses, make_step_metrics, schedule_closed_loop

STAGE = {"concurrency": 4, "durationSeconds": 10}
TTFT_SLO = {"ttft": {"maxMs": 200}}


def make_class(name, output_tokens=4, **fields):
    workload = {"fixedLength": [{"inputTokens": 32, "outputTokens": output_tokens}]}
    return {"name": name, "workload": workload} | fields


def make_mix_spec(mix, **fields):
    defaults = {} if "search" in fields else {"stages": [STAGE]}
    task = {"target": {"url": "http://server"}, "workload": {"mix": mix}}
    return parse_spec(task | defaults | fields)


def make_mix_plan(spec):
    """Return the plan of `spec` as it is after a preflight that passed."""
    task = resolve_task(spec, SourceFetcher(Path(), Path()))
    targets = [TargetInfo(name=target.display_name, model="m") for target in spec.all_targets]
    class_plans = [entry.plan.replace(targets=targets) for entry in task.classes]
    return apply_class_plans(task.plan, class_plans)


def simulate_class(concurrency, ttft_seconds=0.05, duration_seconds=10, **options):
    """Return the metrics of a closed loop whose responses take about 0.2 s after their TTFT."""
    request_count = int(concurrency * duration_seconds / (ttft_seconds + 0.2))
    ttft, tpot = np.random.default_rng(0).lognormal(0, 0.02, (2, request_count))
    samples = schedule_closed_loop(concurrency, ttft * ttft_seconds, tpot * 0.0125)
    return make_step_metrics(samples, **options)


def make_mix_result(spec, get_metrics_by_class):
    """Run the coordinator. `get_metrics_by_class` takes a step, and returns a dict by name."""
    *_, (status, step_metrics) = iter_plan_statuses(
        make_mix_plan(spec), lambda step: StepMetrics.from_classes(get_metrics_by_class(step))
    )
    return build_result({"name": "mix"}, spec, status, step_metrics)
