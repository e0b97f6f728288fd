"""Bounds on the true distribution of a latency, for samples whose timestamps are not exact.

Each true sample lies between its lower and its upper bound. So each true percentile lies between
the same percentile of the lower bounds and of the upper bounds.
"""

from typing import Self

from benchtask.metrics.histogram import Histogram, HistogramBuilder
from benchtask.spec.model import Model


class LatencyBounds(Model):
    """The inexact samples of one latency. Exact samples are only in the latency's histogram."""

    reported: Histogram = Histogram()
    """The values that these samples have in the latency's histogram."""
    lower: Histogram = Histogram()
    """Their lower bounds, and those of the samples that a late read left without a value."""
    upper: Histogram = Histogram()
    max_error_ns: int = 0
    """The largest distance between a value and one of its bounds."""
    min_sum_change_ns: int = 0
    """The lowest possible sum of all true samples, minus the sum of the reported ones."""
    max_sum_change_ns: int = 0

    def __add__(self, other: Self) -> LatencyBounds:
        return LatencyBounds(
            reported=self.reported + other.reported,
            lower=self.lower + other.lower,
            upper=self.upper + other.upper,
            max_error_ns=max(self.max_error_ns, other.max_error_ns),
            min_sum_change_ns=self.min_sum_change_ns + other.min_sum_change_ns,
            max_sum_change_ns=self.max_sum_change_ns + other.max_sum_change_ns,
        )

    @property
    def unreported_count(self) -> int:
        """The number of samples that have bounds, and no value in the latency's histogram."""
        return self.lower.count - self.reported.count

    def to_counts(self) -> LatencyBounds:
        return LatencyBounds(
            reported=Histogram(count=self.reported.count), lower=Histogram(count=self.lower.count)
        )

    def build_lower_histogram(self, histogram: Histogram) -> Histogram:
        """Return the latency's `histogram`, with each inexact sample at its lower bound."""
        lower = self._replace_samples(histogram, self.lower, self.min_sum_change_ns)
        if self.reported.count and self.reported.max_ns == histogram.max_ns:
            # The largest sample was replaced, so only the buckets give the new maximum.
            values_ms, _ = lower.get_distribution()
            return lower.replace(max_ns=round(values_ms[-1] * 1e6))
        return lower

    def build_upper_histogram(self, histogram: Histogram) -> Histogram:
        """Return the latency's `histogram`, with each inexact sample at its upper bound."""
        return self._replace_samples(histogram, self.upper, self.max_sum_change_ns)

    def _replace_samples(
        self, histogram: Histogram, replacements: Histogram, sum_change_ns: int
    ) -> Histogram:
        if not replacements.count:
            return histogram
        builder = HistogramBuilder()
        builder.merge(histogram)
        builder.merge(replacements)
        builder.subtract(self.reported)
        return builder.build().replace(sum_ns=histogram.sum_ns + sum_change_ns)
