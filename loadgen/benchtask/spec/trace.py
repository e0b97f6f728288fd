"""The settings of a workload that replays recorded traffic."""

from typing import Annotated, Literal

from pydantic import Field

from benchtask.spec.limits import MAX_REQUESTS, NonEmptyString, NonNegativeSeconds, TokenCount
from benchtask.spec.model import Model
from benchtask.spec.rules import ValidationRule
from benchtask.spec.source import Source
from benchtask.spec.workload_settings import WorkloadSettings

MAX_TRACE_SECONDS = 10 * 366 * 24 * 3600

TraceFormat = Literal[
    "mooncake", "bailian", "azure", "burstgpt", "weka", "otel", "records", "table"
]
TimeUnit = Literal["s", "ms", "us", "ns"]
TraceSeconds = Annotated[float, Field(ge=0, le=MAX_TRACE_SECONDS)]


class TraceColumns(Model):
    """The names of a table's columns, where they are not recognized."""

    timestamp: NonEmptyString | None = None
    """The column of a request's start time: a number, or a date and time."""
    input_tokens: NonEmptyString | None = None
    """The column of the prompt's length."""
    output_tokens: NonEmptyString | None = None
    """The column of the response's length."""
    session: NonEmptyString | None = None
    """The column whose value the turns of one session share."""


class Trace(WorkloadSettings):
    """Recorded traffic: the times, lengths, shared prefixes and sessions of requests."""

    rules = (
        ValidationRule(
            "endSeconds must be above startSeconds, which is 0 by default",
            "!has(self.endSeconds)"
            " || self.endSeconds > (has(self.startSeconds) ? self.startSeconds : 0.0)",
            lambda trace: (
                trace.end_seconds is None or trace.end_seconds > (trace.start_seconds or 0)
            ),
        ),
    )
    label_omits_settings = True

    source: Source
    """The file, or a directory of files."""
    format: TraceFormat | None = None
    """The trace's format. The default is to detect it from the columns."""
    encoding: NonEmptyString | None = None
    """The encoding of a text file, such as utf-16 or cp1252. The default is UTF-8."""
    columns: TraceColumns | None = None
    """The names of a table's columns, where they are not recognized."""
    time_unit: TimeUnit | None = None
    """The unit of numeric timestamps. Required if neither the format nor the column gives it."""
    block_tokens: TokenCount | None = None
    """The number of prompt tokens for each id in hash_ids. The default is to detect it."""
    input_includes_history: bool | None = None
    """Whether a turn's input length includes its session's earlier turns. Default: by format."""
    start_seconds: TraceSeconds | None = None
    """Excludes requests before this time, which is relative to the trace's first request."""
    end_seconds: TraceSeconds | None = None
    """Excludes requests at or after this time."""
    max_sessions: Annotated[int, Field(ge=1, le=MAX_REQUESTS)] | None = None
    """Keeps only this many of the earliest sessions. A request with no session counts as one."""
    max_gap_seconds: NonNegativeSeconds | None = None
    """Shortens each longer gap between requests, and each longer think time, to this duration."""
    context_tokens: TokenCount | None = None
    """The limit on a request's input plus output tokens. The server's limit also applies."""
    over_context: Literal["refuse", "skip", "truncate"] = "refuse"
    """What a request over the limit does: it fails the task, is omitted, or is shortened."""
