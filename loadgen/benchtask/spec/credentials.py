"""Reads credentials, and redacts them from all text that is printed or stored."""

import functools
import html
import json
import os
import re
from urllib.parse import quote, quote_plus

from benchtask.errors import InvalidInputError
from benchtask.spec.key_patterns import find_generated_keys, is_readable, is_variable_name
from benchtask.spec.source import Credential

# The paths at which the operator mounts the pod's short-lived token and OpenShift's service CA.
TOKEN_FILE = "/var/run/secrets/benchtask/token"
SERVICE_CA_FILE = "/var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt"

REDACTED = "[hidden]"
MIN_SECRET_LENGTH = 4
# A shorter value is matched only as a whole word, so that "test" does not alter "latest".
MIN_SUBSTRING_MATCH_LENGTH = 8
MIN_RESPONSE_SECRET_LENGTH = 6
MIN_PASSPHRASE_LENGTH = 16

_ELLIPSIS = "..."
_URL_USER = re.compile(r"(?<=://)[^/\s@]+@")
_URL_QUERY = re.compile(r"(https?://[^\s?]+\?)[^\s'\"]+")
_AUTHORIZATION_SCHEME = re.compile(r"^[-\w]+ +(?=\S+$)")
_WORDS_ONLY = re.compile(r"[-_ A-Za-z]+")

# Both sets are process-wide and only grow, so the operator must never add a task's values.
_message_secrets: set[str] = set()
_response_secrets: set[str] = set()


def read_credential(credential: Credential, field_path: str) -> str:
    """Return the credential's value from the environment, and register it for redaction."""
    value = os.environ.get(credential.secret_env_name) or os.environ.get(credential.env or "", "")
    value = value.strip()
    if not value:
        if credential.secret_env_name in os.environ:
            raise InvalidInputError(f"{field_path}: the Secret's key is empty")
        if credential.env and is_variable_name(credential.env):
            raise InvalidInputError(f"{field_path}: set the environment variable {credential.env}")
        if credential.env:
            raise InvalidInputError(
                f"{field_path}: the environment variable named by `env` is not set. "
                "`env` takes a variable's name, such as API_KEY, not the credential itself"
            )
        raise InvalidInputError(
            f"{field_path}: a Secret works only in a cluster, so add `env: VARIABLE`"
        )
    if not (value.isascii() and value.isprintable()):
        raise InvalidInputError(f"{field_path}: the value must be one line of ASCII text")
    register_secret(value)
    return value


def register_secret(value: str) -> None:
    """Redact a credential in messages, and in recorded responses unless it is an ordinary word."""
    register_message_secret(value)
    token = _AUTHORIZATION_SCHEME.sub("", value)
    if len(token) >= MIN_RESPONSE_SECRET_LENGTH and not _is_placeholder_word(token):
        _response_secrets.update(_list_encodings(token), [token.lower()])


def register_message_secret(value: str) -> None:
    """Redact `value` in messages, with and without a scheme such as Bearer."""
    for form in (value, _AUTHORIZATION_SCHEME.sub("", value)):
        if len(form.strip()) >= MIN_SECRET_LENGTH:
            _message_secrets.update(_list_encodings(form.strip()))


def _is_placeholder_word(token: str) -> bool:
    """Return True for a key such as "ollama" or "not-needed", which a model may also write."""
    is_short = len(token) < MIN_PASSPHRASE_LENGTH
    return is_short and bool(_WORDS_ONLY.fullmatch(token)) and is_readable(token)


def _list_encodings(value: str) -> set[str]:
    """Return the spellings of `value` in plain text, JSON, a Python repr, a URL and HTML."""
    json_escaped = json.dumps(value)[1:-1]
    return {
        value,
        json_escaped,
        json_escaped.replace("/", "\\/"),
        repr(value)[1:-1],
        quote(value, safe="", errors="replace"),
        quote_plus(value, errors="replace"),
        html.escape(value),
    }


def redact_registered_secrets(text: str) -> str:
    """Return a model's response without the registered credentials, and otherwise unchanged."""
    for secret in sorted(_response_secrets, key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return text


@functools.lru_cache(maxsize=1)
def _compile_secret_pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    # The marker matches itself, so that a second pass changes nothing.
    alternatives = [
        re.escape(secret)
        if len(secret) >= MIN_SUBSTRING_MATCH_LENGTH
        else rf"(?<![a-z0-9]){re.escape(secret)}(?![a-z0-9])"
        for secret in sorted(secrets, key=len, reverse=True)
    ]
    return re.compile("|".join([re.escape(REDACTED), *alternatives]), re.IGNORECASE)


def redact_secrets(text: str) -> str:
    """Return a message without registered values, generated keys, URL logins or URL queries."""
    text = _compile_secret_pattern(frozenset(_message_secrets)).sub(REDACTED, text)
    for key in find_generated_keys(text):
        text = text.replace(key, REDACTED)
    return _URL_QUERY.sub(r"\1" + REDACTED, _URL_USER.sub("", text))


def sanitize_message(text: str, max_length: int = 300) -> str:
    """Return untrusted text as one printable line of at most `max_length` characters.

    Redaction precedes truncation, because a truncated secret would no longer match.
    """
    line = " ".join(redact_secrets(text).split())
    if len(line) > max_length:
        line = line[: max_length - len(_ELLIPSIS)] + _ELLIPSIS
    return "".join(character if character.isprintable() else "?" for character in line)
