"""Selects the read mode of one response, and derives the error bounds of its chunk timestamps."""

import sys
from array import array
from bisect import bisect_left, bisect_right

from benchtask.transport.handler import ResponseSource
from benchtask.transport.read_plan import MIN_BATCH_CHUNKS, compute_low_water_bytes
from benchtask.transport.response import HttpResponse

URGENT_TAIL_CHUNKS = 2
"""The last chunks are read at once, so that a late usage chunk does not share their timestamp."""
_UNLIMITED_COUNT = sys.maxsize


class ResponseTiming:
    __slots__ = (
        "_body_bytes",
        "_chunk_count",
        "_read_errors",
        "_response",
        "next_update_chunk_count",
        "source",
    )

    def __init__(self, response: HttpResponse, source: ResponseSource) -> None:
        self.source = source
        self.next_update_chunk_count = 1
        """`update_read_mode` is due when the response has output and this many chunks."""
        self._response = response
        self._read_errors: dict[int, tuple[int, bool]] = {}
        """By the timestamp of a read: its error, and whether its last chunk is exempt."""
        self._chunk_count = 0
        self._body_bytes = 0
        """The size of the body at the last update, when it had `_chunk_count` chunks."""

    def record_read_error(self, *, is_last_chunk_exact: bool) -> None:
        """Record that the last read's timestamp may be later than the arrival of its chunks."""
        if error_ns := self.source.measure_read_error():
            self._read_errors[self._response.last_received_ns] = (error_ns, is_last_chunk_exact)

    def update_read_mode(self, body_bytes: int) -> None:
        """Set how the next chunks are read. `body_bytes` is the size of the body so far."""
        response = self._response
        chunk_count = len(response.chunk_timestamps_ns)
        urgent_chunk_count = (response.forced_token_count or _UNLIMITED_COUNT) - URGENT_TAIL_CHUNKS
        if chunk_count >= urgent_chunk_count or not self.source.has_kernel_timestamps:
            self.source.set_read_mode(is_urgent=True)
            self.next_update_chunk_count = _UNLIMITED_COUNT
            return
        low_water_bytes = self._choose_low_water_bytes(chunk_count, body_bytes)
        self.source.set_read_mode(is_urgent=False, low_water_bytes=low_water_bytes)
        self._chunk_count = chunk_count
        self._body_bytes = body_bytes
        if low_water_bytes > 1:
            self.next_update_chunk_count = chunk_count + 1
        elif self._may_batch():
            self.next_update_chunk_count = min(chunk_count + MIN_BATCH_CHUNKS, urgent_chunk_count)
        else:
            self.next_update_chunk_count = urgent_chunk_count

    def finish_response(self) -> None:
        """Store the error bounds in the response, whose chunks must be reconciled by now."""
        response = self._response
        response.send_error_ns = self.source.send_error_ns
        response.has_kernel_timestamps = self.source.has_kernel_timestamps
        timestamps_ns = response.chunk_timestamps_ns
        chunk_errors_ns: dict[int, int] = {}
        for received_ns, (error_ns, is_last_chunk_exact) in self._read_errors.items():
            start_index = bisect_left(timestamps_ns, received_ns)
            end_index = bisect_right(timestamps_ns, received_ns)
            inexact_indexes = range(start_index, end_index - int(is_last_chunk_exact))
            if 0 in inexact_indexes:
                response.first_token_error_ns = error_ns
            if len(timestamps_ns) - 1 in inexact_indexes:
                response.last_token_error_ns = error_ns
            if not response.is_batched:
                chunk_errors_ns |= dict.fromkeys(inexact_indexes, error_ns)
            elif 0 < start_index < end_index:
                _spread_timestamps(timestamps_ns, start_index, end_index, error_ns)
        response.chunk_errors_ns = chunk_errors_ns or None

    def _may_batch(self) -> bool:
        response = self._response
        return response.is_batched or bool(response.batch_selector and response.forced_token_count)

    def _choose_low_water_bytes(self, chunk_count: int, body_bytes: int) -> int:
        if not (self._chunk_count and self._may_batch()):
            return 1
        response = self._response
        timestamps_ns = response.chunk_timestamps_ns
        new_chunk_count = chunk_count - self._chunk_count
        elapsed_ns = timestamps_ns[-1] - timestamps_ns[self._chunk_count - 1]
        low_water_bytes = compute_low_water_bytes(
            forced_token_count=response.forced_token_count,
            chunk_count=chunk_count,
            bytes_per_chunk=(body_bytes - self._body_bytes) / new_chunk_count,
            chunk_interval_ns=elapsed_ns / new_chunk_count,
        )
        if response.batch_selector:
            # A response that is too short to batch is not sampled, so it keeps a weight of 1.
            response.is_batched = low_water_bytes > 1 and response.batch_selector(response)
            response.batch_selector = None
        return low_water_bytes if response.is_batched else 1


def _spread_timestamps(
    timestamps_ns: array[int], start_index: int, end_index: int, duration_ns: int
) -> None:
    """Space the chunks of one read evenly over the `duration_ns` before the last one's time."""
    count = end_index - start_index
    last_ns = timestamps_ns[start_index]
    if interval_ns := min(duration_ns, last_ns - timestamps_ns[start_index - 1]) // count:
        spread_ns = range(last_ns - (count - 1) * interval_ns, last_ns + 1, interval_ns)
        timestamps_ns[start_index:end_index] = array("q", spread_ns)
