"""The simulator's HTTP endpoints."""

import hmac
import random
import secrets
import time
from contextlib import aclosing, suppress
from functools import partial
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from benchtask.apis.answer import REASONING_PROBE_PROMPT
from benchtask.simulator.apis.base import ApiHandler, HttpError, ResponseBuilder
from benchtask.simulator.apis.table import API_HANDLERS
from benchtask.simulator.faults import FaultInjector
from benchtask.simulator.generation import Generation
from benchtask.simulator.metrics import Metrics
from benchtask.simulator.scheduler import Scheduler
from benchtask.simulator.settings import Settings
from benchtask.simulator.text import load_tokenizer
from benchtask.spec.target import ApiType

MAX_BODY_BYTES = 64 * 2**20
PROBE_MAX_TOKENS = 1


def build_app(settings: Settings) -> web.Application:
    routes = _Routes(settings)
    app = web.Application(
        client_max_size=MAX_BODY_BYTES, middlewares=[routes.check_api_key, _format_errors]
    )
    app.router.add_get("/health", routes.get_health)
    app.router.add_get("/version", routes.get_version)
    app.router.add_get("/metrics", make_aiohttp_handler(routes.metrics.registry))
    app.router.add_get("/v1/models", routes.list_models)
    for api_type, api_handler in API_HANDLERS.items():
        if api_type is ApiType.CHAT or not settings.chat_only:
            app.router.add_post(api_handler.route, partial(routes.handle_inference, api_handler))
    return app


@web.middleware
async def _format_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Convert exceptions to the JSON error responses that vLLM sends."""
    try:
        return await handler(request)
    except HttpError as error:
        return web.json_response(error.body, status=error.status)
    except web.HTTPClientError as error:
        return web.json_response({"detail": error.reason}, status=error.status)


class _Routes:
    def __init__(self, settings: Settings) -> None:
        self.metrics = Metrics(settings.model, settings.cache_tokens)
        self._settings = settings
        self._scheduler = Scheduler(settings, self.metrics)
        self._faults = FaultInjector(settings)
        self._tokenize = load_tokenizer(settings.tokenizer)
        self._failure_rng = random.Random(f"failures {settings.seed}")

    @web.middleware
    async def check_api_key(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if self._settings.api_key and request.path.startswith("/v1/"):
            authorization = request.headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(authorization, f"Bearer {self._settings.api_key}".encode()):
                return web.json_response({"error": "Unauthorized"}, status=HTTPStatus.UNAUTHORIZED)
        return await handler(request)

    async def get_health(self, _request: web.Request) -> web.Response:
        return web.Response()

    async def get_version(self, _request: web.Request) -> web.Response:
        return web.json_response({"version": "benchtask-simulator"})

    async def list_models(self, _request: web.Request) -> web.Response:
        model = {
            "id": self._settings.model,
            "object": "model",
            "owned_by": "benchtask",
            "max_model_len": self._settings.max_model_len,
        }
        return web.json_response({"object": "list", "data": [model]})

    async def handle_inference(
        self, api_handler: ApiHandler, request: web.Request
    ) -> web.StreamResponse:
        arrival_time = time.monotonic()
        body = await request.read()
        api_request = api_handler.parse_request(body)
        is_probe = (
            api_request.get_max_tokens() == PROBE_MAX_TOKENS
            or REASONING_PROBE_PROMPT.encode() in body
        )
        request_counter = self.metrics.probe_requests if is_probe else self.metrics.load_requests
        request_counter.inc()
        generation = api_request.plan_generation(arrival_time, self._settings, self._tokenize)
        if not is_probe and self._failure_rng.random() * 100 < self._settings.fail_percent:
            message = "A simulated failure, caused by --fail-percent."
            raise HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, message)
        if self._scheduler.is_full():
            message = "The engine is currently busy and cannot accept new requests."
            raise HttpError(HTTPStatus.SERVICE_UNAVAILABLE, message)
        request_id = request.headers.get("X-Request-Id") or secrets.token_hex(8)
        builder = api_request.create_response_builder(generation, self._settings.model, request_id)
        with self._scheduler.admit_request(), self._faults.track_request(generation):
            if api_request.is_streaming():
                return await self._stream_response(request, generation, builder)
            async for _ in self._scheduler.generate_tokens(generation):
                pass
            return web.json_response(builder.build_body())

    async def _stream_response(
        self, request: web.Request, generation: Generation, builder: ResponseBuilder
    ) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
        with suppress(ConnectionError):  # The client has disconnected.
            await response.prepare(request)
            async with aclosing(self._scheduler.generate_tokens(generation)) as token_indexes:
                async for token_index in token_indexes:
                    await response.write(builder.encode_token_events(token_index))
            await response.write_eof(builder.encode_final_events())
        return response
