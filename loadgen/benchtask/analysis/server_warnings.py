"""Finds the warnings that come from what the server reports. docs/diagnosis.md lists them."""

import math
from collections.abc import Iterator

from benchtask.analysis.cache_misses import explain_cache_misses
from benchtask.analysis.server_summary import has_missing_requests
from benchtask.metrics.server_metrics import GpuMetrics, GpuSelection, ServerMetrics
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan
from benchtask.results.findings import Finding, WarningCode
from benchtask.results.step_result import StepResult

MAX_REQUEST_COUNT_RATIO = 1.02
MAX_OUTPUT_TOKEN_RATIO = 1.1
UNCOUNTED_RESPONSE_LENGTH_FACTOR = 2
MAX_IMBALANCE_FRACTION = 0.4
IMBALANCE_STANDARD_DEVIATIONS = 3
MAX_LISTED_DROP_REASONS = 4


def find_server_warnings(plan: Plan, result: StepResult, metrics: StepMetrics) -> Iterator[Finding]:
    if metrics.server_reports and metrics.server_reports.drop_counts:
        yield _describe_drops(metrics.server_reports.drop_counts)
    if cache_finding := explain_cache_misses(result):
        yield cache_finding
    server = result.server
    if server is None:
        return
    yield from _find_counter_warnings(result, metrics, server)
    has_speculation = server.draft_acceptance_percent is not None or server.acceptance_length
    if has_speculation and plan.has_synthetic_text:
        yield Finding(
            WarningCode.SYNTHETIC_SPECULATION,
            "The server uses speculative decoding, and the prompts are random text. "
            "Its acceptance, and so TPOT and throughput, may be far from those of real traffic. "
            "Use workload.corpus or a dataset.",
        )
    if server.gpus and (message := _describe_power_problem(server.gpus)):
        yield Finding(WarningCode.GPU_POWER, message)


def _describe_drops(drop_counts: dict[str, int]) -> Finding:
    reasons = sorted(drop_counts, key=lambda reason: (-drop_counts[reason], reason))
    details = [f"{drop_counts[reason]} {reason}" for reason in reasons[:MAX_LISTED_DROP_REASONS]]
    return Finding(
        WarningCode.REQUESTS_SHED,
        f"llm-d shed {sum(drop_counts.values())} of the requests: {', '.join(details)}.",
    )


def _describe_power_problem(gpus: GpuMetrics) -> str | None:
    if gpus.partial:
        return (
            "GPU power is unknown: a DCGM exporter gave no energy counter during the step, or the "
            "exporters do not cover the target's GPUs. List the exporter of each node."
        )
    if gpus.watts is None:
        return (
            "GPU power is unknown: it needs three updates of the DCGM exporter after the ramp, "
            "which take 90 s at its default interval, and at least 30 s of load."
        )
    if gpus.selection == GpuSelection.ALL and gpus.count > 1:
        return (
            f"GPU power is that of all {gpus.count} GPUs of the DCGM exporters, because no label "
            "identifies the target's. Set gpus in metricsEndpoints to select them."
        )
    return None


def _find_counter_warnings(
    result: StepResult, metrics: StepMetrics, server: ServerMetrics
) -> Iterator[Finding]:
    if _has_other_traffic(metrics, server):
        yield Finding(
            WarningCode.OTHER_TRAFFIC,
            f"The server did more work than this step sent: {server.requests} requests and "
            f"{server.output_tokens} output tokens. Other traffic may have slowed it.",
        )
    if server.partial:
        reason = "they miss some of this step's requests"
        if not has_missing_requests(server, metrics) or server.replicas > 1:
            reason = (
                "several replicas share its metrics address, or it restarted or did not respond"
            )
        yield Finding(
            WarningCode.PARTIAL_SERVER_METRICS, f"The server's figures are partial: {reason}."
        )
    if _is_imbalanced(result, server):
        shares = ", ".join(f"{percent:.0f}%" for percent in server.replica_percents or ())
        yield Finding(
            WarningCode.REPLICA_IMBALANCE,
            f"The replicas' shares of the requests were uneven: {shares}. "
            "Check for session affinity, a replica that is slow or not ready, and "
            "connectionPolicy: persistent.",
        )


def _has_other_traffic(metrics: StepMetrics, server: ServerMetrics) -> bool:
    """Return whether the server did more work than the step's requests can explain."""
    if server.requests is None or server.output_tokens is None:
        return False
    sent_count = metrics.sent_count + metrics.ramp_request_count
    if server.requests > MAX_REQUEST_COUNT_RATIO * sent_count + 1:
        # With `n` above 1, the server counts each choice as a request, so check the tokens too.
        return server.output_tokens > metrics.output_tokens
    if metrics.estimated_usage_count or not metrics.succeeded_count:
        return False
    # The server may have generated a full response for each failed request and ramp request.
    uncounted_responses = UNCOUNTED_RESPONSE_LENGTH_FACTOR * (sent_count - metrics.succeeded_count)
    uncounted_tokens = uncounted_responses * metrics.output_tokens / metrics.succeeded_count
    return server.output_tokens > MAX_OUTPUT_TOKEN_RATIO * metrics.output_tokens + uncounted_tokens


def _is_imbalanced(result: StepResult, server: ServerMetrics) -> bool:
    has_too_few_connections = result.stage.concurrency and result.load.offered < server.replicas
    if not server.replica_percents or not server.requests or has_too_few_connections:
        return False
    even_fraction = 1 / server.replicas
    standard_deviation = math.sqrt(even_fraction * (1 - even_fraction) / server.requests)
    max_deviation = max(
        MAX_IMBALANCE_FRACTION * even_fraction, IMBALANCE_STANDARD_DEVIATIONS * standard_deviation
    )
    return any(
        abs(percent / 100 - even_fraction) > max_deviation for percent in server.replica_percents
    )
