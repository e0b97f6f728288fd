"""Tests of the selection of the streams that are read in batches."""

from collections import deque

import pytest

from benchtask.executors.batching import MIN_SAMPLED_STREAMS, BatchingPolicy
from benchtask.transport.response import HttpResponse

FORCED_TOKEN_COUNT = 100


def run_closed_loop(concurrency, chunk_count=FORCED_TOKEN_COUNT):
    """Return the number of unbatched streams in flight after each completion of five rounds."""
    in_flight = deque(HttpResponse() for _ in range(concurrency))
    policy = BatchingPolicy()
    policy.watch_requests(in_flight)
    sampled_responses = {
        response for response in in_flight if not policy.select_for_batching(response)
    }
    sample_sizes = []
    for _ in range(5 * concurrency):
        response = in_flight.popleft()
        response.forced_token_count = FORCED_TOKEN_COUNT
        response.chunk_timestamps_ns.extend(range(chunk_count))
        policy.record_completion(response)
        sampled_responses.discard(response)
        in_flight.append(HttpResponse())
        if not policy.select_for_batching(in_flight[-1]):
            sampled_responses.add(in_flight[-1])
        sample_sizes.append(len(sampled_responses))
    return sample_sizes


def test_no_stream_is_batched_at_256_in_flight():
    assert set(run_closed_loop(256)) == {256}


@pytest.mark.parametrize("concurrency", [257, 1024])
def test_sample_has_at_least_128_streams(concurrency):
    sample_sizes = run_closed_loop(concurrency)
    assert min(sample_sizes) >= MIN_SAMPLED_STREAMS
    assert max(sample_sizes) < 1.5 * MIN_SAMPLED_STREAMS


@pytest.mark.parametrize("concurrency", [100, 300, 1000])
def test_weights_sum_to_the_response_count_at_any_load(concurrency):
    response_count = 50_000
    in_flight = deque()
    policy = BatchingPolicy()
    policy.watch_requests(in_flight)
    weight_sum = 0
    for _ in range(response_count):
        if len(in_flight) == concurrency:
            policy.record_completion(in_flight.popleft())
        response = HttpResponse()
        in_flight.append(response)
        if not policy.select_for_batching(response):
            weight_sum += response.itl_weight
    assert weight_sum == pytest.approx(response_count, rel=0.03)


def test_batching_stops_when_responses_have_fewer_chunks_than_tokens():
    assert run_closed_loop(300, chunk_count=50)[-1] == 300
