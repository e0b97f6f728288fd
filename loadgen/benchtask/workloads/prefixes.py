"""Prompt prefixes: markers that prevent cache hits, and generated text in a bounded cache."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from benchtask.workloads.distributions import create_rng
from benchtask.workloads.request_source import Prompt
from benchtask.workloads.text_generator import TextGenerator

MAX_CACHED_TOKENS = 12_000_000  # This is about 80 MB of text.
MAX_CACHED_PREFIXES = 10_000
_MARKER_DIGIT_COUNT = 8
_MARKER_TOKEN_ID_COUNT = 4


def add_marker(prompt: Prompt, cache_salt: str) -> Prompt:
    """Return `prompt` with a start that isolates it in any prefix cache, as `cache_salt` would."""
    text = _format_marker(cache_salt)
    if isinstance(prompt, str):
        return text + prompt
    if isinstance(prompt[0], int):
        # The value of a byte is a valid token ID in every vocabulary.
        return [*bytes.fromhex(cache_salt)[:_MARKER_TOKEN_ID_COUNT], *prompt]
    first_message, *other_messages = prompt
    content = first_message.get("content") or ""
    content = (
        text + content if isinstance(content, str) else [{"type": "text", "text": text}, *content]
    )
    return [first_message | {"content": content}, *other_messages]


def add_tool_marker(body: dict[str, Any], cache_salt: str) -> dict[str, Any]:
    """Return `body` with a marker in its first tool, since templates put tools before messages."""
    match body.get("tools"):
        case [{"function": dict(function)} as first_tool, *other_tools]:
            description = f"{_format_marker(cache_salt)}{function.get('description') or ''}"
            marked_tool = first_tool | {"function": function | {"description": description}}
            return body | {"tools": [marked_tool, *other_tools]}
    return body


def _format_marker(cache_salt: str) -> str:
    # With a fixed number of digits, every marker has the same token count.
    return f"[{int(cache_salt, 16) % 10**_MARKER_DIGIT_COUNT:0{_MARKER_DIGIT_COUNT}}] "


class Prefix(NamedTuple):
    """Identifies a prefix text without storing it."""

    seed_key: tuple[object, ...]
    token_count: int


class PrefixTextCache:
    """An LRU cache of prefix texts, each of which is limited to `max_prefix_tokens`."""

    def __init__(
        self,
        text_generator: TextGenerator,
        max_prefix_tokens: int,
        preloaded_prefixes: Iterable[Prefix],
    ) -> None:
        self._max_prefix_tokens = max_prefix_tokens

        def generate_text(prefix: Prefix) -> str:
            token_count = min(prefix.token_count, max_prefix_tokens)
            return text_generator.generate_text(create_rng(*prefix.seed_key), token_count)

        self._generate_text = generate_text
        capacity = min(MAX_CACHED_TOKENS // max(max_prefix_tokens, 1) + 1, MAX_CACHED_PREFIXES)
        self.get_text = functools.lru_cache(capacity)(generate_text)
        for prefix in itertools.islice(preloaded_prefixes, capacity):
            self.get_text(prefix)

    def truncate_prefixes(self, prefixes: list[Prefix], token_budget: float) -> Iterator[str]:
        """Yield the non-empty texts of `prefixes`, truncated at the end to fit `token_budget`."""
        for prefix in prefixes:
            token_count = min(prefix.token_count, self._max_prefix_tokens)
            if token_count and token_budget >= 1:
                if token_count > token_budget:
                    yield self._generate_text(Prefix(prefix.seed_key, int(token_budget)))
                else:
                    yield self.get_text(prefix)
                token_budget -= token_count
