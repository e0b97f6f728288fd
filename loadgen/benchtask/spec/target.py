"""The server under test, and how to call it."""

import re
from enum import StrEnum
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, Strict

from benchtask.spec.limits import ResourceName, Url
from benchtask.spec.metrics_endpoint import MetricsEndpoint
from benchtask.spec.model import Model
from benchtask.spec.rules import ValidationRule, require_at_most_one, require_exactly_one
from benchtask.spec.source import Credential, SecretFile, Source, require_http_url

MAX_INLINE_CA_CHARACTERS = 16_000
SECRET_HEADER = "(?i)(authorization|cookie|api[-_]?key|[-_]token$|secret|password)"
RESERVED_HEADER = (
    "(?i)^(host|connection|authorization|user-agent|x-request-id|content-.*|.*-encoding)$"
)
DEFAULT_SESSION_HEADER = "x-session-id"


class ApiType(StrEnum):
    """The API that a target is called through."""

    COMPLETIONS = "completions"
    CHAT = "chat"
    RESPONSES = "responses"
    MESSAGES = "messages"
    EMBEDDINGS = "embeddings"
    RERANK = "rerank"

    @property
    def generates_tokens(self) -> bool:
        return self not in (ApiType.EMBEDDINGS, ApiType.RERANK)

    @property
    def accepts_messages(self) -> bool:
        """Whether a prompt can be a list of chat messages."""
        return self in (ApiType.CHAT, ApiType.RESPONSES, ApiType.MESSAGES)


class ConnectionPolicy(StrEnum):
    """Whether a step replaces its connections."""

    ROTATE = "rotate"
    PERSISTENT = "persistent"


class ServiceRef(Model):
    name: ResourceName
    """The Service's name, in the task's namespace."""
    port: Annotated[int, Field(ge=1, le=65535)]
    """The Service's port."""
    scheme: Literal["http", "https"] = "http"
    """Whether the port uses TLS."""
    path: Annotated[str, Field(max_length=1024, pattern=r"^/[^ ?#]*$")] | None = None
    """A path prefix before /v1, such as /openai."""

    def build_url(self, namespace: str | None) -> str:
        host = f"{self.name}.{namespace}.svc" if namespace else self.name
        return f"{self.scheme}://{host}:{self.port}{self.path or ''}"


class NameRef(Model):
    name: ResourceName
    """The resource's name, in the task's namespace."""


class Header(Model):
    rules = (
        require_exactly_one("value", "valueFrom"),
        ValidationRule(
            "this header holds a credential, so give it by valueFrom",
            f"!has(self.value) || !self.name.matches('{SECRET_HEADER}')",
            lambda header: header.value is None or not re.search(SECRET_HEADER, header.name),
        ),
    )

    name: Annotated[str, Field(max_length=128, pattern=r"^[-A-Za-z0-9_.]+$")]
    """The header's name."""
    value: Annotated[str, Field(max_length=1024, pattern=r"^[ -~]*$")] | None = None
    """A value that is not secret."""
    value_from: Credential | None = None
    """A secret value."""


class ClientCertificate(Model):
    certificate: SecretFile
    """The PEM certificate, followed by any intermediate certificates."""
    key: SecretFile
    """The unencrypted PEM private key. It may be the same file as the certificate."""


class Tls(Model):
    rules = (
        ValidationRule(
            "set either ca or insecureSkipVerify",
            "!(has(self.ca) && self.insecureSkipVerify)",
            lambda tls: not (tls.ca and tls.insecure_skip_verify),
        ),
        ValidationRule(
            f"an inline ca may hold {MAX_INLINE_CA_CHARACTERS} characters: "
            "use a configMap for more",
            "!has(self.ca) || !has(self.ca.inline)"
            f" || size(self.ca.inline) <= {MAX_INLINE_CA_CHARACTERS}",
            lambda tls: not tls.ca or len(tls.ca.inline or "") <= MAX_INLINE_CA_CHARACTERS,
        ),
    )

    ca: Source | None = None
    """PEM certificates to trust, in addition to the system's and OpenShift's service CA."""
    insecure_skip_verify: bool = False
    """Accept any certificate."""
    client_certificate: ClientCertificate | None = None
    """The certificate to present to a server that requires mutual TLS."""


ModelName = Annotated[str, Field(min_length=1, max_length=256)]
# Strict mode would accept only enum members, and a manifest contains strings.
ApiField = Annotated[ApiType, Strict(False)]
HeaderList = Annotated[list[Header], Field(max_length=16)]


class Target(Model):
    """One OpenAI-compatible endpoint."""

    rules = (
        require_exactly_one("url", "service", "inferenceService", "llmInferenceService"),
        require_at_most_one("apiKey", "serviceAccountToken"),
        require_http_url("url"),
        require_http_url("proxy"),
        require_http_url("metricsUrl"),
        ValidationRule(
            "sessionHeader names a header that every request already has",
            f"!has(self.sessionHeader) || !self.sessionHeader.matches('{RESERVED_HEADER}')",
            lambda target: not re.search(RESERVED_HEADER, target.session_header or ""),
        ),
    )

    name: Annotated[str, Field(max_length=63, pattern=r"^[A-Za-z0-9][-A-Za-z0-9_.]*$")] | None = (
        None
    )
    """The target's name in results. The default is the host's or the resource's name."""
    url: Url | None = None
    """The server's base URL, optionally with a path prefix and /v1."""
    service: ServiceRef | None = None
    """A Kubernetes Service."""
    inference_service: NameRef | None = None
    """A KServe InferenceService. The task waits until it is rolled out."""
    llm_inference_service: NameRef | None = None
    """A KServe LLMInferenceService. The task waits until it is rolled out."""
    model: ModelName | None = None
    """The model to request. The default is the only model that the server lists."""
    api: ApiField | None = None
    """Default: chat for datasets, images, canaries and traces with prompts, else completions."""
    stream: bool | None = None
    """Set false to request non-streaming responses, which have an E2E and no TTFT."""
    ignore_eos: bool | None = None
    """Set false to let responses end early, as servers without ignore_eos require."""
    extra_body: dict[str, Any] | None = None
    """Additional body fields for every request, such as temperature."""
    api_key: Credential | None = None
    """Sent as a bearer token."""
    service_account_token: bool | None = None
    """Set true to send the pod's short-lived ServiceAccount token as the bearer token."""
    headers: HeaderList | None = None
    """Additional headers for every request."""
    session_header: Annotated[str, Field(max_length=128, pattern=r"^[-A-Za-z0-9_.]*$")] | None = (
        None
    )
    """The header with a request's session id. The default is x-session-id, and "" sends none."""
    tls: Tls | None = None
    """TLS settings. Certificates are verified by default."""
    proxy: Url | None = None
    """An HTTP proxy. The default follows HTTP_PROXY, HTTPS_PROXY and NO_PROXY."""
    connection_policy: Annotated[ConnectionPolicy, Strict(False)] | None = None
    """rotate, the default, replaces connections during a step. persistent keeps them."""
    metrics_url: Url | None = None
    """The URL of the server's Prometheus metrics. The default is /metrics on the target."""
    metrics_endpoints: Annotated[list[MetricsEndpoint], Field(max_length=32)] | None = None
    """The metrics of each replica, of prefill servers, of the gateway and of DCGM exporters."""

    @property
    def effective_connection_policy(self) -> ConnectionPolicy:
        return self.connection_policy or ConnectionPolicy.ROTATE

    @property
    def effective_session_header(self) -> str | None:
        """None if it is turned off, or if `headers` gives it a fixed value."""
        name = DEFAULT_SESSION_HEADER if self.session_header is None else self.session_header
        is_fixed = any(header.name.lower() == name.lower() for header in self.headers or ())
        return name if name and not is_fixed else None

    @property
    def display_name(self) -> str:
        resource = self.service or self.inference_service or self.llm_inference_service
        default_name = resource.name if resource else urlsplit(self.url or "").hostname
        return self.name or default_name or ""
