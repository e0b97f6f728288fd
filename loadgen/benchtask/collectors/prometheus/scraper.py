"""The scraper process. It reads pickled commands from stdin, and prints one line for each."""

import os
import pickle
import queue
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from benchtask.collectors.prometheus.aggregator import ScrapePhase, ServerMetricsAggregator
from benchtask.collectors.prometheus.dcgm import PowerAggregator, parse_energy
from benchtask.collectors.prometheus.parser import parse_metrics
from benchtask.collectors.prometheus.protocol import (
    ScraperAction,
    ScraperCommand,
    ScraperConfig,
    ScrapeTarget,
)
from benchtask.metrics.server_metrics import ServerMetrics
from benchtask.spec.metrics_endpoint import MetricsRole

FETCH_TIMEOUT_SECONDS = 2.0
MAX_RESPONSE_BYTES = 16 * 2**20
_MAX_CONCURRENT_FETCHES = 16
_DISCOVERY_TIMEOUT_SECONDS = 0.5
# With this many scrapes, a random load balancer misses one of two replicas under 1% of the time.
_SCRAPES_PER_REPLICA = 8
_COUNTER_UPDATE_DELAY_SECONDS = 0.05
_DRAIN_POLL_INTERVAL_SECONDS = 0.2
# The interval is random, because a fixed one could synchronize with constant arrivals.
_SCRAPE_INTERVAL_RANGE_SECONDS = (0.7, 1.3)
# A Service selects a replica for each connection, so a reused connection reaches only one.
_HEADERS = {"Accept": "text/plain", "Accept-Encoding": "identity", "Connection": "close"}


def fetch_metrics(client: httpx.Client, url: str) -> str:
    """Return the response body, or "" if the request fails, times out or is too large.

    A truncated body is never returned, because it would produce incorrect sums.
    """
    body = bytearray()
    deadline = time.monotonic() + FETCH_TIMEOUT_SECONDS
    with (
        suppress(httpx.HTTPError, httpx.InvalidURL),
        client.stream("GET", url, headers=_HEADERS, timeout=FETCH_TIMEOUT_SECONDS) as response,
    ):
        for chunk in response.raise_for_status().iter_bytes():
            body += chunk
            if len(body) > MAX_RESPONSE_BYTES or time.monotonic() > deadline:
                return ""
        return body.decode(errors="replace")
    return ""


class _Scraper:
    def __init__(self, config: ScraperConfig) -> None:
        self._config = config
        targets = config.targets
        self._clients = {
            target.url: target.client_config.create_client(target.url) for target in targets
        }
        self._server_targets = [target for target in targets if target.role != MetricsRole.DCGM]
        self._dcgm_targets = [target for target in targets if target.role == MetricsRole.DCGM]
        self._thread_pool = ThreadPoolExecutor(_MAX_CONCURRENT_FETCHES)
        self._reset_step(ramp_seconds=0)

    def _reset_step(self, ramp_seconds: float) -> None:
        roles_by_url = {target.url: target.role for target in self._server_targets}
        self._aggregator = ServerMetricsAggregator(roles_by_url)
        dcgm_urls = [target.url for target in self._dcgm_targets]
        self._power_aggregator = PowerAggregator(self._config.pods, dcgm_urls)
        self._ramp_end_time = time.monotonic() + ramp_seconds

    def _fetch_text(self, target: ScrapeTarget) -> tuple[ScrapeTarget, str, float]:
        """Return `target`, its response body, and the time at which the body arrived."""
        client = self._clients[target.url]
        client.headers.update(target.client_config.build_headers())  # A pod's token is rotated.
        return target, fetch_metrics(client, target.url), time.monotonic()

    def scrape_urls(self, phase: ScrapePhase) -> None:
        for target, text, _ in self._thread_pool.map(self._fetch_text, self._server_targets):
            with suppress(ValueError):
                if snapshot := parse_metrics(text, self._config.models):
                    self._aggregator.add_snapshot(target.url, snapshot, phase)

    def scrape_power(self) -> None:
        if time.monotonic() < self._ramp_end_time:
            return
        responses = self._thread_pool.map(self._fetch_text, self._dcgm_targets)
        for target, text, received_time in responses:
            with suppress(ValueError):
                self._power_aggregator.add_samples(
                    target.url, parse_energy(text), target.gpu_ids, received_time
                )

    def _scrape_all_replicas(self, phase: ScrapePhase) -> None:
        """Scrape repeatedly, to reach every replica behind a load-balanced URL."""
        scrape_count = 0
        deadline = time.monotonic() + _DISCOVERY_TIMEOUT_SECONDS
        replica_keys = self._aggregator.replica_keys_by_url.values()
        while scrape_count < _SCRAPES_PER_REPLICA * max([1, *map(len, replica_keys)]):
            self.scrape_urls(phase)
            scrape_count += 1
            if scrape_count > 1 and time.monotonic() > deadline:
                return

    def start_step(self, ramp_seconds: float) -> None:
        self._reset_step(ramp_seconds)
        self._scrape_all_replicas(ScrapePhase.BEFORE)

    def finish_step(self, drain_timeout_seconds: float, expected_request_count: int) -> str:
        """Return the step's server metrics as JSON, or "" if no scrape succeeded."""
        deadline = time.monotonic() + drain_timeout_seconds + _DISCOVERY_TIMEOUT_SECONDS
        self.scrape_power()
        # vLLM sends a response's last token before it counts the request.
        time.sleep(_COUNTER_UPDATE_DELAY_SECONDS)
        self.scrape_urls(ScrapePhase.DRAINING)
        while (
            self._aggregator.has_pending_requests(expected_request_count)
            and time.monotonic() < deadline
        ):
            time.sleep(_DRAIN_POLL_INTERVAL_SECONDS)
            self.scrape_urls(ScrapePhase.DRAINING)
        self._scrape_all_replicas(ScrapePhase.AFTER)
        server_metrics = self._aggregator.build_metrics()
        if self._dcgm_targets:
            gpus = self._power_aggregator.build_metrics()
            server_metrics = (server_metrics or ServerMetrics(replicas=0)).replace(gpus=gpus)
        return server_metrics.model_dump_json() if server_metrics else ""


def _read_commands(commands: queue.SimpleQueue[ScraperCommand]) -> None:
    try:
        while True:
            commands.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)  # The pipe is closed, so the parent process has exited.


def main() -> None:
    scraper = _Scraper(pickle.load(sys.stdin.buffer))
    commands: queue.SimpleQueue[ScraperCommand] = queue.SimpleQueue()
    threading.Thread(target=_read_commands, args=(commands,), daemon=True).start()
    is_step_running = False
    while True:
        timeout = random.uniform(*_SCRAPE_INTERVAL_RANGE_SECONDS) if is_step_running else None
        try:
            command = commands.get(timeout=timeout)
        except queue.Empty:
            scraper.scrape_urls(ScrapePhase.DURING)
            scraper.scrape_power()
            continue
        is_step_running = command.action is ScraperAction.START_STEP
        response = ""
        if command.action is ScraperAction.START_STEP:
            scraper.start_step(command.ramp_seconds)
        elif command.action is ScraperAction.FINISH_STEP:
            response = scraper.finish_step(
                command.drain_timeout_seconds, command.expected_request_count
            )
        print(command.sequence_number, response, flush=True)


if __name__ == "__main__":
    main()
