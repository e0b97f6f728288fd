"""Queues requests for a fixed number of slots, and decides when each token is generated."""

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager

from benchtask.simulator.generation import Generation
from benchtask.simulator.metrics import Metrics
from benchtask.simulator.prefix_cache import PrefixCache
from benchtask.simulator.settings import Settings


class Scheduler:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics
        self._cache = PrefixCache(settings.cache_tokens)
        self._jitter_rng = random.Random(f"jitter {settings.seed}")
        self._slots = asyncio.Semaphore(settings.max_running)
        self._slot_release_times: deque[float] = deque()
        self._admitted_count = 0
        self._running_count = 0
        self._allocated_tokens = 0
        metrics.running_requests.set_function(lambda: self._running_count)
        metrics.waiting_requests.set_function(lambda: self._admitted_count - self._running_count)
        capacity_tokens = max(settings.cache_tokens, settings.max_model_len)
        metrics.kv_usage.set_function(lambda: min(1, self._allocated_tokens / capacity_tokens))

    def is_full(self) -> bool:
        max_queued = self._settings.max_queued
        if max_queued is None:
            return False
        return self._admitted_count >= self._settings.max_running + max_queued

    @contextmanager
    def admit_request(self) -> Iterator[None]:
        self._admitted_count += 1
        try:
            yield
        finally:
            self._admitted_count -= 1

    async def generate_tokens(self, generation: Generation) -> AsyncGenerator[int]:
        """Wait for a slot, then yield each token's index at its scheduled time.

        Each scheduled time is computed from the previous one, within a response and between the
        requests that use a slot, so a late wake-up does not reduce the simulated capacity.
        """
        settings = self._settings
        metrics = self._metrics
        jitter_factor = 1 + self._jitter_rng.uniform(-settings.jitter, settings.jitter)
        token_count = len(generation.prompt_tokens) + len(generation.output_words)
        async with self._slots:
            release_time = self._slot_release_times.popleft() if self._slot_release_times else 0
            start_time = max(generation.arrival_time, release_time)
            scheduled_time = start_time
            self._running_count += 1
            self._allocated_tokens += token_count
            try:
                prefill_ms = self._simulate_prefill(generation)
                scheduled_time += jitter_factor * prefill_ms / 1000
                first_token_time = await _sleep_until(scheduled_time)
                last_token_time = first_token_time
                generation.has_output = True
                metrics.ttft.observe(first_token_time - generation.arrival_time)
                for index in range(len(generation.output_words)):
                    if index > 0:
                        batch_slowdown = 1 + settings.slowdown * (self._running_count - 1)
                        scheduled_time += jitter_factor * settings.itl_ms * batch_slowdown / 1000
                        token_time = await _sleep_until(scheduled_time)
                        metrics.itl.observe(token_time - last_token_time)
                        last_token_time = token_time
                    metrics.generation_tokens.inc()
                    yield index
            finally:
                self._running_count -= 1
                self._allocated_tokens -= token_count
                self._slot_release_times.append(min(scheduled_time, time.monotonic()))
        metrics.queue_time.observe(start_time - generation.arrival_time)
        metrics.prefill_time.observe(first_token_time - start_time)
        metrics.decode_time.observe(last_token_time - first_token_time)
        metrics.e2e.observe(last_token_time - generation.arrival_time)
        metrics.finished_requests[generation.finish_reason].inc()

    def _simulate_prefill(self, generation: Generation) -> float:
        """Update the prefix cache and its metrics, and return the prefill time in milliseconds."""
        prompt_length = len(generation.prompt_tokens)
        generation.cached_token_count = self._cache.lookup_and_insert(
            generation.prompt_tokens, generation.cache_salt
        )
        self._metrics.prompt_tokens.inc(prompt_length)
        self._metrics.cache_queries.inc(prompt_length)
        self._metrics.cache_hits.inc(generation.cached_token_count)
        uncached_count = prompt_length - generation.cached_token_count
        return self._settings.ttft_ms + self._settings.prefill_ms_per_1k * uncached_count / 1000


async def _sleep_until(deadline: float) -> float:
    """Sleep until `deadline` and return the current time.

    The loop is needed because uvloop's timers have millisecond resolution and can fire early.
    """
    if deadline <= time.monotonic():
        await asyncio.sleep(0)  # A response that is behind schedule must not starve the others.
    while (now := time.monotonic()) < deadline:
        await asyncio.sleep(math.ceil((deadline - now) * 1000) / 1000)
    return now
