"""Tests of when consecutive failures stop a step."""

import itertools
import time

import pytest

from benchtask.executors import backoff, circuit_breaker
from benchtask.spec.load import Stage
from tests.support.executor_harness import make_error_handler, run_stage, send_completion


@pytest.fixture
def short_delays(monkeypatch):
    monkeypatch.setattr(backoff, "MAX_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(circuit_breaker, "MIN_OUTAGE_NS", 0)


@pytest.mark.usefixtures("short_delays")
def test_circuit_breaker_opens_after_consecutive_failures():
    outcome = run_stage(make_error_handler(500), Stage(concurrency=1, requests=1000))
    assert outcome.state.is_circuit_open
    assert outcome.causes == ["HTTP500"] * 20


def test_circuit_breaker_tolerates_short_burst_of_failures():
    request_indexes = itertools.count()

    def fail_first_requests(request):
        handler = make_error_handler(503) if next(request_indexes) < 40 else send_completion
        handler(request)

    outcome = run_stage(fail_first_requests, Stage(concurrency=40, requests=120))
    assert not outcome.state.is_circuit_open
    assert len(outcome.contexts) == 120


@pytest.mark.usefixtures("short_delays")
def test_circuit_breaker_tolerates_failures_while_earlier_request_is_in_flight():
    def serve_only_first_request(request):
        if request.headers["x-request-id"] != "run-0":
            return make_error_handler(503)(request)
        while len(request.server.received_requests) < 100:
            time.sleep(0.01)
        return send_completion(request)

    outcome = run_stage(serve_only_first_request, Stage(concurrency=2, requests=100))
    assert not outcome.state.is_circuit_open
    assert outcome.causes.count(None) == 1


@pytest.mark.usefixtures("short_delays")
def test_circuit_breaker_measures_last_failure_when_it_opens_during_ramp():
    stage = Stage(concurrency=1, requests=1000, ramp_seconds=600)
    outcome = run_stage(make_error_handler(500), stage)
    assert outcome.state.is_circuit_open
    assert outcome.state.sent_count == 1
    measured_causes = [
        context.response.error_cause for context in outcome.contexts if context.is_measured
    ]
    assert measured_causes == ["HTTP500"]


@pytest.mark.parametrize(("status", "expected_open"), [(429, False), (503, False), (500, True)])
@pytest.mark.usefixtures("short_delays")
def test_circuit_breaker_tolerates_overload_status_with_multiple_workers(status, expected_open):
    stage = Stage(concurrency=1, requests=40)
    outcome = run_stage(make_error_handler(status), stage, shard_count=2)
    assert outcome.state.is_circuit_open is expected_open
