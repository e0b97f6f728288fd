"""Runs the preflight checks for one target."""

import asyncio
import socket
import ssl
from dataclasses import dataclass, replace
from http import HTTPStatus

from benchtask.apis.options import ApiOptions
from benchtask.errors import Reason, RunError
from benchtask.results.findings import Finding, WarningCode
from benchtask.results.status import TargetInfo
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.load import RequestLimits
from benchtask.spec.target import ApiType, Target
from benchtask.spec.task import Spec
from benchtask.transport.config import ClientConfig
from benchtask.transport.connector import format_connect_error
from benchtask.transport.pool import ConnectionPool
from benchtask.worker.preflight.answers import check_canary, detect_open_reasoning
from benchtask.worker.preflight.cache_salt import detect_cache_salt_support
from benchtask.worker.preflight.corpus import create_text_generator
from benchtask.worker.preflight.discovery import ServerInfo, fetch_server_info
from benchtask.worker.preflight.media import add_image_tokens, check_stored_media
from benchtask.worker.preflight.negotiation import check_model_served, negotiate_options
from benchtask.worker.preflight.prober import Prober
from benchtask.worker.preflight.prompt_limits import (
    calibrate_text_generator,
    check_context_limit,
    check_dataset_prompts,
)
from benchtask.worker.preflight.tls_errors import (
    HANDSHAKE_FAILURE_ALERT,
    format_certificate_hint,
    raise_for_certificate_alert,
)
from benchtask.workloads.resolve import ResolvedClass
from benchtask.workloads.text_generator import TextGenerator

CONNECT_RETRY_DELAY_SECONDS = 0.5
MAX_CONNECT_ERROR_CHARACTERS = 500


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A target that passed the preflight."""

    target_info: TargetInfo
    client_config: ClientConfig
    api_options: ApiOptions
    text_generator: TextGenerator
    scraped_models: frozenset[str]
    """The requested models and their base models, under which engines count LoRA adapters."""
    warnings: list[Finding]


async def run_preflight(
    *,
    target: Target,
    api: ApiType,
    client_config: ClientConfig,
    task: ResolvedClass,
    text_generator: TextGenerator,
    probe_id: str,
    connect_timeout_seconds: float,
) -> Endpoint:
    """Check that `target` accepts requests, and detect its API options.

    Retries the connection for up to `connect_timeout_seconds`. Raises RunError if the target is
    unreachable, rejects the credentials or the requests, or has too small a context limit.
    """
    prober = Prober(
        client_config=client_config,
        # Probes of the prefix cache must reach the same replica.
        pool=ConnectionPool(replace(client_config, rotates_connections=False)),
        text_generator=text_generator,
        limits=_get_probe_limits(task.spec),
        probe_id=probe_id,
    )
    row_models = [] if target.model else task.row_models
    server_info = None
    try:
        await _wait_for_endpoint(prober, connect_timeout_seconds)
        server_info = await asyncio.to_thread(fetch_server_info, client_config)
        models = row_models or [target.model or server_info.get_single_model()]
        requested_options = _build_options(target, api, task, server_info, models)
        output_tokens = max(
            (requirement.output_tokens for requirement in task.context_requirements), default=1
        )
        options, response = await negotiate_options(
            prober, requested_options, server_info, output_tokens
        )
        for model in models[1:]:
            await check_model_served(prober, replace(options, model=model), server_info)
        calibration = await calibrate_text_generator(prober, options, response, task.tokenizer)
        requirements = [
            await add_image_tokens(prober, options, requirement, calibration)
            for requirement in task.context_requirements
        ]
        await check_stored_media(prober, options, task.media_parts, calibration)
        await check_context_limit(prober, options, requirements, calibration)
        tokens_per_byte = await check_dataset_prompts(prober, options, task, calibration)
        text_generator = await create_text_generator(prober, options, task, calibration)
        if not response.reasoning_tokens and await detect_open_reasoning(prober, options, task):
            options = replace(options, starts_in_reasoning=True)
        if canary := task.spec.workload.canary:
            await check_canary(prober, options, canary, text_generator)
        honors_cache_salt = None
        if requested_options.supports_cache_salt:
            honors_cache_salt = await detect_cache_salt_support(prober, options)
        await prober.pool.detect_keep_alive()
    except RunError as error:
        if server_info and server_info.models_status in (0, HTTPStatus.BAD_REQUEST):
            hint = format_certificate_hint(client_config)
            raise RunError(error.reason, f"{error}{hint}") from None
        raise
    finally:
        prober.pool.close()
    honors_media_uuid = None
    if task.plan.repeats_media:
        # A gateway that drops `cache_salt` may drop `uuid` too.
        has_vllm_fields = options.api is ApiType.CHAT and honors_cache_salt is True
        honors_media_uuid = has_vllm_fields and all(map(server_info.supports_media_uuid, models))
    warnings = []
    if client_config.proxy:
        message = (
            f"Requests to {target.display_name} go through a proxy, so latencies include its delay."
        )
        warnings.append(Finding(WarningCode.PROXY, message))
    target_info = TargetInfo(
        name=target.display_name,
        url=sanitize_message(client_config.api_url),
        model=sanitize_message(options.model_aliases.get(options.model, options.model)),
        api=options.api,
        context_limit=options.context_limit,
        server_version=server_info.version,
        honors_cache_salt=honors_cache_salt,
        honors_media_uuid=honors_media_uuid,
        connection_policy=target.effective_connection_policy.value,
    )
    # A dataset row that names no model uses the base model, and not the model of another row.
    base_model = server_info.find_base_model() if row_models else None
    options = replace(
        options,
        model=base_model or options.model,
        reports_usage=response.output_tokens is not None,
        tokens_per_byte=tokens_per_byte,
    )
    return Endpoint(
        target_info=target_info,
        client_config=client_config,
        api_options=options,
        text_generator=text_generator,
        scraped_models=frozenset(
            [options.model, *models, *map(server_info.get_base_model, models)]
        ),
        warnings=warnings,
    )


def _get_probe_limits(spec: Spec) -> RequestLimits:
    limits = spec.limits or RequestLimits()
    request_seconds = min(limits.request_seconds, spec.timeout_seconds or limits.request_seconds)
    return RequestLimits(request_seconds=request_seconds, stall_seconds=limits.stall_seconds)


def _build_options(
    target: Target, api: ApiType, task: ResolvedClass, server_info: ServerInfo, models: list[str]
) -> ApiOptions:
    """Return the options that `task` requests, with the first of `models`."""
    context_limits = [server_info.get_context_limit(model) for model in models]
    # For unchanged media, the salt's probe shows whether vLLM's own fields reach the engine.
    needs_default_salt = task.spec.seed is not None or bool(task.plan.repeats_media)
    return ApiOptions(
        model=models[0],
        api=api,
        stream=api.generates_tokens and target.stream is not False,
        ignore_eos=api.generates_tokens and target.ignore_eos is not False,
        extra_body=target.extra_body or {},
        session_header=target.effective_session_header,
        supports_cache_salt=(
            task.sends_cache_salt if task.manages_cache_salt else needs_default_salt
        ),
        context_limit=min(filter(None, context_limits), default=None),
        has_engine_limit=all(server_info.has_engine_limit(model) for model in models),
        model_aliases=server_info.get_aliases(),
    )


async def _wait_for_endpoint(prober: Prober, timeout_seconds: float) -> None:
    address = prober.client_config.build_url("/").netloc.decode()
    if prober.client_config.proxy:
        address += " through its proxy"
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout_seconds
    while True:
        try:
            await prober.pool.open_connections(1)
            return
        except ssl.SSLCertVerificationError as error:
            detail = format_connect_error(error).rstrip(".")
            raise RunError(
                Reason.CERTIFICATE,
                f"The certificate of {address} is not trusted: {detail}. Add its issuer to "
                "target.tls.ca and use a host name that it lists, or set "
                "target.tls.insecureSkipVerify",
            ) from None
        except ssl.SSLError as error:
            raise_for_certificate_alert(error, prober.client_config)
            message = (
                f"The TLS handshake with {address} failed ({error.reason}). If the server uses "
                "plain HTTP, use http://"
            )
            if error.reason == HANDSHAKE_FAILURE_ALERT or isinstance(error, ssl.SSLEOFError):
                message += format_certificate_hint(prober.client_config)
            raise RunError(Reason.CERTIFICATE, message) from None
        except OSError as error:
            if loop.time() >= deadline:
                hint = "Check that the server is running, and check its address and port"
                if isinstance(error, socket.gaierror) and not timeout_seconds:
                    hint = "Check the host name. For a Service, use kubectl port-forward and --url"
                if isinstance(error, ConnectionResetError):
                    hint += format_certificate_hint(prober.client_config)
                message = f"Cannot connect to {address}: {format_connect_error(error)}. {hint}"
                raise RunError(
                    Reason.UNREACHABLE, sanitize_message(message, MAX_CONNECT_ERROR_CHARACTERS)
                ) from None
        await asyncio.sleep(CONNECT_RETRY_DELAY_SECONDS)
