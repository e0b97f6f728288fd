"""The authentication and the request fields that the adapters share."""

from typing import Any, ClassVar

from benchtask.apis.options import ApiOptions
from benchtask.spec.target import ApiType
from benchtask.workloads.request_source import RequestInput

SYSTEM_ROLES = ("system", "developer")


class JsonAdapter:
    """The base of every adapter. A subclass adds the route, the prompt and the decoder."""

    is_selected_by_url: ClassVar[bool] = True
    applies_chat_template: ClassVar[bool] = True
    requires_max_tokens: ClassVar[bool] = False
    alternative_api: ClassVar[ApiType | None] = ApiType.CHAT
    forcing_field: ClassVar[str] = "ignore_eos"

    def __init__(self, options: ApiOptions, default_cache_salt: str | None) -> None:
        self._options = options
        self._default_cache_salt = default_cache_salt
        self._base_body = {"model": options.model} | self._get_default_fields() | options.extra_body

    @staticmethod
    def build_auth_headers(api_key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {api_key}"}

    def _get_default_fields(self) -> dict[str, Any]:
        """Return the fields of every request, which `target.extraBody` may override."""
        return {"stream": self._options.stream}

    def _convert_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return a request's `extra_body`, which has the chat API's names, in this API's form."""
        return parameters

    def _build_common_fields(self, request: RequestInput) -> dict[str, Any]:
        options = self._options
        body = self._base_body.copy()
        if request.extra_body:
            body |= self._convert_parameters(request.extra_body)
        if options.model_aliases:
            body["model"] = options.model_aliases.get(body["model"], body["model"])
        cache_salt = request.cache_salt or self._default_cache_salt
        if cache_salt and options.supports_cache_salt:
            body.setdefault("cache_salt", cache_salt)
        return body

    def _set_output_length(self, body: dict[str, Any], field_name: str, token_count: int) -> None:
        body.pop("max_completion_tokens", None)  # It would take precedence over max_tokens.
        body[field_name] = token_count
        if self._options.ignore_eos:
            body.setdefault("ignore_eos", True)


def rename_parameters(parameters: dict[str, Any], new_names: dict[str, str]) -> dict[str, Any]:
    return {new_names.get(name, name): value for name, value in parameters.items()}
