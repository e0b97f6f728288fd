"""The state of one request, independent of its API."""

from dataclasses import dataclass
from enum import StrEnum

from benchtask.simulator.text import TokenSequence


class FinishReason(StrEnum):
    STOP = "stop"
    LENGTH = "length"


@dataclass(kw_only=True, eq=False)
class Generation:
    """A validated prompt and its precomputed output."""

    arrival_time: float
    prompt_tokens: TokenSequence
    cache_salt: str | None
    output_words: list[str]
    finish_reason: FinishReason
    reasoning_token_count: int = 0
    """The number of words at the start of `output_words` that are reasoning."""
    cached_token_count: int = 0
    """The scheduler sets this during the prefill."""
    tool_name: str | None = None
    """If it is set, the answer is the arguments of a call of this tool."""
    has_output: bool = False
    """Whether the first token has been generated."""

    def swap_output(self, other: Generation) -> None:
        for name in ("output_words", "finish_reason", "reasoning_token_count"):
            own_value = getattr(self, name)
            setattr(self, name, getattr(other, name))
            setattr(other, name, own_value)

    def is_reasoning(self, token_index: int) -> bool:
        return token_index < self.reasoning_token_count

    def get_text(self, *, is_reasoning: bool) -> str:
        """Return the reasoning or the answer."""
        count = self.reasoning_token_count
        words = self.output_words[:count] if is_reasoning else self.output_words[count:]
        return "".join(f" {word}" for word in words)
