"""Measures the verdicts of `benchtask trend` on seeded models: python -m benchmarks.trend"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from benchtask.analysis.comparison.sampling_error import FloatArray
from benchtask.analysis.trend.observations import Metric, MetricKind, TrendKey, TrendRun
from benchtask.analysis.trend.task_trend import TaskTrend, analyze_runs
from benchtask.spec.slo import TOLERANCE_PERCENT

LATENCY_MS = 100
_KEY = TrendKey(title="step", workload_key=None, pattern="")


def build_halfway_shift(run_count: int) -> FloatArray:
    return np.where(np.arange(run_count) < run_count // 2, 0.0, 1.0)


def build_last_run_shift(run_count: int) -> FloatArray:
    return np.where(np.arange(run_count) < run_count - 1, 0.0, 1.0)


def build_drift(run_count: int) -> FloatArray:
    return np.linspace(0, 1, run_count)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A task whose metrics are latencies."""

    deviation: float
    """The standard deviation of the logarithm of a metric from run to run."""
    metric_count: int = 20
    autocorrelation: float = 0.0
    shared_fraction: float = 0.0
    """The fraction of the variance that all metrics of a run have in common."""
    is_heavy_tailed: bool = False
    ratio: float = 1.0
    """The factor by which the changed metrics rise."""
    changed_metric_count: int = 1
    build_shape: Callable[[int], FloatArray] = build_halfway_shift
    """Returns the fraction of the change that each run has."""


SCENARIOS = {
    "No change, 2%": Scenario(deviation=0.02),
    "No change, 10%": Scenario(deviation=0.1),
    "No change, 10%, heavy-tailed": Scenario(deviation=0.1, is_heavy_tailed=True),
    "No change, 2%, correlated": Scenario(deviation=0.02, autocorrelation=0.5),
    "No change, 10%, correlated": Scenario(deviation=0.1, autocorrelation=0.5),
    "No change, 10%, correlated and shared": Scenario(
        deviation=0.1, autocorrelation=0.5, shared_fraction=0.9
    ),
    "No change, 10%, correlated and shared, 2 metrics": Scenario(
        deviation=0.1, autocorrelation=0.5, shared_fraction=0.9, metric_count=2
    ),
    "No change, 10%, strongly correlated": Scenario(deviation=0.1, autocorrelation=0.8),
    "+10% halfway, 2%": Scenario(deviation=0.02, ratio=1.1),
    "+20% halfway, 2%": Scenario(deviation=0.02, ratio=1.2),
    "+20% halfway, 5%": Scenario(deviation=0.05, ratio=1.2),
    "+50% halfway, 10%": Scenario(deviation=0.1, ratio=1.5),
    "+20% halfway, 5%, correlated": Scenario(deviation=0.05, ratio=1.2, autocorrelation=0.5),
    "+20% halfway in all metrics, 5%, shared": Scenario(
        deviation=0.05, ratio=1.2, changed_metric_count=20, shared_fraction=0.9
    ),
    "+20% in the last run, 2%": Scenario(
        deviation=0.02, ratio=1.2, build_shape=build_last_run_shift
    ),
    "+20% over all runs, 2%": Scenario(deviation=0.02, ratio=1.2, build_shape=build_drift),
    "+20% over all runs, 5%": Scenario(deviation=0.05, ratio=1.2, build_shape=build_drift),
}


def generate_noise(rng: np.random.Generator, scenario: Scenario, run_count: int) -> FloatArray:
    """Return AR(1) noise with a variance of 1, with a row for each run and a column per metric."""
    shape = (run_count, scenario.metric_count + 1)
    if scenario.is_heavy_tailed:
        noise = rng.standard_t(3, shape) / np.sqrt(3)
    else:
        noise = rng.normal(size=shape)
    for index in range(1, run_count):
        innovation = noise[index] * np.sqrt(1 - scenario.autocorrelation**2)
        noise[index] = scenario.autocorrelation * noise[index - 1] + innovation
    shared_noise = np.sqrt(scenario.shared_fraction) * noise[:, :1]
    metric_noise: FloatArray = np.sqrt(1 - scenario.shared_fraction) * noise[:, 1:] + shared_noise
    return metric_noise


def analyze_latencies(latencies_ms: FloatArray) -> TaskTrend:
    """Analyze a task. `latencies_ms` has a row for each run and a column for each metric."""
    metrics = [
        Metric(name=f"latency {index}", unit="ms", kind=MetricKind.LATENCY)
        for index in range(latencies_ms.shape[1])
    ]
    runs = [
        TrendRun(
            name=str(index),
            time=datetime.fromtimestamp(index, UTC),
            reason="",
            gap=None,
            observations={_KEY: dict(zip(metrics, row, strict=True))},
        )
        for index, row in enumerate(latencies_ms)
    ]
    return analyze_runs("task", runs, TOLERANCE_PERCENT)


def simulate_tasks(scenario: Scenario, run_count: int, task_count: int) -> Iterator[TaskTrend]:
    rng = np.random.default_rng(0)
    log_change = np.log(scenario.ratio) * scenario.build_shape(run_count)
    for _ in range(task_count):
        log_ratios = scenario.deviation * generate_noise(rng, scenario, run_count)
        log_ratios[:, : scenario.changed_metric_count] += log_change[:, None]
        yield analyze_latencies(LATENCY_MS * np.exp(log_ratios))


def measure_verdicts(scenario: Scenario, run_count: int, task_count: int) -> str:
    """Return the shares of tasks that are worse, have no verdict, and shift at the right run."""
    trends = list(simulate_tasks(scenario, run_count, task_count))
    counts = Counter(trend.regressed for trend in trends)
    text = f"{counts[True] / task_count:.0%} ({counts[None] / task_count:.0%})"
    if scenario.ratio == 1 or scenario.build_shape is not build_halfway_shift:
        return text
    exact_count = sum(
        any(change.end_index == run_count // 2 for change in trend.regressions) for trend in trends
    )
    return f"{text}, {exact_count / task_count:.0%} at the exact run"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100)
    parser.add_argument("--runs", type=int, nargs="+", default=[10, 30])
    options = parser.parse_args()
    print(f"Worse (no verdict), in {options.runs} runs. Each name gives the change and the noise.")
    for name, scenario in SCENARIOS.items():
        cells = [measure_verdicts(scenario, count, options.tasks) for count in options.runs]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
