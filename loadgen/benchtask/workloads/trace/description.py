"""Describes a trace in the lines that `benchtask plan` prints."""

from collections.abc import Iterator

from benchtask.spec.trace import Trace
from benchtask.workloads.trace.loaded_trace import LoadedTrace
from benchtask.workloads.trace.statistics import LengthSummary
from benchtask.workloads.workload import format_quantity

COMMON_CONTEXT_LIMITS = (8192, 32_768, 131_072)


def describe_trace(trace: LoadedTrace, settings: Trace) -> list[str]:
    """Return the duration, rates, lengths and ideal cache share, and the counts over a limit."""
    statistics = trace.statistics
    output_name = "estimated output" if trace.metadata.has_estimated_outputs else "output"
    return [
        _describe_requests(trace),
        _describe_timing(trace),
        _describe_lengths("input", statistics.input_tokens, statistics.request_count),
        _describe_lengths(output_name, statistics.output_tokens, statistics.request_count),
        _describe_cache(trace),
        *_describe_context(trace, settings),
    ]


def _describe_requests(trace: LoadedTrace) -> str:
    statistics = trace.statistics
    text = format_quantity(statistics.request_count, "request")
    if skipped_count := trace.metadata.skipped_request_count:
        text += f" of {statistics.request_count + skipped_count:,} recorded"
    if statistics.session_count:
        text += f", {format_quantity(statistics.session_count, 'session')}"
    return f"{trace.metadata.format} trace: {text}"


def _describe_timing(trace: LoadedTrace) -> str:
    statistics = trace.statistics
    if not trace.metadata.has_timestamps:
        return "duration: unknown, because the trace has no timestamps"
    text = f"duration: {statistics.duration_seconds:,.3f} s"
    if statistics.requests_per_second:
        text += f", mean {statistics.requests_per_second:,.4g} requests/s"
    return f"{text}, at most {statistics.peak_requests_per_second:,} in one second"


def _describe_lengths(direction: str, lengths: LengthSummary | None, request_count: int) -> str:
    if lengths is None:
        return f"{direction} tokens: not recorded"
    text = (
        f"{direction} tokens: {lengths.total:,} in total, "
        f"p50 {lengths.p50:,}, p99 {lengths.p99:,}, max {lengths.max:,}"
    )
    if unknown_count := request_count - lengths.request_count:
        text += f"; not recorded for {format_quantity(unknown_count, 'request')}"
    return text


def _describe_cache(trace: LoadedTrace) -> str:
    statistics = trace.statistics
    block_tokens = trace.metadata.block_tokens
    if statistics.ideal_cached_percent is None:
        return "ideal cache share: unknown, because prompts are literal text"
    if not (block_tokens or statistics.ideal_cached_tokens):
        return "ideal cache share: 0%, because the trace has no block ids"
    text = (
        f"ideal cache share: {statistics.ideal_cached_percent:.2f}%, "
        f"{statistics.ideal_cached_tokens:,} tokens"
    )
    return f"{text}, in blocks of {block_tokens:,}" if block_tokens else text


def _describe_context(trace: LoadedTrace, settings: Trace) -> Iterator[str]:
    if trace.statistics.input_tokens is None:
        return
    limits = [settings.context_tokens] if settings.context_tokens else COMMON_CONTEXT_LIMITS
    counts = [f"{trace.count_requests_over(limit):,} over {limit:,}" for limit in limits]
    yield (
        f"context: up to {trace.find_largest_request().context_tokens:,} tokens; "
        f"requests: {', '.join(counts)} (overContext: {settings.over_context})"
    )
