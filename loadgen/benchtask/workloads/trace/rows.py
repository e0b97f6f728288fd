"""The format-independent requests and sessions of a trace."""

from typing import Any

import msgspec

from benchtask.workloads.request_source import Message


class TraceRequest(msgspec.Struct, array_like=True, kw_only=True, gc=False):
    """One recorded request. It has `input_tokens`, a literal `prompt`, or both."""

    start_seconds: float = 0.0
    """The recorded send time, from the first request of the selected window."""
    input_tokens: int | None = None
    """The length of the whole prompt, history included. It may be unknown for a literal prompt."""
    output_tokens: int | None = None
    """The response's length, at least 1. If it is None, the model decides when to stop."""
    block_ids: list[int] = []
    """A signed 64-bit id for each `block_tokens` tokens of the prompt after `history_tokens`.

    Two prompts share a prefix as far as their lists agree. The last id may stand for a partial
    block, which is a prefix of the full block. Tokens after the last id are shared with nothing.
    """
    prompt: str | list[Message] | None = None
    """Literal text or chat messages. If it is None, the prompt must be generated."""
    extra_body: dict[str, Any] | None = None
    """Recorded body fields, such as `tools`."""
    dependencies: list[int] = []
    """The indexes in the session of the requests whose responses this one waits for.

    All are below the request's own index. A request with none is due at `start_seconds`.
    """
    think_seconds: float | None = None
    """The delay between the last response of `dependencies` and this request.

    If it is None, the request is due at `start_seconds` or at that response, whichever is later.
    """
    extends_history: bool = False
    """Whether the prompt starts with the prompt and the real response of the only dependency."""
    history_tokens: int = 0
    """With `extends_history`, the part of `input_tokens` that is history."""
    duration_seconds: float | None = None
    """The recorded time from the request to the end of its response."""
    ideal_cached_tokens: int = 0
    """The prompt tokens that hit an unbounded cache of the trace's earlier prompts."""
    file_index: int = 0
    line_number: int = 0

    @property
    def context_tokens(self) -> int:
        """A lower bound on the context that the request needs."""
        return (self.input_tokens or 0) + (self.output_tokens or 0)


class TraceSession(msgspec.Struct, array_like=True, kw_only=True, gc=False):
    """Requests that depend on each other. An independent request is a session of one.

    `dependencies` form an acyclic graph. A conversation is a chain. A sub-agent is a chain that
    forks from a turn of its parent, and the parent's turn that depends on its end is the join.
    """

    requests: list[TraceRequest]
    """In order of `start_seconds`."""
    id: str | None = None
    """The recorded session id, or None for a request that belongs to no recorded session."""
    has_local_block_ids: bool = False
    """Whether equal block ids mean equal text only within this session."""
    index: int = 0
    """The index in the trace, in start order."""
    first_request_index: int = 0
    """The number of requests in the sessions with a lower index."""

    @property
    def start_seconds(self) -> float:
        return self.requests[0].start_seconds


def select_requests(requests: list[TraceRequest], indexes: list[int]) -> list[TraceRequest]:
    """Return the requests of a session at the ascending `indexes`, with valid `dependencies`.

    A dependency on an omitted request is replaced by that request's own dependencies. A request
    that extends the history of an omitted request is omitted too.
    """
    remaining_indexes = set(indexes)
    replacements: list[list[int]] = []
    selected_requests: list[TraceRequest] = []
    for index, request in enumerate(requests):
        if request.extends_history and request.dependencies[0] not in remaining_indexes:
            remaining_indexes.discard(index)
        dependencies = sorted({new for old in request.dependencies for new in replacements[old]})
        if index in remaining_indexes:
            replacements.append([len(selected_requests)])
            selected_requests.append(msgspec.structs.replace(request, dependencies=dependencies))
        else:
            replacements.append(dependencies)
    return selected_requests
