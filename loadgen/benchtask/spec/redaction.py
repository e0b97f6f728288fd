"""Decides which values of a spec may be stored or printed.

The rules are an allow-list: a string is shown only if its field or its pattern excludes a secret.
"""

import hashlib
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, unquote_plus

from benchtask.spec.credentials import MIN_SECRET_LENGTH, register_message_secret, register_secret
from benchtask.spec.key_patterns import find_generated_keys, is_readable, is_variable_name
from benchtask.spec.model import Model

# 12 bits distinguish two runs, and one in 4096 wrong guesses has the same fingerprint.
FINGERPRINT_LENGTH = 3
MIN_NUMERIC_KEY = 10**7  # Token ids and token budgets are below this.

FieldNames = tuple[str, ...]
Withhold = Callable[[str, str], str]
"""Takes a value and the name of its field, and returns the text that replaces the value."""

_MARKER = re.compile(r"\[hidden( [0-9a-f]+)?\]|\[\d+ characters\]")
_URL = re.compile(
    r"(?P<scheme>[a-z0-9]+://)([^/?#]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)"
    r"(\?(?P<query>[^#]*))?(#(?P<fragment>.*))?",
    re.DOTALL,
)
_CREDENTIAL_NAME = re.compile(r"(?i)auth(?!or\b)|key|token(?!s|iz)|secret|passw|cookie|^sig")
_CREDENTIAL_WORD = re.compile(r"(?i)secret|passw|(?<![a-z])(api)?(key|token)(?![a-z])")
_NON_SECRET_LITERAL = re.compile(r"(?i)true|false|none|null|auto|-?\d{1,5}(\.\d{1,5})?")
_KEY_CANDIDATE = re.compile(r"[-\w.+/~]+", re.ASCII)

# These fields identify what was measured, and often hold a commit hash or a checksum.
_IDENTIFIER_FIELDS = frozenset({"model", "path", "ref", "revision"})
_LABELS_PATH = ("metadata.labels",)
_REVISION_LABEL = re.compile(r"(?i)(.*[-_./])?(git)?(commit|sha|rev|revision|version)(-hash|-id)?")
_COMMIT_HASH = re.compile(r"[0-9a-f]{7,40}")
_PUBLIC_HEADERS = re.compile(
    r"(?i)accept(-encoding|-language)?|content-type|host|user-agent|cache-control"
    r"|anthropic-(version|beta)|openai-beta|azureml-model-deployment|x-ai-eg-model"
    r"|x-gateway-(model-name|inference-objective)|x-slo-.*"
)
_PUBLIC_BODY_FIELDS = re.compile(
    r"stop|bad_words|reasoning_effort|effort|verbosity|service_tier|tool_choice|type|role|format"
    r"|modalities|truncation|encoding_format|guided_decoding_backend|guided_choice|samplers"
)
_PUBLIC_QUERY_PARAMETERS = re.compile(r"(?i)(api[-_])?version")


def redact_spec(value: Any, key: str = "") -> Any:
    """Return a dumped spec with each possible credential replaced by `[hidden FINGERPRINT]`.

    `key` is the field that holds `value`, if it is a part of a spec. The function is idempotent
    and uses no process state.
    """
    return _redact_recursively(value, (key,), _create_marker)


def redact_labels(labels: Any) -> Any:
    """Redact a task's labels. One with a name such as `commit` keeps its commit hash."""
    return _redact_recursively(labels, _LABELS_PATH, _create_marker)


def is_ordinary_text(value: str, path: FieldNames) -> bool:
    """Return whether `value` is readable, and neither it nor a name in `path` suggests a secret.

    This is weaker than the allow-list, so it is only for showing users their own input.
    """
    has_secret_name = any(_CREDENTIAL_NAME.search(name) or "salt" in name for name in path)
    return is_readable(value) and not (has_secret_name or _CREDENTIAL_WORD.search(value))


def register_withheld_values(spec: Model) -> None:
    """Redact in this process's messages every value of `spec` that is redacted in results.

    Call it only in a process that serves a single task.
    """
    _redact_recursively(spec.to_dict(), ("",), _register_value)


def _create_marker(value: str, _field_name: str) -> str:
    digest = hashlib.sha256(value.encode(errors="surrogatepass")).hexdigest()
    return f"[hidden {digest[:FINGERPRINT_LENGTH]}]"


def _register_value(value: str, field_name: str) -> str:
    for form in {value, unquote(value), unquote_plus(value)}:
        register_message_secret(form)
        if _CREDENTIAL_NAME.search(field_name):
            register_secret(form)
        # A key can be a part of the value, as in "team=search; id=KEY".
        for candidate in _KEY_CANDIDATE.findall(form):
            if not is_readable(candidate):
                register_secret(candidate)
    return value


def _redact_recursively(value: Any, path: FieldNames, withhold: Withhold) -> Any:
    if isinstance(value, list):
        return [_redact_recursively(item, path, withhold) for item in value]
    if isinstance(value, str):
        return _redact_string(value, path, withhold)
    if isinstance(value, int) and value >= MIN_NUMERIC_KEY and _CREDENTIAL_NAME.search(path[-1]):
        return withhold(str(value), path[-1])  # YAML reads an unquoted numeric key as an integer.
    if not isinstance(value, dict):
        return value
    redacted_fields = {}
    for name, item in value.items():
        # A header's name, not the field name "value", decides whether its value is shown.
        is_header_value = path[-1] == "headers" and name == "value"
        item_path = (*path, str(value.get("name")) if is_header_value else name)
        if path[-1] == "headers" and name == "name" and "extraBody" not in path:
            item_path = ("name",)
        shown_name = _withhold_value_unless(is_readable(name), name, "", withhold)
        redacted_fields[shown_name] = _redact_recursively(item, item_path, withhold)
    return redacted_fields


def _redact_string(value: str, path: FieldNames, withhold: Withhold) -> str:
    field_name = path[-1]
    if path[:-1] == _LABELS_PATH and _is_commit_label(field_name, value):
        return value
    if "extraBody" in path:
        return _redact_parameter(value, field_name, _PUBLIC_BODY_FIELDS, withhold)
    if path[-2:-1] == ("headers",):
        return _redact_parameter(value, field_name, _PUBLIC_HEADERS, withhold)
    if "annotations" in path or field_name == "username":
        is_non_secret = bool(_NON_SECRET_LITERAL.fullmatch(value))
        return _withhold_value_unless(is_non_secret, value, field_name, withhold)
    if field_name == "inline":
        return value if _MARKER.fullmatch(value) else f"[{len(value)} characters]"
    if field_name == "env":
        return _withhold_value_unless(is_variable_name(value), value, field_name, withhold)
    if url := _URL.fullmatch(value):
        return _redact_url(url, withhold)
    if path[-2:] == ("service", "path"):
        return _redact_url_path(value, withhold)
    if field_name in _IDENTIFIER_FIELDS or path[-2:] in (("target", "name"), ("targets", "name")):
        return _withhold_value_unless(not find_generated_keys(value), value, field_name, withhold)
    return _withhold_value_unless(is_readable(value), value, field_name, withhold)


def _is_commit_label(name: str, value: str) -> bool:
    return bool(_REVISION_LABEL.fullmatch(name) and _COMMIT_HASH.fullmatch(value))


def _withhold_value_unless(
    is_non_secret: bool, value: str, field_name: str, withhold: Withhold
) -> str:
    if is_non_secret or len(value) < MIN_SECRET_LENGTH or _MARKER.fullmatch(value):
        return value
    return withhold(value, field_name)


def _redact_parameter(
    value: str, name: str, public_names: re.Pattern[str], withhold: Withhold
) -> str:
    """Redact a header, a body field or a query parameter that is sent to a server."""
    is_public = bool(public_names.fullmatch(name)) and is_readable(value)
    is_literal = bool(_NON_SECRET_LITERAL.fullmatch(value)) and not _CREDENTIAL_NAME.search(name)
    return _withhold_value_unless(is_public or is_literal, value, name, withhold)


def _redact_url(url: re.Match[str], withhold: Withhold) -> str:
    redacted_url = url["scheme"] + url["host"] + _redact_url_path(url["path"], withhold)
    if url["query"] is not None:
        parameters = url["query"].split("&")
        redacted_url += "?" + "&".join(
            _redact_query_parameter(parameter, withhold) for parameter in parameters
        )
    if url["fragment"] is not None:
        redacted_url += "#" + _withhold_value_unless(False, url["fragment"], "fragment", withhold)
    return redacted_url


def _redact_url_path(url_path: str, withhold: Withhold) -> str:
    return "/".join(
        _withhold_value_unless(
            is_readable(unquote(segment)) and not _CREDENTIAL_WORD.search(segment),
            segment,
            "path",
            withhold,
        )
        for segment in url_path.split("/")
    )


def _redact_query_parameter(parameter: str, withhold: Withhold) -> str:
    name, _, value = parameter.partition("=")
    if not value.strip("=") or not is_readable(name):
        return _withhold_value_unless(False, parameter, "query", withhold)
    return f"{name}={_redact_parameter(value, name, _PUBLIC_QUERY_PARAMETERS, withhold)}"
