"""Reads a server's model list and version. Both endpoints are optional."""

import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import httpx
import msgspec

from benchtask.errors import Reason, RunError
from benchtask.spec.credentials import sanitize_message
from benchtask.transport.config import ClientConfig
from benchtask.transport.error_body import JSON_DECODE_ERRORS
from benchtask.worker.preflight.tls_errors import raise_for_certificate_alert

MAX_RESPONSE_BYTES = 8 * 2**20
MAX_VERSION_CHARACTERS = 64
MAX_MODEL_LIST_CHARACTERS = 500
MIN_MEDIA_UUID_VERSION = (0, 11)
AUTH_ERROR_STATUSES = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class _ModelMetadata(msgspec.Struct):
    n_ctx: int | None = None


class _ModelEntry(msgspec.Struct):
    id: str
    parent: str | None = None
    root: str | None = None
    owned_by: Any = None
    max_model_len: int | None = None
    meta: _ModelMetadata | None = None
    context_window: Any = None
    context_length: Any = None
    max_context_length: Any = None
    max_input_tokens: Any = None

    def get_engine_limit(self) -> int | None:
        return self.max_model_len or (self.meta or _ModelMetadata()).n_ctx or None

    def get_declared_limit(self) -> int | None:
        """Return the limit in a gateway's catalog. The engine behind it may have a lower one."""
        limits = (
            self.context_window,
            self.context_length,
            self.max_context_length,
            self.max_input_tokens,
        )
        for limit in limits:
            if isinstance(limit, int | float) and limit >= 1:
                return int(limit)
        return None


class _InfoResponse(msgspec.Struct):
    data: list[_ModelEntry] = []
    version: str | None = None


@dataclass(frozen=True, kw_only=True)
class ServerInfo:
    models_status: int
    """The HTTP status code of /models, or 0 if there was no response."""
    models: dict[str, _ModelEntry]
    version: str | None

    def get_single_model(self) -> str:
        """Return the server's only model. Raise RunError if it lists none or several."""
        has_adapters = any(model.parent in self.models for model in self.models.values())
        if len(self.models) == 1:
            return next(iter(self.models))
        base_model = self.find_base_model()
        if base_model and not has_adapters:
            return base_model
        if self.models:
            names = self._format_model_names()
            message = f"The server has several models. Set target.model to one of {names}"
            raise RunError(Reason.UNKNOWN_MODEL, message)
        if self.models_status in AUTH_ERROR_STATUSES:
            message = f"The server returned {self.models_status}. Set or check target.apiKey"
            raise RunError(Reason.UNAUTHORIZED, message)
        detail = f"returned {self.models_status}" if self.models_status else "sent no HTTP response"
        raise RunError(
            Reason.UNKNOWN_MODEL,
            f"The server lists no model: /v1/models {detail}. Check the target's scheme, "
            "address and path, or set target.model",
        )

    def find_base_model(self) -> str | None:
        """Return the one model that is not an adapter. Names that share a root are one model."""
        base_models = [model for model in self.models.values() if not model.parent]
        return (
            base_models[0].id
            if len({model.root or model.id for model in base_models}) == 1
            else None
        )

    def get_aliases(self) -> dict[str, str]:
        """Return the names to send for SGLang adapters, which apply only as `base:adapter`."""
        return {
            model.id: f"{model.parent}:{model.id}"
            for model in self.models.values()
            if model.parent and model.owned_by == "sglang"
        }

    def _find_entry(self, name: str) -> _ModelEntry | None:
        adapters = (model for model in self.models.values() if model.parent)
        qualified_matches = (model for model in adapters if name == f"{model.parent}:{model.id}")
        return self.models.get(name) or next(qualified_matches, None)

    def is_model_missing(self, model: str) -> bool:
        return bool(self.models) and self._find_entry(model) is None

    def make_unknown_model_error(self, model: str) -> RunError:
        return RunError(
            Reason.UNKNOWN_MODEL,
            f"The server has no model {sanitize_message(model)}. Set target.model to one of "
            f"the served models: {self._format_model_names()}",
        )

    def get_context_limit(self, model: str) -> int | None:
        entry = self._get_base_entry(model)
        return entry.get_engine_limit() or entry.get_declared_limit()

    def has_engine_limit(self, model: str) -> bool:
        """Return whether the context limit comes from the engine that enforces it."""
        return self._get_base_entry(model).get_engine_limit() is not None

    def supports_media_uuid(self, model: str) -> bool:
        """Return whether vLLM serves `model`, unless it reports a version without media uuids."""
        version_match = re.match(r"(\d+)\.(\d+)", self.version or "")
        if version_match and tuple(map(int, version_match.groups())) < MIN_MEDIA_UUID_VERSION:
            return False
        return bool(self._get_base_entry(model).owned_by == "vllm")

    def get_base_model(self, model: str) -> str:
        """Return the parent of a LoRA adapter, or else `model`."""
        return self._get_base_entry(model).id

    def _get_base_entry(self, model: str) -> _ModelEntry:
        """Return the entry with the context limit of `model`: for a LoRA adapter, its parent's."""
        entry = self._find_entry(model) or _ModelEntry(model)
        return self.models.get(entry.parent or "", entry)

    def _format_model_names(self) -> str:
        return sanitize_message(", ".join(self.models), MAX_MODEL_LIST_CHARACTERS)


def fetch_server_info(config: ClientConfig) -> ServerInfo:
    version = None
    with config.create_client(config.api_url) as client:
        models_status, models_response = _fetch_info(client, config, config.build_url("/models"))
        if models_status:
            _, version_response = _fetch_info(client, config, config.build_root_url("/version"))
            version = version_response.version
    return ServerInfo(
        models_status=models_status,
        models={model.id: model for model in models_response.data},
        version=version and sanitize_message(version, MAX_VERSION_CHARACTERS),
    )


def _fetch_info(
    client: httpx.Client, config: ClientConfig, url: httpx.URL
) -> tuple[int, _InfoResponse]:
    """Return the status code, or 0 with no response, and the body, which is empty on error."""
    status = 0
    body = bytearray()
    try:
        with client.stream("GET", url) as response:
            status = response.status_code
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    break
        if status != HTTPStatus.OK:
            return status, _InfoResponse()
        return status, msgspec.json.decode(body, type=_InfoResponse)
    except (httpx.HTTPError, *JSON_DECODE_ERRORS) as error:
        raise_for_certificate_alert(error, config)
        return status, _InfoResponse()
