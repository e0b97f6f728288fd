"""A seeded model of a server that batches requests in a fixed number of slots."""

import heapq
import itertools
import math
from array import array
from collections import deque
from dataclasses import dataclass

import numpy as np

from benchtask.executors.pacers import generate_arrival_times
from benchtask.planning.load import get_instance_load
from tests.support.request_factories import (
    STEP_START_NS,
    evaluate_requests,
    make_plan,
    make_request_context,
)

MEAN_TOKEN_COUNT = 50


@dataclass(frozen=True, kw_only=True)
class BatchingServer:
    """Its capacity is `slot_count / response_seconds` requests per second."""

    slot_count: int = 32
    response_seconds: float = 5
    """The mean response time in a full batch."""
    length_log_std_dev: float = 0.8
    full_batch_slowdown: float = 1
    """The token gap in a full batch, divided by that in an empty one."""
    prefill_fraction: float = 0.02
    is_streamed: bool = True

    @property
    def capacity(self):
        return self.slot_count / self.response_seconds

    def evaluate_steps(self, stage, seeds):
        """Yield the result of the rate `stage` for each seed. A ramp is not supported."""
        load = get_instance_load(make_plan(), stage, 0)
        for seed in seeds:
            rng = np.random.default_rng(seed)
            times = generate_arrival_times(stage, load, 0, rng)
            times = list(itertools.takewhile(lambda time: time < stage.duration_seconds, times))
            requests = self.serve_requests(times, rng)
            stop_ms = 1000 * stage.duration_seconds
            yield evaluate_requests(requests, stage=stage, stop_ms=stop_ms, slot_count=0)

    def serve_requests(self, send_times_seconds, rng):
        """Return the completed request of each send time."""
        sigma = self.length_log_std_dev
        lengths = rng.lognormal(-(sigma**2) / 2, sigma, len(send_times_seconds))
        token_counts = np.maximum(np.rint(MEAN_TOKEN_COUNT * lengths), 2)
        decode_work = (1 - self.prefill_fraction) * (token_counts - 1) / (MEAN_TOKEN_COUNT - 1)
        start_work, work_samples, time_samples = self._schedule_requests(
            send_times_seconds, self.prefill_fraction + decode_work
        )
        requests = []
        for index, sent_seconds in enumerate(send_times_seconds):
            token_work = np.linspace(0, decode_work[index], int(token_counts[index]))
            token_work += start_work[index] + self.prefill_fraction
            token_seconds = np.interp(token_work, work_samples, time_samples)
            requests.append(self._build_request(sent_seconds, token_seconds))
        return requests

    def _schedule_requests(self, send_times_seconds, request_work):
        """All running requests progress equally, so one function of time gives their progress.

        Returns its value at the start of each request, and its samples with their times.
        """
        arrivals = deque(send_times_seconds)
        start_work, end_work, work_samples, time_samples = [], [], [0.0], [0.0]
        while arrivals or end_work:
            work, seconds = work_samples[-1], time_samples[-1]
            slowdown = 1 + (self.full_batch_slowdown - 1) * len(end_work) / self.slot_count
            work_seconds = self.response_seconds * slowdown / self.full_batch_slowdown
            end_seconds = seconds + (end_work[0] - work) * work_seconds if end_work else math.inf
            if arrivals and len(end_work) < self.slot_count and arrivals[0] < end_seconds:
                next_seconds = max(arrivals.popleft(), seconds)
                work += (next_seconds - seconds) / work_seconds
                heapq.heappush(end_work, work + request_work[len(start_work)])
                start_work.append(work)
            else:
                next_seconds, work = end_seconds, heapq.heappop(end_work)
            work_samples.append(work)
            time_samples.append(next_seconds)
        return start_work, np.array(work_samples), np.array(time_samples)

    def _build_request(self, sent_seconds, token_seconds):
        request = make_request_context(
            1000 * sent_seconds, chunk_count=1, output_tokens=len(token_seconds)
        )
        chunk_seconds = token_seconds if self.is_streamed else token_seconds[-1:]
        chunk_times_ns = STEP_START_NS + np.rint(1e9 * chunk_seconds).astype(np.int64)
        response = request.response
        response.is_streamed = self.is_streamed
        response.chunk_timestamps_ns = array("q", chunk_times_ns.tolist())
        response.answer_ns = response.chunk_timestamps_ns[0]
        request.completed_ns = response.chunk_timestamps_ns[-1]
        return request
