"""The shares of a step's workers add up to the load of one worker."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchtask.executors.pacers import generate_arrival_times, select_worker_arrivals
from benchtask.planning.load import get_instance_load
from benchtask.planning.plan import Plan, Step
from benchtask.planning.shard import SINGLE_WORKER, Shard
from benchtask.planning.workers import divide_step, estimate_worker_count, list_peak_steps
from benchtask.spec.load import Stage
from benchtask.workloads.dataset.sessions import SessionScheduler
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.images.parts import encode_data_url
from benchtask.workloads.request_source import RequestInput
from tests.support.images import make_image_file
from tests.support.workloads import create_source, make_response, resolve_workload, take_requests

LENGTHS = {"type": "uniform", "min": 4, "max": 40}
PREFIX_SETTINGS = {
    "groups": 2,
    "promptsPerGroup": 3,
    "prefixTokens": 8,
    "uniqueDistribution": LENGTHS,
    "outputTokens": 2,
}
WORKLOADS = [
    {"fixedLength": [{"inputDistribution": LENGTHS, "outputDistribution": LENGTHS}]},
    {"sharedPrefix": PREFIX_SETTINGS},
    {"sharedPrefix": PREFIX_SETTINGS | {"reuseHistory": True}},
    {"conversations": {"count": 7, "turns": 3, "inputDistribution": LENGTHS, "outputTokens": 2}},
]
PLAN = Plan(instance_count=1, points=[])


def divide_stage(stage, worker_count, plan=PLAN, max_in_flight=10_000):
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=stage)
    load = get_instance_load(plan, stage, 0)
    return divide_step(plan, step, load, max_worker_count=worker_count, max_in_flight=max_in_flight)


@given(st.integers(1, 50), st.integers(1, 500), st.integers(1, 9))
def test_closed_loop_shares_are_complete_and_proportional(concurrency, requests, worker_count):
    shares = divide_stage(Stage(concurrency=concurrency, requests=requests), worker_count)
    assert len(shares) == min(concurrency, requests, worker_count)
    indexes = []
    for share in shares:
        request_count = share.count_requests(requests)
        slot_count = len(share.select_indexes(concurrency))
        assert request_count > 0
        assert abs(request_count / slot_count - requests / concurrency) < 1
        indexes += itertools.islice(share.iter_request_indexes(), request_count)
    assert sorted(indexes) == list(range(requests))


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("load", [{"concurrency": 8}, {"rate": 10}])
def test_worker_count_changes_no_request(workload, load):
    request_count = 125
    plan = resolve_workload(workload).plan

    def list_requests(shares):
        requests = [
            request
            for share in shares
            for request in take_requests(
                create_source(workload, shard=Shard(1, 2, share)),
                share.count_requests(request_count),
            )
        ]
        return sorted(
            (request.request_index, request.id, request.prompt, request.output_tokens)
            for request in requests
        )

    shares = divide_stage(Stage(requests=request_count, **load), 3, plan)
    assert len(shares) == 3
    assert list_requests(shares) == list_requests([SINGLE_WORKER])


@pytest.mark.parametrize("arrivals", ["constant", "poisson", "scattered"])
def test_workers_keep_the_arrival_times_of_one_worker(arrivals):
    stage = Stage(rate=50, arrivals=arrivals, requests=125, ramp_seconds=0.3)
    load = get_instance_load(PLAN, stage, 0)

    def list_times(share):
        times = generate_arrival_times(stage, load, 0, create_rng("test"))
        worker_times = select_worker_arrivals(times, share, 125)
        ramp_times, measured_times = [], []
        while len(measured_times) <= share.count_requests(125):
            seconds = next(worker_times)
            (measured_times if seconds >= 0 else ramp_times).append(seconds)
        return ramp_times + measured_times

    *expected_times, expected_end = list_times(SINGLE_WORKER)
    worker_times = [list_times(share) for share in divide_stage(stage, 3)]
    assert sorted(seconds for times in worker_times for seconds in times[:-1]) == expected_times
    assert [times[-1] for times in worker_times] == [expected_end] * 3


@pytest.mark.parametrize(
    ("stage", "user_count", "max_in_flight", "expected_count"),
    [
        (Stage(rate=1, duration_seconds=30), None, 100, 1),
        (Stage(rate=100, duration_seconds=30), None, 2, 2),
        (Stage(rate=100, duration_seconds=30), 3, 100, 3),
        (Stage(concurrency=4, requests=60), 6, 100, 2),
        (Stage(concurrency=4, duration_seconds=30), 6, 100, 4),
    ],
)
def test_small_loads_use_fewer_workers(stage, user_count, max_in_flight, expected_count):
    plan = PLAN.replace(session_count=user_count, sessions_limit_concurrency=bool(user_count))
    assert len(divide_stage(stage, 4, plan, max_in_flight)) == expected_count


def test_dataset_sessions_are_balanced_by_their_turns():
    def iter_rows():
        first_index = 0
        for turn_count in itertools.cycle([10, 1]):
            messages = [{"role": "user", "content": "text"}] * turn_count
            yield RequestInput(first_index, messages), turn_count
            first_index += turn_count

    def list_request_indexes(share):
        scheduler = SessionScheduler(iter_rows(), 500, share)
        indexes = []
        while isinstance(request := scheduler.next_request(), RequestInput):
            indexes.append(request.request_index)
            scheduler.on_response(request, make_response("text"))
        return indexes

    first_indexes, second_indexes = map(
        list_request_indexes, divide_stage(Stage(concurrency=2, requests=500), 2)
    )
    assert sorted(first_indexes + second_indexes) == list(range(500))
    assert abs(len(first_indexes) - len(second_indexes)) <= 10


@pytest.mark.parametrize(
    ("api", "workload", "expected_count"),
    [
        ("embeddings", {"fixedLength": [{"inputTokens": 32}]}, 1),
        ("rerank", {"fixedLength": [{"inputTokens": 32, "batchSize": 8}]}, 8),
        ("embeddings", {"dataset": {"source": {"inline": '{"prompt": "a"}'}}}, 1),
        ("chat", {"dataset": {"source": {"inline": '{"prompt": "a"}'}}}, 6),
    ],
)
def test_pooling_apis_need_workers_for_their_inputs(api, workload, expected_count):
    plan = resolve_workload(
        workload,
        target={"url": "http://127.0.0.1:1", "api": api},
        stages=[{"rate": 900, "durationSeconds": 10}],
    ).plan
    [step] = list_peak_steps(plan)
    assert estimate_worker_count(plan, step, 0) == expected_count


def make_image_workload(**images):
    return {"fixedLength": [{"inputTokens": 32, "outputTokens": 16, "images": images}]}


def make_image_dataset(**settings):
    row = {"prompt": "a", "image": encode_data_url(make_image_file(), "image/png")}
    return {"dataset": {"source": {"inline": json.dumps(row)}, "outputTokens": 16, **settings}}


@pytest.mark.parametrize(
    ("workload", "load", "expected_count"),
    [
        (make_image_workload(width=512, height=512), {"rate": 100}, 1),
        (make_image_workload(width=512, height=512), {"rate": 600}, 4),
        (make_image_workload(width=512, height=512, count=4), {"concurrency": 128}, 3),
        (make_image_workload(width=2048, height=2048), {"rate": 100}, 3),
        (make_image_dataset(), {"rate": 600}, 3),
        (make_image_dataset(cacheSalt=False), {"rate": 600}, 1),
    ],
)
def test_images_need_workers_for_their_count_and_size(workload, load, expected_count):
    plan = resolve_workload(workload, stages=[load | {"durationSeconds": 10}]).plan
    [step] = list_peak_steps(plan)
    assert estimate_worker_count(plan, step, 0) == expected_count
