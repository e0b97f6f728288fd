"""A step's time series, in a bounded number of intervals."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from benchtask.metrics.histogram import Int64Array
from benchtask.spec.model import Model

INITIAL_INTERVAL_NS = 125_000_000
MAX_INTERVAL_COUNT = 128
SERIES_NAMES = (
    "sent",
    "ended",
    "failed",
    "tokens",
    "succeeded_by_send_time",
    "first_response_sum_ns",
    "e2e_sum_ns",
    "tpot_sum_ns",
)
"""The fields of `Timeline` that are the rows of its array form, in order."""


class Timeline(Model):
    """Counters for each interval since the step start, including the ramp.

    The interval doubles whenever the step would exceed the maximum number of intervals.
    """

    interval_ns: int = Field(default=INITIAL_INTERVAL_NS, alias="slotNs")
    sent: list[int] = []
    ended: list[int] = []
    """Requests that succeeded or failed, by completion time."""
    failed: list[int] = []
    tokens: list[int] = []
    """Output tokens, by arrival time."""
    succeeded_by_send_time: list[int] = Field(default=[], alias="timed")
    """Successful requests, by send time. The next three fields are sums over these requests."""
    first_response_sum_ns: list[int] = Field(default=[], alias="waitNs")
    """The sum of TTFT or, for a non-streaming response, of E2E."""
    e2e_sum_ns: list[int] = Field(default=[], alias="e2eNs")
    tpot_sum_ns: list[int] = Field(default=[], alias="tpotNs")

    @classmethod
    def from_array(cls, series: Int64Array, interval_ns: int) -> Self:
        """Build a timeline from an array with one row for each series, in field order."""
        interval_count = int(np.flatnonzero(series.any(axis=0)).max(initial=-1)) + 1
        series_values = series[:, :interval_count].tolist()
        fields = dict(zip(SERIES_NAMES, series_values, strict=True))
        return cls(interval_ns=interval_ns, **fields)

    def to_array(self, interval_ns: int) -> Int64Array:
        """Return an array with one row for each series, downsampled to `interval_ns`."""
        series = np.zeros((len(SERIES_NAMES), MAX_INTERVAL_COUNT), np.int64)
        series[:, : len(self.sent)] = [getattr(self, name) for name in SERIES_NAMES]
        for _ in range((interval_ns // self.interval_ns).bit_length() - 1):
            series = downsample_series(series)
        return series

    def get_in_flight_counts(self) -> Int64Array:
        """Return the number of requests in flight at the end of each interval."""
        return np.cumsum(np.array(self.sent, np.int64) - np.array(self.ended, np.int64))

    def get_mean_wait_seconds(self, window: slice = slice(None)) -> NDArray[np.float64]:
        """Return the mean time to the first response, for each interval that has a success."""
        counts = np.array(self.succeeded_by_send_time[window], np.float64)
        sums_ns = np.array(self.first_response_sum_ns[window], np.float64)
        return sums_ns[counts > 0] / counts[counts > 0] / 1e9

    def __add__(self, other: Self) -> Timeline:
        interval_ns = max(self.interval_ns, other.interval_ns)
        return Timeline.from_array(
            self.to_array(interval_ns) + other.to_array(interval_ns), interval_ns
        )


def downsample_series(series: Int64Array) -> Int64Array:
    """Return `series` with intervals that are twice as long."""
    return np.hstack([series[:, ::2] + series[:, 1::2], np.zeros_like(series[:, ::2])])
