"""The fields of an OpenAI-compatible response that are decoded. All others are skipped."""

from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct

MAX_CHOICE_COUNT = 2**16


class Delta(Struct, gc=False):
    role: str | None = None
    content: str | list[Any] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_text: Any = None
    reasoning_details: Any = None
    thinking: Any = None
    thinking_blocks: Any = None
    refusal: str | None = None
    tool_calls: list[Any] | None = None
    function_call: Any = None


class Choice(Struct, gc=False):
    index: Annotated[int, Meta(ge=0, lt=MAX_CHOICE_COUNT)] | None = None
    text: str | None = None
    delta: Delta | None = None
    message: Delta | None = None
    finish_reason: str | None = None
    stop_reason: Any = UNSET
    reasoning: Any = None
    reasoning_content: Any = None


class PromptDetails(Struct, gc=False):
    cached_tokens: int | None = None


class CompletionDetails(Struct, gc=False):
    reasoning_tokens: int | None = None


class Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: PromptDetails | None = None
    input_tokens_details: PromptDetails | None = None
    completion_tokens_details: CompletionDetails | None = None
    reasoning_tokens: int | None = None
    cached_tokens: int | None = None
    num_cached_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None
    cache_read_input_tokens: int | None = None

    def get_input_tokens(self) -> int | None:
        return self.prompt_tokens

    def get_output_tokens(self) -> int | None:
        return self.completion_tokens

    def get_reasoning_tokens(self) -> int:
        details = self.completion_tokens_details
        return (details and details.reasoning_tokens) or self.reasoning_tokens or 0

    def get_cached_tokens(self) -> int | None:
        """Return the largest count, since a gateway may add a 0 under another name."""
        details = (self.prompt_tokens_details, self.input_tokens_details)
        counts = (
            *(detail.cached_tokens for detail in details if detail),
            self.cached_tokens,
            self.num_cached_tokens,
            self.prompt_cache_hit_tokens,
            self.cache_read_input_tokens,
        )
        return max((count for count in counts if count is not None), default=None)


class Timings(Struct, gc=False):
    cache_n: int | None = None
    """The number of cached prompt tokens, as llama.cpp reports it."""
    prompt_ms: Any = None
    predicted_ms: Any = None
    draft_n: Any = None
    draft_n_accepted: Any = None


class Event(Struct, gc=False):
    choices: list[Choice] | None = None
    usage: Usage | None = None
    timings: Timings | None = None
    metrics: Any = None
    error: Any = None
    message: Any = None
    """Older vLLM versions report an error's message in this field."""
