"""Encodes requests as HTTP messages, with the adapter of the target's API."""

import time
from dataclasses import replace
from typing import Any

import msgspec

from benchtask.apis.adapters import ADAPTERS
from benchtask.apis.options import ApiOptions
from benchtask.apis.request_context import RequestContext
from benchtask.apis.response import Response
from benchtask.checks.constraints import find_constraint
from benchtask.transport.config import ClientConfig
from benchtask.transport.http_parser import ResponseParser
from benchtask.workloads.request_source import RequestInput

HEADER_TTL_SECONDS = 60


class RequestEncoder:
    """Encodes the requests for one target."""

    def __init__(
        self,
        client_config: ClientConfig,
        options: ApiOptions,
        request_id_prefix: str,
        keep_text: bool,
        default_cache_salt: str | None = None,
    ) -> None:
        self.is_streaming = options.stream
        self._client_config = client_config
        self._adapter = ADAPTERS[options.api](options, default_cache_salt)
        self._request_id_prefix = request_id_prefix
        # If the server reports no usage, the token count is estimated from the text.
        self._keep_text = keep_text or not options.reports_usage
        self._starts_in_reasoning = options.starts_in_reasoning
        self._session_header = options.session_header
        self._request_head = b""
        self._head_expiry_time = 0.0

    def encode_request(self, request: RequestInput) -> RequestContext:
        """Return `request` encoded and ready to send."""
        if time.monotonic() > self._head_expiry_time:
            self._request_head = self._client_config.build_request_head(self._adapter.route)
            self._head_expiry_time = time.monotonic() + HEADER_TTL_SECONDS
        max_tokens = request.max_output_tokens
        fields = self._adapter.build_body(
            replace(request, output_tokens=max_tokens) if max_tokens else request
        )
        constraint = find_constraint(fields)
        if constraint or max_tokens:
            # Tokens that are forced after the end of a JSON value would invalidate it.
            fields.pop("ignore_eos", None)
            fields.pop("min_tokens", None)
        body = msgspec.json.encode(fields)
        request_id = f"{self._request_id_prefix}-{request.request_index}"
        headers = f"x-request-id: {request_id}\r\ncontent-length: {len(body)}\r\n\r\n".encode()
        if request.session_id and self._session_header:
            headers = f"{self._session_header}: {request.session_id}\r\n".encode() + headers
        response = Response(self._keep_text or bool(constraint or request.expected_texts))
        response.starts_in_reasoning = self._starts_in_reasoning
        if _forces_output_length(fields, request.output_tokens):
            response.forced_token_count = request.output_tokens or 0
        return RequestContext(
            request=request,
            request_id=request_id,
            payload=b"".join((self._request_head, headers, body)),
            response=response,
            constraint=constraint,
            handler=ResponseParser(response, self._adapter.create_decoder(response, fields)),
        )


def _forces_output_length(fields: dict[str, Any], output_tokens: int | None) -> bool:
    """Return whether a request body specifies one choice that only its length limit can end."""
    has_stop_condition = fields.get("stop") or fields.get("stop_token_ids")
    is_forced = fields.get("ignore_eos") or fields.get("min_tokens", 0) == output_tokens
    return bool(is_forced) and not has_stop_condition and fields.get("n", 1) == 1
