"""Estimates how many output tokens fit in the context after a prompt."""

from typing import Any

import msgspec

DEFAULT_MAX_TOKENS = 4096
"""The output limit for a server that reports no context limit."""
SPECIAL_TOKEN_COUNT = 8
DEFAULT_TOKENS_PER_BYTE = 1 / 3
MIN_OUTPUT_FRACTION = 1 / 4
"""A bound on the prompt is too loose if it leaves less of the context than this for the output."""
ESTIMATED_BUDGET_FRACTION = 3 / 4
"""The fraction of the estimated budget that is requested. The rest covers estimation error."""
MIN_ESTIMATED_BUDGET = 16


def get_prompt_size(prompt: Any) -> int:
    """Return an upper bound on the tokens of a prompt: its bytes, or its number of token ids."""
    if isinstance(prompt, str):
        return len(prompt.encode())
    return len(prompt) if is_token_ids(prompt) else len(msgspec.json.encode(prompt))


def is_token_ids(prompt: Any) -> bool:
    return isinstance(prompt, list) and bool(prompt) and isinstance(prompt[0], int)


def get_guaranteed_budget(prompt_size: int, context_limit: int) -> int | None:
    """Return the remaining context if each byte is a token, or None if it is too small to use."""
    token_budget = context_limit - prompt_size - SPECIAL_TOKEN_COUNT
    return token_budget if token_budget >= context_limit * MIN_OUTPUT_FRACTION else None


def choose_max_tokens(prompt: Any, context_limit: int | None, tokens_per_byte: float) -> int:
    """Return a max_tokens value that lets a completion reach its end-of-sequence token.

    Current vLLM clamps the value to the context. SGLang and older vLLM reject a request whose
    prompt and max_tokens exceed the context.
    """
    if context_limit is None:
        return DEFAULT_MAX_TOKENS
    prompt_size = get_prompt_size(prompt)
    if guaranteed_budget := get_guaranteed_budget(prompt_size, context_limit):
        return guaranteed_budget
    if is_token_ids(prompt):
        return max(context_limit - prompt_size, 1)
    remaining_tokens = context_limit - prompt_size * tokens_per_byte - SPECIAL_TOKEN_COUNT
    token_budget = int(remaining_tokens * ESTIMATED_BUDGET_FRACTION)
    # A wrong estimate must not truncate responses to a few tokens, so the server sets the limit.
    return token_budget if token_budget >= MIN_ESTIMATED_BUDGET else context_limit
