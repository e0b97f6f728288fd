from collections import Counter

import numpy as np
import pytest

from benchtask.planning.load import get_instance_load
from benchtask.planning.shard import Shard
from benchtask.workloads.dataset.source import create_permutation
from tests.support.datasets import take_dataset_requests

ROWS = [{"prompt": str(index)} for index in range(10)]


def get_row_indexes(requests):
    return [int(request.prompt) for request in requests]


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("instance_count", [1, 3, 10])
def test_stage_without_stop_condition_sends_each_row_once(resolve_dataset, shuffle, instance_count):
    resolved_task = resolve_dataset(ROWS, shuffle=shuffle)
    plan = resolved_task.plan.replace(instance_count=instance_count)
    order = get_row_indexes(take_dataset_requests(resolved_task))
    assert sorted(order) == list(range(10))
    assert (order != sorted(order)) == shuffle
    for instance_index in range(instance_count):
        request_count = get_instance_load(plan, plan.stages[0], instance_index).request_count
        requests = take_dataset_requests(
            resolved_task, request_count, shard=Shard(instance_index, instance_count)
        )
        expected_indexes = order[instance_index::instance_count]
        assert get_row_indexes(requests) == expected_indexes
        assert [request.request_index for request in requests] == expected_indexes
        assert not any(request.is_repeated for request in requests)


def test_shuffle_order_depends_only_on_seed(resolve_dataset):
    resolved_task = resolve_dataset(ROWS, shuffle=True)
    order = get_row_indexes(take_dataset_requests(resolved_task))
    requests = take_dataset_requests(
        resolved_task, run_id="other", target_index=1, step_number=9, stage_index=3
    )
    assert get_row_indexes(requests) == order
    assert get_row_indexes(take_dataset_requests(resolved_task, seed=2)) != order
    for phase in ("warmup", "ramp"):
        assert get_row_indexes(take_dataset_requests(resolved_task, phase=phase)) == order[::-1]


def test_later_passes_are_marked_repeated_and_share_cache_salt_across_shards(resolve_dataset):
    resolved_task = resolve_dataset(ROWS, shuffle=True)
    requests = [
        request
        for index in range(3)
        for request in take_dataset_requests(resolved_task, 10, shard=Shard(index, 3))
    ]
    requests.sort(key=lambda request: request.request_index)
    assert [request.request_index for request in requests] == list(range(30))
    assert get_row_indexes(requests) == list(range(10)) * 3
    assert [request.is_repeated for request in requests] == [False] * 10 + [True] * 20
    salts = [request.cache_salt for request in requests[::10]]
    assert len(set(salts)) == 3
    assert [request.cache_salt for request in requests] == [
        salt for salt in salts for _ in range(10)
    ]


def test_cache_salt_differs_across_runs_steps_and_phases(resolve_dataset):
    resolved_task = resolve_dataset(ROWS)
    changes = [{}, {"run_id": "other"}, {"step_number": 2}, {"phase": "warmup"}, {"phase": "ramp"}]
    assert len(
        {take_dataset_requests(resolved_task, **change)[0].cache_salt for change in changes}
    ) == len(changes)
    assert resolved_task.sends_cache_salt


def test_row_cache_salt_is_rehashed_unless_cache_salt_is_disabled(resolve_dataset):
    rows = [{"body": {"prompt": "0", "cache_salt": row_salt}} for row_salt in "aab"]
    first_request, same_salt_request, other_salt_request, repeated_request = take_dataset_requests(
        resolve_dataset(rows), 4
    )
    assert first_request.cache_salt == same_salt_request.cache_salt
    assert (
        len({first_request.cache_salt, other_salt_request.cache_salt, repeated_request.cache_salt})
        == 3
    )
    assert first_request.extra_body is None
    unsalted_task = resolve_dataset(rows, cacheSalt=False)
    request = take_dataset_requests(unsalted_task)[0]
    assert (unsalted_task.sends_cache_salt, request.cache_salt, request.extra_body) == (
        False,
        None,
        {"cache_salt": "a"},
    )


@pytest.mark.parametrize("count", [1, 2, 3, 16, 17, 64, 65, 1025])
def test_permutation_is_bijective(count):
    assert sorted(map(create_permutation(count, 1), range(count))) == list(range(count))


def test_permutation_is_uncorrelated_and_uniform():
    order = list(map(create_permutation(5000, 1), range(5000)))
    assert abs(np.corrcoef(order, range(5000))[0, 1]) < 0.05
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.05
    first_index_counts = Counter(create_permutation(5, seed)(0) for seed in range(1000))
    assert all(150 < first_index_counts[index] < 250 for index in range(5))
