"""Reconciles a stream's chunks with the server's token counts. docs/tokens.md has the rules.

All functions are pure. Times are nanoseconds.
"""

from array import array
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

SAME_ARRIVAL_NS = 1_000_000
"""A response that spans less than this is treated as a single arrival."""
MIN_TPOT_NS = 100_000
"""No model decodes faster than this, so a smaller TPOT measures the flush of a buffer."""
MIN_COALESCED_TPOT_NS = 1_000_000
"""The same bound for a response whose chunks were coalesced."""
MIN_DISTINCT_READ_FRACTION = 0.5
"""With fewer reads for each chunk than this, the chunks count as coalesced."""


@dataclass(frozen=True, slots=True, kw_only=True)
class RunningCount:
    """The cumulative token count in the usage of one chunk."""

    chunk_index: int
    token_count: int


@dataclass(slots=True)
class StreamEvidence:
    """What a stream shows about its tokens, other than the arrival time of each chunk."""

    empty_indexes: list[int] = field(default_factory=list)
    """The indexes of the chunks that have no output, and may or may not be tokens."""
    role_time_ns: int | None = None
    finish_time_ns: int | None = None
    finish_may_contain_eos: bool = False
    """The finish event has the reason `stop`, and is not among the chunks."""
    is_vllm_format: bool = False
    """vLLM sends a chunk only for engine output, and the role chunk with the first one."""
    starts_with_tool_call: bool = False
    first_output_word_count: int = 0
    has_reasoning_chunks: bool = False
    first_running_count: RunningCount | None = None
    """The first chunk whose usage counts a token."""
    last_running_count: int = 0
    """The count in the usage of the last chunk that had one."""

    def record_running_count(self, chunk_index: int, count: int, is_final: bool) -> None:
        """Record the usage on a chunk. A final count is no evidence about the earlier chunks."""
        self.last_running_count = count
        if self.first_running_count is None and not is_final:
            self.first_running_count = RunningCount(chunk_index=chunk_index, token_count=count)


@dataclass(frozen=True, slots=True, kw_only=True)
class TokenTimes:
    timestamps_ns: array[int]
    token_count: int | None
    """None if the server sent no count."""
    early_token_count: float
    """The tokens generated up to the first chunk, including those in it."""


def reconcile_chunks(
    timestamps_ns: array[int],
    evidence: StreamEvidence,
    reported_count: int | None,
    reasoning_count: int,
) -> TokenTimes:
    """Return the arrival times of the chunks that are tokens, given the usage's counts."""
    empty_indexes = evidence.empty_indexes
    leading_count = sum(index == rank for rank, index in enumerate(empty_indexes))
    if reported_count is None:
        return TokenTimes(
            timestamps_ns=timestamps_ns[leading_count:],
            token_count=None,
            early_token_count=evidence.first_output_word_count,
        )

    output_chunk_count = len(timestamps_ns) - len(empty_indexes)
    token_count = max(reported_count, output_chunk_count)
    # These tokens are in the usage, and are not yet attributed to a chunk.
    unaccounted_count = token_count - output_chunk_count
    hidden_count = (
        0 if evidence.has_reasoning_chunks else min(max(reasoning_count, 0), unaccounted_count)
    )
    unaccounted_count -= hidden_count
    later_indexes = empty_indexes[leading_count:]
    covered_count = min(len(later_indexes), unaccounted_count)
    unaccounted_count -= covered_count

    start_index = _find_first_token(
        evidence, leading_count, unaccounted_count, output_chunk_count > 0
    )
    unaccounted_count = max(unaccounted_count - (leading_count - start_index), 0)
    token_timestamps_ns = timestamps_ns[start_index:]
    uncovered_indexes = set(later_indexes[: len(later_indexes) - covered_count])
    if uncovered_indexes:
        kept_indexes = (
            index
            for index in range(start_index, len(timestamps_ns))
            if index not in uncovered_indexes
        )
        token_timestamps_ns = array("q", (timestamps_ns[index] for index in kept_indexes))

    has_unstreamed_tokens = unaccounted_count > 0 and evidence.last_running_count < token_count
    finish_time_ns = evidence.finish_time_ns
    if finish_time_ns is not None and (
        not token_timestamps_ns
        or (has_unstreamed_tokens and finish_time_ns - token_timestamps_ns[-1] >= SAME_ARRIVAL_NS)
    ):
        token_timestamps_ns.append(finish_time_ns)

    first_usage = evidence.first_running_count
    if first_usage and first_usage.chunk_index == start_index:
        return TokenTimes(
            timestamps_ns=token_timestamps_ns,
            token_count=token_count,
            early_token_count=first_usage.token_count,
        )
    bundled_count = evidence.first_output_word_count - 1 if start_index == leading_count else 0
    buffered_count = (
        _estimate_buffered_tokens(token_timestamps_ns, evidence, token_count) - hidden_count
    )
    # Leading empty chunks that were dropped may still have been tokens.
    extra_count = min(max(start_index + bundled_count, buffered_count, 0), unaccounted_count)
    return TokenTimes(
        timestamps_ns=token_timestamps_ns,
        token_count=token_count,
        early_token_count=1 + hidden_count + extra_count,
    )


def _find_first_token(
    evidence: StreamEvidence, leading_count: int, unaccounted_count: int, has_output: bool
) -> int:
    """Return the index of the first token, in a stream that starts with empty chunks.

    A keep-alive counted as a token would understate TTFT, so ambiguous chunks are excluded.
    """
    if evidence.first_running_count and evidence.first_running_count.chunk_index <= leading_count:
        return evidence.first_running_count.chunk_index
    available_count = (
        unaccounted_count - 1 if evidence.finish_may_contain_eos else unaccounted_count
    )
    if evidence.is_vllm_format or not has_output:
        is_covered = available_count >= leading_count
    else:
        is_covered = available_count == leading_count
    return 0 if is_covered else leading_count


def _estimate_buffered_tokens(
    timestamps_ns: Sequence[int], evidence: StreamEvidence, token_count: int
) -> float:
    """Return how many tokens the server buffered between the role chunk and the first output."""
    if not (evidence.is_vllm_format or evidence.starts_with_tool_call):
        return 0
    role_time_ns = evidence.role_time_ns
    if role_time_ns is None or not timestamps_ns:
        return 0
    buffering_ns = timestamps_ns[0] - role_time_ns
    if buffering_ns < SAME_ARRIVAL_NS:
        return 0
    return (token_count - 1) * buffering_ns / (timestamps_ns[-1] - role_time_ns)


def count_decode_tokens(
    timestamps_ns: Sequence[int], token_count: int, early_token_count: float, choice_count: int
) -> float:
    """Return each choice's tokens generated after the first arrival, or 0 if there is no TPOT."""
    span_ns = timestamps_ns[-1] - timestamps_ns[0] if timestamps_ns else 0
    if span_ns < SAME_ARRIVAL_NS:
        return 0
    first_arrival_chunk_count = bisect_right(timestamps_ns, timestamps_ns[0] + MIN_TPOT_NS)
    early_count = max(early_token_count, 1) + first_arrival_chunk_count - 1
    # A later chunk has at least one token, regardless of the estimate of the early ones.
    later_count = max(token_count - early_count, len(timestamps_ns) - first_arrival_chunk_count)
    decode_count = min(later_count, token_count - choice_count) / choice_count
    if decode_count < 1:
        return 0
    tpot_ns = span_ns / decode_count
    if tpot_ns < MIN_TPOT_NS:
        return 0
    if (
        tpot_ns < MIN_COALESCED_TPOT_NS
        and len(set(timestamps_ns)) < len(timestamps_ns) * MIN_DISTINCT_READ_FRACTION
    ):
        return 0
    return decode_count
