"""Decides which streams are read many tokens at a time. The others are the sample for ITL."""

import random
from collections.abc import Sized

from benchtask.transport.read_plan import get_min_tail_chunks
from benchtask.transport.response import HttpResponse

MAX_UNBATCHED_STREAMS = 256
MIN_SAMPLED_STREAMS = 128
MAX_SHORT_FRACTION = 0.01
"""A short response is detected late, so batching stops while more than this share are short."""


class BatchingPolicy:
    """One policy serves all dispatchers of a worker, since their streams share its CPU."""

    def __init__(self) -> None:
        self._in_flight_views: list[Sized] = []
        self._sampled_responses: set[HttpResponse] = set()
        self._batched_responses: set[HttpResponse] = set()
        self._rng = random.Random(0)
        self._completed_count = 0
        self._short_count = 0

    def watch_requests(self, in_flight: Sized) -> None:
        """`in_flight` is a live view of one dispatcher's requests in flight."""
        self._in_flight_views.append(in_flight)

    def select_for_batching(self, response: HttpResponse) -> bool:
        """Return whether to batch `response`. Otherwise, add it to the sample with its weight.

        Without weights, periods of low load, in which every stream is sampled, would dominate ITL.
        """
        sampling_interval = self._get_sampling_interval()
        if self._rng.randrange(sampling_interval):
            self._batched_responses.add(response)
            return True
        response.itl_weight = sampling_interval
        self._sampled_responses.add(response)
        return False

    def _get_sampling_interval(self) -> int:
        """Return the inverse of the sampling probability. As an integer, it keeps counts exact."""
        stream_count = sum(map(len, self._in_flight_views))
        if (
            stream_count <= MAX_UNBATCHED_STREAMS
            or self._short_count > self._completed_count * MAX_SHORT_FRACTION
        ):
            return 1
        interval = stream_count // MIN_SAMPLED_STREAMS
        # The other streams that await this decision will add to the sample. Ignoring them would
        # almost double the sample when a wave of requests starts together.
        sampled_count = len(self._sampled_responses)
        undecided_count = stream_count - sampled_count - len(self._batched_responses) - 1
        expected_sample_size = sampled_count + undecided_count / interval
        return interval if expected_sample_size >= MIN_SAMPLED_STREAMS else 1

    def record_completion(self, response: HttpResponse, is_disconnected: bool = False) -> None:
        self._sampled_responses.discard(response)
        self._batched_responses.discard(response)
        chunk_count = len(response.chunk_timestamps_ns)
        forced_count = response.forced_token_count
        if chunk_count and forced_count and not is_disconnected:
            self._completed_count += 1
            if chunk_count <= forced_count - get_min_tail_chunks(forced_count):
                self._short_count += 1
