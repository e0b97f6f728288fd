"""Gamma arrivals, changing rates, concurrency limits and disconnecting clients."""

import itertools
import threading
import time

import numpy as np
import pytest
from pydantic import ValidationError

from benchtask.executors.disconnects import is_selected_for_disconnect
from benchtask.executors.pacers import generate_arrival_times
from benchtask.planning.load import get_instance_load
from benchtask.planning.plan import Step
from benchtask.planning.workers import divide_step
from benchtask.spec.load import Disconnect, Stage
from tests.support.cli import run_task
from tests.support.executor_harness import make_error_handler, run_stage, send_completion
from tests.support.request_factories import (
    NS_PER_MS,
    evaluate_requests,
    make_plan,
    make_request_context,
)
from tests.support.scripted_server import (
    STREAM_HEADERS,
    encode_chunk,
    encode_token_event,
)

pytestmark = pytest.mark.without_server_metrics


def list_arrival_times(stage, seed=0):
    load = get_instance_load(make_plan(), stage, 0)
    times = generate_arrival_times(stage, load, 0, np.random.default_rng(seed))
    return np.array(list(itertools.takewhile(lambda time: time < stage.duration_seconds, times)))


@pytest.mark.parametrize("burstiness", [0.25, 1, 4])
def test_gamma_gaps_have_the_variance_of_their_shape(burstiness):
    stage = Stage(rate=100, arrivals="gamma", burstiness=burstiness, duration_seconds=100)
    gaps = np.diff(list_arrival_times(stage))
    assert gaps.var() / gaps.mean() ** 2 == pytest.approx(1 / burstiness, rel=0.1)


def test_gamma_arrivals_have_an_exact_count_even_if_a_burst_ends_the_stage():
    stage = Stage(rate=5, arrivals="gamma", burstiness=0.01, duration_seconds=4)
    assert {len(list_arrival_times(stage, seed)) for seed in range(50)} == {20}


@pytest.mark.parametrize("arrivals", ["constant", "scattered", "poisson", "gamma"])
@pytest.mark.parametrize(("rate", "end_rate"), [(100, 900), (900, 100)])
def test_rate_changes_linearly_after_a_ramp_at_the_start_rate(arrivals, rate, end_rate):
    stage = Stage(
        rate=rate, end_rate=end_rate, arrivals=arrivals, duration_seconds=20, ramp_seconds=5
    )
    counts, _ = np.histogram(list_arrival_times(stage), bins=[-5, 0, 5, 10, 15, 20])
    expected_rates = [rate, *np.interp([2.5, 7.5, 12.5, 17.5], [0, 20], [rate, end_rate])]
    assert counts / 5 == pytest.approx(expected_rates, rel=0.1)
    assert arrivals == "poisson" or counts[1:].sum() == 10_000


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"rate": 1, "burstiness": 0.5}, "burstiness requires arrivals: gamma"),
        ({"rate": 1, "endRate": 2}, "endRate requires rate and durationSeconds"),
        ({"rate": 1, "endRate": 2, "durationSeconds": 1, "requests": 1}, "endRate excludes"),
        ({"concurrency": 1, "maxConcurrency": 2}, "maxConcurrency requires rate"),
    ],
)
def test_inconsistent_stage_is_rejected(fields, message):
    with pytest.raises(ValidationError, match=message):
        Stage.model_validate(fields)


def test_max_concurrency_queues_arrivals_in_order():
    active_requests = set()
    active_counts = []

    def respond_slowly(request):
        active_requests.add(request)
        active_counts.append(len(active_requests))
        time.sleep(0.05)
        active_requests.remove(request)
        send_completion(request)

    outcome = run_stage(respond_slowly, Stage(rate=1000, max_concurrency=3, requests=12))
    assert outcome.causes == [None] * 12
    assert max(active_counts) == 3
    contexts = sorted(outcome.contexts, key=lambda context: context.request.request_index)
    queue_times_ms = [context.queue_duration_ns / NS_PER_MS for context in contexts]
    assert queue_times_ms[:3] == [0, 0, 0]
    assert min(queue_times_ms[9:]) > 3 * 50 - 12


def test_queue_is_bounded_by_max_in_flight_and_the_drain_timeout():
    outcome = run_stage(
        lambda request: request.wait_for_disconnect(),
        Stage(rate=1000, max_concurrency=2, requests=10),
        max_in_flight=6,
        drain_seconds=0.1,
    )
    assert outcome.causes == ["Dropped"] * 8 + ["DrainLimit"] * 2
    messages = [context.response.error_message for context in outcome.contexts]
    assert sum("limits.maxInFlight" in message for message in messages) == 4


def test_one_worker_owns_the_queue():
    stage = Stage(rate=1000, max_concurrency=64, duration_seconds=10)
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=stage)
    load = get_instance_load(make_plan(), stage, 0)
    assert len(divide_step(make_plan(), step, load, max_worker_count=4, max_in_flight=100)) == 1


def test_queue_time_counts_against_the_slo_and_not_against_the_client():
    contexts = [make_request_context(100 * index + 400) for index in range(100)]
    for context in contexts:
        context.queue_duration_ns = 400 * NS_PER_MS
        context.scheduled_ns -= context.queue_duration_ns
    stage = Stage(rate=10, max_concurrency=2)
    result = evaluate_requests(contexts, {"ttft": {"maxMs": 200}}, stage, slot_count=0)
    assert (result.ttft_ms.max, result.e2e_ms.max, result.load.queue_ms.max) == (450, 550, 400)
    assert [detail.code for detail in result.slo_miss_details] == ["Latency"]
    assert (result.client.saturated, result.load.late_ms.max) == (False, 0)


@pytest.mark.parametrize("stride", [1, 2, 10])
def test_disconnects_are_spread_evenly_over_shards(stride):
    indexes = range(0, 1000 * stride, stride)
    selected_count = sum(is_selected_for_disconnect(index, 10) for index in indexes)
    assert selected_count == pytest.approx(100, abs=5)


@pytest.mark.parametrize("load", [{"concurrency": 4}, {"rate": 200}])
def test_server_sees_each_disconnect(load):
    closes = threading.Semaphore(0)

    def respond(request):
        request_index = int(request.headers["x-request-id"].rsplit("-", 1)[1])
        if not is_selected_for_disconnect(request_index, 50):
            return send_completion(request)
        request.send(STREAM_HEADERS + encode_chunk(encode_token_event()))
        request.wait_for_disconnect()
        return closes.release()

    stage = Stage(**load, requests=20, disconnect=Disconnect(percent=50, after_seconds=0.05))
    outcome = run_stage(respond, stage)
    disconnected = [context for context in outcome.contexts if context.is_disconnected]
    assert len(disconnected) == outcome.causes.count(None) == 10
    assert all(closes.acquire(timeout=5) for _ in disconnected)
    assert min(context.completed_ns - context.sent_ns for context in disconnected) > 49 * NS_PER_MS
    assert outcome.state.finished_backoff_ns == 0


def test_failure_before_the_disconnect_is_a_failure():
    stage = Stage(concurrency=1, requests=4, disconnect=Disconnect(percent=99, after_seconds=60))
    outcome = run_stage(make_error_handler(400), stage)
    assert [context.is_disconnected for context in outcome.contexts] == [False] * 4


def test_run_reports_each_load_shape(tmp_path, simulator):
    disconnect = {"percent": 25, "afterSeconds": 60}
    stages = [
        {"rate": 20, "endRate": 100, "durationSeconds": 0.5},
        {"concurrency": 2, "requests": 20, "disconnect": disconnect},
    ]
    run = run_task(tmp_path, simulator(), stages=stages, slo={"e2e": {"maxMs": 60_000}})
    changing, disconnecting = run.step_results
    assert (changing["requests"]["sent"], changing["load"]["offered"]) == (30, 60)
    assert "20 to 100/s" in run.output
    assert "rate" not in run.status["capacity"][0]
    assert disconnecting["requests"] == {
        "sent": 20,
        "succeeded": 15,
        "failed": 0,
        "disconnected": 5,
    }
    assert disconnecting["e2eMs"]["count"] == 15
    assert "LateDisconnect" in disconnecting["warningCodes"]
    marked_records = [record for record in run.records if record.get("disconnected")]
    assert [record.keys() & {"error", "e2eMs"} for record in marked_records] == [set()] * 5
