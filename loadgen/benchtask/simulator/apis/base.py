"""The interfaces between the simulator's routes and the handler of an API."""

from http import HTTPStatus
from typing import Any, Protocol

from benchtask.simulator.generation import Generation
from benchtask.simulator.settings import Settings
from benchtask.simulator.text import Tokenize

# The values of vLLM's `error.type`.
_ERROR_TYPES = {
    HTTPStatus.BAD_REQUEST: "BadRequestError",
    HTTPStatus.NOT_FOUND: "NotFoundError",
    HTTPStatus.INTERNAL_SERVER_ERROR: "InternalServerError",
    HTTPStatus.SERVICE_UNAVAILABLE: "Service Unavailable",
}


class HttpError(Exception):
    """An error response with vLLM's body. `param` is the request field that caused it."""

    def __init__(self, status: HTTPStatus, message: str, param: str | None = None) -> None:
        self.status = status
        error = {"message": message, "type": _ERROR_TYPES[status], "param": param, "code": status}
        self.body = {"error": error}


class ResponseBuilder(Protocol):
    """Encodes one generation as a JSON body or as server-sent events."""

    def build_body(self) -> dict[str, Any]:
        """Return the body of a non-streaming response."""

    def encode_token_events(self, token_index: int) -> bytes:
        """Return the events to send when the token at `token_index` is generated."""

    def encode_final_events(self) -> bytes:
        """Return the events to send after the last token."""


class ApiRequest(Protocol):
    """A decoded request body."""

    def is_streaming(self) -> bool: ...

    def get_max_tokens(self) -> int | None:
        """Return the requested limit on output tokens, or None if there is none."""

    def plan_generation(
        self, arrival_time: float, settings: Settings, tokenize: Tokenize
    ) -> Generation:
        """Validate the request and compute its output. Raises HttpError where vLLM would."""

    def create_response_builder(
        self, generation: Generation, model: str, request_id: str
    ) -> ResponseBuilder: ...


class ApiHandler(Protocol):
    route: str

    def parse_request(self, body: bytes) -> ApiRequest:
        """Decode a request body. Raises HttpError if it is malformed."""
