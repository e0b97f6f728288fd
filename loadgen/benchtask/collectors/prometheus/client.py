"""Controls the scraper, which is a separate process so that parsing cannot block the event loop."""

import asyncio
import pickle
import sys
from contextlib import suppress
from dataclasses import replace

from benchtask.collectors.prometheus import scraper
from benchtask.collectors.prometheus.parser import parse_metrics
from benchtask.collectors.prometheus.protocol import (
    ScraperAction,
    ScraperCommand,
    ScraperConfig,
    ScrapeTarget,
)
from benchtask.metrics.server_metrics import ServerMetrics
from benchtask.spec.metrics_endpoint import MetricsRole

_STARTUP_TIMEOUT_SECONDS = 30.0
# This covers a fetch that is in progress, and then the fetches of the command itself.
_RESPONSE_TIMEOUT_SECONDS = 6 * scraper.FETCH_TIMEOUT_SECONDS + 2
_METRICS_PATH = "/metrics"
_TENSORRT_LLM_METRICS_PATH = "/prometheus/metrics"


class ScraperClient:
    """The handle of a scraper process. If scraping fails, methods return None and do not raise."""

    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self._command_count = 0
        self._has_baseline = False

    async def wait_until_ready(self) -> None:
        await self._send_command(ScraperAction.PING, _STARTUP_TIMEOUT_SECONDS)

    async def start_step(self, ramp_seconds: float = 0) -> None:
        """Scrape the baseline, and then scrape about once a second until `finish_step`."""
        response = await self._send_command(ScraperAction.START_STEP, ramp_seconds=ramp_seconds)
        self._has_baseline = response is not None

    async def finish_step(
        self, drain_timeout_seconds: float = 0, expected_request_count: int = 0
    ) -> ServerMetrics | None:
        """Return the server metrics since `start_step`.

        Waits up to `drain_timeout_seconds` for the server to become idle and to count
        `expected_request_count` requests.
        """
        had_baseline = self._has_baseline
        self._has_baseline = False
        response = await self._send_command(
            ScraperAction.FINISH_STEP, drain_timeout_seconds, expected_request_count
        )
        return ServerMetrics.model_validate_json(response) if response and had_baseline else None

    async def close(self) -> None:
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()

    async def _send_command(
        self,
        action: ScraperAction,
        timeout_seconds: float = 0,
        expected_request_count: int = 0,
        ramp_seconds: float = 0,
    ) -> bytes | None:
        """Return the response, or None if the process has exited or does not respond in time."""
        stdin = self.process.stdin
        stdout = self.process.stdout
        if not stdin or not stdout or stdin.is_closing():
            return None
        self._command_count += 1
        command = ScraperCommand(
            sequence_number=self._command_count,
            action=action,
            ramp_seconds=ramp_seconds,
            drain_timeout_seconds=timeout_seconds,
            expected_request_count=expected_request_count,
        )
        stdin.write(pickle.dumps(command))
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds + _RESPONSE_TIMEOUT_SECONDS):
                async for line in stdout:
                    sequence_number, _, response = line.strip().partition(b" ")
                    if sequence_number == b"%d" % command.sequence_number:
                        return response
        return None


async def _locate_metrics(target: ScrapeTarget, models: frozenset[str]) -> ScrapeTarget | None:
    """Return `target` with the URL that serves known metrics, or None if none does."""
    if target.role is MetricsRole.DCGM:
        return target  # Each step reports an exporter that does not respond.
    urls = [target.url]
    if target.url.endswith(_METRICS_PATH):
        urls.append(target.url.removesuffix(_METRICS_PATH) + _TENSORRT_LLM_METRICS_PATH)

    def probe_urls() -> ScrapeTarget | None:
        with target.client_config.create_client(target.url) as client, suppress(ValueError):
            for url in urls:
                if parse_metrics(scraper.fetch_metrics(client, url), models):
                    return replace(target, url=url)
        return None

    with suppress(TimeoutError):
        return await asyncio.wait_for(asyncio.to_thread(probe_urls), _RESPONSE_TIMEOUT_SECONDS)
    return None


async def start_scraper(config: ScraperConfig) -> ScraperClient | None:
    """Start a scraper for the targets that serve known metrics. Return None if none does."""
    probes = (_locate_metrics(target, config.models) for target in config.targets)
    targets = [target for target in await asyncio.gather(*probes) if target]
    if not targets:
        return None
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", scraper.__name__),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        start_new_session=True,  # Only the parent process handles Ctrl-C.
    )
    assert process.stdin
    # The configuration holds credentials, so it must not be on the command line.
    process.stdin.write(pickle.dumps(replace(config, targets=targets)))
    client = ScraperClient(process)
    await client.wait_until_ready()  # Otherwise its imports would delay the first step.
    return client
