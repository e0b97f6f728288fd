"""Sends the preflight's requests, one at a time, through the same code as measured requests."""

import asyncio
from dataclasses import dataclass, replace
from http import HTTPStatus
from typing import Any

from benchtask.apis.encoder import RequestEncoder
from benchtask.apis.options import ApiOptions
from benchtask.apis.request_context import RequestContext
from benchtask.apis.response import Response
from benchtask.executors.unmeasured import send_requests
from benchtask.metrics.error_cause import ErrorCause
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.load import RequestLimits
from benchtask.transport.config import ClientConfig
from benchtask.transport.pool import ConnectionPool
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.request_source import IteratorSource, RequestInput
from benchtask.workloads.text_generator import TextGenerator

SHORT_WORD_COUNT = 8
LONG_WORD_COUNT = 200
MIN_LONG_WORD_COUNT = 2 * SHORT_WORD_COUNT
CONTEXT_TOKENS_PER_PROBE_WORD = 4
MAX_ATTEMPTS = 3
MAX_RETRY_DELAY_SECONDS = 10
_TRANSIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_TIMEOUT_CAUSES = (ErrorCause.TIMEOUT, ErrorCause.STALLED)


@dataclass(frozen=True, kw_only=True)
class Prober:
    client_config: ClientConfig
    pool: ConnectionPool
    text_generator: TextGenerator
    limits: RequestLimits
    probe_id: str
    """An identifier that is unique to the run and the instance."""

    async def send_words(self, options: ApiOptions, word_count: int = SHORT_WORD_COUNT) -> Response:
        """Send a prompt that is the same in every run, so that calibration is reproducible."""
        prompt = self.text_generator.generate_text(create_rng("probe", word_count, 0), word_count)
        return await self.send_prompt(options, prompt)

    def create_unique_text(self, word_count: int) -> str:
        """Return text that no other run or instance has put in the server's cache."""
        return self.text_generator.generate_text(
            create_rng("probe", self.probe_id, word_count), word_count
        )

    async def send_prompt(
        self, options: ApiOptions, prompt: Any, extra_body: dict[str, Any] | None = None
    ) -> Response:
        """Request the shortest output for `prompt`, and retry after a transient failure."""
        request = RequestInput(
            request_index=0,
            prompt=prompt,
            output_tokens=options.probe_output_tokens,
            extra_body=extra_body,
        )
        return (await self.send_request(options, request, keep_text=False)).response

    async def send_request(
        self, options: ApiOptions, request: RequestInput, *, keep_text: bool
    ) -> RequestContext:
        """Send `request`, and retry after a transient failure."""
        encoder = RequestEncoder(
            self.client_config,
            options.allow_short_outputs(),
            self.probe_id,
            keep_text=keep_text,
            default_cache_salt=self.probe_id,
        )
        context = await self._send_once(encoder, request)
        for attempt in range(1, MAX_ATTEMPTS):
            response = context.response
            if not _should_retry(response):
                break
            await asyncio.sleep(min(response.retry_after_seconds or 0, MAX_RETRY_DELAY_SECONDS))
            context = await self._send_once(encoder, replace(request, request_index=attempt))
        return context

    async def _send_once(self, encoder: RequestEncoder, request: RequestInput) -> RequestContext:
        source = IteratorSource([request])
        completed_requests: list[RequestContext] = []
        await send_requests(
            self.pool,
            source,
            encoder,
            self.limits,
            request_count=1,
            on_complete=completed_requests.append,
        )
        return completed_requests[0]


def get_long_word_count(options: ApiOptions) -> int:
    """Return the length of a probe that fits any context, and fills a block of a prefix cache."""
    if not options.context_limit:
        return LONG_WORD_COUNT
    max_word_count = options.context_limit // CONTEXT_TOKENS_PER_PROBE_WORD
    return max(min(LONG_WORD_COUNT, max_word_count), MIN_LONG_WORD_COUNT)


def is_success(response: Response) -> bool:
    """Return whether the server accepted a probe.

    An empty output counts, because a server may omit a token that is reasoning or an incomplete
    character.
    """
    return response.error_cause in (None, ErrorCause.NO_TOKENS)


def is_permanent_error(response: Response) -> bool:
    """Return whether a retry cannot succeed. After other errors, a step runs and reports them."""
    if response.error_cause == ErrorCause.BAD_RESPONSE:
        return not response.is_streamed
    if response.status in _TRANSIENT_STATUSES:
        return False
    is_redirect_or_client_error = (
        HTTPStatus.MULTIPLE_CHOICES <= response.status < HTTPStatus.INTERNAL_SERVER_ERROR
    )
    return is_redirect_or_client_error or response.status == HTTPStatus.NOT_IMPLEMENTED


def _should_retry(response: Response) -> bool:
    if is_success(response) or is_permanent_error(response):
        return False
    return response.error_cause not in _TIMEOUT_CAUSES


def format_response(response: Response) -> str:
    """Return the status code and the error message of a failed response."""
    status = response.status or "an invalid response"
    return f"{status}: {sanitize_message(response.error_message).rstrip('.')}"
