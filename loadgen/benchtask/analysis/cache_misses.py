"""Decides whether prefix cache misses point to routing or to eviction.

KV cache utilization is no evidence: it excludes the cached blocks that no running request uses.
"""

from benchtask.metrics.server_metrics import ComponentMetrics, ServerMetrics
from benchtask.results.findings import Finding, WarningCode
from benchtask.results.step_result import StepResult

MAX_MEASURED_TO_IDEAL_RATIO = 0.8
MIN_GAP_PERCENT = 5
MIN_GAP_TOKENS = 64
"""Servers cache whole blocks, so each prompt can miss part of a block."""


def explain_cache_misses(result: StepResult) -> Finding | None:
    """Return a warning if the measured cache share is well under `idealCachedPercent`."""
    server = result.server
    # A decode server counts the tokens that it receives from the prefill pool as cached.
    cache_owner = (server.prefill_pool or server) if server else None
    measured_percent = None if server and server.prefill_pool else result.cached_percent
    if measured_percent is None and cache_owner:
        measured_percent = cache_owner.prefix_hit_percent
    ideal_percent = result.ideal_cached_percent
    if measured_percent is None or ideal_percent is None:
        return None
    gap_percent = ideal_percent - measured_percent
    if (
        measured_percent >= MAX_MEASURED_TO_IDEAL_RATIO * ideal_percent
        or gap_percent < MIN_GAP_PERCENT
        or gap_percent / 100 * (result.mean_input_tokens or 0) < MIN_GAP_TOKENS
    ):
        return None
    if not measured_percent:
        code, explanation = _build_undecided("with no hits at all, prefix caching may be off")
    elif server and cache_owner and not server.partial:
        busiest_percent = max(server.replica_percents or [100]) if cache_owner is server else 100
        code, explanation = _compare_with_capacity(cache_owner, measured_percent, busiest_percent)
    else:
        code, explanation = _build_undecided("the metrics of every replica are needed")
    return Finding(
        code,
        f"{measured_percent:.0f}% of the prompt tokens were cached, "
        f"and an ideal cache gives {ideal_percent:.0f}%. {explanation}",
    )


def _build_undecided(reason: str) -> tuple[WarningCode, str]:
    return (
        WarningCode.CACHE_MISSES,
        f"The evidence does not decide between routing and eviction: {reason}.",
    )


def _compare_with_capacity(
    servers: ServerMetrics | ComponentMetrics, measured_percent: float, busiest_percent: float
) -> tuple[WarningCode, str]:
    capacity_tokens, cache_count = servers.kv_cache_tokens, servers.kv_cache_count
    if not capacity_tokens or not cache_count or servers.input_tokens is None:
        return _build_undecided("the server does not report the size of its KV cache")
    new_tokens = servers.input_tokens * (1 - measured_percent / 100) + (servers.output_tokens or 0)
    busiest_tokens = new_tokens * busiest_percent / 100
    evidence = (
        f"the busiest replica stored about {busiest_tokens:,.0f} new tokens, "
        f"and a cache holds {capacity_tokens:,}"
    )
    if busiest_tokens > capacity_tokens:
        if cache_count > 1:
            return _build_undecided(f"there are {cache_count} caches, and {evidence}")
        return (
            WarningCode.CACHE_EVICTION,
            f"The evidence points to eviction: there is one cache, {evidence}.",
        )
    if cache_count == 1:
        return _build_undecided(f"neither fits, because there is one cache, {evidence}")
    return (
        WarningCode.CACHE_ROUTING,
        f"The evidence points to routing among {cache_count} caches, and not eviction: {evidence}.",
    )
