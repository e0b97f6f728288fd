"""Finds a step's bottleneck in the server's metrics. docs/diagnosis.md describes the rules."""

from dataclasses import dataclass

from benchtask.analysis.server_summary import (
    compute_client_queue_ms,
    compute_prefill_pool_ms,
    compute_server_ms,
    has_missing_requests,
    summarize_server,
)
from benchtask.analysis.server_warnings import find_server_warnings
from benchtask.metrics.server_metrics import ServerMetrics
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan
from benchtask.results.findings import DiagnosisCode, Finding
from benchtask.results.step_result import StepResult
from benchtask.spec.latency import LatencyMetric

FULL_CACHE_PERCENT = 90
MAJOR_TIME_FRACTION = 0.25
MINOR_TIME_FRACTION = 0.05
MIN_OVERHEAD_MS = 20  # Every network and client adds a few milliseconds.
MAX_PREEMPTED_FRACTION = 0.01


@dataclass(frozen=True, kw_only=True)
class _Phases:
    """A request's mean times, either to its first token or in all, as `scope` says."""

    scope: str
    client_ms: float
    client_queue_ms: float
    server_ms: float
    queue_ms: float
    """0 if the server does not report it."""
    prefill_ms: float
    decode_ms: float
    prefill_pool_ms: float
    gateway_queue_ms: float

    @property
    def is_queueing(self) -> bool:
        return self.queue_ms > min(
            MAJOR_TIME_FRACTION * self.server_ms,
            max(self.prefill_ms, MINOR_TIME_FRACTION * self.server_ms),
        )

    def format_server_share(self, phase_ms: float) -> str:
        return (
            f"{_format_duration(phase_ms)} of the {_format_duration(self.server_ms)} "
            f"that the server took {self.scope}"
        )

    def format_client_share(self, phase_ms: float) -> str:
        total = _format_duration(self.client_ms)
        return f"{_format_duration(phase_ms)} of the {total} {self.scope}"


def add_diagnosis(plan: Plan, result: StepResult, metrics: StepMetrics) -> StepResult:
    """Return `result` with the server's metrics, the likely bottleneck and related warnings."""
    server = summarize_server(result, metrics)
    bottleneck = _find_bottleneck(result, metrics, server) if server else None
    result = result.replace(
        server=server,
        diagnosis=f"The likely limit is {bottleneck.message}." if bottleneck else None,
        diagnosis_code=bottleneck.code if bottleneck else None,
    )
    server_warnings = find_server_warnings(plan, result, metrics)
    return result.replace_warnings([*result.get_warnings(), *server_warnings])


def _format_duration(duration_ms: float) -> str:
    return f"{duration_ms / 1000:.1f} s" if duration_ms >= 1000 else f"{duration_ms:.0f} ms"


def _find_bottleneck(
    result: StepResult, metrics: StepMetrics, server: ServerMetrics
) -> Finding | None:
    phases = _compute_phases(result, metrics, server)
    if phases is None:
        return None
    has_all_requests = bool(server.timing_source) or not has_missing_requests(server, metrics)
    return (
        _check_client_queue(phases)
        or _check_kv_cache(result, server, phases)
        or _check_gateway_queue(phases)
        or (_check_overhead(result, server, phases) if has_all_requests else None)
        or _check_prefill_pool(server, phases)
        or _find_longest_phase(server, phases)
    )


def _compute_phases(
    result: StepResult, metrics: StepMetrics, server: ServerMetrics
) -> _Phases | None:
    """Derive the phases that the server omits. Return None if too few times are known."""
    server_ms = compute_server_ms(server)
    if not server_ms or not result.e2e_ms:
        return None
    queue_ms = server.queue_ms or 0
    prefill_ms, decode_ms = server.prefill_ms, server.decode_ms
    if decode_ms is None and server.ttft_ms:
        decode_ms = max(0, server_ms - server.ttft_ms)
    elif decode_ms is None and result.ttft_ms:
        decode_ms = result.e2e_ms.mean - result.ttft_ms.mean
    elif decode_ms is None:
        return None
    if prefill_ms is None:
        prefill_ms = max(0, server_ms - queue_ms - decode_ms)
    client_ms = result.e2e_ms.mean
    scope = "in all"
    violated_metrics = {violation.metric for violation in result.get_slo_violations()}
    if violated_metrics == {LatencyMetric.TTFT} and result.ttft_ms:
        server_ms = server.ttft_ms or queue_ms + prefill_ms
        client_ms = result.ttft_ms.mean
        scope = "to the first token"
        decode_ms = 0
    return _Phases(
        scope=scope,
        client_ms=client_ms,
        client_queue_ms=compute_client_queue_ms(metrics),
        server_ms=server_ms,
        queue_ms=queue_ms,
        prefill_ms=prefill_ms,
        decode_ms=decode_ms,
        prefill_pool_ms=compute_prefill_pool_ms(server) or 0,
        gateway_queue_ms=(server.gateway.queue_ms or 0) if server.gateway else 0,
    )


def _check_client_queue(phases: _Phases) -> Finding | None:
    if phases.client_queue_ms <= MAJOR_TIME_FRACTION * phases.client_ms:
        return None
    return Finding(
        DiagnosisCode.MAX_CONCURRENCY,
        "the stage's maxConcurrency: requests waited to be sent for "
        + phases.format_client_share(phases.client_queue_ms),
    )


def _check_kv_cache(result: StepResult, server: ServerMetrics, phases: _Phases) -> Finding | None:
    request_count = server.requests or result.requests.succeeded
    if (server.preemptions or 0) > MAX_PREEMPTED_FRACTION * request_count:
        return Finding(
            DiagnosisCode.PREEMPTION,
            f"the KV cache: it filled, and requests were preempted {server.preemptions} times",
        )
    peak_cache_percent = server.peak_kv_cache_percent or 0
    if phases.is_queueing and peak_cache_percent >= FULL_CACHE_PERCENT:
        return Finding(
            DiagnosisCode.KV_CACHE_FULL,
            f"the KV cache: it was up to {peak_cache_percent:.0f}% full, "
            f"and requests queued for {phases.format_server_share(phases.queue_ms)}",
        )
    return None


def _check_gateway_queue(phases: _Phases) -> Finding | None:
    threshold_ms = max(
        MAJOR_TIME_FRACTION * phases.client_ms, phases.queue_ms, phases.prefill_pool_ms
    )
    if phases.gateway_queue_ms <= threshold_ms:
        return None
    return Finding(
        DiagnosisCode.GATEWAY_QUEUE,
        "queueing in the gateway, which holds requests while its servers are saturated: "
        f"they waited for {phases.format_client_share(phases.gateway_queue_ms)}",
    )


def _check_overhead(result: StepResult, server: ServerMetrics, phases: _Phases) -> Finding | None:
    observed_ms = phases.server_ms + phases.prefill_pool_ms
    # Scraped means include the ramp, whose requests may have been much faster.
    scraped_count = 0 if server.timing_source else server.requests or 0
    ramp_factor = max(1, scraped_count / result.requests.succeeded)
    client_ms = phases.client_ms - phases.client_queue_ms
    overhead_ms = client_ms - observed_ms * ramp_factor
    max_overhead_ms = max(
        MAJOR_TIME_FRACTION * client_ms,
        MIN_OVERHEAD_MS,
        phases.queue_ms,
        phases.prefill_pool_ms,
    )
    if overhead_ms <= max_overhead_ms:
        return None
    evidence = (
        f"requests took {_format_duration(client_ms)} {phases.scope}, "
        f"and the server saw {_format_duration(observed_ms)}"
    )
    timing_error = result.client.timing_error_ms
    min_overhead_ms = overhead_ms - (timing_error.mean if timing_error else 0)
    if result.client.saturated or min_overhead_ms <= max_overhead_ms:
        return Finding(DiagnosisCode.CLIENT, f"the load generator: {evidence}")
    if compute_prefill_pool_ms(server) is None:
        return Finding(
            DiagnosisCode.AMBIGUOUS,
            f"the prefill pool, which was not scraped, or a gateway or the network: {evidence}",
        )
    # llama.cpp does not count requests that wait for an HTTP thread, and scrapes wait for one too.
    has_uncertain_queue = server.queue_estimated and (server.waiting or server.partial)
    if has_uncertain_queue or (server.queue_ms is None and not server.e2e_ms):
        return Finding(
            DiagnosisCode.AMBIGUOUS,
            f"the server's queue, which it does not time, or a gateway or the network: {evidence}",
        )
    causes = "a gateway or the network"
    if server.prefill_pool is None:  # A decode server's times do not include the pool's.
        causes = "a gateway, the network or a prefill pool that is not in metricsEndpoints"
    return Finding(
        DiagnosisCode.OUTSIDE_SERVER,
        f"time outside the observed servers, as in {causes}: {evidence}",
    )


def _check_prefill_pool(server: ServerMetrics, phases: _Phases) -> Finding | None:
    pool = server.prefill_pool
    pool_ms = phases.prefill_pool_ms
    # SGLang's decode servers wait for the pool, so their prefill time includes the pool's time.
    if not pool or not pool.e2e_ms or pool_ms <= max(phases.queue_ms, phases.prefill_ms - pool_ms):
        return None
    queue_ms = (pool.queue_ms or 0) * pool_ms / pool.e2e_ms
    if pool_ms <= phases.decode_ms and queue_ms <= MAJOR_TIME_FRACTION * phases.client_ms:
        return None
    suffix = "" if pool.queue_ms is None else f", {_format_duration(queue_ms)} in its queue"
    return Finding(
        DiagnosisCode.PREFILL_POOL,
        f"the prefill pool: it took {phases.format_client_share(pool_ms)}{suffix}",
    )


def _find_longest_phase(server: ServerMetrics, phases: _Phases) -> Finding:
    queue_ms, prefill_ms, decode_ms = phases.queue_ms, phases.prefill_ms, phases.decode_ms
    format_share = phases.format_server_share
    front_end_ms = phases.server_ms - queue_ms - prefill_ms - decode_ms
    if front_end_ms > max(queue_ms, prefill_ms, decode_ms, MIN_OVERHEAD_MS):
        return Finding(
            DiagnosisCode.FRONT_END,
            "the server's front end: "
            f"reaching the engine's queue took {format_share(front_end_ms)}",
        )
    suffix = f", with {server.running:.3g} running" if server.running else ""
    if phases.is_queueing:
        if server.running and server.waiting:
            suffix += f" and {server.waiting:.3g} waiting"
        qualifier = "about " if server.queue_estimated else ""
        return Finding(
            DiagnosisCode.QUEUEING,
            f"queueing: requests waited for {qualifier}{format_share(queue_ms)}{suffix}",
        )
    includes_queue = server.queue_ms is None and server.prefill_ms is None
    if includes_queue and prefill_ms > MAJOR_TIME_FRACTION * phases.server_ms:
        return Finding(
            DiagnosisCode.AMBIGUOUS,
            "queueing or prefill, which these metrics do not separate: "
            f"they took {format_share(prefill_ms)}",
        )
    if prefill_ms > decode_ms:
        return Finding(
            DiagnosisCode.PREFILL,
            f"prefill: reading the prompt took {format_share(prefill_ms)}{suffix}",
        )
    return Finding(
        DiagnosisCode.DECODE, f"decode: generating tokens took {format_share(decode_ms)}{suffix}"
    )
