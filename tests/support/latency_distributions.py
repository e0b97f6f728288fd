"""Latency distributions of real servers. `slowdown` scales the service time."""

import heapq

import numpy as np

from benchtask.spec.load import Stage
from tests.support.results import OUTPUT_TOKENS, RequestSamples, schedule_closed_loop

REQUEST_COUNT = 200
CLOSED_LOOP_STAGE = Stage(concurrency=8, requests=REQUEST_COUNT)
OPEN_LOOP_STAGE = Stage(rate=8.0, requests=REQUEST_COUNT)


def sample_low_variance(rng, slowdown):
    ttft, tpot = slowdown * rng.normal(1, 0.02, (2, REQUEST_COUNT))
    return schedule_closed_loop(8, 0.05 * ttft, 0.02 * tpot)


def sample_lognormal(rng, slowdown):
    ttft, tpot = slowdown * rng.lognormal(0, [[0.6], [0.2]], (2, REQUEST_COUNT))
    return schedule_closed_loop(8, 0.1 * ttft, 0.03 * tpot)


def sample_with_stalls(rng, slowdown):
    """Requests of one batch have the same speed, and 3% of the batches stall."""
    batch_factors = np.repeat(rng.lognormal(0, 0.05, REQUEST_COUNT // 8), 8)
    is_stalled = np.repeat(rng.random(REQUEST_COUNT // 8) < 0.03, 8)
    ttft, tpot = slowdown * batch_factors * rng.lognormal(0, 0.03, (2, REQUEST_COUNT))
    return schedule_closed_loop(8, 0.1 * ttft + 0.5 * is_stalled, 0.03 * tpot)


def sample_with_queueing(rng, slowdown, slot_count=6):
    """Poisson arrivals keep six slots 80% busy, and a larger batch decodes more slowly."""
    send_times = np.cumsum(rng.exponential(1 / 8, REQUEST_COUNT))
    slot_free_times = [0.0] * slot_count
    ttft = []
    tpot = []
    for send_time, (prefill, decode) in zip(
        send_times, rng.lognormal(0, 0.1, (REQUEST_COUNT, 2)), strict=True
    ):
        start = max(send_time, heapq.heappop(slot_free_times))
        ttft.append(start - send_time + slowdown * 0.08 * prefill)
        tpot.append(
            slowdown * 0.028 * decode * (1 + 0.04 * sum(end > start for end in slot_free_times))
        )
        heapq.heappush(slot_free_times, send_time + ttft[-1] + tpot[-1] * (OUTPUT_TOKENS - 1))
    return RequestSamples(send_times, np.array(ttft), np.array(tpot))


STAGES_BY_DISTRIBUTION = {
    sample_low_variance: CLOSED_LOOP_STAGE,
    sample_lognormal: CLOSED_LOOP_STAGE,
    sample_with_stalls: CLOSED_LOOP_STAGE,
    sample_with_queueing: OPEN_LOOP_STAGE,
}
