"""The interface that each API implements."""

from typing import Any, ClassVar, Protocol

from benchtask.apis.options import ApiOptions
from benchtask.apis.response import Response
from benchtask.spec.target import ApiType
from benchtask.transport.response import ResponseDecoder
from benchtask.workloads.request_source import RequestInput


class ApiAdapter(Protocol):
    """Builds the request bodies and the response decoders of one API."""

    route: ClassVar[str]
    """The path of the API, relative to the target's base URL."""
    is_selected_by_url: ClassVar[bool]
    """Whether a target URL that ends with `route` selects this API if `target.api` is unset."""
    applies_chat_template: ClassVar[bool]
    """Whether the server adds a chat template to the prompt."""
    requires_max_tokens: ClassVar[bool]
    """Whether a request with no output length needs a limit estimated from its prompt."""
    alternative_api: ClassVar[ApiType | None]
    """The API that the preflight tries, and suggests, if the server rejects this one."""
    forcing_field: ClassVar[str]
    """The body field that forces the output length."""

    def __init__(self, options: ApiOptions, default_cache_salt: str | None) -> None:
        """`default_cache_salt` applies to requests that have no cache salt."""

    @staticmethod
    def build_auth_headers(api_key: str) -> dict[str, str]:
        """Return the headers that carry `api_key`, with names in lower case."""

    def build_body(self, request: RequestInput) -> dict[str, Any]:
        """Return the JSON body for `request`."""

    def create_decoder(self, response: Response, body: dict[str, Any], /) -> ResponseDecoder:
        """Return a decoder that fills in `response`, and decides whether it satisfies `body`."""
