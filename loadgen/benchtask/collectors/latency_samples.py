"""The latency samples of a batch, each with the interval in which its true value lies.

A token arrived at most its error before its timestamp, and a request was written at most its error
after its send time.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchtask.apis.token_times import MIN_TPOT_NS
from benchtask.collectors.latency import compute_tpot_ns
from benchtask.collectors.request_batch import RequestColumns, ResponseTimings
from benchtask.metrics.histogram import Int64Array

type BoolArray = NDArray[np.bool_]

# A client that polls on time can be this late, so a smaller error does not indicate a late read.
MIN_LATE_READ_NS = 5_000_000


@dataclass(frozen=True, kw_only=True)
class LatencySamples:
    sent_ns: Int64Array
    values_ns: Int64Array
    lower_ns: Int64Array
    upper_ns: Int64Array
    is_reported: BoolArray
    """False for a sample that has only bounds, because the client read its response too late."""
    weights: Int64Array
    """The number of times that each sample counts."""

    def select(self, mask: BoolArray) -> LatencySamples:
        return LatencySamples(**{name: column[mask] for name, column in vars(self).items()})

    def compute_sum_changes_ns(self) -> tuple[int, int]:
        """Return the sums of the lower and of the upper bounds, each minus the reported sum."""
        reported_sum_ns = int((self.values_ns * self.weights).sum(where=self.is_reported))
        return (
            int(self.lower_ns @ self.weights) - reported_sum_ns,
            int(self.upper_ns @ self.weights) - reported_sum_ns,
        )


def build_arrival_samples(
    responses: RequestColumns, latencies_ns: Int64Array, token_errors_ns: Int64Array
) -> LatencySamples:
    """Return the samples of TTFT or E2E, which can only be too high."""
    return LatencySamples(
        sent_ns=responses.sent_ns,
        values_ns=latencies_ns,
        lower_ns=np.maximum(latencies_ns - token_errors_ns - responses.send_error_ns, 0),
        upper_ns=latencies_ns,
        is_reported=np.ones(len(latencies_ns), np.bool_),
        weights=np.ones_like(latencies_ns),
    )


def build_decode_samples(responses: RequestColumns, timings: ResponseTimings) -> LatencySamples:
    """Return each response's time from its first token to its last, which is its gaps' sum."""
    decode_ns = timings.last_token_ns - timings.first_token_ns
    return LatencySamples(
        sent_ns=responses.sent_ns,
        values_ns=decode_ns,
        lower_ns=np.maximum(decode_ns - responses.last_token_error_ns, 0),
        upper_ns=decode_ns + responses.first_token_error_ns,
        is_reported=responses.scaled_decode_tokens > 0,
        weights=responses.itl_weight,
    )


def build_tpot_samples(
    responses: RequestColumns, timings: ResponseTimings, decode: LatencySamples
) -> LatencySamples:
    """Return each response's TPOT. A late first read also makes its divisor uncertain."""
    max_divisors = np.maximum(responses.max_scaled_decode_tokens, 1)
    min_divisors = np.where(decode.is_reported, responses.scaled_decode_tokens, max_divisors)
    return LatencySamples(
        sent_ns=responses.sent_ns,
        values_ns=timings.tpot_ns,
        lower_ns=compute_tpot_ns(decode.lower_ns, max_divisors),
        upper_ns=compute_tpot_ns(decode.upper_ns, min_divisors),
        is_reported=decode.is_reported,
        weights=np.ones_like(timings.tpot_ns),
    )


def find_late_reads(responses: RequestColumns, tpot: LatencySamples) -> BoolArray:
    """Return which responses may lack a TPOT only because the client read them late.

    The other responses without a TPOT did arrive all at once.
    """
    is_late: BoolArray = (
        ~tpot.is_reported
        & (responses.max_scaled_decode_tokens > 0)
        & (responses.first_token_error_ns >= MIN_LATE_READ_NS)
        & (tpot.upper_ns >= MIN_TPOT_NS)
    )
    return is_late


def build_gap_samples(
    responses: RequestColumns, timings: ResponseTimings, has_gaps: BoolArray
) -> LatencySamples:
    """Return the gaps between the chunks of the responses for which `has_gaps` is true."""
    ends_gap = np.repeat(has_gaps, responses.chunk_count)
    ends_gap[timings.first_chunk_indexes] = False
    end_indexes = np.flatnonzero(ends_gap)
    start_indexes = end_indexes - 1
    gaps_ns = timings.token_times_ns[end_indexes] - timings.token_times_ns[start_indexes]
    has_tpot = responses.scaled_decode_tokens > 0
    gap_counts = responses.chunk_count[has_gaps] - 1
    return LatencySamples(
        sent_ns=np.repeat(responses.sent_ns[has_gaps], gap_counts),
        values_ns=gaps_ns,
        lower_ns=np.maximum(gaps_ns - timings.token_errors_ns[end_indexes], 0),
        upper_ns=gaps_ns + timings.token_errors_ns[start_indexes],
        is_reported=np.repeat(has_tpot[has_gaps], gap_counts),
        weights=np.repeat(responses.itl_weight[has_gaps], gap_counts),
    )
