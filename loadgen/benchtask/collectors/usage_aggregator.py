"""Aggregates the token counts of successful requests."""

from dataclasses import dataclass

import numpy as np
from tokenizers import CompiledTokenizer

from benchtask.apis.request_context import RequestContext
from benchtask.apis.response import Response
from benchtask.collectors.request_batch import RequestColumns
from benchtask.workloads.tokenizer import count_tokens

CACHE_BLOCK_TOKENS = 16


@dataclass(kw_only=True, slots=True)
class UsageTotals:
    """Sums over measured, successful requests. The step metrics document each of them."""

    response_count: int = 0
    chunk_count: int = 0
    estimated_usage_count: int = 0
    output_tokens: int = 0
    output_tokens_squared_sum: int = 0
    output_token_error_sum: int = 0
    forced_output_tokens: int = 0
    missing_output_tokens: int = 0
    single_token_count: int = 0
    reasoning_tokens: int = 0
    uncounted_reasoning_count: int = 0
    unanswered_count: int = 0
    input_count: int = 0
    input_tokens: int = 0
    counted_input_count: int = 0
    input_token_error_sum: int = 0
    expected_input_tokens: int = 0
    missing_input_tokens: int = 0
    cached_tokens: int = 0
    cached_content_tokens: int = 0
    cache_reported_tokens: int = 0


class UsageAggregator:
    def __init__(
        self, tokenizer: CompiledTokenizer | None, forces_output_length: bool, template_tokens: int
    ) -> None:
        self.totals = UsageTotals()
        self._tokenizer = tokenizer
        self._forces_output_length = forces_output_length
        self._template_tokens = template_tokens

    def add_estimated_usage(self, context: RequestContext) -> int:
        """Count a response for which the server sent no usage, and return its output tokens."""
        request = context.request
        if context.is_measured:
            self.totals.estimated_usage_count += 1
            prompt = request.prompt
            if self._tokenizer and isinstance(prompt, str) and not context.response.input_tokens:
                input_tokens = request.input_tokens or count_tokens(self._tokenizer, prompt)
                self.totals.input_tokens += input_tokens
                self.totals.counted_input_count += 1
        return self._estimate_output_tokens(context.response)

    def add_estimated_input(self, context: RequestContext) -> None:
        """Count the requested length of an embeddings or rerank request that has no usage."""
        input_tokens = context.request.input_tokens
        if context.is_measured and input_tokens and not context.response.input_tokens:
            self.totals.estimated_usage_count += 1
            self.totals.input_tokens += input_tokens
            self.totals.counted_input_count += 1

    def _estimate_output_tokens(self, response: Response) -> int:
        text = "".join(response.reasoning_chunks + (response.text_chunks or []))
        token_count = count_tokens(self._tokenizer, text) if self._tokenizer else 0
        if not token_count and not response.is_streamed:
            token_count = len(text.split())
        # Every chunk holds at least one token.
        return max(token_count, len(response.chunk_timestamps_ns))

    def add_responses(self, responses: RequestColumns) -> None:
        """Add a batch's measured, successful responses."""
        self.totals.response_count += len(responses.chunk_count)
        self.totals.chunk_count += int(responses.chunk_count.sum())
        self._add_output_tokens(responses)
        self._add_reasoning(responses)
        self._add_input_tokens(responses)
        self._add_cached_tokens(responses)

    def _add_output_tokens(self, responses: RequestColumns) -> None:
        totals = self.totals
        actual_tokens = responses.output_tokens
        requested_tokens = responses.requested_output_tokens
        is_forced = self._forces_output_length & (responses.is_length_unverified == 0)
        forced_tokens = np.where(is_forced, requested_tokens, 0)
        totals.output_tokens += int(actual_tokens.sum())
        totals.output_tokens_squared_sum += int((actual_tokens * actual_tokens).sum())
        totals.output_token_error_sum += int(
            (actual_tokens - requested_tokens)[requested_tokens > 0].sum()
        )
        totals.forced_output_tokens += int(forced_tokens.sum())
        totals.missing_output_tokens += int(np.maximum(forced_tokens - actual_tokens, 0).sum())
        totals.single_token_count += int((actual_tokens <= responses.choice_count).sum())

    def _add_reasoning(self, responses: RequestColumns) -> None:
        totals = self.totals
        totals.reasoning_tokens += int(responses.reasoning_tokens.sum())
        totals.uncounted_reasoning_count += int(responses.is_reasoning_uncounted.sum())
        totals.unanswered_count += int(responses.is_unanswered.sum())

    def _add_input_tokens(self, responses: RequestColumns) -> None:
        totals = self.totals
        actual_tokens = responses.input_tokens
        requested_tokens = responses.requested_input_tokens
        is_reported = actual_tokens > 0
        expected_tokens = np.where(is_reported, responses.min_input_tokens, 0)
        token_errors = (actual_tokens - requested_tokens)[is_reported & (requested_tokens > 0)]
        totals.input_count += int(responses.input_count.sum())
        totals.input_tokens += int(actual_tokens.sum())
        totals.counted_input_count += int(is_reported.sum())
        totals.input_token_error_sum += int(token_errors.sum())
        totals.expected_input_tokens += int(expected_tokens.sum())
        totals.missing_input_tokens += int(np.maximum(expected_tokens - actual_tokens, 0).sum())

    def _add_cached_tokens(self, responses: RequestColumns) -> None:
        totals = self.totals
        content_tokens = responses.cached_tokens - self._template_tokens - CACHE_BLOCK_TOKENS
        reported_tokens = responses.input_tokens[responses.has_cached_count > 0]
        totals.cached_tokens += int(responses.cached_tokens.sum())
        totals.cached_content_tokens += int(np.maximum(content_tokens, 0).sum())
        totals.cache_reported_tokens += int(reported_tokens.sum())
