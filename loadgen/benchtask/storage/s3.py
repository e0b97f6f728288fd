"""Reads and writes objects in S3-compatible storage."""

import mimetypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

lazy from obstore import exceptions
lazy from obstore.store import S3Store

from benchtask.errors import InvalidInputError, StorageError
from benchtask.spec.credentials import read_credential, register_secret, sanitize_message
from benchtask.spec.source import (
    ACCESS_KEY_ID,
    S3_URL_PATTERN,
    SECRET_ACCESS_KEY,
    SESSION_TOKEN,
    S3Location,
)

S3_SCHEME = "s3://"
READ_TIMEOUT = timedelta(seconds=30)
REQUEST_TIMEOUT = timedelta(minutes=15)
RETRY_TIMEOUT = timedelta(seconds=20)
MAX_RETRIES = 4
# Each part of an upload is buffered in memory.
_MAX_CONCURRENT_PARTS = 4
_OPTION_BY_KEY = {
    ACCESS_KEY_ID: "access_key_id",
    SECRET_ACCESS_KEY: "secret_access_key",
    SESSION_TOKEN: "session_token",
}
# Without one of these sets of variables, obstore would silently use the node's identity.
_IDENTITY_VARIABLE_SETS = (
    (ACCESS_KEY_ID, SECRET_ACCESS_KEY),
    ("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_METADATA_ENDPOINT",),
)
_ACCESS_ERROR_CODES = ("AccessDenied", "InvalidAccessKeyId", "SignatureDoesNotMatch")
# obstore gives these causes only in the debug text after an error's first line.
_TRANSPORT_CAUSE = re.compile(r"(InvalidCertificate|ConnectionRefused|dns error|TimedOut)")
_ERROR_CODE = re.compile(r"<Code>(\w+)</Code>")


def parse_s3_url(url: str) -> S3Location:
    """Return the location of a command-line `url`. The AWS_* variables give its other settings."""
    if not re.fullmatch(S3_URL_PATTERN, url):
        raise InvalidInputError(f"{sanitize_message(url)}: expected s3://bucket/path")
    return S3Location(url=url)


class S3Directory:
    """The objects under a location's URL. The name "" is the object at the URL itself.

    Every method raises StorageError if its request fails.
    """

    def __init__(self, location: S3Location) -> None:
        self.location = location.url.rstrip("/")
        bucket, _, self._prefix = self.location.removeprefix(S3_SCHEME).partition("/")
        options: dict[str, Any] = _read_credentials(location)
        if location.endpoint:
            options["aws_endpoint_url_s3"] = location.endpoint.rstrip("/")
        if location.region:
            options["region"] = location.region
        with self._translate_errors("open", ""):
            self._store = S3Store(
                bucket,
                client_options={
                    "allow_http": True,
                    "read_timeout": READ_TIMEOUT,
                    "timeout": REQUEST_TIMEOUT,
                },
                retry_config={"max_retries": MAX_RETRIES, "retry_timeout": RETRY_TIMEOUT},
                **options,
            )

    def list_names(self, directory: str = "") -> list[str]:
        """Return the names of all objects under `directory`, at any depth."""
        with self._translate_errors("list", directory):
            objects = self._store.list(self._get_key(directory) or None).collect()
        return [item["path"].removeprefix(self._prefix).lstrip("/") for item in objects]

    def iter_chunks(self, name: str) -> Iterator[bytes]:
        with self._translate_errors("read", name):
            yield from map(bytes, self._store.get(self._get_key(name)).stream())

    def read_bytes(self, name: str) -> bytes:
        return b"".join(self.iter_chunks(name))

    def create_file(self, name: str, content: bytes) -> None:
        """Store `content`, unless `name` exists."""
        content_type = mimetypes.guess_file_type(name)[0] or "application/octet-stream"
        with self._translate_errors("write", name), suppress(exceptions.AlreadyExistsError):
            self._store.put(
                self._get_key(name),
                content,
                mode="create",
                attributes={"Content-Type": content_type},
            )

    def upload_file(self, name: str, path: Path) -> None:
        """Store a file of any size, in parts."""
        with self._translate_errors("write", name):
            self._store.put(self._get_key(name), path, max_concurrency=_MAX_CONCURRENT_PARTS)

    def delete_file(self, name: str) -> None:
        with self._translate_errors("delete", name):
            self._store.delete(self._get_key(name))

    def _get_key(self, name: str) -> str:
        return f"{self._prefix}/{name}".strip("/")

    @contextmanager
    def _translate_errors(self, operation: str, name: str) -> Iterator[None]:
        try:
            yield
        except (exceptions.BaseError, OSError, ValueError) as error:
            url = f"{self.location}/{name}".rstrip("/")
            raise StorageError(f"Can't {operation} {url}: {_describe_error(error)}") from None


def _read_credentials(location: S3Location) -> dict[str, str]:
    """Return the options for the pod's Secret, or none if the environment has an identity."""
    credentials = {
        key: credential
        for key, credential in location.credentials.items()
        if credential.secret_env_name in os.environ
    }
    if credentials:
        return {
            _OPTION_BY_KEY[key]: read_credential(credential, f"{key} in {location.secret_name}")
            for key, credential in credentials.items()
        }
    if not any(all(map(os.environ.get, names)) for names in _IDENTITY_VARIABLE_SETS):
        raise StorageError(
            f"There are no credentials for {location.url}. Set {ACCESS_KEY_ID} and "
            f"{SECRET_ACCESS_KEY} or, in a cluster, secretName or a ServiceAccount with a cloud "
            "identity in spec.pod.serviceAccountName"
        )
    # A key that is not a valid header value would make obstore panic.
    for key in _OPTION_BY_KEY:
        value = os.environ.get(key, "")
        if not (value.isascii() and value.isprintable()):
            raise StorageError(f"{key} must be one line of ASCII text")
        register_secret(value)
    return {}


def _describe_error(error: Exception) -> str:
    """Describe `error` without the response body, in which a server can repeat credentials."""
    code_match = _ERROR_CODE.search(str(error))
    code = f" ({code_match[1]})" if code_match else ""
    # A failed listing has a generic type, whatever its HTTP status.
    if isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError) or (
        code_match and code_match[1] in _ACCESS_ERROR_CODES
    ):
        return f"access was denied{code}. Check the credentials and the bucket's policy"
    if isinstance(error, FileNotFoundError | exceptions.NotFoundError):
        return f"not found{code}. Check the bucket and the path"
    if code:
        detail = f"the server returned an error{code}"
    elif cause_match := _TRANSPORT_CAUSE.search(str(error)):
        detail = f"the connection failed ({cause_match[1]})"
    else:
        detail = str(error).partition("\n")[0]
    return f"{sanitize_message(detail)}. Check the endpoint, the region and the network"
