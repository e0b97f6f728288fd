"""Tests the session ids and the ideal cache hits of the workloads other than traces."""

import pytest

from benchtask.planning.shard import Shard
from benchtask.spec.load import Stage
from benchtask.spec.target import Target
from tests.support.workloads import create_source, take_requests

SHARED_PREFIX = {
    "sharedPrefix": {
        "groups": 2,
        "promptsPerGroup": 3,
        "prefixTokens": 100,
        "uniqueTokens": 10,
        "outputTokens": 1,
    }
}


@pytest.mark.parametrize(
    ("context_fields", "expected_miss_count"),
    [
        ({}, 2),
        ({"shard": Shard(index=1, count=2)}, 0),
        ({"stage_index": 1}, 0),
        ({"stage": Stage(concurrency=1, ramp_seconds=5)}, 0),
    ],
)
def test_shared_prefix_misses_once_in_a_run(context_fields, expected_miss_count):
    requests = take_requests(create_source(SHARED_PREFIX, **context_fields), 12)
    cached_tokens = sum(request.ideal_cached_tokens for request in requests)
    assert cached_tokens == 100 * (12 - expected_miss_count)
    assert {request.session_id for request in requests} == {None}


def test_turns_of_a_dataset_row_share_a_session_id_in_one_pass():
    dataset = {"source": {"inline": '{"turns": ["a", "b"]}'}, "outputTokens": 1}
    requests = take_requests(create_source({"dataset": dataset}), 4)
    session_ids = [request.session_id for request in requests]
    assert [session_ids.index(session_id) for session_id in session_ids] == [0, 0, 2, 2]


@pytest.mark.parametrize(
    ("fields", "expected_name"),
    [
        ({}, "x-session-id"),
        ({"sessionHeader": ""}, None),
        ({"headers": [{"name": "X-Session-Id", "value": "fixed"}]}, None),
    ],
)
def test_session_header_name(fields, expected_name):
    target = Target.model_validate({"url": "http://127.0.0.1:1"} | fields)
    assert target.effective_session_header == expected_name
