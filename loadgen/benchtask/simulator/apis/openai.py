"""The parts of vLLM's wire format that several APIs share."""

import re
import time
from abc import ABC, abstractmethod
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple

import msgspec

from benchtask.checks.constraints import SchemaError
from benchtask.simulator.answers import create_answer
from benchtask.simulator.apis.base import HttpError
from benchtask.simulator.generation import FinishReason, Generation
from benchtask.simulator.settings import Settings
from benchtask.simulator.text import Tokenize, TokenSequence, generate_output_words

PositiveInt = Annotated[int, msgspec.Meta(ge=1)]
_VALID_CACHE_SALT = re.compile(r"[^@/\\\x00]{1,128}")


class Prompt(NamedTuple):
    seed_text: str
    """The text that determines the output."""
    tokens: TokenSequence


class _StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class ModelRequest(msgspec.Struct, kw_only=True):
    """The request fields of every API."""

    model: str | None = None
    cache_salt: Any = None

    def check_model(self, settings: Settings) -> None:
        if self.model and self.model != settings.model:
            message = f"The model `{self.model}` does not exist. Valid aliases: {settings.model}."
            raise HttpError(HTTPStatus.NOT_FOUND, message, "model")

    def get_cache_salt(self, settings: Settings) -> str | None:
        return None if settings.ignore_cache_salt else _validate_cache_salt(self.cache_salt)


class OpenAiRequest(ModelRequest, kw_only=True):
    """The fields of a request for tokens. A subclass adds the prompt and the output limit."""

    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    ignore_eos: bool = False
    min_tokens: int = 0
    response_format: Any = None
    structured_outputs: Any = None
    text: Any = None
    output_config: Any = None
    tools: Any = None
    tool_choice: Any = None

    def get_max_tokens(self) -> int | None:
        raise NotImplementedError

    def tokenize_prompt(self, tokenize: Tokenize) -> Prompt:
        raise NotImplementedError

    def is_streaming(self) -> bool:
        return bool(self.stream)

    def plan_generation(
        self, arrival_time: float, settings: Settings, tokenize: Tokenize
    ) -> Generation:
        self.check_model(settings)
        if self.stream_options and not self.stream:
            message = "Stream options can only be defined when `stream=True`."
            raise HttpError(HTTPStatus.BAD_REQUEST, message, "stream_options")
        cache_salt = self.get_cache_salt(settings)
        prompt = self.tokenize_prompt(tokenize)
        max_tokens = self._compute_output_limit(len(prompt.tokens), settings.max_model_len)
        try:
            answer = create_answer(prompt.seed_text, msgspec.structs.asdict(self))
        except SchemaError as error:
            raise HttpError(HTTPStatus.BAD_REQUEST, str(error)) from None
        reasoning_count = min(settings.reasoning_tokens, max_tokens)
        natural_length = max(settings.reasoning_tokens + len(answer.words), self.min_tokens)
        if self.ignore_eos:
            natural_length = max_tokens
        words = generate_output_words(prompt.seed_text, min(natural_length, max_tokens))
        answer_words = answer.words[: len(words) - reasoning_count]
        words[reasoning_count : reasoning_count + len(answer_words)] = answer_words
        if settings.unparsed_reasoning:
            if reasoning_count and answer_words:
                words[reasoning_count - 1] = "</think>"
            reasoning_count = 0
        return Generation(
            arrival_time=arrival_time,
            prompt_tokens=prompt.tokens,
            cache_salt=cache_salt,
            output_words=words,
            tool_name=answer.tool_name,
            reasoning_token_count=reasoning_count,
            finish_reason=FinishReason.STOP if natural_length < max_tokens else FinishReason.LENGTH,
        )

    def _compute_output_limit(self, prompt_length: int, max_model_len: int) -> int:
        if not prompt_length:
            message = "The prompt must be provided and non-empty."
            raise HttpError(HTTPStatus.BAD_REQUEST, message, "prompt")
        token_budget = max_model_len - prompt_length
        if token_budget < 1:
            message = (
                f"This model's maximum context length is {max_model_len} tokens. However, "
                f"your prompt contains {prompt_length} input tokens, which leaves 0 output tokens."
            )
            raise HttpError(HTTPStatus.BAD_REQUEST, message, "input_tokens")
        max_tokens = min(self.get_max_tokens() or token_budget, token_budget)
        if self.min_tokens > max_tokens:
            message = f"min_tokens must be less than or equal to max_tokens={max_tokens}."
            raise HttpError(HTTPStatus.BAD_REQUEST, message, "min_tokens")
        return max_tokens


def _validate_cache_salt(cache_salt: object) -> str | None:
    if cache_salt is None:
        return None
    if isinstance(cache_salt, str) and _VALID_CACHE_SALT.fullmatch(cache_salt):
        return cache_salt
    message = "cache_salt must be a string of 1 to 128 characters, without @, /, \\ or NUL."
    raise HttpError(HTTPStatus.BAD_REQUEST, message, "cache_salt")


def decode_request[RequestT](body: bytes, request_type: type[RequestT]) -> RequestT:
    try:
        return msgspec.json.decode(body, type=request_type)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HttpError(HTTPStatus.BAD_REQUEST, str(error)) from error


class OpenAiResponseBuilder(ABC):
    """Builds the `choices` and `usage` envelope. A subclass builds the output in a choice."""

    def __init__(
        self,
        request: OpenAiRequest,
        generation: Generation,
        *,
        model: str,
        response_id: str,
        object_type: str,
    ) -> None:
        self._generation = generation
        self._includes_usage = bool(request.stream_options and request.stream_options.include_usage)
        self._common_fields = {
            "id": response_id,
            "object": object_type,
            "created": int(time.time()),
            "model": model,
        }

    @abstractmethod
    def _build_output(self) -> dict[str, Any]:
        """Return the fields of a non-streaming choice that contain the output."""

    @abstractmethod
    def _build_delta(self, token_index: int) -> dict[str, Any]:
        """Return the fields of a streamed choice that contain the token at `token_index`."""

    def build_body(self) -> dict[str, Any]:
        body = self._build_envelope(self._build_output(), self._generation.finish_reason)
        return body | {"usage": self._build_usage()}

    def encode_token_events(self, token_index: int) -> bytes:
        words = self._generation.output_words
        finish_reason = self._generation.finish_reason if token_index == len(words) - 1 else None
        delta = self._build_delta(token_index)
        return encode_event(self._build_envelope(delta, finish_reason))

    def encode_final_events(self) -> bytes:
        done_event = b"data: [DONE]\n\n"
        if not self._includes_usage:
            return done_event
        usage_chunk = self._common_fields | {"choices": [], "usage": self._build_usage()}
        return encode_event(usage_chunk) + done_event

    def _build_envelope(self, output: dict[str, Any], finish_reason: str | None) -> dict[str, Any]:
        choice = {"index": 0, **output, "logprobs": None, "finish_reason": finish_reason}
        return self._common_fields | {"choices": [choice]}

    def _build_usage(self) -> dict[str, Any]:
        prompt_length = len(self._generation.prompt_tokens)
        output_length = len(self._generation.output_words)
        return {
            "prompt_tokens": prompt_length,
            "total_tokens": prompt_length + output_length,
            "completion_tokens": output_length,
            "prompt_tokens_details": {"cached_tokens": self._generation.cached_token_count},
        }


def encode_event(data: dict[str, Any]) -> bytes:
    return b"data: %b\n\n" % msgspec.json.encode(data)
