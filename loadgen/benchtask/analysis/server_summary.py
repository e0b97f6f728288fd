"""Combines the scraped metrics, the reports in responses and the client's measurements."""

import math

from benchtask.metrics.server_metrics import (
    ServerMetrics,
    TimingSource,
    compute_ratio,
    round_significant,
)
from benchtask.metrics.server_reports import ReportedValue
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.step_result import StepResult

MIN_OBSERVED_FRACTION = 0.95
MAX_REQUEST_COUNT_DIFFERENCE_FRACTION = 0.01


def summarize_server(result: StepResult, metrics: StepMetrics) -> ServerMetrics | None:
    """Return the `server` field of `result`, or None if the server reported nothing."""
    server = metrics.server
    if server:
        server = server.replace(partial=server.partial or has_missing_requests(server, metrics))
    server = _add_reported_values(server, metrics)
    if server is None:
        return None
    server = _add_overheads(_add_queue_estimate(server), result, metrics)
    return _add_energy(server, result)


def has_missing_requests(server: ServerMetrics, metrics: StepMetrics) -> bool:
    """Return whether the scraped counters cover too few of the step's successful requests."""
    if server.requests is not None:
        return server.requests < MIN_OBSERVED_FRACTION * metrics.succeeded_count
    if server.output_tokens is not None and not metrics.estimated_usage_count:
        return server.output_tokens < MIN_OBSERVED_FRACTION * metrics.output_tokens
    return False


def compute_client_queue_ms(metrics: StepMetrics) -> float:
    """Return the mean time for which `maxConcurrency` delayed a request."""
    return metrics.queue_time.sum_ns / 1e6 / max(metrics.schedule_delay.count, 1)


def compute_server_ms(server: ServerMetrics) -> float | None:
    """Return a request's mean time in the server that completed it, as far as it is known."""
    if server.e2e_ms or server.prefill_ms is None or server.decode_ms is None:
        return server.e2e_ms
    return (server.queue_ms or 0) + server.prefill_ms + server.decode_ms


def compute_prefill_pool_ms(server: ServerMetrics) -> float | None:
    """Return the mean time in the prefill pool over all requests, some of which may bypass it."""
    pool = server.prefill_pool
    if pool is None or pool.requests == 0:
        return 0
    if pool.e2e_ms is None or not pool.requests:
        return None
    return pool.e2e_ms * min(1, pool.requests / (server.requests or pool.requests))


def _add_reported_values(
    server: ServerMetrics | None, metrics: StepMetrics
) -> ServerMetrics | None:
    """Add the values from responses where the scraped ones are absent or partial."""
    reports = metrics.server_reports
    if not reports or not reports.counts:
        return server
    server = server or ServerMetrics(replicas=0)
    min_count = MIN_OBSERVED_FRACTION * metrics.succeeded_count
    prefill_ms = reports.compute_mean_ms(ReportedValue.PREFILL_US, min_count)
    if prefill_ms is not None and (server.prefill_ms is None or server.partial):
        server = server.replace(
            timing_source=TimingSource.RESPONSES.value,
            queue_ms=reports.compute_mean_ms(ReportedValue.QUEUE_US, min_count),
            prefill_ms=prefill_ms,
            decode_ms=reports.compute_mean_ms(ReportedValue.DECODE_US, min_count),
            ttft_ms=None,  # The scraped means are of other requests, or of the gateway.
            e2e_ms=None,
        )
    if server.draft_acceptance_percent is not None:
        return server
    acceptance_percent = compute_ratio(
        reports.sums.get(ReportedValue.ACCEPTED_TOKENS),
        reports.sums.get(ReportedValue.DRAFT_TOKENS),
        scale=100,
    )
    return server.replace(draft_acceptance_percent=acceptance_percent)


def _add_queue_estimate(server: ServerMetrics) -> ServerMetrics:
    """By Little's law, queue time is to service time as `waiting` is to `running`."""
    service_ms = compute_server_ms(server)
    if server.queue_ms is not None or server.e2e_ms or not service_ms:
        return server
    queue_ms = compute_ratio(server.waiting, server.running, scale=service_ms)
    return server if queue_ms is None else server.replace(queue_ms=queue_ms, queue_estimated=True)


def _add_overheads(
    server: ServerMetrics, result: StepResult, metrics: StepMetrics
) -> ServerMetrics:
    """Subtract mean times, but only those of the same requests."""
    server_ms = compute_server_ms(server)
    pool_ms = compute_prefill_pool_ms(server)
    if not server_ms or pool_ms is None or server.queue_ms is None or server.queue_estimated:
        return server
    request_count = result.requests.succeeded if server.timing_source else server.requests

    def compute_overhead_ms(outer_ms: float | None, outer_count: int | None) -> float | None:
        is_comparable = math.isclose(
            outer_count or 0, request_count or 0, rel_tol=MAX_REQUEST_COUNT_DIFFERENCE_FRACTION
        )
        if outer_ms is None or not is_comparable or outer_ms < server_ms + pool_ms:
            return None
        return round_significant(outer_ms - server_ms - pool_ms)

    gateway = server.gateway
    client_ms = None
    if result.e2e_ms and not result.client.saturated:
        client_ms = result.e2e_ms.mean - compute_client_queue_ms(metrics)
    return server.replace(
        overhead_ms=compute_overhead_ms(client_ms, result.requests.succeeded),
        gateway_overhead_ms=(
            compute_overhead_ms(gateway.e2e_ms, gateway.requests) if gateway else None
        ),
    )


def _add_energy(server: ServerMetrics, result: StepResult) -> ServerMetrics:
    gpus = server.gpus
    throughput = result.effective_throughput
    if not gpus or not throughput:
        return server
    gpus = gpus.replace(
        joules_per_output_token=compute_ratio(gpus.watts, throughput.output_tokens_per_second),
        joules_per_request=compute_ratio(gpus.watts, throughput.requests_per_second),
    )
    return server.replace(gpus=gpus)
