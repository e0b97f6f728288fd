"""The columns of the server's own metrics."""

from collections.abc import Callable

from benchtask.analysis.bottleneck import MIN_OVERHEAD_MS
from benchtask.metrics.server_metrics import ServerMetrics
from benchtask.reports.columns.column import Column
from benchtask.reports.formatting import format_percent
from benchtask.results.step_result import StepResult


def _create_getter(
    get_value: Callable[[ServerMetrics], float | None],
) -> Callable[[StepResult], float | None]:
    """Convert an accessor of the server metrics to an accessor of a step's result."""
    return lambda result: get_value(result.server) if result.server else None


def _create_column(
    name: str, unit: str, csv_suffix: str, get_value: Callable[[ServerMetrics], float | None]
) -> Column:
    return Column(
        name=name,
        unit=unit,
        csv_name=f"server_{csv_suffix}",
        get_value=_create_getter(get_value),
    )


SERVER_COLUMNS = [
    _create_column("Queue", "mean ms", "queue_ms", lambda server: server.queue_ms),
    _create_column("Prefill", "mean ms", "prefill_ms", lambda server: server.prefill_ms),
    _create_column("Decode", "mean ms", "decode_ms", lambda server: server.decode_ms),
    _create_column("Running", "mean", "running", lambda server: server.running),
    _create_column("Waiting", "mean", "waiting", lambda server: server.waiting),
    Column(
        name="KV cache",
        unit="mean %",
        csv_name="server_kv_cache_percent",
        get_value=_create_getter(lambda server: server.kv_cache_percent),
        format_value=format_percent,
    ),
    Column(
        name="KV cache",
        unit="peak %",
        csv_name="server_peak_kv_cache_percent",
        get_value=_create_getter(lambda server: server.peak_kv_cache_percent),
        format_value=format_percent,
    ),
    Column(
        name="Prefix hits",
        unit="%",
        csv_name="server_prefix_hit_percent",
        get_value=_create_getter(lambda server: server.prefix_hit_percent),
        format_value=format_percent,
    ),
    Column(
        unit="Preemptions",
        csv_name="server_preemptions",
        get_value=_create_getter(lambda server: server.preemptions),
    ),
    _create_column("Replicas", "seen", "replicas", lambda server: server.replicas),
]


SERVER_DETAIL_COLUMNS = [
    Column(
        name="Overhead",
        unit="mean ms",
        csv_name="server_overhead_ms",
        get_value=_create_getter(lambda server: server.overhead_ms),
        is_relevant=lambda result: bool(
            result.server and (result.server.overhead_ms or 0) > MIN_OVERHEAD_MS
        ),
    ),
    _create_column(
        "Gateway", "mean ms", "gateway_overhead_ms", lambda server: server.gateway_overhead_ms
    ),
    _create_column(
        "Gateway",
        "queue ms",
        "gateway_queue_ms",
        lambda server: server.gateway.queue_ms if server.gateway else None,
    ),
    _create_column(
        "Prefill pool",
        "mean ms",
        "prefill_pool_e2e_ms",
        lambda server: server.prefill_pool.e2e_ms if server.prefill_pool else None,
    ),
    _create_column(
        "Prefill pool",
        "queue ms",
        "prefill_pool_queue_ms",
        lambda server: server.prefill_pool.queue_ms if server.prefill_pool else None,
    ),
    Column(
        name="Drafts",
        unit="accepted %",
        csv_name="server_draft_acceptance_percent",
        get_value=_create_getter(lambda server: server.draft_acceptance_percent),
        format_value=format_percent,
    ),
    _create_column(
        "Acceptance", "length", "acceptance_length", lambda server: server.acceptance_length
    ),
    _create_column(
        "GPU", "watts", "gpus_watts", lambda server: server.gpus.watts if server.gpus else None
    ),
    _create_column(
        "GPU",
        "J/token",
        "gpus_joules_per_output_token",
        lambda server: server.gpus.joules_per_output_token if server.gpus else None,
    ),
    _create_column(
        "GPU",
        "J/request",
        "gpus_joules_per_request",
        lambda server: server.gpus.joules_per_request if server.gpus else None,
    ),
]
