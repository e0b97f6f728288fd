"""Each kind of TLS client trusts a private authority after `install_ca_bundle`."""

import os
import ssl
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import httpx2
import huggingface_hub
import pytest
import trustme
from obstore.exceptions import GenericError
from obstore.store import S3Store

from benchtask.transport.config import ClientConfig
from benchtask_operator.ca_bundle import install_ca_bundle
from benchtask_operator.protocol.settings import CA_BUNDLE_VARIABLE, Settings


class EmptyResponseHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.send_header("ETag", '"0"')
        self.end_headers()


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def server_url(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyResponseHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def pod_environment(authority, monkeypatch, tmp_path):
    settings = Settings(image="image", ca_bundle=authority.cert_pem.bytes().decode())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv(CA_BUNDLE_VARIABLE, settings.pod_environment[CA_BUNDLE_VARIABLE])
    for name in ("SSL_CERT_FILE", "GIT_SSL_CAINFO"):
        # Setting the variable first makes monkeypatch restore it.
        monkeypatch.setenv(name, os.environ.get(name, ""))
        monkeypatch.delenv(name)


def request_target(url):
    with ClientConfig(url).create_client(url) as client:
        client.get(url)


def request_hub(url):
    try:
        huggingface_hub.get_session().get(url)
    finally:
        huggingface_hub.close_session()


def request_git(url):
    subprocess.run(["git", "ls-remote", url], check=True, capture_output=True)


def request_s3(url):
    options = {"endpoint": url, "skip_signature": True, "retry_config": {"max_retries": 0}}
    S3Store("bucket", **options).get("file")


@pytest.mark.parametrize(
    ("send_request", "error_type"),
    [
        (request_target, httpx.ConnectError),
        (httpx.get, httpx.ConnectError),
        (request_hub, httpx2.ConnectError),
        (request_git, subprocess.CalledProcessError),
        (request_s3, GenericError),
    ],
)
def test_client_trusts_server_only_with_bundle(server_url, send_request, error_type):
    with pytest.raises(error_type):
        send_request(server_url)
    install_ca_bundle()
    send_request(server_url)


def test_default_roots_remain_trusted():
    default_roots = set(httpx.create_ssl_context().get_ca_certs(binary_form=True))
    install_ca_bundle()
    assert default_roots < set(httpx.create_ssl_context().get_ca_certs(binary_form=True))
