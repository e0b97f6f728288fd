"""The interface through which an executor takes requests from a workload."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Final, NamedTuple, Protocol

type Message = dict[str, Any]
type Prompt = str | list[Message] | list[int]
"""Text, chat messages or token ids. The chat API sends text as one user message."""


class Session:
    """Base class of a source's state for a sequence of requests that depend on responses."""

    __slots__ = ()


class RecordedValues(NamedTuple):
    """What a trace recorded for a request."""

    input_tokens: int | None
    output_tokens: int | None
    planned_seconds: float | None
    """In a speedup stage, the recorded time divided by the speedup."""


@dataclass(slots=True)
class RequestInput:
    """The content of one request, independent of the API that sends it."""

    request_index: int
    """The index of the request in the step's records, over all shards."""
    prompt: Prompt
    input_tokens: int | None = None
    """The expected prompt token count of the server, if it is known."""
    output_tokens: int | None = None
    """The forced output length. If it is None, the model decides when to stop."""
    id: str | None = None
    """The identifier of the dataset row or the conversation."""
    extra_body: dict[str, Any] | None = None
    """Additional body fields, which override `target.extraBody`."""
    cache_salt: str | None = None
    """The `cache_salt` body field, which is sent if the server accepts it."""
    is_repeated: bool = False
    """Whether the step has already sent this dataset row."""
    min_input_tokens: int | None = None
    """A lower bound on the server's prompt token count, for when `input_tokens` is None."""
    columns: dict[str, Any] | None = None
    """Dataset columns that are copied into the request's record."""
    think_seconds: float = 0.0
    """The delay after the response, during which the slot and the session stay occupied."""
    session: Session | None = None
    """The session that waits for the response. Only the source reads its state."""
    session_id: str | None = None
    """The value of the session header, from `WorkloadContext.create_session_id`."""
    session_request_count: float = math.inf
    """The number of requests with this `session_id` that complete the session."""
    ideal_cached_tokens: int | None = None
    """The prompt tokens that an unbounded cache of earlier prompts would serve, if known."""
    max_output_tokens: int | None = None
    """A limit on the output length, for a request that has no `output_tokens`."""
    expected_texts: list[str] | None = None
    """A correct response contains one of these."""
    recorded: RecordedValues | None = None
    batch: list[str] | None = None
    """All texts of an embeddings or rerank request that has several. `prompt` is the first."""


class ResponseOutput(NamedTuple):
    """The generated content of a successful response."""

    text: str
    reasoning: str
    token_count: int
    input_tokens: int | None = None
    """The prompt token count, if the server reported it."""


class SourceState(Enum):
    """The reason why `RequestSource.next_request` returns no request."""

    BLOCKED = auto()
    """Every session waits for a response. Retry after the next `on_response` call."""
    EXHAUSTED = auto()
    """The source will return no further request."""


BLOCKED: Final = SourceState.BLOCKED
EXHAUSTED: Final = SourceState.EXHAUSTED


class RequestSchedule(Protocol):
    """The times of a source whose requests have timestamps, in seconds from the step's start."""

    min_end_seconds: float
    """Every shard counts as sending until this time, since a mix's fixed classes end with it."""

    def get_next_due_seconds(self) -> float:
        """Return when the result of `next_request` is due, or infinity if it is no request."""

    def set_elapsed_seconds(self, seconds: float) -> None:
        """Set the time of the response in the next `on_response` call."""


@dataclass(frozen=True, kw_only=True)
class SourceProperties:
    """The properties of a request source that determine how it is executed."""

    has_sessions: bool = False
    """Whether requests depend on responses. If so, they cannot be prefetched."""
    has_fixed_user_count: bool = True
    """False if the source is blocked only once every session within `request_limit` has started.

    Such a delay is part of the drain, so it does not count as a shortage of users.
    """
    divides_request_limit: bool = False
    """Whether the source itself ends at its worker's part of the instance's request limit."""
    priming_requests: Iterator[RequestInput] | None = None
    """Set if users start in the middle of their conversations.

    These requests put the users' histories into the prefix cache before the step. The ramp then
    continues the same conversations instead of using a separate source.
    """
    start_spread_seconds: float = 0.0
    """Without a ramp, the slots of a closed loop open over this duration, to model think time."""
    schedule: RequestSchedule | None = None
    """Set in a speedup stage. The source then applies the think times itself."""


class RequestSource(Protocol):
    """Produces the requests of one shard for one phase of a step."""

    properties: SourceProperties

    def next_request(self) -> RequestInput | SourceState:
        """Return the next request, `BLOCKED` or `EXHAUSTED`, without waiting."""

    def on_response(self, request: RequestInput, response: ResponseOutput | None) -> None:
        """Complete a request that has a `session`. `response` is None if the request failed.

        The executor calls this once for each such request, after `request.think_seconds`.
        """


class IteratorSource:
    """A source of independent requests, which is exhausted when `requests` ends."""

    def __init__(self, requests: Iterable[RequestInput]) -> None:
        self.properties = SourceProperties()
        self._requests = iter(requests)

    def next_request(self) -> RequestInput | SourceState:
        return next(self._requests, EXHAUSTED)

    def on_response(self, request: RequestInput, response: ResponseOutput | None) -> None:
        """Do nothing, because no request depends on a response."""


class TransformedSource:
    """A view of `source` that applies `transform` to each request."""

    def __init__(
        self, source: RequestSource, transform: Callable[[RequestInput], RequestInput]
    ) -> None:
        self.properties = source.properties
        self._source = source
        self._transform = transform

    def next_request(self) -> RequestInput | SourceState:
        request = self._source.next_request()
        return self._transform(request) if isinstance(request, RequestInput) else request

    def on_response(self, request: RequestInput, response: ResponseOutput | None) -> None:
        self._source.on_response(request, response)
