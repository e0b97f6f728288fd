"""Builds the request for each turn of a trace's session."""

from dataclasses import dataclass, field
from typing import NamedTuple, cast

from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.images.parts import add_media_uuids
from benchtask.workloads.prefixes import add_marker, add_tool_marker
from benchtask.workloads.request_source import (
    Message,
    Prompt,
    RecordedValues,
    RequestInput,
    ResponseOutput,
)
from benchtask.workloads.sessions import TEMPLATE_TOKENS_PER_TURN
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.trace.loaded_trace import LoadedTrace
from benchtask.workloads.trace.prompts import BlockTextGenerator
from benchtask.workloads.trace.rows import TraceRequest, TraceSession


class History(NamedTuple):
    """A prompt that was sent, followed by its response."""

    prompt: Prompt
    token_count: int


@dataclass(slots=True, kw_only=True)
class SessionPass:
    """One replay of a session."""

    session: TraceSession
    pass_index: int
    histories: dict[int, History] = field(default_factory=dict)
    """By the index of the unsent request that extends the history."""
    has_unrecorded_history: bool = False
    """Whether a history has a length that the trace lacks, and so omits from `input_tokens`."""

    def get_request_key(self, index: int) -> tuple[int, int, int]:
        return self.pass_index, self.session.index, index


class TraceRequestBuilder:
    """Text depends on the run, the step, the phase and the pass, and never on the shard."""

    def __init__(
        self, trace: LoadedTrace, text_generator: TextGenerator, context: WorkloadContext
    ) -> None:
        self._statistics = trace.statistics
        self._context = context
        self._template_tokens = text_generator.template_token_count
        self._uses_messages = context.api.accepts_messages
        seed_key = (context.run_id, context.seed, context.step_number, context.phase)
        self._generator = BlockTextGenerator(text_generator, trace.metadata.block_tokens, seed_key)

    def build_request(
        self, session_pass: SessionPass, index: int, planned_seconds: float | None
    ) -> RequestInput:
        """Return the request at `index` in its session. Its dependencies must have completed."""
        session = session_pass.session
        row = session.requests[index]
        pass_offset = session_pass.pass_index * self._statistics.request_count
        is_length_unknown = row.extends_history and session_pass.has_unrecorded_history
        input_tokens = None if is_length_unknown else row.input_tokens
        request = RequestInput(
            request_index=pass_offset + session.first_request_index + index,
            prompt=self._build_prompt(session_pass, index),
            input_tokens=input_tokens if row.prompt is None else None,
            output_tokens=row.output_tokens,
            id=session.id,
            recorded=RecordedValues(input_tokens, row.output_tokens, planned_seconds),
        )
        if row.extra_body:
            request.extra_body = add_tool_marker(row.extra_body, self._create_pass_id(session_pass))
        if self._statistics.ideal_cached_tokens is not None:
            request.ideal_cached_tokens = row.ideal_cached_tokens
        if session.id is not None:
            request.session_id = self._context.create_session_id(
                session_pass.pass_index, session.index
            )
            request.session_request_count = len(session.requests)
        return request

    def build_history(
        self,
        session_pass: SessionPass,
        index: int,
        prompt: Prompt,
        response: ResponseOutput | None,
    ) -> History:
        """Append the response to `prompt`. Generated text replaces a missing response."""
        row = session_pass.session.requests[index]
        session_pass.has_unrecorded_history |= None in (row.input_tokens, row.output_tokens)
        input_tokens = (response.input_tokens if response else None) or row.input_tokens or 0
        output_tokens = response.token_count if response else row.output_tokens or 1
        text = response.reasoning + response.text if response else ""
        # A token is at least one byte, so the server omitted any excess, such as reasoning.
        if (missing_tokens := output_tokens - len(text.encode())) > 0:
            response_key = ("response", session_pass.get_request_key(index))
            text += " " + self._generator.generate_text(missing_tokens, response_key)
        token_count = input_tokens + output_tokens
        if self._uses_messages:
            messages = [*_to_messages(prompt), {"role": "assistant", "content": text}]
            # The template of one message is the best estimate of what a further turn adds.
            token_count += min(self._template_tokens, TEMPLATE_TOKENS_PER_TURN)
            return History(messages, token_count)
        separator = " " if text[0].isalnum() else ""
        return History(f"{prompt}{separator}{text}", token_count)

    def _build_prompt(self, session_pass: SessionPass, index: int) -> Prompt:
        row = session_pass.session.requests[index]
        history = session_pass.histories.pop(index, None)
        if row.prompt is None:
            # The history's measured length is subtracted, so errors do not add up over the turns.
            known_tokens = history.token_count if history else self._template_tokens
            if history and session_pass.has_unrecorded_history:
                known_tokens = row.history_tokens
            new_part: Prompt = self._generate_text(session_pass, index, row, known_tokens)
        elif history:
            new_part = row.prompt
        else:
            # The marker keeps literal text out of the cache of another run, step or pass.
            pass_id = self._create_pass_id(session_pass)
            if self._context.honors_media_uuid:
                add_media_uuids(row.prompt, pass_id)
            new_part = add_marker(row.prompt, pass_id)
        if history is None:
            return new_part
        if self._uses_messages:
            return [*_to_messages(history.prompt), *_to_messages(new_part)]
        return f"{history.prompt} {new_part}"

    def _create_pass_id(self, session_pass: SessionPass) -> str:
        return self._context.create_session_id("pass", session_pass.pass_index)

    def _generate_text(
        self, session_pass: SessionPass, index: int, row: TraceRequest, known_tokens: int
    ) -> str:
        session = session_pass.session
        scope = session.index if session.has_local_block_ids else None
        return self._generator.generate_text(
            (row.input_tokens or 0) - known_tokens,
            unshared_key=session_pass.get_request_key(index),
            block_ids=row.block_ids,
            shared_key=(session_pass.pass_index, scope),
        )


def _to_messages(prompt: Prompt) -> list[Message]:
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    return cast("list[Message]", prompt)  # A trace has no token ids.
