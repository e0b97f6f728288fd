"""Aggregates latencies into histograms, and counts requests against the SLO and goodput limits."""

from collections import Counter

import numpy as np

from benchtask.collectors.latency import compute_ttft_ns
from benchtask.collectors.latency_samples import (
    LatencySamples,
    build_arrival_samples,
    build_decode_samples,
    build_gap_samples,
    build_tpot_samples,
    find_late_reads,
)
from benchtask.collectors.request_batch import RequestColumns, ResponseTimings
from benchtask.collectors.slo_timeline_aggregator import SloTimelineAggregator
from benchtask.metrics.histogram import Histogram, HistogramBuilder, Int64Array
from benchtask.metrics.latency_bounds import LatencyBounds
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan
from benchtask.spec.latency import LatencyMetric
from benchtask.spec.slo import Goodput, Slo

E2E_PER_TOKEN = "e2e_per_token"  # Only goodput has a limit for this metric.


def _add_reported_values(histogram: HistogramBuilder, samples: LatencySamples) -> None:
    histogram.add(samples.values_ns[samples.is_reported], samples.weights[samples.is_reported])


class _SampleAggregator:
    """Builds the histogram and the bounds of one latency."""

    def __init__(self) -> None:
        self.histogram = HistogramBuilder()
        self._reported_histogram = HistogramBuilder()
        self._lower_histogram = HistogramBuilder()
        self._upper_histogram = HistogramBuilder()
        self._max_error_ns = 0
        self._min_sum_change_ns = 0
        self._max_sum_change_ns = 0

    def add_samples(self, samples: LatencySamples, totals: LatencySamples) -> None:
        """Add `samples`. `totals` has the same true sum, and may bound it more tightly."""
        _add_reported_values(self.histogram, samples)
        is_inexact = (samples.lower_ns < samples.upper_ns) | ~samples.is_reported
        if not is_inexact.any():
            return
        inexact = samples.select(is_inexact)
        _add_reported_values(self._reported_histogram, inexact)
        self._lower_histogram.add(inexact.lower_ns, inexact.weights)
        self._upper_histogram.add(inexact.upper_ns, inexact.weights)
        errors_ns = np.maximum(
            inexact.values_ns - inexact.lower_ns, inexact.upper_ns - inexact.values_ns
        )
        self._max_error_ns = int(errors_ns.max(initial=self._max_error_ns))
        min_change_ns, max_change_ns = totals.compute_sum_changes_ns()
        self._min_sum_change_ns += min_change_ns
        self._max_sum_change_ns += max_change_ns

    def build_bounds(self) -> LatencyBounds | None:
        if not self._lower_histogram.count:
            return None
        return LatencyBounds(
            reported=self._reported_histogram.build(),
            lower=self._lower_histogram.build(),
            upper=self._upper_histogram.build(),
            max_error_ns=self._max_error_ns,
            min_sum_change_ns=self._min_sum_change_ns,
            max_sum_change_ns=self._max_sum_change_ns,
        )


class LimitCounter:
    """Counts the samples that are certainly, or only possibly, above the limits of one SLO."""

    def __init__(self, slo: Slo) -> None:
        self.slo = slo
        self.limits_ns = {
            metric: limit.max_ms * 1e6 for metric, limit in slo.latency_limits.items()
        }
        self._over_limit_counts: Counter[str] = Counter()
        self._uncertain_counts: Counter[str] = Counter()

    def add_samples(self, metric: str, samples: LatencySamples, wait_ns: Int64Array | int) -> None:
        """`wait_ns` is added to each sample before it is compared with the limit."""
        if limit_ns := self.limits_ns.get(metric):
            certain_count = int(samples.weights[samples.lower_ns + wait_ns > limit_ns].sum())
            possible_count = int(samples.weights[samples.upper_ns + wait_ns > limit_ns].sum())
            self._over_limit_counts[metric] += certain_count
            self._uncertain_counts[metric] += possible_count - certain_count

    def apply_counts(self, metrics: StepMetrics) -> StepMetrics:
        return metrics.replace(
            over_limit_counts=dict(sorted(self._over_limit_counts.items())),
            uncertain_counts=dict(sorted(self._uncertain_counts.items())),
        )


class LatencyAggregator:
    def __init__(
        self,
        plan: Plan,
        task_counter: LimitCounter | None,
        slo_timeline: SloTimelineAggregator | None,
    ) -> None:
        """`task_counter` counts for the task's SLO if `plan` is that of a class of a mix."""
        self._aggregators = {metric: _SampleAggregator() for metric in LatencyMetric}
        self._slo_timeline = slo_timeline
        self.limit_counter = LimitCounter(plan.slo)
        self._limit_counters = list(filter(None, (self.limit_counter, task_counter)))
        self.kernel_timestamp_count = 0
        self.batched_count = 0
        self.goodput_count = 0
        self.goodput_input_tokens = 0
        self.goodput_output_tokens = 0
        self.last_token_ns = 0
        self._goodput_limits_ns = (
            [_convert_goodput_limits(plan.goodput)]
            if plan.goodput
            else [counter.limits_ns for counter in self._limit_counters]
        )

    def add_responses(self, responses: RequestColumns, timings: ResponseTimings) -> None:
        """Add a batch's successful responses. Those of the ramp are ignored."""
        is_measured = responses.is_measured > 0
        has_ttft = is_measured & (responses.is_streamed > 0)
        ttft = build_arrival_samples(responses, timings.ttft_ns, responses.first_token_error_ns)
        e2e = build_arrival_samples(responses, timings.e2e_ns, responses.last_token_error_ns)
        has_answer = has_ttft & (responses.answer_ns > 0)
        answer = build_arrival_samples(
            responses,
            compute_ttft_ns(responses.sent_ns, responses.answer_ns),
            responses.answer_error_ns,
        )
        decode = build_decode_samples(responses, timings)
        tpot = build_tpot_samples(responses, timings, decode)
        has_tpot = is_measured & (tpot.is_reported | find_late_reads(responses, tpot))
        has_gaps = has_tpot & (responses.choice_count == 1) & (responses.itl_weight > 0)

        # A user also waits for the connection, so the limits apply to the sum.
        connect_ns = responses.connect_ns
        self._add_samples(LatencyMetric.TTFT, ttft.select(has_ttft), connect_ns[has_ttft])
        self._add_samples(
            LatencyMetric.TIME_TO_ANSWER, answer.select(has_answer), connect_ns[has_answer]
        )
        self._add_samples(LatencyMetric.E2E, e2e.select(is_measured), connect_ns[is_measured])
        self._add_samples(LatencyMetric.TPOT, tpot.select(has_tpot))
        gaps = build_gap_samples(responses, timings, has_gaps)
        self._add_samples(LatencyMetric.ITL, gaps, totals=decode.select(has_gaps))
        self.last_token_ns = int(timings.last_token_ns[is_measured].max(initial=self.last_token_ns))
        self.kernel_timestamp_count += int(responses.has_kernel_timestamps[is_measured].sum())
        self.batched_count += int((responses.itl_weight[is_measured] == 0).sum())

        has_one_token = responses.output_tokens <= responses.choice_count
        is_decode_known = tpot.is_reported | has_one_token
        max_tpot_ns = np.where(has_one_token, 0, tpot.upper_ns)
        gap_counts = np.maximum(responses.chunk_count - 1, 1)
        max_mean_gap_ns = np.where(has_one_token, 0, decode.upper_ns / gap_counts)
        max_e2e_ns = e2e.upper_ns + connect_ns
        upper_bounds_and_masks = {
            LatencyMetric.TTFT: (ttft.upper_ns + connect_ns, has_ttft),
            LatencyMetric.TIME_TO_ANSWER: (answer.upper_ns + connect_ns, has_answer),
            LatencyMetric.TPOT: (max_tpot_ns, is_decode_known),
            LatencyMetric.ITL: (max_mean_gap_ns, is_decode_known),
            LatencyMetric.E2E: (max_e2e_ns, is_measured),
            E2E_PER_TOKEN: (max_e2e_ns / np.maximum(responses.output_tokens, 1), is_measured),
        }
        is_within_limits = is_measured.copy()
        for limits_ns in self._goodput_limits_ns:
            for metric, limit_ns in limits_ns.items():
                upper_bounds_ns, is_observed = upper_bounds_and_masks[metric]
                is_within_limits &= is_observed & (upper_bounds_ns <= limit_ns)
        self.goodput_count += int(is_within_limits.sum())
        self.goodput_input_tokens += int(responses.input_tokens[is_within_limits].sum())
        self.goodput_output_tokens += int(responses.output_tokens[is_within_limits].sum())

    def _add_samples(
        self,
        metric: LatencyMetric,
        samples: LatencySamples,
        connect_ns: Int64Array | int = 0,
        *,
        totals: LatencySamples | None = None,
    ) -> None:
        self._aggregators[metric].add_samples(samples, totals or samples)
        for counter in self._limit_counters:
            counter.add_samples(metric, samples, connect_ns)
        if self._slo_timeline:
            self._slo_timeline.add_samples(metric, samples, connect_ns)

    def build_histogram(self, metric: LatencyMetric) -> Histogram:
        return self._aggregators[metric].histogram.build()

    def build_bounds(self) -> dict[str, LatencyBounds]:
        return {
            metric.value: bounds
            for metric, aggregator in sorted(self._aggregators.items())
            if (bounds := aggregator.build_bounds())
        }


def _convert_goodput_limits(goodput: Goodput) -> dict[str, float]:
    """Return the limits in nanoseconds. The ITL limit applies to a request's mean gap."""
    limits_ms = {
        LatencyMetric.TTFT: goodput.ttft_ms,
        LatencyMetric.TPOT: goodput.tpot_ms,
        LatencyMetric.ITL: goodput.mean_itl_ms,
        LatencyMetric.E2E: goodput.e2e_ms,
        E2E_PER_TOKEN: goodput.e2e_per_token_ms,
    }
    return {metric: limit_ms * 1e6 for metric, limit_ms in limits_ms.items() if limit_ms}
