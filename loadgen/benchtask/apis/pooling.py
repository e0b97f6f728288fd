"""The embeddings and rerank APIs, which return one item for each input and generate no tokens."""

from typing import Any, ClassVar, override

from msgspec import Raw, Struct, json

from benchtask.apis.generation_decoder import create_event_error
from benchtask.apis.json_adapter import JsonAdapter
from benchtask.apis.openai.events import Usage
from benchtask.apis.response import Response
from benchtask.metrics.error_cause import ErrorCause
from benchtask.spec.target import ApiType
from benchtask.transport.error_body import JSON_DECODE_ERRORS
from benchtask.transport.handler import ResponseError
from benchtask.workloads.request_source import RequestInput

MAX_QUERY_WORDS = 16
_NULL = Raw(b"null")
_EMPTY_VECTORS = (_NULL, Raw(b"[]"), Raw(b'""'))


class _Item(Struct, gc=False):
    embedding: Raw = _NULL
    """`Raw` skips over the vector without converting its numbers."""
    relevance_score: float | None = None
    score: float | None = None

    def has_value(self) -> bool:
        has_score = self.relevance_score is not None or self.score is not None
        return has_score or self.embedding not in _EMPTY_VECTORS


class _Usage(Usage, gc=False):
    total_tokens: int | None = None

    @override
    def get_input_tokens(self) -> int | None:
        return self.prompt_tokens or self.total_tokens

    @override
    def get_output_tokens(self) -> None:
        return None


class _Body(Struct, gc=False):
    data: list[_Item] = []
    results: list[_Item] = []
    usage: _Usage | None = None
    error: Any = None


# SGLang's rerank response is a bare list.
_BODY_DECODER: json.Decoder[_Body | list[_Item]] = json.Decoder(_Body | list[_Item])


class PoolingDecoder:
    """The `ResponseDecoder` that accepts a body with `expected_count` vectors or scores."""

    __slots__ = ("_expected_count", "_item_count", "_response")

    end_marker = None
    has_output = False

    def __init__(self, response: Response, *, input_count: int, expected_count: int) -> None:
        response.input_count = input_count
        self._response = response
        self._expected_count = expected_count
        self._item_count = 0

    def is_last_payload_output(self) -> bool:
        return False

    def decode_payload(self, payload: bytes | bytearray, received_ns: int) -> bool:
        try:
            body = _BODY_DECODER.decode(payload)
        except JSON_DECODE_ERRORS:
            return False
        if isinstance(body, list):
            body = _Body(results=body)
        if body.error:
            raise create_event_error(body.error)
        self._item_count = sum(item.has_value() for item in body.data or body.results)
        self._response.usage = body.usage
        self._response.chunk_timestamps_ns.append(received_ns)
        return True

    def decode_payloads(self, payloads: list[bytes], received_ns: int) -> bool:
        return False

    def finish_response(self) -> None:
        if self._item_count != self._expected_count:
            message = (
                f"the response has {self._item_count} vectors or scores, "
                f"expected {self._expected_count}"
            )
            raise ResponseError(ErrorCause.BAD_RESPONSE, message)


class _PoolingAdapter(JsonAdapter):
    # The spec's rules depend on `target.api`, so the URL must not select these APIs.
    is_selected_by_url: ClassVar[bool] = False
    applies_chat_template: ClassVar[bool] = False

    @override
    def _get_default_fields(self) -> dict[str, Any]:
        return {}


class EmbeddingsAdapter(_PoolingAdapter):
    route: ClassVar[str] = "/embeddings"
    alternative_api: ClassVar[ApiType | None] = ApiType.RERANK

    def build_body(self, request: RequestInput) -> dict[str, Any]:
        body = self._build_common_fields(request)
        body["input"] = request.batch or [request.prompt]
        return body

    def create_decoder(self, response: Response, body: dict[str, Any]) -> PoolingDecoder:
        input_count = len(body["input"])
        return PoolingDecoder(response, input_count=input_count, expected_count=input_count)


class RerankAdapter(_PoolingAdapter):
    route: ClassVar[str] = "/rerank"
    alternative_api: ClassVar[ApiType | None] = ApiType.EMBEDDINGS

    def build_body(self, request: RequestInput) -> dict[str, Any]:
        body = self._build_common_fields(request)
        if request.extra_body and "documents" in request.extra_body:
            body["query"] = request.prompt
        else:
            body["query"], body["documents"] = _split_pairs(request.batch or [str(request.prompt)])
        return body

    def create_decoder(self, response: Response, body: dict[str, Any]) -> PoolingDecoder:
        input_count = len(body["documents"])
        top_n = body.get("top_n")
        is_limited = isinstance(top_n, int) and 0 < top_n < input_count
        expected_count = body["top_n"] if is_limited else input_count
        return PoolingDecoder(response, input_count=input_count, expected_count=expected_count)


def _split_pairs(texts: list[str]) -> tuple[str, list[str]]:
    """Return a query and a document for each text, such that each pair is as long as its text."""
    min_word_count = min(text.count(" ") for text in texts) + 1
    query_word_count = max(min(MAX_QUERY_WORDS, min_word_count // 2), 1)
    query = " ".join(texts[0].split(" ", query_word_count)[:query_word_count])
    return query, [text.split(" ", query_word_count)[-1] for text in texts]
