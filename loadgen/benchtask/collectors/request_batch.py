"""Completed requests as columns of integers, so that their metrics are computed in bulk."""

from array import array
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from benchtask.apis.request_context import RequestContext
from benchtask.collectors.latency import (
    compute_e2e_ns,
    compute_tpot_ns,
    compute_ttft_ns,
    count_max_scaled_decode_tokens,
    count_scaled_decode_tokens,
    get_answer_error_ns,
)
from benchtask.metrics.histogram import Int64Array


@dataclass(frozen=True)
class RequestColumns:
    """Each array has one element for each request. An unknown or absent value is 0."""

    is_measured: Int64Array
    scheduled_ns: Int64Array
    sent_ns: Int64Array
    """The send time minus `queue_ns`, so that the latencies include the queue time."""
    completed_ns: Int64Array
    connect_ns: Int64Array
    queue_ns: Int64Array
    is_disconnected: Int64Array
    think_ns: Int64Array
    chunk_count: Int64Array
    """The count is 0 unless the request succeeded."""
    output_tokens: Int64Array
    scaled_decode_tokens: Int64Array
    is_streamed: Int64Array
    choice_count: Int64Array
    input_tokens: Int64Array
    requested_input_tokens: Int64Array
    min_input_tokens: Int64Array
    requested_output_tokens: Int64Array
    is_length_unverified: Int64Array
    """A schema ends the response, or it reached its limit with no usage to count the tokens by."""
    cached_tokens: Int64Array
    has_cached_count: Int64Array
    send_error_ns: Int64Array
    first_token_error_ns: Int64Array
    last_token_error_ns: Int64Array
    max_scaled_decode_tokens: Int64Array
    itl_weight: Int64Array
    """The weight is 0 if the response was batched."""
    has_kernel_timestamps: Int64Array
    answer_ns: Int64Array
    answer_error_ns: Int64Array
    reasoning_tokens: Int64Array
    is_reasoning_uncounted: Int64Array
    input_count: Int64Array

    @property
    def started_ns(self) -> Int64Array:
        """The send time or, for a request that was never written, the scheduled time."""
        return np.where(self.sent_ns > 0, self.sent_ns, self.scheduled_ns)

    @property
    def is_unanswered(self) -> NDArray[np.bool_]:
        """Whether the response ended during its reasoning."""
        return np.logical_and(self.reasoning_tokens > 0, self.answer_ns == 0)

    def select(self, mask: NDArray[np.bool_]) -> RequestColumns:
        return RequestColumns(**{name: column[mask] for name, column in vars(self).items()})


class ResponseTimings:
    """The chunk timestamps and latencies of the successful requests of a batch."""

    def __init__(
        self, responses: RequestColumns, token_times_ns: Int64Array, token_errors_ns: Int64Array
    ) -> None:
        """Both arrays have an element for each chunk of `responses`, in order."""
        self.token_times_ns = token_times_ns
        self.token_errors_ns = token_errors_ns
        last_chunk_indexes = np.cumsum(responses.chunk_count) - 1
        self.first_chunk_indexes = last_chunk_indexes + 1 - responses.chunk_count
        self.first_token_ns = token_times_ns[self.first_chunk_indexes]
        self.last_token_ns = token_times_ns[last_chunk_indexes]
        token_errors_ns[self.first_chunk_indexes] = responses.first_token_error_ns
        token_errors_ns[last_chunk_indexes] = responses.last_token_error_ns
        self.ttft_ns = compute_ttft_ns(responses.sent_ns, self.first_token_ns)
        self.e2e_ns = compute_e2e_ns(responses.sent_ns, self.last_token_ns)
        divisors = responses.scaled_decode_tokens
        tpot_ns = compute_tpot_ns(self.last_token_ns - self.first_token_ns, np.maximum(divisors, 1))
        self.tpot_ns = np.where(divisors > 0, tpot_ns, 0)
        """The value is 0 for a response that has no TPOT."""


class RequestBatch:
    """Buffers completed requests as rows of integers."""

    def __init__(self) -> None:
        self._values = array("q")
        self._token_times_ns = array("q")
        self._inexact_indexes = array("q")
        self._inexact_errors_ns = array("q")

    def __len__(self) -> int:
        """Return the number of stored integers, which determines the cost of aggregating them."""
        return len(self._values) + len(self._token_times_ns)

    def append(self, context: RequestContext, output_tokens: int) -> None:
        """Add a completed request. `output_tokens` is 0 for a failed request."""
        response = context.response
        request = context.request
        chunk_count = scaled_decode_tokens = max_scaled_decode_tokens = 0
        answer_error_ns = 0
        if not (response.error_cause or context.is_disconnected):
            answer_error_ns = get_answer_error_ns(response)
            if errors_ns := response.chunk_errors_ns:
                offset = len(self._token_times_ns)
                self._inexact_indexes.extend([offset + index for index in errors_ns])
                self._inexact_errors_ns.extend(errors_ns.values())
            self._token_times_ns += response.chunk_timestamps_ns
            chunk_count = len(response.chunk_timestamps_ns)
            scaled_decode_tokens = count_scaled_decode_tokens(response, output_tokens)
            max_scaled_decode_tokens = count_max_scaled_decode_tokens(
                response, output_tokens, scaled_decode_tokens
            )
        cached_tokens = response.cached_tokens
        # The values are in the order of the fields of RequestColumns.
        self._values.fromlist(
            [
                context.is_measured,
                context.scheduled_ns,
                context.latency_start_ns,
                context.completed_ns,
                context.connect_duration_ns,
                context.queue_duration_ns,
                context.is_disconnected,
                int(request.think_seconds * 1e9),
                chunk_count,
                output_tokens,
                scaled_decode_tokens,
                bool(response.is_streamed),
                response.choice_count,
                response.input_tokens or 0,
                request.input_tokens or 0,
                request.input_tokens or request.min_input_tokens or 0,
                request.output_tokens or 0,
                context.constraint is not None
                or (response.usage is None and response.finish_reason == "length"),
                cached_tokens or 0,
                cached_tokens is not None,
                response.send_error_ns,
                response.first_token_error_ns,
                response.last_token_error_ns,
                max_scaled_decode_tokens,
                0 if response.is_batched else response.itl_weight,
                response.has_kernel_timestamps,
                response.answer_ns,
                answer_error_ns,
                response.reasoning_tokens or 0,
                response.reasoning_tokens is None,
                response.input_count,
            ]
        )

    def to_arrays(self) -> tuple[RequestColumns, Int64Array, Int64Array]:
        """Return the columns, and the time and the error of each chunk of a successful request."""
        table = np.frombuffer(self._values, np.int64).reshape(-1, len(fields(RequestColumns)))
        token_times_ns = np.frombuffer(self._token_times_ns, np.int64)
        token_errors_ns = np.zeros_like(token_times_ns)
        token_errors_ns[np.frombuffer(self._inexact_indexes, np.int64)] = self._inexact_errors_ns
        return RequestColumns(*table.T), token_times_ns, token_errors_ns
