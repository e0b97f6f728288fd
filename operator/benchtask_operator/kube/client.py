"""A thin layer over `kubernetes.aio`: objects as JSON, the server's clock and classified errors."""

import json
import re
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from pathlib import Path
from typing import Self

import aiohttp
from kubernetes.aio.client import ApiClient, ApiException, Configuration
from kubernetes.aio.config.incluster_config import SERVICE_TOKEN_FILENAME, load_incluster_config
from kubernetes.aio.utils import (
    is_retry_after_response,
    on_retry_after_error,
    retry_after_backoff,
    retry_after_seconds,
)

from benchtask.errors import Reason, RunError
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.task import API_VERSION, KIND
from benchtask_operator.kube.objects import KubernetesObject

SERVICE_ACCOUNT_DIRECTORY = Path(SERVICE_TOKEN_FILENAME).parent
API_VERSIONS = {
    KIND: API_VERSION,
    "Deployment": "apps/v1",
    "EndpointSlice": "discovery.k8s.io/v1",
    "InferenceService": "serving.kserve.io/v1beta1",
    "Job": "batch/v1",
    "Lease": "coordination.k8s.io/v1",
    "LLMInferenceService": "serving.kserve.io/v1alpha1",
    "Role": "rbac.authorization.k8s.io/v1",
    "RoleBinding": "rbac.authorization.k8s.io/v1",
}
NO_RESPONSE = 0
PERMANENT_ERROR_CODES = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.CONTENT_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_CONTENT,
)
"""Status codes for which a retry of the same request also fails."""

# Retries must be short, because an instance checks the operator's heartbeat between requests.
MAX_RETRY_AFTER_SECONDS = 5
MAX_ATTEMPTS = 3
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=60, connect=10, sock_read=10)
_WATCH_TIMEOUT_MARGIN_SECONDS = 5
_PAGE_SIZE = 20
_MAX_MESSAGE_LENGTH = 600
_METADATA_LIST_MEDIA_TYPE = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_METADATA_MEDIA_TYPE = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
# Quota admission gives the reason Forbidden, so only its text identifies it.
QUOTA_REJECTION_PATTERN = re.compile("exceeded quota|status unknown for quota")


class QuotaExceededError(RunError):
    """A ResourceQuota rejected an object. The same request can succeed later."""


class ApiError(Exception):
    """A failed request.

    `code` is the HTTP status, or NO_RESPONSE. `reason` is that of a Kubernetes Status body.
    """

    def __init__(self, code: int, message: str, reason: str | None = None) -> None:
        super().__init__(sanitize_message(message, _MAX_MESSAGE_LENGTH))
        self.code = code
        self.reason = reason


def _parse_error(code: int, body: str) -> ApiError:
    """Parse an error response. A proxy can send any body, so a Status is not assumed."""
    with suppress(ValueError):
        match json.loads(body):
            case {"kind": "Status", "message": str(message)} as status:
                return ApiError(code, message, status.get("reason"))
    return ApiError(code, f"HTTP {code}: {body}")


@contextmanager
def _translate_errors(request_description: str) -> Iterator[None]:
    """Raise ApiError for an error response, a transport failure or a body that is not JSON."""
    try:
        yield
    except ApiException as error:
        raise _parse_error(error.status, error.body or "") from None
    except (aiohttp.ClientError, OSError, ValueError) as error:
        # The repr of an aiohttp error can include the Authorization header.
        message = f"{request_description} failed: {type(error).__name__}: {error}"
        raise ApiError(NO_RESPONSE, message) from None


def _should_retry(error: Exception) -> bool:
    if not is_retry_after_response(error):
        return False
    return (retry_after_seconds(error) or 0) <= MAX_RETRY_AFTER_SECONDS


def _load_in_cluster_configuration() -> Configuration:
    """Return the pod's configuration, which reads the rotated token again every minute."""
    configuration = Configuration()
    load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    return configuration


def get_server_url() -> str:
    return _load_in_cluster_configuration().host


def build_resource_path(kind: str, namespace: str | None, *segments: str) -> str:
    """Return the URL path of a collection, followed by `segments`: a name and a subresource."""
    version = API_VERSIONS.get(kind, "v1")
    root = "/apis" if "/" in version else "/api"
    scope = ["namespaces", namespace] if namespace else []
    return "/".join([root, version, *scope, f"{kind.lower()}s", *segments])


class KubernetesClient:
    """A client of the API server. Every method raises ApiError if its request fails."""

    def __init__(self, configuration: Configuration) -> None:
        # HTTPS_PROXY in an instance's environment is for targets and downloads.
        configuration.client_session_kwargs = {"trust_env": False}
        self._client = ApiClient(configuration)
        self._clock_offset_seconds = 0.0
        self.can_write: Callable[[], bool] = lambda: True
        """While this returns false, every request except a GET fails without being sent."""

    @classmethod
    def in_cluster(cls) -> Self:
        return cls(_load_in_cluster_configuration())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception_info: object) -> None:
        await self._client.rest_client.close()

    def get_server_time(self) -> float:
        """Return the server's time: the local time, shifted only as far as Date headers require."""
        return time.time() + self._clock_offset_seconds

    def _update_clock_offset(self, date_header: str, send_time: float) -> None:
        # The header is truncated to a second, and was set between `send_time` and now.
        server_time = parsedate_to_datetime(date_header).timestamp()
        min_offset = server_time - time.time()
        max_offset = server_time + 1 - send_time
        self._clock_offset_seconds = min(max(self._clock_offset_seconds, min_offset), max_offset)

    async def _open_response(
        self,
        method: str,
        resource_path: str,
        *,
        headers: dict[str, str],
        params: dict[str, str],
        body: KubernetesObject | None,
        timeout: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        """Return a successful response with its body unread. Follows a short Retry-After."""

        async def send_once() -> aiohttp.ClientResponse:
            if method != "GET" and not self.can_write():
                raise ApiError(NO_RESPONSE, f"{method} {resource_path} needs the leader's Lease")
            request = await self._client.param_serialize(
                method,
                resource_path,
                query_params=params,
                header_params={"Accept": "application/json"} | headers,
                body=body,
                auth_settings=["BearerToken"],
            )
            send_time = time.time()
            rest_response = await self._client.call_api(*request, _request_timeout=timeout)
            response: aiohttp.ClientResponse = rest_response.response
            if date_header := response.headers.get("Date"):
                self._update_clock_offset(date_header, send_time)
            if not response.ok:
                error_body = await response.text(errors="replace")
                raise ApiException(http_resp=rest_response, body=error_body)
            return response

        backoff = retry_after_backoff(MAX_ATTEMPTS - 1)
        return await on_retry_after_error(backoff, _should_retry, send_once)

    async def send_request(
        self,
        method: str,
        resource_path: str,
        headers: dict[str, str] | None = None,
        *,
        params: dict[str, str] | None = None,
        body: KubernetesObject | None = None,
    ) -> KubernetesObject:
        """Send a request and return the response's JSON."""
        params = params or {}
        if body is not None:
            # By default the server drops a field that its schema lacks, and reports success.
            params = params | {"fieldValidation": "Strict"}
        with _translate_errors(f"{method} {resource_path}"):
            response = await self._open_response(
                method,
                resource_path,
                headers=headers or {},
                params=params,
                body=body,
                timeout=_REQUEST_TIMEOUT,
            )
            response_body: KubernetesObject = json.loads(await response.read())
        return response_body

    async def get(self, kind: str, namespace: str, name: str) -> KubernetesObject | None:
        """Return an object, or None if it does not exist."""
        try:
            return await self.send_request("GET", build_resource_path(kind, namespace, name))
        except ApiError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def delete(self, kind: str, namespace: str, name: str) -> None:
        """Delete an object and its dependents, if it exists."""
        params = {"propagationPolicy": "Background"}
        try:
            await self.send_request(
                "DELETE", build_resource_path(kind, namespace, name), params=params
            )
        except ApiError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise

    async def list_objects(
        self,
        kind: str,
        namespace: str | None,
        label_selector: str = "",
        *,
        field_selector: str = "",
        only_metadata: bool = False,
    ) -> list[KubernetesObject]:
        """Return the objects that match the label selector and the field selector."""
        params = {"labelSelector": label_selector, "fieldSelector": field_selector}
        headers = {"Accept": _METADATA_LIST_MEDIA_TYPE} if only_metadata else None
        object_list = await self.send_request(
            "GET", build_resource_path(kind, namespace), headers, params=params
        )
        return object_list["items"] or []

    async def iter_objects(
        self, kind: str, namespace: str | None
    ) -> AsyncIterator[KubernetesObject]:
        """Yield every object of a collection, with one page in memory at a time."""
        params = {"limit": str(_PAGE_SIZE)}
        while params.get("continue") != "":
            page = await self.send_request(
                "GET", build_resource_path(kind, namespace), params=params
            )
            params["continue"] = page["metadata"].get("continue", "")
            for item in page["items"]:
                yield item

    async def create(self, body: KubernetesObject) -> None:
        """Create an object. Raises RunError if the server rejects it permanently.

        Names are unique to a run, so AlreadyExists means that an earlier attempt succeeded. Quota
        admission also returns 409, with the reason Conflict, and stores nothing. That raises
        ApiError, so the caller retries.
        """
        kind = body["kind"]
        body = {"apiVersion": API_VERSIONS.get(kind, "v1"), **body}
        try:
            await self.send_request(
                "POST", build_resource_path(kind, body["metadata"]["namespace"]), body=body
            )
        except ApiError as error:
            message = f"The API server rejected a {kind}: {error}"
            if error.code == HTTPStatus.FORBIDDEN and QUOTA_REJECTION_PATTERN.search(str(error)):
                raise QuotaExceededError(Reason.REFUSED, message) from None
            if error.code in PERMANENT_ERROR_CODES:
                hint = "Check spec.pod against the namespace's admission policies"
                raise RunError(Reason.REFUSED, f"{message}. {hint}") from None
            if error.reason != "AlreadyExists":
                raise

    async def patch_config_map(
        self, config_map: KubernetesObject, data: Mapping[str, str | None]
    ) -> KubernetesObject:
        """Set or, for None, delete keys. Fails with HTTP 409 if `config_map` has changed."""
        metadata = config_map["metadata"]
        return await self.send_request(
            "PATCH",
            build_resource_path("ConfigMap", metadata["namespace"], metadata["name"]),
            {"Content-Type": "application/merge-patch+json"},
            body={"metadata": {"resourceVersion": metadata["resourceVersion"]}, "data": data},
        )

    async def watch(
        self,
        kind: str,
        namespace: str | None,
        timeout_seconds: int,
        field_selector: str = "",
        *,
        only_metadata: bool = False,
    ) -> AsyncIterator[tuple[str, KubernetesObject]]:
        """Yield the event type and object for each cached object, and then for each change.

        The library's Watch is not used. It loads the system's CA certificates for every watch,
        which blocks an instance's event loop, and it does not check the HTTP status.
        """
        params = {
            "watch": "true",
            "timeoutSeconds": str(timeout_seconds),
            "fieldSelector": field_selector,
            # Without a version the server needs a consistent read, which older etcd versions lack.
            "resourceVersion": "0",
        }
        timeout = aiohttp.ClientTimeout(
            connect=_REQUEST_TIMEOUT.connect,
            sock_read=timeout_seconds + _WATCH_TIMEOUT_MARGIN_SECONDS,
        )
        description = f"The watch of {kind}"
        with _translate_errors(description):
            response = await self._open_response(
                "GET",
                build_resource_path(kind, namespace),
                headers={"Accept": _METADATA_MEDIA_TYPE} if only_metadata else {},
                params=params,
                body=None,
                timeout=timeout,
            )
            async with response:
                async for line in response.content:
                    match json.loads(line):
                        case {"type": str(event_type), "object": item} if event_type != "ERROR":
                            yield event_type, item
                        case event:
                            raise ApiError(NO_RESPONSE, f"{description} failed: {event}")
