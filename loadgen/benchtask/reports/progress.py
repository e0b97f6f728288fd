"""Shows a run's progress on standard error: a progress bar on a terminal, or else log lines."""

import contextlib
import time
from collections.abc import Callable
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from benchtask.reports.formatting import format_number, sanitize_text
from benchtask.reports.step_labels import StepOutcome, format_step_load, get_step_outcome
from benchtask.results.status import Progress, RecentSummary, Status
from benchtask.results.step_result import StepResult
from benchtask.results.throughput import select_primary_rate

LOG_INTERVAL_SECONDS = 10
_BAR_WIDTH = 40


class ProgressView:
    """Draws only when it receives a status, because it shares a CPU core with the workers."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._console = Console(stderr=True)
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._clock = clock
        self._logged_step_count = 0
        self._last_activity: str | None = None
        self._last_log_time = 0.0

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # The terminal may have been closed.
            self._live.stop()

    def show_status(self, status: Status) -> None:
        for step_result in status.results[self._logged_step_count :]:
            self._log_line(_format_completed_step(step_result))
        self._logged_step_count = len(status.results)
        if status.has_ended:
            self._live.update("", refresh=self._live.is_started)
            return
        progress = status.progress
        activity = _describe_activity(status)
        if self._live.is_started:
            self._live.update(_build_progress_bar(activity, progress), refresh=True)
        elif activity != self._last_activity:
            self._log_line(activity)
        elif progress and self._clock() - self._last_log_time >= LOG_INTERVAL_SECONDS:
            parts = [_format_counts(progress), *_format_recent(progress.recent)]
            self._log_line(f"Step {progress.step}: {'. '.join(parts)}")
        self._last_activity = activity

    def _log_line(self, text: str) -> None:
        self._console.print(Text(sanitize_text(text)), soft_wrap=True)
        self._last_log_time = self._clock()


def _describe_activity(status: Status) -> str:
    progress = status.progress
    if progress is None:
        return status.message or status.reason or status.phase
    total_suffix = f" of {progress.steps}" if progress.steps else ""
    return f"Step {progress.step}{total_suffix}: {progress.description}"


def _format_counts(progress: Progress) -> str:
    return f"{progress.percent}%, {progress.succeeded:,} ok, {progress.failed:,} failed"


def _format_recent(recent: RecentSummary | None) -> list[str]:
    """Return a line for the recent throughput, and one for the recent latencies."""
    if recent is None:
        return []
    rates = {
        "requests/s": recent.requests_per_second,
        "tokens/s": recent.output_tokens_per_second,
        "errors/s": recent.errors_per_second,
        "in flight": recent.in_flight,
    }
    rate_text = ", ".join(
        f"{format_number(value)} {unit}" for unit, value in rates.items() if value is not None
    )
    lines = [f"Last {recent.window_seconds:.0f} s: {rate_text}"]
    latencies = {"TTFT": recent.ttft_ms, "TPOT": recent.tpot_ms, "E2E": recent.e2e_ms}
    if latency_text := ", ".join(
        f"{name} {format_number(latency.p50)}/{format_number(latency.p99)}"
        for name, latency in latencies.items()
        if latency
    ):
        lines.append(f"p50/p99 ms: {latency_text}")
    return lines


def _build_progress_bar(activity: str, progress: Progress | None) -> RenderableType:
    if progress is None:
        return Text(sanitize_text(activity))
    bar = ProgressBar(completed=progress.percent, width=_BAR_WIDTH, complete_style="blue")
    grid = Table.grid(padding=(0, 1))
    grid.add_row(bar, Text(_format_counts(progress)))
    return Group(Text(sanitize_text(activity)), grid, *map(Text, _format_recent(progress.recent)))


def _format_completed_step(step_result: StepResult) -> str:
    parts = [f"{step_result.requests.succeeded:,} ok"]
    if step_result.requests.failed:
        parts.append(f"{step_result.requests.failed:,} failed")
    if (rate := select_primary_rate(step_result)).value:
        parts.append(f"{format_number(rate.value)} {rate.unit.removeprefix('output ')}")
    if step_result.ttft_ms:
        parts.append(f"TTFT p99 {format_number(step_result.ttft_ms.p99)} ms")
    elif step_result.e2e_ms:
        parts.append(f"E2E p99 {format_number(step_result.e2e_ms.p99)} ms")
    outcome = get_step_outcome(step_result)
    if outcome in (StepOutcome.SLO_MET, StepOutcome.SLO_MISSED):
        parts.append(f"SLO {outcome.value}")
    elif outcome is not StepOutcome.MEASURED:
        parts.append(outcome.value)
    return f"Step {step_result.step} done, {format_step_load(step_result)}: {', '.join(parts)}"
