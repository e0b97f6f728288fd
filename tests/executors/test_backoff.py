"""A closed-loop slot backs off after a rejection. An open loop keeps its schedule."""

import threading
import time

import pytest

from benchtask.apis.response import Response
from benchtask.executors.backoff import MAX_BACKOFF_SECONDS, compute_backoff_seconds
from benchtask.metrics.error_cause import ErrorCause, format_http_cause
from benchtask.spec.load import Stage
from tests.support.executor_harness import make_error_handler, run_stage, send_completion


def make_failure(status, retry_after_seconds=None):
    response = Response(False)
    response.status = status
    response.retry_after_seconds = retry_after_seconds
    response.error_cause = format_http_cause(status) if status else ErrorCause.CONNECT_FAILED
    return response


@pytest.mark.parametrize(
    ("response", "failure_count", "min_seconds", "max_seconds"),
    [
        (make_failure(0), 1, 0.075, 0.1),
        (make_failure(503), 3, 0.3, 0.4),
        (make_failure(503), 10_000, 1.5, MAX_BACKOFF_SECONDS),
        (make_failure(429, 5), 1, 5, 5),
        (make_failure(429, 86_400), 1, 600, 600),
        (make_failure(500), 1, 0, 0),
        (make_failure(500), 2, 0.075, 0.1),
        (make_failure(400), 5, 0, 0),
    ],
)
def test_compute_backoff_seconds(response, failure_count, min_seconds, max_seconds):
    assert min_seconds <= compute_backoff_seconds(response, failure_count, 600) <= max_seconds


def test_closed_loop_honors_retry_after_without_delaying_stage_end():
    server_slots = threading.Semaphore(8)

    def limit_concurrency(request):
        if not server_slots.acquire(blocking=False):
            return make_error_handler(429, "retry-after: 60\r\n")(request)
        time.sleep(0.2 if len(request.server.received_requests) <= 9 else 0.01)
        server_slots.release()
        return send_completion(request)

    outcome = run_stage(limit_concurrency, Stage(concurrency=9, requests=200))
    state = outcome.state
    assert outcome.causes.count(None) == 199
    assert 0 < state.compute_backoff_ns(state.stop_ns) < state.stop_ns - state.start_ns


def test_closed_loop_sends_few_requests_during_outage():
    stage = Stage(concurrency=2, duration_seconds=1.5)
    outcome = run_stage(lambda request: "close", stage, max_consecutive_failures=0)
    assert 4 <= len(outcome.contexts) <= 10
    assert not outcome.state.is_circuit_open


def test_open_loop_ignores_retry_after():
    stage = Stage(rate=100, requests=10, arrivals="constant")
    outcome = run_stage(make_error_handler(429, "retry-after: 60\r\n"), stage)
    assert outcome.causes == ["HTTP429"] * 10
    assert outcome.state.compute_backoff_ns(outcome.state.stop_ns) == 0
