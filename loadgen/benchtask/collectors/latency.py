"""The definitions of TTFT, TPOT and E2E, for one request or for an array of requests."""

from bisect import bisect_left, bisect_right

from benchtask.apis.response import Response
from benchtask.apis.token_times import MIN_TPOT_NS
from benchtask.metrics.histogram import Int64Array

DECODE_TOKEN_SCALE = 1000  # With several choices, the TPOT divisor is fractional.


def compute_ttft_ns[T: (int, Int64Array)](sent_ns: T, first_token_ns: T) -> T:
    return first_token_ns - sent_ns


def compute_e2e_ns[T: (int, Int64Array)](sent_ns: T, last_token_ns: T) -> T:
    return last_token_ns - sent_ns


def compute_tpot_ns[T: (int, Int64Array)](decode_ns: T, scaled_decode_tokens: T) -> T:
    """Return the time per output token. `scaled_decode_tokens` must be positive."""
    return decode_ns * DECODE_TOKEN_SCALE // scaled_decode_tokens


def get_answer_error_ns(response: Response) -> int:
    """Return how long before `response.answer_ns` the answer may have started."""
    delay_ns = response.answer_ns - response.chunk_timestamps_ns[0]
    if delay_ns <= 0:
        return response.first_token_error_ns
    if response.is_batched:
        return response.first_token_error_ns + delay_ns
    index = bisect_left(response.chunk_timestamps_ns, response.answer_ns)
    return (response.chunk_errors_ns or {}).get(index, 0)


def count_scaled_decode_tokens(response: Response, output_tokens: int) -> int:
    """Return the TPOT divisor times DECODE_TOKEN_SCALE, or 0 if `response` has no TPOT."""
    return round(response.count_decode_tokens(output_tokens) * DECODE_TOKEN_SCALE)


def count_max_scaled_decode_tokens(response: Response, output_tokens: int, divisor: int) -> int:
    """Return the highest true value of `divisor`, the result of `count_scaled_decode_tokens`.

    The divisor excludes the chunks of the first read. If that read was late, they may have
    arrived after the first token.
    """
    if response.first_token_error_ns < MIN_TPOT_NS:
        return divisor
    timestamps_ns = response.chunk_timestamps_ns
    merged_count = bisect_right(timestamps_ns, timestamps_ns[0] + MIN_TPOT_NS) - 1
    tokens_per_choice = output_tokens / response.choice_count
    merged_tokens = tokens_per_choice * merged_count / len(timestamps_ns)
    return divisor + round(merged_tokens * DECODE_TOKEN_SCALE)
