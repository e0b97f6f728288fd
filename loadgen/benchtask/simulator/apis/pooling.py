"""The handlers of the embeddings and rerank APIs. A request is one prefill of all its inputs."""

from http import HTTPStatus
from typing import Annotated, Any, Never, override

import msgspec

from benchtask.simulator.apis.base import ApiRequest, HttpError, ResponseBuilder
from benchtask.simulator.apis.openai import ModelRequest, decode_request
from benchtask.simulator.generation import FinishReason, Generation
from benchtask.simulator.settings import Settings
from benchtask.simulator.text import Tokenize

DEFAULT_DIMENSIONS = 384
MAX_DIMENSIONS = 8192
_Texts = Annotated[list[str], msgspec.Meta(min_length=1)]


class EmbeddingsHandler:
    route = "/v1/embeddings"

    def parse_request(self, body: bytes) -> ApiRequest:
        return decode_request(body, _EmbeddingsRequest)


class RerankHandler:
    route = "/v1/rerank"

    def parse_request(self, body: bytes) -> ApiRequest:
        return decode_request(body, _RerankRequest)


class _PoolingRequest(ModelRequest):
    def list_texts(self) -> list[str]:
        raise NotImplementedError

    def build_items(self) -> dict[str, Any]:
        """Return the response's field that has the vectors or the scores."""
        raise NotImplementedError

    def is_streaming(self) -> bool:
        return False

    def get_max_tokens(self) -> None:
        return None

    def plan_generation(
        self, arrival_time: float, settings: Settings, tokenize: Tokenize
    ) -> Generation:
        self.check_model(settings)
        inputs = [tokenize(text, add_special_tokens=True) for text in self.list_texts()]
        if (max_length := max(map(len, inputs))) > settings.max_model_len:
            message = (
                f"This model's maximum context length is {settings.max_model_len} tokens. "
                f"However, your request has {max_length} input tokens."
            )
            raise HttpError(HTTPStatus.BAD_REQUEST, message, "input_tokens")
        return Generation(
            arrival_time=arrival_time,
            prompt_tokens=[token for tokens in inputs for token in tokens],
            cache_salt=self.get_cache_salt(settings),
            output_words=[],
            finish_reason=FinishReason.STOP,
        )

    def create_response_builder(
        self, generation: Generation, model: str, request_id: str
    ) -> ResponseBuilder:
        token_count = len(generation.prompt_tokens)
        usage = {"prompt_tokens": token_count, "total_tokens": token_count}
        body = {"id": request_id, "model": model, "usage": usage} | self.build_items()
        return _PoolingResponseBuilder(body)


class _EmbeddingsRequest(_PoolingRequest):
    input: str | _Texts
    dimensions: Annotated[int, msgspec.Meta(ge=1, le=MAX_DIMENSIONS)] = DEFAULT_DIMENSIONS

    @override
    def list_texts(self) -> list[str]:
        return [self.input] if isinstance(self.input, str) else self.input

    @override
    def build_items(self) -> dict[str, Any]:
        unit_vector = [self.dimensions**-0.5] * self.dimensions
        indexes = range(len(self.list_texts()))
        return {"data": [{"index": index, "embedding": unit_vector} for index in indexes]}


class _RerankRequest(_PoolingRequest):
    query: str
    documents: _Texts
    top_n: Annotated[int, msgspec.Meta(ge=0)] = 0

    @override
    def list_texts(self) -> list[str]:
        return [f"{self.query} {document}" for document in self.documents]

    @override
    def build_items(self) -> dict[str, Any]:
        indexes = range(len(self.documents))[: self.top_n or None]
        return {"results": [{"index": i, "relevance_score": 1 / (i + 1)} for i in indexes]}


class _PoolingResponseBuilder:
    def __init__(self, body: dict[str, Any]) -> None:
        self._body = body

    def build_body(self) -> dict[str, Any]:
        return self._body

    def encode_token_events(self, token_index: int) -> Never:
        raise TypeError("An embeddings or rerank response is never streamed")

    def encode_final_events(self) -> Never:
        raise TypeError("An embeddings or rerank response is never streamed")
