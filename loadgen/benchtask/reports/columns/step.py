"""The columns that the client measures, and their order in the tables and the CSV file."""

from dataclasses import replace

from benchtask.reports.columns.column import Column
from benchtask.reports.columns.fidelity import FIDELITY_COLUMNS
from benchtask.reports.columns.latency import (
    ALL_LATENCY_COLUMNS,
    create_latency_column,
    get_latency_statistic,
)
from benchtask.reports.columns.relevance import (
    has_cache_hits,
    has_different_achieved_load,
    has_different_steady_throughput,
    has_incomplete_goodput,
    has_irregular_itl,
    has_relevant_timing_error,
    has_unexpected_lengths,
)
from benchtask.reports.columns.server import SERVER_COLUMNS
from benchtask.reports.formatting import format_number, format_percent
from benchtask.spec.latency import LatencyMetric


def _format_correct_percent(percent: float | None) -> str:
    """Keep every digit, since a rounded 99.96 would hide the incorrect responses."""
    return format_number(None) if percent is None else f"{percent:g}"


OUTPUT_THROUGHPUT_COLUMN = Column(
    name="Output",
    unit="tokens/s",
    csv_name="output_tokens_per_second",
    get_value=lambda result: result.output_tokens_per_second,
)
_INPUT_THROUGHPUT_COLUMNS = [
    Column(
        unit="Inputs/s",
        csv_name="inputs_per_second",
        get_value=lambda result: result.inputs_per_second,
    ),
    Column(
        name="Input",
        unit="tokens/s",
        csv_name="input_tokens_per_second",
        get_value=lambda result: result.input_tokens_per_second,
        is_relevant=lambda result: result.inputs_per_second is not None,
    ),
]
THROUGHPUT_COLUMNS = [
    Column(
        unit="OK", csv_name="requests_succeeded", get_value=lambda result: result.requests.succeeded
    ),
    Column(
        unit="Failed", csv_name="requests_failed", get_value=lambda result: result.requests.failed
    ),
    Column(
        unit="Req/s",
        csv_name="requests_per_second",
        get_value=lambda result: result.requests_per_second,
    ),
    OUTPUT_THROUGHPUT_COLUMN,
]
THINK_TIME_COLUMN = Column(
    name="Think",
    unit="mean s",
    csv_name="mean_think_seconds",
    get_value=lambda result: result.load.mean_think_seconds,
)
_IN_FLIGHT_COLUMN = Column(
    name="In flight",
    unit="mean",
    csv_name="mean_in_flight",
    get_value=lambda result: result.load.achieved if result.counts_users else None,
)
_ANSWER_LATENCY_COLUMNS = [
    replace(
        create_latency_column(LatencyMetric.TIME_TO_ANSWER, statistic),
        is_relevant=lambda result: result.has_distinct_latency(LatencyMetric.TIME_TO_ANSWER),
    )
    for statistic in ("p50", "p99")
]
_REASONING_COLUMNS = [
    Column(
        name="Reasoning",
        unit="tokens",
        csv_name="mean_reasoning_tokens",
        get_value=lambda result: result.mean_reasoning_tokens,
    ),
    Column(
        name="No",
        unit="answer",
        csv_name="no_answer",
        get_value=lambda result: result.no_answer,
        is_relevant=lambda result: bool(result.no_answer),
    ),
]
CORRECTNESS_COLUMNS = [
    Column(
        name="Correct",
        unit="%",
        csv_name="correct_percent",
        get_value=lambda result: result.correct_percent,
        format_value=_format_correct_percent,
    ),
    Column(name="Checked", unit="", csv_name="checked", get_value=lambda result: result.checked),
    Column(name="Leaks", unit="", csv_name="leaks", get_value=lambda result: result.leaks),
]
API_COLUMNS = [*_INPUT_THROUGHPUT_COLUMNS, *_ANSWER_LATENCY_COLUMNS, *_REASONING_COLUMNS]
# The API columns that are not percentiles, and can therefore be averaged over repetitions.
API_MEAN_COLUMNS = [*_INPUT_THROUGHPUT_COLUMNS, *_REASONING_COLUMNS]
LENGTH_COLUMNS = [
    Column(
        name="Input",
        unit="tokens",
        csv_name="mean_input_tokens",
        get_value=lambda result: result.mean_input_tokens,
        is_relevant=has_unexpected_lengths,
    ),
    Column(
        name="Output",
        unit="tokens",
        csv_name="mean_output_tokens",
        get_value=lambda result: result.mean_output_tokens,
        is_relevant=has_unexpected_lengths,
    ),
]
DETAIL_COLUMNS = [
    Column(
        name="Load",
        unit="achieved",
        csv_name="load_achieved",
        get_value=lambda result: result.load.achieved,
        is_relevant=has_different_achieved_load,
    ),
    Column(
        name="Steady",
        unit="req/s",
        csv_name="steady_requests_per_second",
        get_value=lambda result: result.steady.requests_per_second if result.steady else None,
        is_relevant=has_different_steady_throughput,
    ),
    Column(
        name="Steady",
        unit="tokens/s",
        csv_name="steady_output_tokens_per_second",
        get_value=lambda result: result.steady.output_tokens_per_second if result.steady else None,
        is_relevant=has_different_steady_throughput,
    ),
    Column(
        name="Goodput",
        unit="%",
        csv_name="goodput_percent",
        get_value=lambda result: result.goodput.percent if result.goodput else None,
        format_value=format_percent,
        is_relevant=has_incomplete_goodput,
    ),
    Column(
        name="Goodput",
        unit="req/s",
        csv_name="goodput_requests_per_second",
        get_value=lambda result: result.goodput.requests_per_second if result.goodput else None,
        is_relevant=has_incomplete_goodput,
    ),
    *LENGTH_COLUMNS,
    Column(
        name="Cached",
        unit="%",
        csv_name="cached_percent",
        get_value=lambda result: result.cached_percent,
        format_value=format_percent,
        is_relevant=has_cache_hits,
    ),
]
DURATION_COLUMN = Column(
    name="Step",
    unit="seconds",
    csv_name="duration_seconds",
    get_value=lambda result: result.duration_seconds,
)
CLIENT_COLUMNS = [
    DURATION_COLUMN,
    Column(
        name="Client",
        unit="CPU %",
        csv_name="client_cpu_percent",
        get_value=lambda result: result.client.cpu_percent,
        format_value=format_percent,
    ),
    Column(
        name="Client lag",
        unit="p99 ms",
        csv_name="client_lag_ms_p99",
        get_value=lambda result: result.client.lag_ms.p99 if result.client.lag_ms else None,
    ),
    Column(
        name="Late start",
        unit="p99 ms",
        csv_name="load_late_ms_p99",
        get_value=lambda result: result.load.late_ms.p99 if result.load.late_ms else None,
    ),
    Column(
        name="Connect",
        unit="p99 ms",
        csv_name="connect_ms_p99",
        get_value=lambda result: result.connect_ms.p99 if result.connect_ms else None,
    ),
]
# The CSV file has these columns last, so that the columns of release 0.1 keep their indexes.
APPENDED_COLUMNS = [
    Column(
        name="Backoff",
        unit="seconds",
        csv_name="load_backoff_seconds",
        get_value=lambda result: result.load.backoff_seconds,
        is_relevant=lambda result: bool(result.load.backoff_seconds),
    ),
    Column(
        name="Replicas", unit="ready", csv_name="replicas", get_value=lambda result: result.replicas
    ),
    Column(
        name="Timing error",
        unit="p99 ms",
        csv_name="client_timing_error_ms_p99",
        get_value=lambda result: (
            result.client.timing_error_ms.p99 if result.client.timing_error_ms else None
        ),
        is_relevant=has_relevant_timing_error,
    ),
    Column(
        name="ITL sample",
        unit="%",
        csv_name="client_itl_sample_percent",
        get_value=lambda result: result.client.itl_sample_percent,
        format_value=format_percent,
        is_relevant=lambda result: (
            bool(result.client.itl_sample_percent) and has_irregular_itl(result)
        ),
    ),
    Column(
        unit="Disconnected",
        csv_name="requests_disconnected",
        get_value=lambda result: result.requests.disconnected,
    ),
    Column(
        name="Queue",
        unit="max ms",
        csv_name="load_queue_ms_max",
        get_value=lambda result: get_latency_statistic(result.load.queue_ms, "max"),
    ),
    *API_COLUMNS,
]
REPETITION_COLUMN = Column(
    unit="Rep.", csv_name="repetition", get_value=lambda result: result.repetition
)
OVER_TIME_COLUMNS = [
    Column(
        name="Out of SLO",
        unit="seconds",
        csv_name="seconds_out_of_slo",
        get_value=lambda result: (
            result.slo_over_time.seconds_out_of_slo if result.slo_over_time else None
        ),
        is_relevant=lambda result: bool(result.slo_over_time and result.slo_over_time.outage_count),
    ),
    Column(
        unit="Outages",
        csv_name="outage_count",
        get_value=lambda result: (
            result.slo_over_time.outage_count if result.slo_over_time else None
        ),
        is_relevant=lambda result: False,
    ),
    Column(
        name="Replica",
        unit="seconds",
        csv_name="replica_seconds",
        get_value=lambda result: (
            result.replica_usage.replica_seconds if result.replica_usage else None
        ),
        is_relevant=lambda result: False,
    ),
]
OPTIONAL_COLUMNS = [
    replace(create_latency_column(LatencyMetric.ITL, "p50"), is_relevant=has_irregular_itl),
    replace(create_latency_column(LatencyMetric.ITL, "p99"), is_relevant=has_irregular_itl),
    _IN_FLIGHT_COLUMN,
    THINK_TIME_COLUMN,
    *DETAIL_COLUMNS,
    *FIDELITY_COLUMNS,
    *APPENDED_COLUMNS,
    *OVER_TIME_COLUMNS,
]
CSV_COLUMNS = [
    *THROUGHPUT_COLUMNS,
    *ALL_LATENCY_COLUMNS,
    *DETAIL_COLUMNS,
    *CLIENT_COLUMNS,
    *SERVER_COLUMNS,
]
