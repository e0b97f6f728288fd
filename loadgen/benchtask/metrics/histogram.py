"""Logarithmic histograms of durations. They merge exactly, and give percentiles within 0.1%.

HdrHistogram's Python port records one value per call, which is too slow for the measured path.
"""

import base64
import functools
import math
import zlib
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.typing import NDArray

from benchtask.spec.model import Model

Int64Array = NDArray[np.int64]

# Bucket boundaries start at 1 ns and grow by GROWTH_FACTOR. From FIRST_FINE_BUCKET (about 240 ms),
# each bucket is divided into FINE_SUBDIVISIONS, so that a latency of seconds has a resolution
# below 1 ms. Stored results depend on these values.
GROWTH_FACTOR = 1.0016
FIRST_FINE_BUCKET = 12_070
FINE_SUBDIVISIONS = 6
BUCKET_COUNT = 68_000  # This covers durations of up to 8 days.
BUFFER_SIZE = 1024
_BUCKETS_PER_LOG_UNIT = 1 / math.log(GROWTH_FACTOR)


def _get_bucket_indexes(nanoseconds: Int64Array) -> NDArray[np.intp]:
    coarse_indexes = np.log(np.maximum(nanoseconds, 1)) * _BUCKETS_PER_LOG_UNIT
    fine_indexes = np.maximum(
        coarse_indexes, FIRST_FINE_BUCKET + (coarse_indexes - FIRST_FINE_BUCKET) * FINE_SUBDIVISIONS
    )
    return np.minimum(fine_indexes.astype(np.intp), BUCKET_COUNT - 1)


def get_bucket_midpoints(buckets: Int64Array) -> NDArray[np.float64]:
    """Return the midpoint of each bucket index in `buckets`, in nanoseconds."""
    fine_indexes = FIRST_FINE_BUCKET + (buckets + 0.5 - FIRST_FINE_BUCKET) / FINE_SUBDIVISIONS
    return np.asarray(GROWTH_FACTOR ** np.minimum(buckets + 0.5, fine_indexes))


def to_fraction(number: float) -> Fraction:
    """Return `number` as its exact decimal, so that 99.9% of 1,000 is 999 and not slightly more."""
    return Fraction(str(number))


def encode_buckets(indexes: Int64Array, counts: Int64Array) -> str:
    if not len(indexes):
        return ""
    packed_buckets = np.array([np.diff(indexes, prepend=0), counts], "<i8").tobytes()
    # Use the fastest compression level, because a running step reports from the event loop.
    return base64.b64encode(zlib.compress(packed_buckets, level=1)).decode()


def decode_buckets(buckets: str) -> tuple[Int64Array, Int64Array]:
    """Return the indexes of the non-empty buckets in ascending order, and their counts."""
    packed_buckets = zlib.decompress(base64.b64decode(buckets)) if buckets else b""
    index_deltas, counts = np.frombuffer(packed_buckets, "<i8").reshape(2, -1)
    return np.cumsum(index_deltas), counts


class Histogram(Model):
    count: int = 0
    sum_ns: int = 0
    min_ns: int = 0
    max_ns: int = 0
    buckets: str = ""
    """Base64 of zlib of little-endian int64s: the non-empty buckets' index deltas, then counts."""

    def decode_buckets(self) -> tuple[Int64Array, Int64Array]:
        return decode_buckets(self.buckets)

    def merge_buckets(self, group_size: int) -> Histogram:
        """Return a copy with each `group_size` adjacent buckets merged into the middle one."""
        indexes, counts = self.decode_buckets()
        middles = np.minimum(indexes // group_size * group_size + group_size // 2, BUCKET_COUNT - 1)
        merged_indexes, group_starts = np.unique(middles, return_index=True)
        return self.replace(
            buckets=encode_buckets(merged_indexes, np.add.reduceat(counts, group_starts))
        )

    def get_distribution(self) -> tuple[NDArray[np.float64], Int64Array]:
        """Return the values in milliseconds in ascending order, and the count of each."""
        indexes, counts = self.decode_buckets()
        return np.clip(get_bucket_midpoints(indexes), self.min_ns, self.max_ns) / 1e6, counts

    def get_percentile_ms(self, percent: float) -> float:
        """Return the nearest-rank percentile `percent`. The histogram must not be empty."""
        rank = math.ceil(to_fraction(percent) * self.count / 100)
        if rank >= self.count:
            return self.max_ns / 1e6
        values, cumulative_counts = _compute_cumulative_distribution(self)
        return float(values[cumulative_counts.searchsorted(rank)])

    def get_statistic_ms(self, percentile: float | None) -> float:
        """Return the `percentile` or, if it is None, the mean."""
        return self.get_percentile_ms(percentile) if percentile else self.mean_ms

    def count_above(self, threshold_ns: float) -> int:
        """Return the number of values above `threshold_ns`, within the resolution."""
        values_ms, counts = self.get_distribution()
        return int(counts[values_ms > threshold_ns / 1e6].sum())

    @property
    def mean_ms(self) -> float:
        return self.sum_ns / self.count / 1e6

    def __add__(self, other: Self) -> Histogram:
        builder = HistogramBuilder()
        builder.merge(self)
        builder.merge(other)
        return builder.build()

    def __sub__(self, earlier: Self) -> Histogram:
        """Return the values added since `earlier`. Their extremes come from their buckets."""
        builder = HistogramBuilder()
        builder.merge(self)
        builder.subtract(earlier)
        difference = builder.build()
        if not difference.count:
            return difference
        values_ms, _ = difference.get_distribution()
        return difference.replace(
            min_ns=round(values_ms[0] * 1e6), max_ns=round(values_ms[-1] * 1e6)
        )


# A row or a comparison reads dozens of percentiles from each histogram.
@functools.lru_cache(maxsize=32)
def _compute_cumulative_distribution(
    histogram: Histogram,
) -> tuple[NDArray[np.float64], Int64Array]:
    values, counts = histogram.get_distribution()
    return values, np.cumsum(counts)


class HistogramBuilder:
    """A mutable histogram that records values in batches."""

    def __init__(self) -> None:
        self._counts = np.zeros(BUCKET_COUNT, np.int64)
        self.count = 0
        self._sum_ns = 0
        self._min_ns = 0
        self._max_ns = 0

    def add(self, nanoseconds: Int64Array, weights: Int64Array | None = None) -> None:
        """Record each value once or, with `weights`, as many times as its positive weight."""
        if len(nanoseconds):
            if weights is None:
                weights = np.ones_like(nanoseconds)
            np.add.at(self._counts, _get_bucket_indexes(nanoseconds), weights)
            self._update_summary(
                count=int(weights.sum()),
                sum_ns=int(nanoseconds @ weights),
                min_ns=int(nanoseconds.min()),
                max_ns=int(nanoseconds.max()),
            )

    def merge(self, other: Histogram) -> None:
        if other.count:
            indexes, counts = other.decode_buckets()
            self._counts[indexes] += counts
            self._update_summary(
                count=other.count, sum_ns=other.sum_ns, min_ns=other.min_ns, max_ns=other.max_ns
            )

    def subtract(self, other: Histogram) -> None:
        """Remove values that were added before. The minimum and the maximum stay as they are."""
        indexes, counts = other.decode_buckets()
        self._counts[indexes] -= counts
        self.count -= other.count
        self._sum_ns -= other.sum_ns

    def _update_summary(self, *, count: int, sum_ns: int, min_ns: int, max_ns: int) -> None:
        self._min_ns = min(self._min_ns, min_ns) if self.count else min_ns
        self._max_ns = max(self._max_ns, max_ns)
        self.count += count
        self._sum_ns += sum_ns

    def build(self) -> Histogram:
        if not self.count:
            return Histogram()
        indexes = np.flatnonzero(self._counts > 0)  # Booleans are scanned much faster.
        return Histogram(
            count=self.count,
            sum_ns=self._sum_ns,
            min_ns=self._min_ns,
            max_ns=self._max_ns,
            buckets=encode_buckets(indexes, self._counts[indexes]),
        )


class BufferedHistogramBuilder:
    """A mutable histogram that takes one value at a time, and records them in batches."""

    def __init__(self) -> None:
        self._builder = HistogramBuilder()
        self._buffer: list[int] = []

    def append(self, nanoseconds: int) -> None:
        self._buffer.append(nanoseconds)
        if len(self._buffer) == BUFFER_SIZE:
            self._flush_buffer()

    def build(self) -> Histogram:
        self._flush_buffer()
        return self._builder.build()

    def _flush_buffer(self) -> None:
        self._builder.add(np.array(self._buffer, np.int64))
        self._buffer.clear()
