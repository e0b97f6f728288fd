"""Finds the request fields and model names that a server accepts."""

import itertools
from dataclasses import replace
from http import HTTPStatus

from benchtask.apis.adapters import ADAPTERS
from benchtask.apis.options import ApiOptions
from benchtask.apis.response import Response
from benchtask.errors import Reason, RunError
from benchtask.metrics.error_cause import INVALID_REQUEST_STATUSES, ErrorCause
from benchtask.spec.credentials import sanitize_message
from benchtask.worker.preflight.discovery import AUTH_ERROR_STATUSES, ServerInfo
from benchtask.worker.preflight.prober import (
    Prober,
    format_response,
    is_permanent_error,
    is_success,
)

COMMON_MIN_OUTPUT_TOKENS = 16
MAX_PROBE_OUTPUT_TOKENS = 256


async def negotiate_options(
    prober: Prober, options: ApiOptions, server_info: ServerInfo, task_output_tokens: int
) -> tuple[ApiOptions, Response]:
    """Return options that the server accepts, and its response to a short prompt.

    Raises RunError if the server rejects the credentials, the model or all variants of `options`.
    """
    options, response = await _find_accepted_fields(prober, options, task_output_tokens)
    if response.status in AUTH_ERROR_STATUSES:
        raise RunError(
            Reason.UNAUTHORIZED,
            f"The server returned {format_response(response)}. Set or check target.apiKey, "
            "target.headers or target.serviceAccountToken",
        )
    await check_model_served(prober, options, server_info, response)
    if is_permanent_error(response):
        raise await _diagnose_rejection(prober, options, response)
    has_http_response = response.status or server_info.models_status
    if response.error_cause == ErrorCause.DISCONNECTED and not has_http_response:
        is_plain_http = prober.client_config.build_url("/").scheme == "http"
        scheme_hint = ". If it uses TLS, use https://" if is_plain_http else ""
        raise RunError(
            Reason.UNREACHABLE,
            f"The server sent no HTTP response: {response.error_message}{scheme_hint}",
        )
    return options, response


async def check_model_served(
    prober: Prober, options: ApiOptions, server_info: ServerInfo, response: Response | None = None
) -> None:
    """Raise RunError unless `options.model` is served. `response` is an earlier probe of it."""
    if not server_info.is_model_missing(options.model):
        return
    # A gateway may serve a name that it does not list, but llama.cpp accepts every name.
    if is_success(response or await prober.send_words(options)):
        control_response = await prober.send_words(replace(options, model="no-such-model"))
        if not is_success(control_response):
            return
    raise server_info.make_unknown_model_error(options.model)


async def _find_accepted_fields(
    prober: Prober, options: ApiOptions, task_output_tokens: int
) -> tuple[ApiOptions, Response]:
    """Try variants of the optional fields, the least changed first. Return the last one tried."""
    max_length = max(min(task_output_tokens, MAX_PROBE_OUTPUT_TOKENS), COMMON_MIN_OUTPUT_TOKENS)
    lengths = sorted({1, COMMON_MIN_OUTPUT_TOKENS, max_length})
    salt_variants = (True, False) if options.supports_cache_salt else (False,)
    for length_field in ("max_tokens", "max_completion_tokens"):
        mentions_alternative_field = False
        for length, supports_cache_salt in itertools.product(lengths, salt_variants):
            options = replace(
                options,
                length_field=length_field,
                probe_output_tokens=length,
                supports_cache_salt=supports_cache_salt,
            )
            response = await prober.send_words(options)
            if (
                response.status in INVALID_REQUEST_STATUSES
                and "stream_options" in response.error_message
            ):
                options = replace(options, supports_stream_options=False)
                response = await prober.send_words(options)
            if response.status not in INVALID_REQUEST_STATUSES:
                return options, response
            mentions_alternative_field |= "max_completion_tokens" in response.error_message
        if not mentions_alternative_field:
            break
    return options, response


async def _diagnose_rejection(prober: Prober, options: ApiOptions, response: Response) -> RunError:
    adapter = ADAPTERS[options.api]
    detail = format_response(response)
    alternative_api = adapter.alternative_api
    if (
        alternative_api
        and response.status >= HTTPStatus.BAD_REQUEST
        and is_success(await prober.send_words(replace(options, api=alternative_api)))
    ):
        return RunError(
            Reason.WRONG_API,
            f"The server accepts only {alternative_api} requests ({adapter.route} returned "
            f"{detail}). Set target.api: {alternative_api}",
        )
    is_invalid_request = response.status in INVALID_REQUEST_STATUSES
    if is_invalid_request and is_success(
        await prober.send_words(replace(options, ignore_eos=False))
    ):
        message = (
            f"The server rejects {adapter.forcing_field} ({detail}). Set target.ignoreEos: false"
        )
        return RunError(Reason.REQUEST_REFUSED, message)
    if response.status == HTTPStatus.NOT_FOUND and "model" in response.error_message.lower():
        return RunError(Reason.UNKNOWN_MODEL, f"The server returned {detail}. Check target.model")
    setting = "target.extraBody" if is_invalid_request else "the target's address and path"
    url = sanitize_message(str(prober.client_config.build_url(adapter.route)))
    return RunError(Reason.REQUEST_REFUSED, f"{url} returned {detail}. Check {setting}")
