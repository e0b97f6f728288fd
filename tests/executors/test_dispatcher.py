"""Tests of request timeouts and connection failures, against a faulty server."""

import socket
import struct
import time

import pytest

from benchtask.metrics.error_cause import ErrorCause
from benchtask.spec.load import Stage
from benchtask.transport import poller
from benchtask.transport.response_timing import ResponseTiming
from tests.support.executor_harness import run_stage, send_completion
from tests.support.scripted_server import (
    DONE_EVENT,
    LAST_CHUNK,
    STREAM_HEADERS,
    build_completion_response,
    encode_chunk,
    encode_token_event,
)

SINGLE_REQUEST_STAGE = Stage(concurrency=1, requests=1)


def test_stall_timeout_fails_stream_of_only_comments():
    def send_comments_forever(request):
        request.send(STREAM_HEADERS + encode_chunk(encode_token_event()))
        while True:
            request.send(encode_chunk(b": keep-alive\n\n"))
            time.sleep(0.02)

    outcome = run_stage(send_comments_forever, SINGLE_REQUEST_STAGE, stall_seconds=0.2)
    assert outcome.causes == [ErrorCause.STALLED]


def test_request_timeout_fails_infinite_stream():
    def send_tokens_forever(request):
        request.send(STREAM_HEADERS)
        while True:
            request.send(encode_chunk(encode_token_event()))
            time.sleep(0.01)

    outcome = run_stage(send_tokens_forever, SINGLE_REQUEST_STAGE, request_seconds=0.3)
    assert outcome.causes == [ErrorCause.TIMEOUT]


def test_complete_stream_succeeds_without_end_of_http_body():
    def omit_last_chunk(request):
        request.send(build_completion_response(request.body).removesuffix(LAST_CHUNK))
        request.wait_for_disconnect()

    assert run_stage(omit_last_chunk, SINGLE_REQUEST_STAGE).causes == [None]


def test_connection_closed_while_idle_fails_no_request():
    def close_after_response(request):
        send_completion(request)
        request.connection.close()
        return "close"

    outcome = run_stage(close_after_response, Stage(concurrency=2, requests=100))
    assert outcome.causes == [None] * 100
    assert outcome.received_request_count == 100


@pytest.mark.parametrize("sends_reset", [False, True])
def test_request_received_by_server_is_not_retried(sends_reset):
    def disconnect_second_request(request):
        if len(request.server.received_requests) != 2:
            return send_completion(request)
        if sends_reset:
            time.sleep(0.7)
            request.connection.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
            )
        request.connection.close()
        return "close"

    outcome = run_stage(disconnect_second_request, Stage(concurrency=1, requests=3))
    assert outcome.causes == [None, ErrorCause.DISCONNECTED, None]
    assert outcome.received_request_count == 3


def test_unread_tokens_prevent_stall_timeout(monkeypatch):
    # The first token is read, and no poll reports the socket after that.
    monkeypatch.setattr(
        ResponseTiming,
        "update_read_mode",
        lambda timing, _: timing.source.set_read_mode(is_urgent=False, low_water_bytes=2**14),
    )
    monkeypatch.setattr(poller, "PERIODIC_READ_INTERVAL_NS", 10**12)

    def send_tokens_slowly(request):
        request.send(STREAM_HEADERS)
        for _ in range(30):
            request.send(encode_chunk(encode_token_event()))
            time.sleep(0.02)
        request.send(encode_chunk(DONE_EVENT) + LAST_CHUNK)

    outcome = run_stage(send_tokens_slowly, SINGLE_REQUEST_STAGE, stall_seconds=0.3)
    assert outcome.causes == [None]
