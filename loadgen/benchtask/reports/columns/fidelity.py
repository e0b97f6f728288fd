"""The columns that compare a replay with its recording."""

from benchtask.reports.columns.column import Column
from benchtask.reports.columns.latency import get_latency_statistic
from benchtask.reports.columns.relevance import has_cache_hits, has_different_achieved_load
from benchtask.reports.formatting import format_percent

FIDELITY_COLUMNS = [
    Column(
        name="Ideal cached",
        unit="%",
        csv_name="ideal_cached_percent",
        get_value=lambda result: result.ideal_cached_percent,
        format_value=format_percent,
        is_relevant=has_cache_hits,
    ),
    Column(
        name="Recorded input",
        unit="tokens",
        csv_name="recorded_mean_input_tokens",
        get_value=lambda result: result.recorded.mean_input_tokens if result.recorded else None,
    ),
    Column(
        name="Recorded output",
        unit="tokens",
        csv_name="recorded_mean_output_tokens",
        get_value=lambda result: result.recorded.mean_output_tokens if result.recorded else None,
    ),
    Column(
        name="Recorded last send",
        unit="seconds",
        csv_name="recorded_last_send_seconds",
        get_value=lambda result: result.recorded.last_send_seconds if result.recorded else None,
        is_relevant=has_different_achieved_load,
    ),
    Column(
        name="Last send",
        unit="seconds",
        csv_name="actual_last_send_seconds",
        get_value=lambda result: (
            result.recorded.actual_last_send_seconds if result.recorded else None
        ),
        is_relevant=has_different_achieved_load,
    ),
    Column(
        name="Send error",
        unit="p99 ms",
        csv_name="send_error_ms_p99",
        get_value=lambda result: (
            get_latency_statistic(result.recorded.send_error_ms, "p99") if result.recorded else None
        ),
    ),
    Column(
        unit="Sessions",
        csv_name="sessions",
        get_value=lambda result: result.sessions.count if result.sessions else None,
    ),
    Column(
        name="Sessions",
        unit="completed",
        csv_name="sessions_completed",
        get_value=lambda result: result.sessions.completed if result.sessions else None,
        is_relevant=lambda result: False,
    ),
    Column(
        name="Session",
        unit="p50 ms",
        csv_name="session_duration_ms_p50",
        get_value=lambda result: (
            get_latency_statistic(result.sessions.duration_ms, "p50") if result.sessions else None
        ),
    ),
    Column(
        name="Session",
        unit="p99 ms",
        csv_name="session_duration_ms_p99",
        get_value=lambda result: (
            get_latency_statistic(result.sessions.duration_ms, "p99") if result.sessions else None
        ),
        is_relevant=lambda result: False,
    ),
]
