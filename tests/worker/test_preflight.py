"""The preflight and the connection pool, against servers that differ from vLLM."""

import asyncio
import json
import socket
import ssl
import struct
import time
from dataclasses import replace

import pytest
import trustme
import uvloop

from benchtask.apis.encoder import RequestEncoder
from benchtask.errors import RunError
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.load import RequestLimits
from benchtask.spec.task import Spec
from benchtask.transport.config import ClientConfig
from benchtask.transport.pool import ConnectionPool
from benchtask.worker.preflight.endpoint import run_preflight
from benchtask.worker.preflight.prober import Prober
from benchtask.worker.target_config import select_api
from benchtask.workloads.request_source import RequestInput
from benchtask.workloads.resolve import resolve_task
from benchtask.workloads.text_generator import TextGenerator
from tests.support.executor_harness import send_completion
from tests.support.scripted_server import (
    build_completion_response,
    build_response,
    build_stream_response,
    encode_event,
    encode_token_event,
    run_server,
)

BASE_MODEL = {"id": "base", "root": "base", "max_model_len": 4096}
LORA_ADAPTER = {"id": "sql", "root": "/adapters/sql", "parent": "base"}


@pytest.fixture
def check_target(tmp_path):
    def run_checks(
        url,
        target=None,
        *,
        rows=None,
        row_models=(),
        input_tokens=32,
        output_tokens=4,
        ca_certificates=None,
        **fields,
    ):
        workload = {"fixedLength": [{"inputTokens": input_tokens, "outputTokens": output_tokens}]}
        if rows:
            (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
            workload = {"dataset": {"source": {"path": "rows.jsonl"}}}
        fields |= {"target": {"url": str(url)} | (target or {}), "workload": workload}
        spec = Spec.model_validate(fields | {"stages": [{"concurrency": 1, "requests": 1}]})
        task = replace(
            resolve_task(spec, SourceFetcher(tmp_path, tmp_path)).classes[0],
            row_models=list(row_models),
        )
        return uvloop.run(
            run_preflight(
                target=spec.target,
                api=select_api(spec.target, task.default_api),
                client_config=ClientConfig(f"{url}/v1", ca_certificates=ca_certificates),
                task=task,
                text_generator=TextGenerator.from_tokenizer(None),
                probe_id="run",
                connect_timeout_seconds=0,
            )
        )

    return run_checks


def serve_models(models, handle_post=send_completion):
    models_response = build_response(200, {"data": models})
    return run_server(
        lambda request: handle_post(request) if request.body else request.send(models_response)
    )


def count_words(body):
    texts = [message["content"] for message in body.get("messages", ())] or [body["prompt"]]
    return sum(len(text.split()) for text in texts)


def build_usage_response(**usage):
    return build_stream_response(
        encode_token_event(finish_reason="length"),
        encode_event(usage={"completion_tokens": 1, **usage}),
    )


def serve_with_truncation(limit, **model_fields):
    def truncate_prompt(request):
        request.send(build_usage_response(prompt_tokens=min(count_words(request.body), limit)))

    return serve_models([{"id": "m", **model_fields}], truncate_prompt)


@pytest.mark.parametrize(("minimum", "expected"), [(16, 16), (20, 64)])
def test_preflight_detects_minimum_max_tokens(check_target, minimum, expected):
    def enforce_minimum(request):
        error = build_response(400, {"error": "max_tokens or max_completion_tokens is too small"})
        request.send(
            error
            if request.body["max_tokens"] < minimum
            else build_completion_response(request.body)
        )

    with serve_models([BASE_MODEL], enforce_minimum) as server:
        options = check_target(server.url, output_tokens=64, seed=1).api_options
    assert (options.probe_output_tokens, options.length_field) == (expected, "max_tokens")
    assert options.supports_cache_salt


def test_preflight_uses_max_completion_tokens_when_required(check_target):
    def require_field(request):
        error = build_response(400, {"error": "use max_completion_tokens"})
        request.send(
            error if "max_tokens" in request.body else build_completion_response(request.body)
        )

    with serve_models([BASE_MODEL], require_field) as server:
        options = check_target(server.url).api_options
    assert (options.probe_output_tokens, options.length_field) == (1, "max_completion_tokens")


def test_preflight_uses_task_timeouts(check_target, monkeypatch, simulator):
    probe_limits = []

    def create_prober(**arguments):
        prober = Prober(**arguments)
        probe_limits.append(prober.limits)
        return prober

    monkeypatch.setattr("benchtask.worker.preflight.endpoint.Prober", create_prober)
    check_target(simulator(), limits={"stallSeconds": 600, "requestSeconds": 900})
    assert probe_limits == [RequestLimits(stall_seconds=600, request_seconds=900)]


@pytest.mark.parametrize("key", ["context_window", "max_input_tokens", "context_length"])
def test_preflight_reads_every_context_limit_field(check_target, key):
    with serve_models([{"id": "m", key: 2048}]) as server:
        assert check_target(server.url).target_info.context_limit == 2048


@pytest.mark.parametrize("word", ["a", "word", "international"])
def test_max_tokens_of_long_completion_fits_context(check_target, word):
    prompt = " ".join([word] * 2400)
    with serve_models([BASE_MODEL]) as server:
        endpoint = check_target(server.url, {"api": "completions"}, rows=[{"prompt": prompt}])
    context = RequestEncoder(
        endpoint.client_config, endpoint.api_options, "run", keep_text=False
    ).encode_request(RequestInput(request_index=0, prompt=prompt))
    max_tokens = json.loads(context.payload.partition(b"\r\n\r\n")[2])["max_tokens"]
    assert 1000 < max_tokens <= 4096 - 2400


@pytest.mark.parametrize(
    ("owner", "model", "expected"),
    [("sglang", "sql", "base:sql"), ("sglang", "base:sql", "base:sql"), ("vllm", "sql", "sql")],
)
def test_preflight_resolves_lora_adapter_names(check_target, owner, model, expected):
    with serve_models([BASE_MODEL, LORA_ADAPTER | {"owned_by": owner}]) as server:
        target_info = check_target(server.url, {"model": model}).target_info
    assert {request.body["model"] for request in server.received_requests if request.body} == {
        expected
    }
    assert (target_info.model, target_info.context_limit) == (expected, 4096)


def test_preflight_treats_names_with_same_root_as_one_model(check_target):
    with serve_models([BASE_MODEL, BASE_MODEL | {"id": "alias"}]) as server:
        assert check_target(server.url).target_info.model == "base"


@pytest.mark.parametrize("other", [LORA_ADAPTER, {"id": "other", "root": "other"}])
def test_preflight_fails_for_several_models_without_target_model(check_target, other):
    with (
        serve_models([BASE_MODEL, other]) as server,
        pytest.raises(RunError, match="several models"),
    ):
        check_target(server.url)


def test_preflight_checks_every_row_model(check_target):
    with serve_models([BASE_MODEL, LORA_ADAPTER]) as server:
        endpoint = check_target(server.url, row_models=["sql", "base"])
        assert (endpoint.target_info.model, endpoint.api_options.model) == ("sql", "base")
        with pytest.raises(RunError, match="no model missing"):
            check_target(server.url, row_models=["sql", "missing"])


LONG_TEXT = " ".join(f"w{index}" for index in range(700))
LONG_WORKLOADS = {
    "synthetic": {"input_tokens": 700},
    "prompt": {"rows": [{"prompt": "short"}, {"prompt": LONG_TEXT}]},
    "messages": {
        "rows": [
            {
                "messages": [
                    {"role": "system", "content": LONG_TEXT},
                    {"role": "user", "content": "hi"},
                ]
            }
        ]
    },
}


@pytest.mark.parametrize("model_fields", [{}, {"max_input_tokens": 131072}])
@pytest.mark.parametrize("workload", LONG_WORKLOADS)
def test_preflight_fails_if_server_truncates_prompts(check_target, workload, model_fields):
    with (
        serve_with_truncation(512, **model_fields) as server,
        pytest.raises(RunError, match="to 512 tokens"),
    ):
        check_target(server.url, **LONG_WORKLOADS[workload])


@pytest.mark.parametrize("limit", [720, 1], ids=["sufficient limit", "constant count"])
@pytest.mark.parametrize("workload", LONG_WORKLOADS)
def test_truncation_check_has_no_false_positive_or_cache_effect(check_target, workload, limit):
    with serve_with_truncation(limit) as server:
        check_target(server.url, **LONG_WORKLOADS[workload])
    assert not any('"w0 w1' in json.dumps(request.body) for request in server.received_requests)


def test_preflight_skips_long_probes_with_engine_limit(check_target):
    with serve_models([BASE_MODEL]) as server:
        check_target(server.url, **LONG_WORKLOADS["prompt"])
    assert (
        max(count_words(request.body) for request in server.received_requests if request.body)
        == 200
    )


@pytest.mark.parametrize(
    ("settings", "fields", "expected"),
    [
        ({}, {}, None),
        ({}, {"seed": 1}, True),
        ({}, {"seed": 1, "target": {"extraBody": {"cache_salt": "fixed"}}}, False),
        ({"ignore_cache_salt": True}, {"seed": 1}, False),
        ({"ignore_cache_salt": True, "cache_tokens": 0}, {"seed": 1}, None),
    ],
)
def test_preflight_detects_cache_salt_support(check_target, simulator, settings, fields, expected):
    assert check_target(simulator(**settings), **fields).target_info.honors_cache_salt is expected


@pytest.mark.parametrize("reports_hits", [False, True])
def test_preflight_requires_cache_hit_if_server_accepts_invalid_salt(check_target, reports_hits):
    cache = set()

    def respond_with_cache(request):
        key = (request.body["cache_salt"], request.body["prompt"])
        count = count_words(request.body)
        usage = {"cached_tokens": count} if reports_hits and key in cache else {}
        cache.add(key)
        request.send(build_usage_response(prompt_tokens=count, **usage))

    with serve_models([BASE_MODEL], respond_with_cache) as server:
        assert check_target(server.url, seed=1).target_info.honors_cache_salt is reports_hits


def send_sequentially(endpoint, count):
    """Send each request from the completion callback of the one before, as a closed loop does."""

    async def send_requests():
        pool = ConnectionPool(endpoint.client_config)
        contexts = []
        finished_event = asyncio.Event()
        encoder = RequestEncoder(
            endpoint.client_config, endpoint.api_options, "load", keep_text=False
        )

        def send_next_request():
            request = RequestInput(request_index=len(contexts), prompt="hi", output_tokens=2)
            pool.send(encoder.encode_request(request), time.monotonic_ns(), on_complete)

        def on_complete(context):
            contexts.append(context)
            return send_next_request() if len(contexts) < count else finished_event.set()

        send_next_request()
        await asyncio.wait_for(finished_event.wait(), 30)
        pool.close()
        return contexts

    return uvloop.run(send_requests())


@pytest.fixture(params=["http", "https"])
def connect_target(request, check_target):
    """Return a function that runs the preflight against a scripted server, over TCP or TLS."""

    def connect_server(server):
        if request.param == "http":
            return check_target(server.url)
        authority = trustme.CA()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)

        def accept_tls():
            connection, address = server.socket.accept()
            return context.wrap_socket(connection, server_side=True), address

        server.get_request = accept_tls
        url = server.url.replace("http", "https")
        return check_target(url, ca_certificates=authority.cert_pem.bytes().decode())

    return connect_server


def test_pool_avoids_connections_that_server_closes_after_each_response(connect_target):
    def close_after_delay(request):
        request.send(build_completion_response(request.body))
        time.sleep(0.005)
        return "close"

    with serve_models([BASE_MODEL], close_after_delay) as server:
        contexts = send_sequentially(connect_target(server), 20)
    assert [context.response.error_cause for context in contexts] == [None] * 20
    assert len(server.load_bodies) == 20
    assert all(context.connect_duration_ns > 0 for context in contexts)


def test_pool_reuses_persistent_connection_from_first_request(connect_target):
    with serve_models([BASE_MODEL]) as server:
        contexts = send_sequentially(connect_target(server), 5)
    assert [context.connect_duration_ns > 0 for context in contexts] == [
        True,
        False,
        False,
        False,
        False,
    ]


def test_pool_detects_closes_that_start_during_run(connect_target):
    def close_under_load(request):
        request.send(build_completion_response(request.body))
        time.sleep(0.005)
        return "close" if server.load_bodies else None

    with serve_models([BASE_MODEL], close_under_load) as server:
        contexts = send_sequentially(connect_target(server), 20)
    assert [context.response.error_cause for context in contexts[2:]] == [None] * 18


@pytest.mark.parametrize("close_type", ["fin", "reset", "close_notify"])
def test_pool_does_not_retry_request_that_server_read(connect_target, close_type):
    def drop_second_request(request):
        if len(server.load_bodies) != 2:
            return request.send(build_completion_response(request.body))
        if close_type == "reset":
            request.connection.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
            request.connection.close()
        elif close_type == "close_notify" and isinstance(request.connection, ssl.SSLSocket):
            request.connection.unwrap()
        return "close"

    with serve_models([BASE_MODEL], drop_second_request) as server:
        contexts = send_sequentially(connect_target(server), 3)
    assert [context.response.error_cause for context in contexts] == [None, "Disconnected", None]
    assert len(server.load_bodies) == 3
