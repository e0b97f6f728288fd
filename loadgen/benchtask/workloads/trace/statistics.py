"""Computes the totals, rates, lengths and ideal cache hits of a trace."""

import heapq
import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from benchtask.workloads.images.parts import ContentPart, iter_media_parts
from benchtask.workloads.trace.prefix_tree import PrefixTree
from benchtask.workloads.trace.rows import TraceSession


class LengthSummary(NamedTuple):
    """The token counts of the requests for which a length is known."""

    request_count: int
    total: int
    p50: int
    p99: int
    max: int


@dataclass(frozen=True, kw_only=True)
class TraceStatistics:
    request_count: int
    session_count: int
    """The number of recorded sessions. Requests that belong to none are not counted."""
    duration_seconds: float
    """From the first request's start to the last request's start."""
    peak_requests_per_second: int
    """The most requests that start within one second."""
    input_tokens: LengthSummary | None
    output_tokens: LengthSummary | None
    ideal_cached_tokens: int | None
    """None if a prompt is literal, because the prefixes that it shares are not recorded."""
    literal_request_count: int
    has_chat_messages: bool
    """Whether a literal prompt is a list of messages."""
    media_parts: list[ContentPart]
    """The first part of each media type in the literal prompts."""
    has_dependencies: bool
    """Whether a request waits for another's response."""

    @property
    def requests_per_second(self) -> float | None:
        return self.request_count / self.duration_seconds if self.duration_seconds else None

    @property
    def ideal_cached_percent(self) -> float | None:
        if self.ideal_cached_tokens is None or self.input_tokens is None:
            return None
        return 100 * self.ideal_cached_tokens / self.input_tokens.total


class StatisticsBuilder:
    """Takes sessions in start order. Its arrays have an item for each request, 0 if unknown."""

    def __init__(self, block_tokens: int | None) -> None:
        self.input_tokens = array("q")
        self.output_tokens = array("q")
        self.ideal_cached_tokens = array("q")
        """Complete only after `build_statistics`."""
        self._start_seconds = array("d")
        self._block_tokens = block_tokens or 0
        self._session_count = 0
        self._literal_request_count = 0
        self._has_chat_messages = False
        self._first_media_parts: dict[str, ContentPart] = {}
        self._has_dependencies = False
        self._shared_tree = PrefixTree()
        # Sessions overlap, so this heap restores the order in which prompts enter the cache.
        self._pending_prompts: list[tuple[float, int, Sequence[int]]] = []

    def add_session(self, session: TraceSession) -> None:
        if session.id is not None:
            self._session_count += 1
        self._cache_pending_prompts(until_seconds=session.start_seconds)
        local_tree = PrefixTree() if session.has_local_block_ids else None
        for index, request in enumerate(session.requests, len(self.input_tokens)):
            self._start_seconds.append(request.start_seconds)
            self.input_tokens.append(request.input_tokens or 0)
            self.output_tokens.append(request.output_tokens or 0)
            self.ideal_cached_tokens.append(0)
            self._has_dependencies |= bool(request.dependencies)
            if request.prompt is not None:
                self._literal_request_count += 1
                self._has_chat_messages |= isinstance(request.prompt, list)
                for part in iter_media_parts(request.prompt):
                    self._first_media_parts.setdefault(part["type"], part)
            elif request.extends_history:
                previous_request = session.requests[request.dependencies[0]]
                self.ideal_cached_tokens[index] = previous_request.input_tokens or 0
            elif local_tree:
                self._cache_prompt(local_tree, index, request.block_ids)
            elif request is session.requests[0]:  # No earlier prompt is pending.
                self._cache_prompt(self._shared_tree, index, request.block_ids)
            elif request.block_ids:
                pending_prompt = (request.start_seconds, index, array("q", request.block_ids))
                heapq.heappush(self._pending_prompts, pending_prompt)

    def build_statistics(self) -> TraceStatistics:
        self._cache_pending_prompts(until_seconds=math.inf)
        starts = np.sort(self._start_seconds)
        counts_within_second = np.searchsorted(starts, starts + 1) - np.arange(len(starts))
        has_literals = self._literal_request_count > 0
        return TraceStatistics(
            request_count=len(starts),
            session_count=self._session_count,
            duration_seconds=float(starts[-1] - starts[0]),
            peak_requests_per_second=int(counts_within_second.max()),
            input_tokens=_summarize_lengths(self.input_tokens),
            output_tokens=_summarize_lengths(self.output_tokens),
            ideal_cached_tokens=None if has_literals else sum(self.ideal_cached_tokens),
            literal_request_count=self._literal_request_count,
            has_chat_messages=self._has_chat_messages,
            media_parts=list(self._first_media_parts.values()),
            has_dependencies=self._has_dependencies,
        )

    def _cache_pending_prompts(self, until_seconds: float) -> None:
        while self._pending_prompts and self._pending_prompts[0][0] <= until_seconds:
            _, index, block_ids = heapq.heappop(self._pending_prompts)
            self._cache_prompt(self._shared_tree, index, block_ids)

    def _cache_prompt(self, tree: PrefixTree, index: int, block_ids: Sequence[int]) -> None:
        matched_tokens = tree.insert_blocks(block_ids) * self._block_tokens
        self.ideal_cached_tokens[index] = min(matched_tokens, self.input_tokens[index])


def _summarize_lengths(token_counts: array[int]) -> LengthSummary | None:
    lengths = np.asarray(token_counts)
    lengths = lengths[lengths > 0]
    if not lengths.size:
        return None
    p50, p99 = np.percentile(lengths, [50, 99], method="inverted_cdf")
    return LengthSummary(
        request_count=lengths.size,
        total=int(lengths.sum()),
        p50=int(p50),
        p99=int(p99),
        max=int(lengths.max()),
    )
