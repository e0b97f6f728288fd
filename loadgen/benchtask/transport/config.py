"""The client settings for one target: URL, headers, TLS and proxy."""

import base64
import re
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Never

import httpx

from benchtask import __version__
from benchtask.spec.credentials import register_secret
from benchtask.transport.dns import HTTPS_PORT
from benchtask.transport.keep_alive import KeepAlivePolicy

UNMEASURED_REQUEST_TIMEOUT_SECONDS = 10


class EncryptedKeyError(OSError):
    """A private key requires a password."""


def _reject_password_prompt() -> Never:
    raise EncryptedKeyError("the client certificate's key is encrypted")


@dataclass(frozen=True, kw_only=True)
class CertificateFiles:
    """The PEM files of a client certificate. Only OpenSSL parses the key."""

    certificate: Path
    key: Path

    def load_into(self, context: ssl.SSLContext) -> None:
        # Without a callback, OpenSSL would prompt for a password on the terminal.
        context.load_cert_chain(self.certificate, self.key, password=_reject_password_prompt)


@dataclass(frozen=True)
class ClientConfig:
    api_url: str
    """The base URL to which routes such as /models are appended, with any query string."""
    fixed_headers: dict[str, str] = field(default_factory=dict, repr=False)
    token_file: str | None = None
    ca_certificates: str | None = None
    verify_tls: bool = True
    client_certificate: CertificateFiles | None = None
    proxy: str | None = field(default=None, repr=False)
    rotates_connections: bool = False
    keep_alive: KeepAlivePolicy = field(default_factory=KeepAlivePolicy, compare=False)

    def build_url(self, route: str) -> httpx.URL:
        base_url = httpx.URL(self.api_url)
        return base_url.copy_with(path=base_url.path.rstrip("/") + route)

    def build_root_url(self, route: str) -> httpx.URL:
        """Return the URL of a route outside /v1 and KServe's /openai/v1, such as /metrics."""
        base_url = httpx.URL(self.api_url)
        root_path = re.sub(r"(/openai)?/v1$", "", base_url.path)
        return base_url.copy_with(path=root_path.rstrip("/") + route)

    def build_headers(self) -> dict[str, str]:
        """Return the request headers. Call this periodically: the kubelet renews `token_file`."""
        headers = {"user-agent": f"benchtask/{__version__}"}
        if self.token_file:
            token = Path(self.token_file).read_text().strip()
            register_secret(token)
            headers["authorization"] = f"Bearer {token}"
        return headers | self.fixed_headers

    def scope_to_url(self, url: str) -> ClientConfig:
        """Return the settings for `url`.

        They omit the headers and credentials if `url` has another host, or downgrades to HTTP.
        """
        target_url = httpx.URL(self.api_url)
        other_url = httpx.URL(url)
        if other_url.host == target_url.host and other_url.scheme in (target_url.scheme, "https"):
            return self
        return replace(self, fixed_headers={}, token_file=None, client_certificate=None)

    def build_request_head(self, route: str) -> bytes:
        """Return the request line and the headers that all measured requests share."""
        url = self.build_url(route)
        headers = {
            "host": url.netloc.decode(),
            "accept-encoding": "identity",
            "content-type": "application/json",
            **self.build_headers(),
        }
        if self.proxy and url.scheme == "http":
            return _encode_head(f"POST {url}", headers | self._build_proxy_headers())
        return _encode_head(f"POST {url.raw_path.decode()}", headers)

    def build_tunnel_request(self) -> bytes:
        url = self.build_url("/")
        authority = url.copy_with(port=None).netloc.decode() + f":{url.port or HTTPS_PORT}"
        headers = {"host": authority} | self._build_proxy_headers()
        return _encode_head(f"CONNECT {authority}", headers) + b"\r\n"

    def _build_proxy_headers(self) -> dict[str, str]:
        proxy_url = httpx.URL(self.proxy or "")
        if not proxy_url.username:
            return {}
        credentials = f"{proxy_url.username}:{proxy_url.password}"
        encoded_credentials = base64.b64encode(credentials.encode()).decode()
        register_secret(encoded_credentials)
        return {"proxy-authorization": f"Basic {encoded_credentials}"}

    def create_ssl_context(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context(verify=self.verify_tls)
        if self.verify_tls:
            context.load_default_certs()
        if self.ca_certificates:
            context.load_verify_locations(cadata=self.ca_certificates)
        if self.client_certificate:
            self.client_certificate.load_into(context)
        return context

    def create_client(self, url: str | httpx.URL) -> httpx.Client:
        """Return a client for unmeasured requests to `url`. It does not follow redirects."""
        is_https = httpx.URL(url).scheme == "https"
        return httpx.Client(
            headers=self.build_headers(),
            # Loading the trust store takes 20 ms, so plain HTTP skips it.
            verify=self.create_ssl_context() if is_https else False,
            proxy=self.proxy,
            trust_env=False,
            timeout=UNMEASURED_REQUEST_TIMEOUT_SECONDS,
        )


def _encode_head(method_and_target: str, headers: dict[str, str]) -> bytes:
    header_lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method_and_target} HTTP/1.1\r\n{header_lines}".encode()
