"""Measures the event loop lag and the CPU use of the worker process."""

import time
from array import array

import numpy as np

from benchtask.collectors.cgroups import list_cpu_directories, read_cpu_periods
from benchtask.metrics.histogram import HistogramBuilder
from benchtask.metrics.step_metrics import TICK_INTERVAL_NS, StepMetrics

MAX_BUFFERED_LAG_SAMPLES = 1024


class ProcessMonitor:
    """Measures event loop lag, CPU use and CPU throttling from its construction onward."""

    def __init__(self) -> None:
        self._cgroup_directories = list_cpu_directories()
        self._start_periods = read_cpu_periods(self._cgroup_directories)
        self._lag_histogram = HistogramBuilder()
        self._lag_samples_ns = array("q")
        self._start_ns = time.monotonic_ns()
        self._start_cpu_ns = time.process_time_ns()

    def record_tick(self, lag_ns: int) -> None:
        """Record that the tick timer fired `lag_ns` late. Skipped ticks are sampled too."""
        self._lag_samples_ns.extend(range(max(lag_ns, 0), -1, -TICK_INTERVAL_NS))
        if len(self._lag_samples_ns) > MAX_BUFFERED_LAG_SAMPLES:
            self._flush_lag_samples()

    def _flush_lag_samples(self) -> None:
        self._lag_histogram.add(np.array(self._lag_samples_ns, np.int64))
        self._lag_samples_ns = array("q")

    def build_metrics(self) -> StepMetrics:
        """Return step metrics in which only the process health fields are set."""
        elapsed_ns = time.monotonic_ns() - self._start_ns
        cpu_ns = time.process_time_ns() - self._start_cpu_ns
        self._flush_lag_samples()
        return StepMetrics(
            event_loop_lag=self._lag_histogram.build(),
            cpu_percent=round(100 * cpu_ns / elapsed_ns, 1),
            throttled_percent=self._compute_throttled_percent(),
        )

    def _compute_throttled_percent(self) -> float | None:
        periods = read_cpu_periods(self._cgroup_directories)
        total_count = periods.total_count - self._start_periods.total_count
        throttled_count = periods.throttled_count - self._start_periods.throttled_count
        return round(100 * throttled_count / total_count, 1) if total_count else None
