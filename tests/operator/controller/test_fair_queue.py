import random
from dataclasses import replace

import pytest

from benchtask_operator.controller.fair_queue import (
    QueueSnapshot,
    find_blocking_message,
    list_blocked_locks,
)
from benchtask_operator.controller.target_locks import TargetLock, get_target_keys
from benchtask_operator.protocol.settings import Settings
from tests.operator.factories import make_task


def make_lock(task_name, url, namespace="team", is_held=False, enqueue_time="5"):
    target_keys = []
    if url:
        _, spec = make_task(target={"url": url})
        target_keys = get_target_keys(spec, {}, namespace)
    return TargetLock(
        namespace=namespace,
        task_name=task_name,
        target_keys=target_keys,
        is_held=is_held,
        enqueue_time=enqueue_time,
    )


def request_lock(
    lock, other_locks, shares_target=False, max_running_tasks=9, namespace_limit=9, **queue_fields
):
    settings = Settings(
        image="image",
        max_running_tasks=max_running_tasks,
        max_running_tasks_per_namespace=namespace_limit,
    )
    queue = QueueSnapshot(other_locks=other_locks, **queue_fields)
    return find_blocking_message(replace(lock, shares_target=shares_target), queue, settings)


@pytest.mark.parametrize(
    ("locked_url", "requested_url", "namespace", "is_blocked"),
    [
        ("http://sim", "http://SIM.team.svc.cluster.local.:80/v1/", "other", True),
        ("http://sim:8000/v1?key=a", "http://sim.team:8000/openai/v1", "team", True),
        (
            "https://gateway.example.com/a/v1/completions",
            "https://gateway.example.com:443/a",
            "b",
            True,
        ),
        ("http://[fd00::1]", "http://[fd00::1]:80", "other", True),
        ("http://sim", "http://sim", "other", False),
        ("http://sim:8000", "http://sim:8001", "team", False),
        ("http://gateway/team/llama", "http://gateway/team/llama-2", "team", False),
        (None, "http://sim", "team", True),
        (None, "http://sim", "other", False),
    ],
)
def test_lock_blocks_only_equivalent_urls(locked_url, requested_url, namespace, is_blocked):
    held_lock = make_lock("first", locked_url, is_held=True)
    message = request_lock(make_lock("second", requested_url, namespace), [held_lock])
    assert ("team/first" in (message or "")) is is_blocked


def test_waiting_tasks_acquire_lock_in_enqueue_order():
    earlier_lock = make_lock("z", "http://sim", enqueue_time="1")
    later_lock = make_lock("a", "http://sim", enqueue_time="2")
    assert request_lock(earlier_lock, [later_lock]) is None
    assert "team/z" in request_lock(later_lock, [earlier_lock])
    assert request_lock(later_lock, [earlier_lock], shares_target=True) is None


def test_running_task_limit_counts_only_unblocked_waiting_tasks():
    held_lock = make_lock("running", "http://a", is_held=True)
    blocked_lock = make_lock("blocked", "http://a", enqueue_time="1")
    unblocked_lock = make_lock("unblocked", "http://b", enqueue_time="1")
    lock = make_lock("task", "http://c")
    assert request_lock(lock, [held_lock, blocked_lock], max_running_tasks=2) is None
    message = request_lock(
        lock, [held_lock, unblocked_lock], shares_target=True, max_running_tasks=2
    )
    assert "at most 2" in message


@pytest.mark.parametrize(
    ("fields", "expected_limit"),
    [
        ({}, 10),
        ({"max_running_tasks": 1}, 1),
        ({"namespace": "team"}, 20),
        ({"max_running_tasks_per_namespace": 3}, 3),
    ],
)
def test_namespace_limit_defaults_to_half_of_shared_operator(fields, expected_limit):
    assert Settings(image="image", **fields).namespace_task_limit == expected_limit


def test_full_namespace_reserves_no_slot_or_target():
    held_lock = make_lock("running", "http://a", is_held=True)
    capped_lock = make_lock("capped", "http://b.shared", enqueue_time="1")
    other_lock = make_lock("task", "http://b.shared", "other", enqueue_time="2")
    limits = {"max_running_tasks": 2, "namespace_limit": 1}
    assert "of one namespace" in request_lock(capped_lock, [held_lock], **limits)
    assert request_lock(other_lock, [held_lock, capped_lock], **limits) is None


def test_namespace_with_fewer_admitted_tasks_goes_first():
    held_lock = make_lock("running", "http://a", is_held=True)
    earlier_lock = make_lock("earlier", "http://b", enqueue_time="1")
    later_lock = make_lock("later", "http://c", "other", enqueue_time="2")
    assert request_lock(later_lock, [held_lock, earlier_lock], max_running_tasks=2) is None
    assert request_lock(earlier_lock, [held_lock, later_lock], max_running_tasks=2)


def test_namespaces_alternate_on_one_target():
    earlier_lock = make_lock("earlier", "http://a.shared", enqueue_time="1")
    later_lock = make_lock("later", "http://a.shared", "other", enqueue_time="2")
    assert request_lock(later_lock, [earlier_lock])
    assert request_lock(later_lock, [earlier_lock], release_times={"team": "3"}) is None
    assert request_lock(earlier_lock, [later_lock], release_times={"team": "3"})


def test_suspended_job_keeps_its_target_but_no_slot():
    suspended_lock = replace(make_lock("held", "http://a", is_held=True), is_suspended=True)
    limits = {"max_running_tasks": 1, "namespace_limit": 1}
    assert request_lock(make_lock("task", "http://b"), [suspended_lock], **limits) is None
    assert "team/held" in request_lock(make_lock("task", "http://a"), [suspended_lock], **limits)


def test_held_lock_blocks_only_tasks_that_its_release_would_admit():
    held_lock = make_lock("held", "http://a", is_held=True)
    locks = [make_lock(name, f"http://{name}") for name in "ab"]
    queue = QueueSnapshot(other_locks=[*locks, make_lock("running", "http://b", is_held=True)])
    assert list_blocked_locks(held_lock, queue, Settings(image="image")) == locks[:1]


@pytest.mark.parametrize("seed", range(20))
def test_random_queue_drains_within_limits(seed):
    rng = random.Random(seed)
    locks = [
        make_lock(
            f"task-{index}",
            f"http://server-{rng.randrange(6)}.shared",
            rng.choice("abc"),
            enqueue_time=str(rng.randrange(5)),
        )
        for index in range(12)
    ]
    while locks:
        for index, lock in enumerate(locks):
            other_locks = locks[:index] + locks[index + 1 :]
            limits = {"max_running_tasks": 3, "namespace_limit": 2}
            if not lock.is_held and request_lock(lock, other_locks, **limits) is None:
                locks[index] = replace(lock, is_held=True)
        held_locks = [lock for lock in locks if lock.is_held]
        namespaces = [lock.namespace for lock in held_locks]
        assert 1 <= len(held_locks) <= 3
        assert max(map(namespaces.count, namespaces)) <= 2
        assert len({lock.target_keys[0] for lock in held_locks}) == len(held_locks)
        locks.remove(rng.choice(held_locks))
