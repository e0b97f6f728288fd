"""The handler of the chat completions API."""

import zlib
from collections.abc import Sequence
from typing import Annotated, Any, override

import msgspec

from benchtask.simulator.apis.base import ApiRequest, ResponseBuilder
from benchtask.simulator.apis.openai import (
    OpenAiRequest,
    OpenAiResponseBuilder,
    PositiveInt,
    Prompt,
    decode_request,
    encode_event,
)
from benchtask.simulator.generation import Generation
from benchtask.simulator.text import Tokenize, apply_chat_template

MEDIA_TOKEN_COUNT = 256


class ChatHandler:
    route = "/v1/chat/completions"

    def parse_request(self, body: bytes) -> ApiRequest:
        return decode_request(body, _ChatRequest)


class ContentPart(msgspec.Struct):
    text: str = ""
    image_url: Any = None
    source: Any = None
    """The image of a Messages API part."""
    input_audio: Any = None
    audio_url: Any = None
    video_url: Any = None

    def get_media(self) -> Any:
        return self.image_url or self.source or self.input_audio or self.audio_url or self.video_url


class ChatMessage(msgspec.Struct):
    role: str
    content: str | list[ContentPart] | None = None

    def get_text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""

    def get_media_tokens(self) -> list[int]:
        """Return MEDIA_TOKEN_COUNT tokens for each media part, which are equal for equal parts."""
        parts = self.content if isinstance(self.content, list) else []
        media = filter(None, (part.get_media() for part in parts))
        checksums = [zlib.crc32(msgspec.json.encode(item)) for item in media]
        return [checksum for checksum in checksums for _ in range(MEDIA_TOKEN_COUNT)]


def tokenize_messages(messages: Sequence[ChatMessage], tokenize: Tokenize) -> Prompt:
    if not messages:
        return Prompt(seed_text="", tokens=[])
    turns = [(message.role, message.get_media_tokens(), message.get_text()) for message in messages]
    _, _, last_text = turns[-1]
    return Prompt(seed_text=last_text, tokens=apply_chat_template(turns, tokenize))


class _ChatRequest(OpenAiRequest):
    messages: Annotated[list[ChatMessage], msgspec.Meta(min_length=1)]
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None

    @override
    def get_max_tokens(self) -> int | None:
        return self.max_completion_tokens or self.max_tokens

    @override
    def tokenize_prompt(self, tokenize: Tokenize) -> Prompt:
        return tokenize_messages(self.messages, tokenize)

    def create_response_builder(
        self, generation: Generation, model: str, request_id: str
    ) -> ResponseBuilder:
        return _ChatResponseBuilder(
            self,
            generation,
            model=model,
            response_id=f"chatcmpl-{request_id}",
            object_type="chat.completion.chunk" if self.stream else "chat.completion",
        )


class _ChatResponseBuilder(OpenAiResponseBuilder):
    @override
    def _build_output(self) -> dict[str, Any]:
        answer = self._generation.get_text(is_reasoning=False)
        message = {"role": "assistant", **self._build_answer(answer, is_start=True)}
        if reasoning := self._generation.get_text(is_reasoning=True):
            message["reasoning"] = reasoning
        return {"message": message}

    @override
    def _build_delta(self, token_index: int) -> dict[str, Any]:
        generation = self._generation
        text = f" {generation.output_words[token_index]}"
        if generation.is_reasoning(token_index):
            return {"delta": {"reasoning": text}}
        is_start = token_index == generation.reasoning_token_count
        return {"delta": self._build_answer(text, is_start=is_start)}

    def _build_answer(self, text: str, *, is_start: bool) -> dict[str, Any]:
        if not self._generation.tool_name:
            return {"content": text}
        call: dict[str, Any] = {"index": 0, "function": {"arguments": text}}
        if is_start:
            call |= {"id": "call_0", "type": "function"}
            call["function"]["name"] = self._generation.tool_name
        return {"tool_calls": [call]}

    @override
    def encode_token_events(self, token_index: int) -> bytes:
        token_event = super().encode_token_events(token_index)
        if token_index > 0:
            return token_event
        role_delta = {"delta": {"role": "assistant", "content": ""}}
        return encode_event(self._build_envelope(role_delta, finish_reason=None)) + token_event
