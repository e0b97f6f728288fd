"""Applies `trace.overContext` to the requests that exceed a context limit."""

import math
from dataclasses import replace

from benchtask.errors import Reason, RunError
from benchtask.results.findings import Finding, WarningCode
from benchtask.spec.trace import Trace
from benchtask.workloads.trace.loaded_trace import LoadedTrace
from benchtask.workloads.trace.rows import TraceRequest, TraceSession, select_requests


def apply_context_limit(
    trace: LoadedTrace, settings: Trace, server_context_tokens: int | None
) -> LoadedTrace:
    """Return a trace that fits both `settings.context_tokens` and the server's limit.

    It is `trace` itself if every request fits. Otherwise it has new statistics and one more
    warning. Raises RunError if `settings.over_context` is "refuse", or if no request remains.
    """
    limit = min(filter(None, (settings.context_tokens, server_context_tokens)), default=None)
    if limit is None or not (excess_count := trace.count_requests_over(limit)):
        return trace
    largest_request = trace.find_largest_request()
    summary = (
        f"{excess_count:,} of {trace.statistics.request_count:,} requests exceed the context limit "
        f"of {limit:,} tokens ({trace.format_location(largest_request)} needs "
        f"{largest_request.context_tokens:,})"
    )
    if settings.over_context == "refuse":
        raise RunError(
            Reason.CONTEXT_TOO_SMALL,
            f"{summary}. Set spec.workload.trace.overContext to skip or truncate",
        )
    truncates = settings.over_context == "truncate"
    block_tokens = trace.metadata.block_tokens or 1
    start_times = []
    for session in trace:
        if _fit_session(session, limit, block_tokens, truncates=truncates):
            start_times.append((session.start_seconds, session.index))
    if not start_times:
        raise RunError(Reason.CONTEXT_TOO_SMALL, f"{summary}, so no request is left to send")
    # A session starts later if its first request is skipped, so the order can change.
    sessions = (
        _fit_session(trace[index], limit, block_tokens, truncates=truncates)
        for _, index in sorted(start_times)
    )
    action = (
        "truncated, or skipped if they have history or literal text" if truncates else "skipped"
    )
    warning = Finding(WarningCode.TRACE_REQUESTS_CHANGED, f"{summary}. They are {action}.")
    metadata = replace(trace.metadata, warnings=[*trace.metadata.warnings, warning])
    return LoadedTrace(metadata, filter(None, sessions), trace.directory)


def _fit_session(
    session: TraceSession, limit: int, block_tokens: int, *, truncates: bool
) -> TraceSession | None:
    """Modify `session` so that its requests fit `limit`. Return None if none remains."""
    kept_indexes = []
    for index, request in enumerate(session.requests):
        can_truncate = truncates and request.prompt is None and not request.extends_history
        if request.context_tokens > limit and can_truncate:
            _truncate_request(request, limit, block_tokens)
        if request.context_tokens <= limit:
            kept_indexes.append(index)
    session.requests = select_requests(session.requests, kept_indexes)
    return session if session.requests else None


def _truncate_request(request: TraceRequest, limit: int, block_tokens: int) -> None:
    """Remove the end of the prompt. The response keeps up to half of `limit` in any case."""
    assert request.input_tokens
    output_tokens = request.output_tokens or 0
    request.input_tokens = min(request.input_tokens, limit - min(output_tokens, limit // 2))
    request.output_tokens = min(output_tokens, limit - request.input_tokens) or None
    del request.block_ids[math.ceil(request.input_tokens / block_tokens) :]
