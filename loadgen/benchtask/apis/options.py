"""The options with which an API adapter builds requests for a server."""

from dataclasses import dataclass, field, replace
from typing import Any

from benchtask.apis.token_budget import DEFAULT_TOKENS_PER_BYTE
from benchtask.spec.target import ApiType


@dataclass(frozen=True)
class ApiOptions:
    """The request options for one server, as the task sets and the preflight detects them."""

    model: str
    api: ApiType
    stream: bool = True
    ignore_eos: bool = True
    extra_body: dict[str, Any] = field(default_factory=dict)
    session_header: str | None = None
    length_field: str = "max_tokens"
    supports_cache_salt: bool = True
    supports_stream_options: bool = True
    reports_usage: bool = True
    starts_in_reasoning: bool = False
    """Whether the chat template opens a `<think>` block that the server does not parse."""
    context_limit: int | None = None
    has_engine_limit: bool = False
    """Whether `context_limit` comes from the engine, and not from a gateway's catalog."""
    probe_output_tokens: int = 1
    """The smallest output length that the server accepted."""
    tokens_per_byte: float = DEFAULT_TOKENS_PER_BYTE
    """The ratio of tokens to bytes in a dataset's prompts."""
    model_aliases: dict[str, str] = field(default_factory=dict)
    """The names to send for those models that the server lists under another name."""

    def allow_short_outputs(self) -> ApiOptions:
        """Return a copy without `min_tokens`, which a server rejects above the output length."""
        extra_body = {key: value for key, value in self.extra_body.items() if key != "min_tokens"}
        return replace(self, extra_body=extra_body)
