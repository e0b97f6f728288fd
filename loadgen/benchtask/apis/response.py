"""The decoded content of a response, in the same form for every API."""

from typing import Any, Protocol

from benchtask.apis.token_times import count_decode_tokens
from benchtask.transport.response import HttpResponse

MAX_PLAUSIBLE_TOKEN_COUNT = 10**8


class TokenUsage(Protocol):
    """The token counts that a server reported. A count that it omitted is None."""

    def get_input_tokens(self) -> int | None: ...

    def get_output_tokens(self) -> int | None: ...

    def get_reasoning_tokens(self) -> int: ...

    def get_cached_tokens(self) -> int | None: ...


class Response(HttpResponse):
    """The output and token counts of a response, which a decoder fills in."""

    __slots__ = (
        "answer_ns",
        "choice_count",
        "early_token_count",
        "finish_reason",
        "input_count",
        "reasoning_chunks",
        "reasoning_tokens",
        "reconciled_token_count",
        "server_report",
        "starts_in_reasoning",
        "text_chunks",
        "tool_calls",
        "usage",
    )

    def __init__(self, keep_text: bool) -> None:
        super().__init__()
        self.text_chunks: list[str] | None = [] if keep_text else None
        self.reasoning_chunks: list[str] = []
        self.tool_calls: list[dict[str, Any]] = []
        """The complete tool calls of the first choice, in OpenAI's format. Needs `keep_text`."""
        self.choice_count = 1
        self.usage: TokenUsage | None = None
        self.server_report: dict[str, int] | None = None
        """The server's own measurements of this request, by ReportedValue."""
        self.finish_reason: str | None = None
        self.reconciled_token_count: int | None = None
        self.early_token_count = 1.0
        """The tokens generated up to the first chunk, including those in it."""
        self.answer_ns = 0
        """The arrival time of the first token that is not reasoning, or 0 if there was none."""
        self.reasoning_tokens: int | None = 0
        """The part of `output_tokens` that is reasoning, or None if it is unknown."""
        self.starts_in_reasoning = False
        """Whether the text is reasoning until a closing tag, although it has no opening tag."""
        self.input_count = 0
        """The number of texts of an embeddings or rerank request. It is 0 for other APIs."""

    def count_decode_tokens(self, output_tokens: int) -> float:
        """Return the TPOT divisor: each choice's tokens generated after the first arrival.

        It is 0 for a response with no TPOT or ITL. `output_tokens` is the response's total.
        """
        if not self.is_streamed:
            return 0
        return count_decode_tokens(
            self.chunk_timestamps_ns, output_tokens, self.early_token_count, self.choice_count
        )

    @property
    def output_tokens(self) -> int | None:
        """The server's count, raised to the number of output chunks. None if it sent no count."""
        if self.reconciled_token_count:
            return self.reconciled_token_count
        return validate_token_count(self.usage.get_output_tokens()) if self.usage else None

    @property
    def input_tokens(self) -> int | None:
        return validate_token_count(self.usage.get_input_tokens()) if self.usage else None

    @property
    def cached_tokens(self) -> int | None:
        count = self.usage.get_cached_tokens() if self.usage else None
        return None if count is None else min(max(count, 0), self.input_tokens or 0)


def validate_token_count(count: int | None) -> int | None:
    """Return `count` if it is positive and plausible, or else None."""
    return count if count and 0 < count < MAX_PLAUSIBLE_TOKEN_COUNT else None
