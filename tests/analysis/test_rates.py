"""No reported rate exceeds what a modelled server can serve."""

import heapq
import math
from dataclasses import dataclass

import numpy as np
import pytest

from benchtask.analysis.evaluation import evaluate_step
from benchtask.coordinator.capacity import compute_capacity
from benchtask.metrics.step_metrics import merge_step_metrics
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.plan import Step
from benchtask.spec.load import Stage
from tests.support.request_factories import (
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)

OUTPUT_TOKENS = 20
SERVICE_MS = 1000
PERMISSIVE_SLO = {"e2e": {"maxMs": 600_000}, "minSuccessPercent": 2}
ESTIMATE_TOLERANCE = 1.01


@dataclass
class ServerModel:
    """Serves `slot_count` requests at a time, each in SERVICE_MS, and queues the rest."""

    slot_count: int
    prefill_fraction: float = 0.05
    is_buffered: bool = False
    is_batched: bool = False
    failure_time_ms: float = math.inf

    def __post_init__(self):
        self.slot_free_times_ms = [0.0] * self.slot_count

    def serve_request(self, sent_ms, is_measured):
        """Return the completed request and the time at which it ends."""
        start_ms = max(sent_ms, self.slot_free_times_ms[0])
        if self.is_batched:
            start_ms = math.ceil(start_ms / SERVICE_MS) * SERVICE_MS
        end_ms = start_ms + SERVICE_MS
        if end_ms > self.failure_time_ms:
            end_ms = max(sent_ms + 200, self.failure_time_ms)
            failed_request = make_request_context(
                sent_ms, end_ms - sent_ms, chunk_count=1, cause="ConnectFailed"
            )
            failed_request.is_measured = is_measured
            return failed_request, end_ms
        heapq.heapreplace(self.slot_free_times_ms, end_ms)
        decode_ms = 0 if self.is_buffered else SERVICE_MS * (1 - self.prefill_fraction)
        request = make_request_context(
            sent_ms,
            ttft_ms=end_ms - decode_ms - sent_ms,
            gap_ms=decode_ms / (OUTPUT_TOKENS - 1),
            chunk_count=1 if self.is_buffered else OUTPUT_TOKENS,
            output_tokens=OUTPUT_TOKENS,
            is_measured=is_measured,
        )
        return request, end_ms


def run_model(server, stage, plan, rng):
    ramp_ms = 1000 * (stage.ramp_seconds or 0)
    stop_ms = ramp_ms + 1000 * (stage.duration_seconds or math.inf)
    if stage.rate:
        send_times_ms = sorted(rng.uniform(0, stop_ms, round(stage.rate * stop_ms / 1000)))
    else:
        stagger_ms = ramp_ms or 20
        send_times_ms = [
            stagger_ms * index / stage.concurrency for index in range(stage.concurrency)
        ]
    requests = []
    while send_times_ms and (sent_ms := heapq.heappop(send_times_ms)) < stop_ms:
        if sum(request.is_measured for request in requests) == stage.requests:
            stop_ms = sent_ms
            break
        request, end_ms = server.serve_request(sent_ms, bool(sent_ms >= ramp_ms))
        requests.append(request)
        if stage.concurrency:
            heapq.heappush(send_times_ms, end_ms)
    return collect_step_metrics(requests, plan, ramp_ms, stop_ms, slot_count=stage.concurrency or 0)


def make_random_stage(slot_count, rng):
    load = max(round(slot_count * rng.choice([0.5, 1, 1.1, 2, 3])), 1)
    ramp_seconds = float(rng.choice([0, 0, 1, 2.5]))
    match rng.integers(3):
        case 0:
            stage_fields = {"concurrency": load, "requests": round(load * rng.uniform(1, 6))}
        case 1:
            stage_fields = {"concurrency": load, "duration_seconds": rng.uniform(3, 12)}
        case _:
            stage_fields = {"rate": float(load), "duration_seconds": rng.uniform(3, 12)}
    return Stage(ramp_seconds=ramp_seconds, **stage_fields)


def make_completed_step(plan, stage, metrics):
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=stage)
    return CompletedStep(step=step, metrics=metrics, result=evaluate_step(plan, step, metrics))


SERVER_BEHAVIORS = {
    "streaming": {},
    "buffered": {"is_buffered": True},
    "prefill_heavy": {"prefill_fraction": 0.98},
    "batched": {"is_batched": True, "prefill_fraction": 0.9},
    "failing": {"failure_time_ms": 5000},
}


@pytest.mark.parametrize("behavior", SERVER_BEHAVIORS)
def test_reported_rates_do_not_exceed_server_capacity(behavior):
    plan = make_plan(PERMISSIVE_SLO)
    steady_count = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        slot_count = int(rng.integers(1, 26))
        stage = make_random_stage(slot_count, rng)
        server = ServerModel(slot_count, **SERVER_BEHAVIORS[behavior])
        step = make_completed_step(plan, stage, run_model(server, stage, plan, rng))
        result = step.result
        max_rate = min(slot_count, stage.concurrency or math.inf) * 1000 / SERVICE_MS
        if stage.rate:
            max_rate = min(max_rate, result.load.achieved)
        rates = [result.requests_per_second, result.goodput and result.goodput.requests_per_second]
        rates += [compute_capacity(plan, [step]).requests_per_second]
        if result.steady:
            steady_count += 1
            rates += [result.steady.requests_per_second]
            rates += [result.steady.output_tokens_per_second / OUTPUT_TOKENS]
        assert max(rate or 0 for rate in rates) <= max_rate * ESTIMATE_TOLERANCE, (seed, stage)
    assert steady_count >= 10


@pytest.mark.parametrize("behavior", ["streaming", "buffered", "prefill_heavy", "batched"])
@pytest.mark.parametrize("concurrency", [8, 24])
def test_steady_rate_of_saturated_server_equals_capacity(behavior, concurrency):
    plan = make_plan()
    stage = Stage(concurrency=concurrency, duration_seconds=15)
    metrics = run_model(ServerModel(8, **SERVER_BEHAVIORS[behavior]), stage, plan, None)
    steady_throughput = make_completed_step(plan, stage, metrics).result.steady
    assert steady_throughput.requests_per_second == pytest.approx(8, rel=0.02)


def test_prefill_heavy_batches_do_not_inflate_steady_rate():
    send_times_ms = [1020 * batch_index + slot for batch_index in range(3) for slot in range(25)]
    requests = [make_request_context(sent_ms, ttft_ms=970, gap_ms=5) for sent_ms in send_times_ms]
    result = evaluate_requests(requests, stage=Stage(concurrency=25), stop_ms=3060, slot_count=25)
    assert result.steady.requests_per_second == pytest.approx(24.5, abs=0.02)


def test_goodput_rate_includes_failed_time():
    requests = [
        make_request_context(2000 * index, cause=None if index < 12 else "ConnectFailed")
        for index in range(31)
    ]
    stage = Stage(rate=0.5, duration_seconds=62)
    result = evaluate_requests(requests, PERMISSIVE_SLO, stage, stop_ms=62_000, slot_count=0)
    assert result.goodput.requests_per_second == pytest.approx(12 / 62, rel=0.001)


def test_capacity_rate_includes_idle_time():
    plan = make_plan(PERMISSIVE_SLO)
    stage = Stage(rate=0.05, duration_seconds=20)
    step = make_completed_step(
        plan,
        stage,
        collect_step_metrics([make_request_context(0, 3000)], plan, stop_ms=20_000, slot_count=0),
    )
    assert compute_capacity(plan, [step]).requests_per_second == 0.05


def test_stalled_server_lowers_steady_rate():
    requests = [make_request_context(150 * index) for index in range(100)]
    requests.append(make_request_context(15_000, ttft_ms=120_000, chunk_count=1, cause="Stalled"))
    result = evaluate_requests(
        requests, stage=Stage(concurrency=1, duration_seconds=30), stop_ms=30_000
    )
    assert result.steady.requests_per_second == pytest.approx(100 / 30, rel=0.01)


def test_steady_rate_accounts_for_instances_that_stop_early():
    """One server of 10 requests/s serves the first instance at 8, and then the second at 10."""
    plan = make_plan(instance_count=2)
    stage = Stage(concurrency=1, requests=80)
    first_instance_requests = [
        make_request_context(125 * index, 125, chunk_count=1) for index in range(80)
    ]
    second_instance_requests = [
        make_request_context(500 * index, 500, chunk_count=1) for index in range(20)
    ]
    second_instance_requests += [
        make_request_context(10_000 + 100 * index, 100, chunk_count=1) for index in range(60)
    ]
    metrics = merge_step_metrics(
        collect_step_metrics(requests, plan)
        for requests in (first_instance_requests, second_instance_requests)
    )
    steady_throughput = make_completed_step(plan, stage, metrics).result.steady
    assert steady_throughput.requests_per_second == pytest.approx(10, rel=0.02)
