"""Synthetic multi-turn sessions, whose prompts include earlier turns and their responses."""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from benchtask.planning.shard import Shard
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.prefixes import Prefix, PrefixTextCache
from benchtask.workloads.request_source import (
    BLOCKED,
    Prompt,
    RequestInput,
    ResponseOutput,
    Session,
    SourceProperties,
    SourceState,
)
from benchtask.workloads.text_generator import TextGenerator

# An upper bound for the two messages of a turn. Common chat templates add about 10 tokens.
TEMPLATE_TOKENS_PER_TURN = 16
# The text of a response can encode to more tokens than the model generated.
RETOKENIZATION_FACTOR = 1.1
# The relative error of a prompt's length if a word is not exactly one token.
LENGTH_ESTIMATE_ERROR = 0.02
# One invalid byte is decoded as U+FFFD, which encodes to up to three tokens.
EXTRA_TOKENS_PER_REPLACEMENT_CHARACTER = 2
GOLDEN_RATIO_FRACTION = (math.sqrt(5) - 1) / 2
PRIMING_TEXT = "and"


def get_start_quantile(user_index: int, shard: Shard) -> float:
    """Return a number in [0, 1). The values for any number of users cover the interval evenly."""
    return shard.get_global_index(user_index) * GOLDEN_RATIO_FRACTION % 1


class Turn(NamedTuple):
    text: str
    input_tokens: int
    output_tokens: int
    think_seconds: float = 0.0


class ConversationTemplate(NamedTuple):
    """The parts of a conversation that do not depend on the responses."""

    id: str
    prefixes: list[Prefix]
    turn_count: float
    create_turn: Callable[[int], Turn]
    """Returns the turn at the given index."""
    start_turn_index: int = 0
    """The number of turns that precede the step. Their responses are generated text."""
    cached_tokens: int | None = None
    """The leading tokens that other conversations have sent. None if that depends on responses."""


class _CompletedTurn(NamedTuple):
    user_text: str
    response_text: str
    max_tokens: int
    min_tokens: int


@dataclass(slots=True, kw_only=True)
class _UserSession(Session):
    user_index: int
    template: ConversationTemplate
    conversation_index: int = 0
    turn_index: int = 0
    request_count: int = 0
    pending_turn: Turn | None = None
    history: deque[_CompletedTurn] = field(default_factory=deque)
    history_tokens: int = 0
    previous_prompt_tokens: int = 0
    """The length of the last prompt that the server has seen, if the next one extends it."""

    def count_min_history_tokens(self) -> int:
        return sum(completed_turn.min_tokens for completed_turn in self.history)

    def get_ideal_cached_tokens(self, prefix_tokens: int) -> int | None:
        """Return the hit of the pending turn in an unbounded cache of earlier prompts."""
        if self.template.cached_tokens is None:
            return None
        is_first_turn = self.turn_index == 1
        own_tokens = 0 if is_first_turn else max(self.previous_prompt_tokens, prefix_tokens)
        return max(self.template.cached_tokens, own_tokens)

    def trim_history(self, max_tokens: float) -> None:
        """Remove the oldest turns until the history has at most `max_tokens`."""
        while self.history and self.history_tokens > max_tokens:
            self.history_tokens -= self.history.popleft().max_tokens
            self.previous_prompt_tokens = 0


@dataclass(kw_only=True)
class SessionPool:
    """A round-robin request source: the idle user with the fewest requests sends the next one."""

    user_count: int
    """The users of the instance, of which this source has those of its worker."""
    create_template: Callable[[int, int], ConversationTemplate]
    """Takes a user index and the index of that user's conversation."""
    prefix_cache: PrefixTextCache
    text_generator: TextGenerator
    context: WorkloadContext
    max_prompt_tokens: int | None
    uses_sliding_window: bool
    """Whether a history that is too long loses only its oldest turns instead of all turns."""
    starts_in_steady_state: bool = False
    """Whether templates have a `start_turn_index`, so that the server's cache must be primed."""
    start_spread_seconds: float = 0.0
    adds_users: bool = False
    """Whether a new user is created when no user is idle."""

    def __post_init__(self) -> None:
        self._request_indexes = self.context.shard.iter_global_indexes()
        self._next_user_index = self.context.shard.worker.index
        self._primed_sessions: deque[_UserSession] = deque()
        # A heap of (request count, user index, session).
        self._idle_sessions: list[tuple[int, int, _UserSession]] = []
        self._round_index = 0
        self.properties = SourceProperties(
            has_sessions=True,
            priming_requests=self._iter_priming_requests() if self.starts_in_steady_state else None,
            start_spread_seconds=self.start_spread_seconds,
        )

    def next_request(self) -> RequestInput | SourceState:
        if self._next_user_index < self.user_count:
            session = self._start_session()
        elif self._idle_sessions:
            self._round_index, _, session = heapq.heappop(self._idle_sessions)
        elif self.adds_users:
            session = self._start_session()
            # The new user joins the current round, so it gets no priority over the other users.
            session.request_count = self._round_index
        else:
            return BLOCKED
        return self._build_request(session)

    def on_response(self, request: RequestInput, response: ResponseOutput | None) -> None:
        session = request.session
        if not isinstance(session, _UserSession) or session.pending_turn is None:
            raise ValueError(
                f"request {request.request_index} is not a pending turn of a SessionPool"
            )
        turn = session.pending_turn
        session.pending_turn = None
        if response is not None:
            text = response.reasoning + response.text
            # A token is at least one byte, so the server omitted any excess, such as reasoning.
            omitted_tokens = response.token_count - len(text.encode())
            if omitted_tokens > 0:
                text += self._generate_response(turn, omitted_tokens)
            completed_turn = self._complete_turn(turn, text, response.token_count)
            session.history.append(completed_turn)
            session.history_tokens += completed_turn.max_tokens
            session.previous_prompt_tokens = response.input_tokens or request.min_input_tokens or 0
        heapq.heappush(self._idle_sessions, (session.request_count, session.user_index, session))

    def _iter_priming_requests(self) -> Iterator[RequestInput]:
        """Use round-robin order, so that a full cache evicts the same users as during the step."""
        for user_index in self.context.shard.worker.select_indexes(self.user_count):
            session = self._create_session(user_index)
            self._primed_sessions.append(session)
            if session.history:
                next_turn = session.template.create_turn(session.turn_index)
                prefix_texts, base_tokens = self._fit_prompt(session, next_turn)
                session.previous_prompt_tokens = (
                    base_tokens - next_turn.input_tokens + session.count_min_history_tokens()
                )
                prompt = self._build_prompt(prefix_texts, session.history, PRIMING_TEXT)
                session_id = self.context.create_session_id(session.template.id)
                yield RequestInput(user_index, prompt, session_id=session_id)

    def _start_session(self) -> _UserSession:
        user_index = self._next_user_index
        self._next_user_index += self.context.shard.worker.count
        if self._primed_sessions:
            return self._primed_sessions.popleft()
        return self._create_session(user_index)

    def _create_session(self, user_index: int) -> _UserSession:
        template = self.create_template(user_index, 0)
        session = _UserSession(
            user_index=user_index, template=template, turn_index=template.start_turn_index
        )
        max_history_tokens = min(self.max_prompt_tokens or math.inf, self._get_context_budget())
        for turn_index in reversed(range(template.start_turn_index)):
            if session.history_tokens > max_history_tokens:
                break
            turn = template.create_turn(turn_index)
            response_text = self._generate_response(turn, turn.output_tokens)
            completed_turn = self._complete_turn(turn, response_text, turn.output_tokens)
            session.history.appendleft(completed_turn)
            session.history_tokens += completed_turn.max_tokens
        return session

    def _generate_response(self, turn: Turn, token_count: int) -> str:
        return " " + self.text_generator.generate_text(
            create_rng("response text", turn.text), token_count
        )

    def _build_request(self, session: _UserSession) -> RequestInput:
        if session.turn_index >= session.template.turn_count:
            session.conversation_index += 1
            session.turn_index = 0
            session.template = self.create_template(session.user_index, session.conversation_index)
            session.trim_history(0)
        turn = session.template.create_turn(session.turn_index)
        session.pending_turn = turn
        session.turn_index += 1
        session.request_count += 1
        prefix_texts, base_tokens = self._fit_prompt(session, turn)
        prefix_tokens = base_tokens - turn.input_tokens - self.text_generator.template_token_count
        return RequestInput(
            request_index=next(self._request_indexes),
            prompt=self._build_prompt(prefix_texts, session.history, turn.text),
            input_tokens=None if session.history else base_tokens,
            min_input_tokens=base_tokens + session.count_min_history_tokens(),
            output_tokens=turn.output_tokens,
            id=session.template.id,
            think_seconds=turn.think_seconds,
            session=session,
            session_id=self.context.create_session_id(session.template.id),
            session_request_count=session.template.turn_count,
            ideal_cached_tokens=session.get_ideal_cached_tokens(prefix_tokens),
        )

    def _fit_prompt(self, session: _UserSession, turn: Turn) -> tuple[list[str], int]:
        """Trim the history for `turn`. Return the prefix texts and the non-history token count."""
        prefixes = session.template.prefixes
        turn_tokens = turn.input_tokens + self.text_generator.template_token_count
        configured_budget = (self.max_prompt_tokens or math.inf) - turn_tokens
        server_budget = self._get_context_budget() - turn.output_tokens - turn_tokens
        token_budget = min(configured_budget, server_budget)
        # This count ignores `server_budget`, so that the result reports a prefix that it truncates.
        prefix_tokens = sum(prefix.token_count for prefix in prefixes)
        prefix_tokens = int(max(min(prefix_tokens, configured_budget), 0))
        history_budget = token_budget - prefix_tokens
        if session.history_tokens > history_budget:
            session.trim_history(history_budget if self.uses_sliding_window else 0)
        prefix_texts = list(self.prefix_cache.truncate_prefixes(prefixes, token_budget))
        return prefix_texts, prefix_tokens + turn_tokens

    def _get_context_budget(self) -> float:
        context_limit = self.context.context_limit or math.inf
        if self.text_generator.tokens_per_word == 1:
            return context_limit
        return context_limit * (1 - LENGTH_ESTIMATE_ERROR)

    def _build_prompt(
        self, prefix_texts: list[str], history: deque[_CompletedTurn], user_text: str
    ) -> Prompt:
        texts = [text for turn in history for text in (turn.user_text, turn.response_text)]
        texts.append(user_text)
        # The prefixes are not a system message, because some chat templates reject one and
        # others change their token count.
        texts[0] = " ".join([*prefix_texts, texts[0]])
        if self.context.api.accepts_messages:
            roles = itertools.cycle(("user", "assistant"))
            return [{"role": next(roles), "content": text} for text in texts]
        # A response follows its prompt unchanged, so that its tokens can be cache hits. A space
        # is inserted only where two words would otherwise be joined.
        parts = [texts[0]]
        for text in texts[1:]:
            if text and text[0].isalnum():
                parts.append(" ")
            parts.append(text)
        return "".join(parts)

    def _complete_turn(self, turn: Turn, response_text: str, output_tokens: int) -> _CompletedTurn:
        max_tokens = turn.input_tokens + math.ceil(output_tokens * RETOKENIZATION_FACTOR) + 1
        max_tokens += EXTRA_TOKENS_PER_REPLACEMENT_CHARACTER * response_text.count("\ufffd")
        if self.context.api.accepts_messages:
            max_tokens += TEMPLATE_TOKENS_PER_TURN
        min_tokens = turn.input_tokens
        # Some chat templates remove the reasoning of earlier responses.
        if "think>" not in response_text:
            min_tokens += min(len(response_text.split()), output_tokens)
        return _CompletedTurn(
            user_text=turn.text,
            response_text=response_text,
            max_tokens=max_tokens,
            min_tokens=min_tokens,
        )
