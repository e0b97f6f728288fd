"""The preflight's failures and connection settings, tested through the CLI."""

import contextlib
import socket
import threading

import pytest
import trustme

from benchtask.transport.config import ClientConfig
from benchtask.worker.target_config import normalize_api_url
from tests.support.cli import run_task
from tests.support.scripted_server import (
    build_completion_response,
    build_response,
    run_server,
    wrap_load_handler,
)

MODEL_FIELDS = {"model": "m"}
API_KEY = "sk-example-0123456789"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://h:1", "http://h:1/v1"),
        ("http://h/", "http://h/v1"),
        ("http://h/v1/", "http://h/v1"),
        ("https://h/team/llama", "https://h/team/llama/v1"),
        ("https://h/openai/v1/chat/completions", "https://h/openai/v1"),
        ("http://[::1]:8/api?api-version=3", "http://[::1]:8/api/v1?api-version=3"),
    ],
)
def test_normalize_api_url_accepts_each_url_form(url, expected):
    assert normalize_api_url(url) == expected


def assert_preflight_failed(result, reason, *expected_phrases):
    assert (result.exit_code, result.status["phase"], result.status["reason"]) == (
        1,
        "Failed",
        reason,
    )
    assert result.step_results == []
    for phrase in expected_phrases:
        assert phrase in result.status["message"]


@pytest.fixture
def closed_port_url():
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_socket.getsockname()[1]}"


@pytest.fixture
def https_url(simulator, tmp_path):
    authority = trustme.CA()
    pem_path = tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem_path)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return simulator(tls_cert=pem_path, tls_key=pem_path, api_key=API_KEY)


TLS_TARGET_FIELDS = {"tls": {"ca": {"path": "ca.pem"}}, "apiKey": {"env": "KEY"}}


def test_preflight_fails_for_closed_port(tmp_path, closed_port_url):
    assert_preflight_failed(
        run_task(tmp_path, closed_port_url),
        "Unreachable",
        closed_port_url.removeprefix("http://"),
        "refused",
    )


def test_preflight_fails_for_untrusted_certificate(tmp_path, https_url):
    assert_preflight_failed(run_task(tmp_path, https_url), "Certificate", "target.tls.ca")


def test_preflight_fails_for_invalid_api_key(tmp_path, https_url):
    assert_preflight_failed(
        run_task(tmp_path, https_url, target=TLS_TARGET_FIELDS, env={"KEY": "wrong"}),
        "Unauthorized",
        "apiKey",
    )


def test_preflight_fails_for_unknown_model(tmp_path, simulator):
    assert_preflight_failed(
        run_task(tmp_path, simulator(), target={"model": "llama"}), "UnknownModel", "simulated"
    )


def test_preflight_requires_listed_model_if_server_accepts_any_name(tmp_path):
    def accept_any_model(request):
        request.send(
            build_completion_response(request.body)
            if request.body
            else build_response(200, {"data": [{"id": "real"}]})
        )

    with run_server(accept_any_model) as server:
        assert_preflight_failed(
            run_task(tmp_path, server.url, target=MODEL_FIELDS), "UnknownModel", "real"
        )


def test_preflight_suggests_chat_for_chat_only_server(tmp_path, simulator):
    assert_preflight_failed(
        run_task(tmp_path, simulator(chat_only=True)), "WrongApi", "target.api: chat"
    )


def test_preflight_fails_if_request_exceeds_context_limit(tmp_path, simulator):
    url = simulator(max_model_len=35)
    assert_preflight_failed(
        run_task(tmp_path, url), "ContextTooSmall", "32 input + 4 output", "is 35"
    )
    assert {body["max_tokens"] for _, body in url.requests} == {1}


def test_preflight_omits_optional_fields_that_server_rejects(tmp_path):
    def reject_optional_fields(request):
        if unknown_fields := {"stream_options", "cache_salt"} & request.body.keys():
            return request.send(
                build_response(400, {"error": f"unknown field {min(unknown_fields)}"})
            )
        return request.send(
            build_completion_response(request.body, include_usage=False)
            if request.body
            else build_response(404, b"")
        )

    with run_server(reject_optional_fields) as server:
        result = run_task(tmp_path, server.url, target=MODEL_FIELDS, seed=1)
    assert result.exit_code == 0
    assert result.status["targets"][0]["honorsCacheSalt"] is False
    assert (
        result.step_results[0]["tokensEstimated"],
        result.step_results[0]["meanOutputTokens"],
    ) == (True, 4)


def test_run_redacts_api_key_that_server_echoes(tmp_path):
    def echo_credentials(request):
        request.send(
            build_response(500, {"error": f"{request.headers['authorization']} at {request.path}"})
        )

    with run_server(wrap_load_handler(echo_credentials)) as server:
        url = f"{server.url}/v1?sig=signed-query"
        target = MODEL_FIELDS | {"apiKey": {"env": "KEY"}}
        result = run_task(tmp_path, url, target=target, env={"KEY": API_KEY})
    assert (
        result.step_results[0]["errors"][0]["message"]
        == "bearer [hidden] at /v1/completions?sig=[hidden]"
    )
    all_output = f"{result.output}{result.result}{result.records}"
    assert API_KEY not in all_output
    assert "signed-query" not in all_output


def test_run_sends_plain_http_through_proxy(tmp_path, closed_port_url):
    with run_server(
        wrap_load_handler(lambda request: request.send(build_completion_response(request.body)))
    ) as proxy:
        result = run_task(tmp_path, closed_port_url, target=MODEL_FIELDS | {"proxy": proxy.url})
    assert result.step_results[0]["requests"]["succeeded"] == 6
    assert {request.path for request in proxy.received_requests if request.method == "POST"} == {
        f"{closed_port_url}/v1/completions"
    }


@pytest.mark.parametrize("uses_proxy", [False, True])
def test_run_sends_api_key_inside_tls(tmp_path, https_url, uses_proxy):
    def forward_data(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def handle_connect(request):
        host, port = request.path.split(":")
        with socket.create_connection((host, port)) as server:
            request.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
            threading.Thread(
                target=forward_data, args=[server, request.connection], daemon=True
            ).start()
            forward_data(request.connection, server)
        return "close"

    with run_server(handle_connect) as proxy:
        target = TLS_TARGET_FIELDS | ({"proxy": proxy.url} if uses_proxy else {})
        result = run_task(tmp_path, https_url, target=target, env={"KEY": API_KEY})
    assert result.step_results[0]["requests"]["succeeded"] == 6
    assert bool(proxy.received_requests) == uses_proxy
    assert API_KEY not in str(proxy.received_requests)


@pytest.mark.parametrize(
    ("url", "is_sent"),
    [("https://h:9090/m", True), ("https://other/m", False), ("http://h/m", False)],
)
def test_client_config_scopes_credentials_to_target_host(url, is_sent):
    config = ClientConfig("https://h/v1", {"x-api-key": API_KEY})
    assert ("x-api-key" in config.scope_to_url(url).build_headers()) is is_sent


def test_run_sends_no_credentials_to_metrics_url_on_other_host(tmp_path, simulator):
    with run_server(
        lambda request: request.send(build_response(200, b"vllm:num_requests_running 0\n"))
    ) as metrics_server:
        other_host_url = metrics_server.url.replace("127.0.0.1", "localhost")
        target = {"apiKey": {"env": "KEY"}, "metricsUrl": other_host_url}
        result = run_task(tmp_path, simulator(api_key=API_KEY), target=target, env={"KEY": API_KEY})
    assert result.exit_code == 0
    assert {"authorization" in request.headers for request in metrics_server.received_requests} == {
        False
    }
