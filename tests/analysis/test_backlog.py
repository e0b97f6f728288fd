"""Backlog detection on seeded queueing models."""

from collections import Counter

import pytest

from benchtask.spec.load import Stage
from tests.support.batching_model import BatchingServer
from tests.support.request_factories import evaluate_requests, make_request_context

SEED_COUNT = 30


def evaluate_non_streaming_steps(utilization, duration_seconds):
    server = BatchingServer(is_streamed=False)
    stage = Stage(
        rate=utilization * server.capacity, arrivals="poisson", duration_seconds=duration_seconds
    )
    return list(server.evaluate_steps(stage, range(SEED_COUNT)))


@pytest.mark.parametrize("utilization", [0.3, 0.6])
def test_varying_response_lengths_are_not_a_backlog(utilization):
    results = evaluate_non_streaming_steps(utilization, duration_seconds=10)
    backlog_count = sum(
        result.overloaded or result.no_verdict_code == "UncertainBacklog" for result in results
    )
    assert backlog_count <= 0.05 * SEED_COUNT


def test_overload_is_detected_despite_varying_response_lengths():
    results = evaluate_non_streaming_steps(1.5, duration_seconds=30)
    assert all(result.overloaded is not False for result in results)
    assert sum(bool(result.overloaded) for result in results) >= 0.5 * SEED_COUNT


def test_short_responses_of_an_idle_server_are_not_a_backlog():
    # Only the responses of the last third span the end of a timeline interval.
    send_times_ms = (130, 160, 300, 800, 1110, 1240, 1360)
    requests = [make_request_context(sent_ms, 30, chunk_count=1) for sent_ms in send_times_ms]
    stage = Stage(rate=5, duration_seconds=1.5)
    result = evaluate_requests(requests, stage=stage, stop_ms=1500, slot_count=0)
    assert result.overloaded is False


def count_one_slot_outcomes(log_std_dev, seed_count=SEED_COUNT, **stage_fields):
    """Count the steps by `overloaded`, for a FIFO server that completes 5 requests per second."""
    server = BatchingServer(
        slot_count=1, response_seconds=0.2, length_log_std_dev=log_std_dev, prefill_fraction=0.1
    )
    stage = Stage(**{"duration_seconds": 10} | stage_fields)
    results = list(server.evaluate_steps(stage, range(seed_count)))
    assert all((result.overloaded is None) == bool(result.no_verdict) for result in results)
    return Counter(result.overloaded for result in results)


@pytest.mark.parametrize(("log_std_dev", "min_stable_fraction"), [(0.05, 0.9), (0.8, 0.5)])
@pytest.mark.parametrize(
    "arrivals", [{"arrivals": "poisson"}, {"arrivals": "gamma", "burstiness": 0.25}]
)
def test_stable_server_is_rarely_overloaded(arrivals, log_std_dev, min_stable_fraction):
    outcomes = count_one_slot_outcomes(log_std_dev, rate=4, **arrivals)
    assert outcomes[True] <= 0.05 * SEED_COUNT
    assert outcomes[False] >= min_stable_fraction * SEED_COUNT


def test_light_load_keeps_its_verdict():
    assert count_one_slot_outcomes(0.8, rate=2)[False] >= 0.95 * SEED_COUNT


@pytest.mark.parametrize(
    ("log_std_dev", "arrivals", "max_stable_fraction"),
    [(0.05, "poisson", 0.05), (0.05, "scattered", 0), (0.8, "scattered", 0.1)],
)
def test_rate_10_percent_over_capacity_rarely_passes(log_std_dev, arrivals, max_stable_fraction):
    outcomes = count_one_slot_outcomes(log_std_dev, seed_count=100, rate=5.5, arrivals=arrivals)
    assert outcomes[False] <= max_stable_fraction * outcomes.total()


def test_large_overload_is_detected():
    outcomes = count_one_slot_outcomes(0.8, rate=7.5)
    assert outcomes[False] == 0
    assert outcomes[True] >= 0.75 * SEED_COUNT


@pytest.mark.parametrize(
    ("rate", "end_rate", "is_overloaded"), [(0.5, 4, False), (1, 12, True), (12, 1, True)]
)
def test_changing_rate_is_overloaded_only_above_the_capacity(rate, end_rate, is_overloaded):
    stage_fields = {"rate": rate, "end_rate": end_rate, "duration_seconds": 20}
    assert count_one_slot_outcomes(0.05, seed_count=10, **stage_fields)[is_overloaded] >= 9
