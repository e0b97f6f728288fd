"""Computes each step's metrics from a records file, in memory that does not grow with the file."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from benchtask.analysis.summaries import summarize_latency
from benchtask.errors import InvalidInputError
from benchtask.metrics.correctness import IncorrectReason
from benchtask.metrics.histogram import Histogram, HistogramBuilder
from benchtask.results.step_result import ErrorCount, RequestCounts, StepResult
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.latency import LatencyMetric
from benchtask.storage.records import RecordKey, read_records

BATCH_SIZE = 10_000  # Records that are buffered before their latencies enter the histograms.
MAX_MILLISECONDS = 1e10
NS_PER_MS = 1_000_000

_Milliseconds = Annotated[float, msgspec.Meta(ge=-MAX_MILLISECONDS, le=MAX_MILLISECONDS)]


class _Error(msgspec.Struct):
    cause: str
    message: str = ""


class _Mismatch(msgspec.Struct):
    reason: str


class _Record(RecordKey, rename="camel"):
    target: str = ""
    class_name: str | None = msgspec.field(default=None, name="class")
    start_ms: _Milliseconds | None = None
    ttft_ms: _Milliseconds | None = None
    time_to_answer_ms: _Milliseconds | None = None
    tpot_ms: _Milliseconds | None = None
    e2e_ms: _Milliseconds | None = msgspec.field(default=None, name="e2eMs")
    input_tokens: int | None = None
    output_tokens: int = 0
    reasoning_tokens: int = 0
    no_answer: bool = False
    correct: bool | None = None
    mismatch: _Mismatch | None = None
    inputs: int = 0
    error: _Error | None = None
    disconnected: bool = False


@dataclass(kw_only=True)
class _StepTotals:
    step: int
    target: str
    class_name: str | None
    succeeded_count: int = 0
    disconnected_count: int = 0
    error_counts: Counter[str] = field(default_factory=Counter)
    error_messages: dict[str, str] = field(default_factory=dict)
    input_tokens: int = 0
    counted_input_count: int = 0
    input_count: int = 0
    reasoning_tokens: int = 0
    unanswered_count: int = 0
    checked_count: int = 0
    correct_count: int = 0
    leak_count: int = 0
    output_tokens: int = 0
    first_start_ms: float = float("inf")
    last_token_ms: float = float("-inf")
    histograms: dict[LatencyMetric, Histogram] = field(default_factory=dict)
    pending_ms: dict[LatencyMetric, list[float]] = field(default_factory=dict)

    def add_record(self, record: _Record) -> None:
        if record.start_ms is not None:
            self.first_start_ms = min(self.first_start_ms, record.start_ms)
        if record.mismatch and record.mismatch.reason == IncorrectReason.LEAK:
            self.leak_count += 1
        if record.disconnected:
            self.disconnected_count += 1
            return
        if record.error:
            self.error_counts[record.error.cause] += 1
            self.error_messages.setdefault(record.error.cause, record.error.message)
            return
        self.succeeded_count += 1
        self.output_tokens += record.output_tokens
        self.reasoning_tokens += record.reasoning_tokens
        self.unanswered_count += record.no_answer
        self.checked_count += record.correct is not None
        self.correct_count += bool(record.correct)
        self.input_count += record.inputs
        if record.input_tokens is not None:
            self.input_tokens += record.input_tokens
            self.counted_input_count += 1
        if record.start_ms is not None and record.e2e_ms is not None:
            self.last_token_ms = max(self.last_token_ms, record.start_ms + record.e2e_ms)
        latencies_ms = {
            LatencyMetric.TTFT: record.ttft_ms,
            LatencyMetric.TIME_TO_ANSWER: record.time_to_answer_ms,
            LatencyMetric.TPOT: record.tpot_ms,
            LatencyMetric.E2E: record.e2e_ms,
        }
        for metric, latency_ms in latencies_ms.items():
            if latency_ms is not None:
                self.pending_ms.setdefault(metric, []).append(latency_ms)

    def flush_latencies(self) -> None:
        for metric, latencies_ms in self.pending_ms.items():
            builder = HistogramBuilder()
            builder.merge(self.histograms.get(metric, Histogram()))
            builder.add(np.rint(np.array(latencies_ms) * NS_PER_MS).astype(np.int64))
            self.histograms[metric] = builder.build()
        self.pending_ms.clear()

    def build_step_result(self) -> StepResult:
        self.flush_latencies()
        failed_count = self.error_counts.total()
        duration_seconds = max(self.last_token_ms - self.first_start_ms, 0) / 1000
        errors = [
            ErrorCount(
                cause=cause, count=count, message=sanitize_message(self.error_messages[cause])
            )
            for cause, count in self.error_counts.most_common()
        ]
        latencies = {
            metric: summarize_latency(histogram) for metric, histogram in self.histograms.items()
        }
        return StepResult.model_construct(  # type: ignore[call-arg]
            step=self.step,
            name=self.class_name,
            target=self.target,
            requests=RequestCounts(
                sent=self.succeeded_count + failed_count + self.disconnected_count,
                succeeded=self.succeeded_count,
                failed=failed_count,
                disconnected=self.disconnected_count or None,
            ),
            errors=errors,
            ttft_ms=latencies.get(LatencyMetric.TTFT),
            time_to_answer_ms=latencies.get(LatencyMetric.TIME_TO_ANSWER),
            tpot_ms=latencies.get(LatencyMetric.TPOT),
            e2e_ms=latencies.get(LatencyMetric.E2E),
            duration_seconds=duration_seconds or None,
            requests_per_second=_compute_ratio(self.succeeded_count, duration_seconds),
            output_tokens_per_second=_compute_ratio(self.output_tokens, duration_seconds) or None,
            input_tokens_per_second=_compute_ratio(self.input_tokens, duration_seconds) or None,
            inputs_per_second=_compute_ratio(self.input_count, duration_seconds) or None,
            mean_reasoning_tokens=_compute_ratio(self.reasoning_tokens, self.succeeded_count)
            or None,
            correct_percent=_compute_ratio(100 * self.correct_count, self.checked_count),
            checked=self.checked_count or None,
            leaks=self.leak_count or None,
            no_answer=self.unanswered_count if self.reasoning_tokens else None,
            mean_input_tokens=_compute_ratio(self.input_tokens, self.counted_input_count),
            mean_output_tokens=_compute_ratio(self.output_tokens, self.succeeded_count) or None,
        )


def _compute_ratio(dividend: float, divisor: float) -> float | None:
    return dividend / divisor if divisor else None


def summarize_records(path: Path) -> list[StepResult]:
    """Return a result for each step and class in a records file, sorted or not.

    Records contain no stage, load or client health, so those attributes are unset.
    """
    steps: dict[tuple[int, str, str], _StepTotals] = {}
    try:
        with path.open("rb") as file:
            for record_count, (record, _, _) in enumerate(read_records(file, _Record), 1):
                for class_name in {None, record.class_name}:
                    key = record.step, record.target, class_name or ""
                    if key not in steps:
                        steps[key] = _StepTotals(
                            step=record.step, target=record.target, class_name=class_name
                        )
                    steps[key].add_record(record)
                if record_count % BATCH_SIZE == 0:
                    for totals in steps.values():
                        totals.flush_latencies()
    except OSError as error:
        raise InvalidInputError(f"{path}: {error.strerror}") from None
    return [steps[key].build_step_result() for key in sorted(steps)]
