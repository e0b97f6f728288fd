"""Tests of what servers report in responses, from the response bytes to a step's result."""

from pathlib import Path

import pytest

from benchtask.metrics.server_metrics import GpuMetrics, ServerMetrics
from benchtask.metrics.server_reports import ServerReports
from benchtask.metrics.step_metrics import StepMetrics
from tests.support.request_factories import evaluate_requests, make_request_context
from tests.support.responses import create_parser
from tests.support.scripted_server import (
    DONE_EVENT,
    build_stream_response,
    encode_event,
    encode_token_event,
)

WIRE_DIRECTORY = Path(__file__).parents[1] / "apis/wire"


def parse_response(data):
    response, parser = create_parser()
    parser.on_data(data, 1)
    return response


@pytest.mark.parametrize(
    ("name", "expected_report"),
    [
        ("vllm-options-stream-interval", {"queueUs": 35, "prefillUs": 74212, "decodeUs": 480739}),
        ("llama-cpp-chat-stream-usage", {"prefillUs": 111430, "decodeUs": 459461}),
        ("vllm-chat", None),
    ],
)
def test_recorded_response_gives_server_timings(name, expected_report):
    response = parse_response((WIRE_DIRECTORY / f"{name}.response").read_bytes())
    assert response.server_report == expected_report


@pytest.mark.parametrize(
    ("fields", "expected_report"),
    [
        ({"metrics": [1]}, {}),
        ({"metrics": {"queue_time_ms": "1", "generation_time_ms": -1}}, {}),
        ({"timings": {"prompt_ms": 1e300, "draft_n": 4}}, {}),
        (
            {"timings": {"draft_n": 4, "draft_n_accepted": 0}},
            {"draftTokens": 4, "acceptedTokens": 0},
        ),
    ],
)
def test_invalid_timings_are_ignored_without_failing_request(fields, expected_report):
    usage_event = encode_event(choices=[], usage={"completion_tokens": 1}, **fields)
    data = build_stream_response(encode_token_event("a", "stop"), usage_event, DONE_EVENT)
    response = parse_response(data)
    assert (response.error_cause, response.server_report) == (None, expected_report)


def make_reported_requests(reported_count):
    """Return 10 requests that took 1,100 ms, of which the server saw 1,000 ms."""
    requests = [make_request_context(0, ttft_ms=1000) for _ in range(10)]
    times = {"queueUs": 850_000, "prefillUs": 50_000, "decodeUs": 100_000}
    for request in requests[:reported_count]:
        request.response.server_report = times | {"draftTokens": 8, "acceptedTokens": 2}
    return requests


def test_response_timings_give_diagnosis_without_prometheus():
    result = evaluate_requests(make_reported_requests(10))
    server = result.server
    assert (server.queue_ms, server.overhead_ms, server.draft_acceptance_percent) == (850, 100, 25)
    assert (result.diagnosis_code, server.partial) == ("Queueing", False)


def test_timings_of_few_responses_are_not_used():
    result = evaluate_requests(make_reported_requests(5))
    assert (result.server.queue_ms, result.diagnosis) == (None, None)


def test_server_reports_merge_by_key():
    left = ServerReports(sums={"queueUs": 0}, counts={"queueUs": 1}, drop_counts={"evicted": 1})
    right = ServerReports(counts={"queueUs": 2})
    expected = left.replace(counts={"queueUs": 3})
    assert left + right == right + left == expected


def test_drop_reasons_reach_error_message_and_warning():
    requests = []
    for reason in (b"rejected-saturated", b"evicted", b"rejected-saturated", b"<b>"):
        request = make_request_context(0)
        request.response = parse_response(
            b"HTTP/1.1 429 X\r\nX-LLM-D-Request-Dropped-Reason: %s\r\nContent-Length: 4\r\n\r\nfull"
            % reason
        )
        requests.append(request)
    result = evaluate_requests(requests)
    assert result.errors[0].message == "dropped by llm-d (rejected-saturated): full"
    assert "llm-d shed 3 of the requests: 2 rejected-saturated, 1 evicted." in result.warnings


def test_energy_is_power_divided_by_throughput():
    server = ServerMetrics(gpus=GpuMetrics(count=1, watts=220), replicas=0)
    requests = [make_request_context(0, ttft_ms=1900)]  # It gives 11 tokens in 2 s.
    gpus = evaluate_requests(requests, extra_metrics=StepMetrics(server=server)).server.gpus
    assert (gpus.joules_per_output_token, gpus.joules_per_request) == (40, 440)
