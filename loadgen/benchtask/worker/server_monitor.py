"""Collects the server's metrics for each step, in the first instance only."""

import math

from benchtask.collectors.prometheus.client import ScraperClient, start_scraper
from benchtask.collectors.prometheus.protocol import ScraperConfig, ScrapeTarget
from benchtask.coordinator.messages import TargetEndpoint
from benchtask.metrics.server_metrics import ComponentMetrics, ServerMetrics
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.load import get_total_request_count
from benchtask.planning.plan import Step
from benchtask.spec.metrics_endpoint import MetricsEndpoint, MetricsRole
from benchtask.spec.target import Target
from benchtask.transport.config import ClientConfig
from benchtask.worker.context import WorkerContext

MAX_SERVER_DRAIN_TIMEOUT_SECONDS = 30
FINISH_TIME_STANDARD_DEVIATIONS = 4


def list_scrape_targets(
    target: Target, address: TargetEndpoint | None, client_config: ClientConfig
) -> list[ScrapeTarget]:
    """Return the endpoints in `target`, and the discovered ones of each role that it omits."""
    endpoints = list(target.metrics_endpoints or ())
    if target.metrics_url:
        endpoints.append(MetricsEndpoint(url=target.metrics_url))
    configured_targets = [
        ScrapeTarget(
            url=endpoint.url,
            client_config=client_config.scope_to_url(endpoint.url),
            role=endpoint.role or MetricsRole.SERVER,
            gpu_ids=tuple(endpoint.gpus or ()),
        )
        for endpoint in endpoints
    ]
    address = address or TargetEndpoint(url=client_config.api_url)
    discovered_urls = {
        MetricsRole.SERVER: address.metrics_urls or [str(client_config.build_root_url("/metrics"))],
        MetricsRole.PREFILL: address.prefill_metrics_urls or [],
        MetricsRole.GATEWAY: address.gateway_metrics_urls or [],
    }
    configured_roles = {scrape_target.role for scrape_target in configured_targets}
    configured_urls = {scrape_target.url for scrape_target in configured_targets}
    return configured_targets + [
        ScrapeTarget(url=url, client_config=client_config, role=role)
        for role, urls in discovered_urls.items()
        for url in urls
        if role not in configured_roles and url not in configured_urls
    ]


class ServerMonitor:
    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        self._scraper: ScraperClient | None = None
        self._has_prefill_pool = False
        self._ramp_seconds = 0.0

    async def select_target(self, target_index: int) -> None:
        """Scrape the target at `target_index` from now on."""
        await self.close()
        context = self._context
        if context.config.instance_index != 0:
            return
        endpoint = context.endpoints[target_index]
        target = context.task.spec.all_targets[target_index]
        address = context.config.endpoints.get(target.display_name)
        targets = list_scrape_targets(target, address, endpoint.client_config)
        self._has_prefill_pool = bool(address and address.prefill_metrics_urls is not None) or any(
            scrape_target.role is MetricsRole.PREFILL for scrape_target in targets
        )
        pods = tuple(address.pods or ()) if address else ()
        models = frozenset(
            model
            for class_context in context.classes
            for model in class_context.endpoints[target_index].scraped_models
        )
        self._scraper = await start_scraper(
            ScraperConfig(targets=targets, models=models, pods=pods)
        )

    def select_step(self, step: Step) -> None:
        self._ramp_seconds = step.stage.ramp_seconds or 0

    async def start_step(self) -> None:
        if self._scraper:
            await self._scraper.start_step(self._ramp_seconds)

    async def finish_step(
        self, step: Step, metrics: StepMetrics, *, was_stopped: bool
    ) -> ServerMetrics | None:
        """Return the server's metrics for `step`, in which this instance measured `metrics`."""
        server = await self._finish_scraping(step, metrics, was_stopped=was_stopped)
        if self._has_prefill_pool and not (server and server.prefill_pool):
            # The diagnosis must not attribute the time in an unscraped pool to the network.
            server = server or ServerMetrics(replicas=0)
            return server.replace(prefill_pool=ComponentMetrics(replicas=0))
        return server

    async def _finish_scraping(
        self, step: Step, metrics: StepMetrics, *, was_stopped: bool
    ) -> ServerMetrics | None:
        if not self._scraper:
            return None
        plan = self._context.plan
        if plan.instance_count == 1 or was_stopped or not metrics.sent_count:
            return await self._scraper.finish_step()
        # Wait for the last requests of the other instances, whose finish times vary at random.
        standard_deviation_ns = metrics.send_duration_ns / math.sqrt(metrics.sent_count)
        timeout_ns = metrics.e2e.max_ns + FINISH_TIME_STANDARD_DEVIATIONS * standard_deviation_ns
        timeout_seconds = min(timeout_ns / 1e9, MAX_SERVER_DRAIN_TIMEOUT_SECONDS)
        expected_request_count = 0
        if not metrics.failed_count and not step.stage.duration_seconds:
            expected_request_count = get_total_request_count(plan, step.stage) or 0
        return await self._scraper.finish_step(timeout_seconds, expected_request_count)

    async def close(self) -> None:
        if self._scraper:
            await self._scraper.close()
            self._scraper = None
