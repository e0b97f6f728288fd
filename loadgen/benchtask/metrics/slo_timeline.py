"""The counts against the SLO's limits in each time window of a step. They merge exactly."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Self

import numpy as np

from benchtask.metrics.histogram import Int64Array, decode_buckets, encode_buckets
from benchtask.spec.model import Model

INITIAL_WINDOW_NS = 1_000_000_000
MAX_WINDOW_COUNT = 16_384  # A step of 24 hours has windows of 8 s.


class SeriesName(StrEnum):
    """The series that depend on no limit. A latency's samples are named by its `LatencyMetric`."""

    STARTED = "started"
    ENDED = "ended"
    CHUNKS = "chunks"
    """The chunks of successful responses, by arrival time."""
    SUCCEEDED = "succeeded"
    """This series and all that follow count measured requests, by send time."""
    FAILED = "failed"
    UNANSWERED = "unanswered"
    CORRECT = "correct"
    INCORRECT = "incorrect"
    FAILED_BEFORE_CHECK = "failedBeforeCheck"


def format_violation_series(metric: str, max_ms: float) -> str:
    """Return the name of the series of samples above `max_ms`. A mix can have several limits."""
    return f"{metric}>{float(max_ms)}"


def merge_windows(counts: Int64Array, factor: int) -> Int64Array:
    """Return `counts` for windows that are `factor` times as long, padded to the same length."""
    merged_counts = np.zeros_like(counts)
    np.add.at(merged_counts, np.arange(len(counts)) // factor, counts)
    return merged_counts


class WindowCounts(Model):
    buckets: str
    """The non-empty windows and their counts, encoded like a histogram's buckets."""


class SloTimeline(Model):
    """The window doubles whenever the step would exceed MAX_WINDOW_COUNT windows."""

    window_ns: int
    series: dict[str, WindowCounts]

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Int64Array], window_ns: int) -> Self:
        series = {}
        for name, counts in sorted(arrays.items()):
            indexes = np.flatnonzero(counts)
            series[name] = WindowCounts(buckets=encode_buckets(indexes, counts[indexes]))
        return cls(window_ns=window_ns, series=series)

    def get_counts(self, name: str, window_ns: int | None = None) -> Int64Array:
        """Return the series `name`, optionally for a `window_ns` that is a multiple of its own."""
        counts = np.zeros(MAX_WINDOW_COUNT, np.int64)
        if name in self.series:
            indexes, values = decode_buckets(self.series[name].buckets)
            np.add.at(counts, indexes // ((window_ns or self.window_ns) // self.window_ns), values)
        return counts

    def limit_size(self, max_bytes: int) -> SloTimeline:
        """Return a timeline whose windows are long enough for its counts to fit in `max_bytes`."""
        timeline = self
        for _ in range(MAX_WINDOW_COUNT.bit_length()):
            if sum(len(counts.buckets) for counts in timeline.series.values()) <= max_bytes:
                break
            timeline += SloTimeline(window_ns=2 * timeline.window_ns, series={})
        return timeline

    def __add__(self, other: Self) -> SloTimeline:
        window_ns = max(self.window_ns, other.window_ns)
        arrays = {
            name: self.get_counts(name, window_ns) + other.get_counts(name, window_ns)
            for name in self.series | other.series
        }
        return SloTimeline.from_arrays(arrays, window_ns)
