"""Derives a target's API and client settings from its spec."""

import ipaddress
import re
import ssl
import urllib.request
from pathlib import Path

import httpx

from benchtask.apis.adapters import ADAPTERS
from benchtask.errors import InvalidInputError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.credentials import SERVICE_CA_FILE, TOKEN_FILE, read_credential, register_secret
from benchtask.spec.target import ApiType, ConnectionPolicy, Target
from benchtask.transport.config import ClientConfig
from benchtask.transport.dns import HTTP_PORT
from benchtask.worker.client_certificate import load_client_certificate

MAX_PORT = 65535


def select_api(target: Target, default_api: ApiType) -> ApiType:
    """Return `target.api`, or else the API that `target.url` selects, or else `default_api`."""
    if target.api:
        return target.api
    url_without_query = (target.url or "").partition("?")[0].rstrip("/")
    for api, adapter in ADAPTERS.items():
        if not url_without_query.endswith(adapter.route):
            continue
        if adapter.is_selected_by_url:
            return api
        if not api.generates_tokens:
            raise InvalidInputError(
                f"The URL of target {target.display_name} ends with {adapter.route}. "
                f"Set target.api: {api}"
            )
    return default_api


def normalize_api_url(url: str) -> str:
    """Return the base URL for `url`, whose path may be empty, /v1, a prefix or a complete route."""
    try:
        parsed_url = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise InvalidInputError(f"The target's URL is not valid: {error}") from None
    if not parsed_url.host or not 0 < (parsed_url.port or HTTP_PORT) <= MAX_PORT:
        raise InvalidInputError(f"The target's URL needs a host, and a port from 1 to {MAX_PORT}")
    route_pattern = "|".join(re.escape(adapter.route) for adapter in ADAPTERS.values())
    path, route_count = re.subn(f"({route_pattern})$", "", parsed_url.path.rstrip("/"))
    if not route_count and not re.search(r"/v\d+\w*(/openai)?$", path):
        path += "/v1"
    return str(parsed_url.copy_with(path=path or "/", fragment=None))


def build_client_config(
    target: Target, api: ApiType, url: str, fetcher: SourceFetcher
) -> ClientConfig:
    """Return the settings for `target` at `url`. Raise an error if one of them is invalid."""
    headers = _build_headers(target, api)
    api_url = normalize_api_url(url)
    certificate = target.tls.client_certificate if target.tls else None
    config = ClientConfig(
        api_url=api_url,
        fixed_headers=headers,
        token_file=TOKEN_FILE if target.service_account_token else None,
        ca_certificates=_read_ca_certificates(target, fetcher),
        verify_tls=not (target.tls and target.tls.insecure_skip_verify),
        client_certificate=load_client_certificate(certificate, fetcher) if certificate else None,
        proxy=_select_proxy(target, httpx.URL(api_url)),
        rotates_connections=target.effective_connection_policy is ConnectionPolicy.ROTATE,
    )
    if target.tls and target.tls.ca:
        try:
            config.create_ssl_context()
        except ssl.SSLError:
            raise InvalidInputError("target.tls.ca contains no PEM certificate") from None
    return config


def _build_headers(target: Target, api: ApiType) -> dict[str, str]:
    headers: dict[str, str] = {}
    if target.api_key:
        api_key = read_credential(target.api_key, "target.apiKey")
        headers |= ADAPTERS[api].build_auth_headers(api_key.removeprefix("Bearer "))
    for header in target.headers or []:
        value = header.value or ""
        if header.value_from:
            value = read_credential(header.value_from, f"the header {header.name}")
        headers[header.name.lower()] = value.strip()
    return headers


def _read_ca_certificates(target: Target, fetcher: SourceFetcher) -> str | None:
    paths = [Path(SERVICE_CA_FILE)] if Path(SERVICE_CA_FILE).is_file() else []
    if target.tls and target.tls.ca:
        paths.append(fetcher.fetch(target.tls.ca, "target.tls.ca"))
    # Comments in a bundle may contain any character, but the ssl module accepts only ASCII.
    return "".join(path.read_text("ascii", "ignore") + "\n" for path in paths) or None


def _select_proxy(target: Target, url: httpx.URL) -> str | None:
    proxy = target.proxy
    if not proxy and not _is_local_host(url.host) and not urllib.request.proxy_bypass(url.host):
        proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy:
        return None
    proxy_url = httpx.URL(proxy if "://" in proxy else f"http://{proxy}")
    register_secret(proxy_url.password)
    if proxy_url.scheme != "http":
        raise InvalidInputError(
            f"The proxy {proxy_url.host} must use the scheme http://. Set target.proxy to an "
            f"HTTP proxy, or add {url.host} to NO_PROXY"
        )
    return str(proxy_url)


def _is_local_host(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith((".svc", ".cluster.local"))
