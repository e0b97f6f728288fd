"""Prints trends."""

from collections.abc import Sequence

from benchtask.analysis.trend.observations import MetricKind, TrendKey
from benchtask.analysis.trend.task_trend import TaskTrend
from benchtask.reports.terminal_writer import TerminalWriter
from benchtask.reports.trend import summary

RECENT_RUN_COUNT = 10
_MARK = "*"


def print_trends(trends: Sequence[TaskTrend]) -> None:
    writer = TerminalWriter()
    for trend in trends:
        writer.print_section(f"{trend.name}: {summary.describe_period(trend)}")
        for key in trend.series:
            _print_table(writer, trend, key)
        if gaps := summary.list_gaps(trend):
            recent_gaps = gaps[-RECENT_RUN_COUNT:]
            suffix = f" (the last {len(recent_gaps)} of {len(gaps)})" if gaps != recent_gaps else ""
            writer.print_section(f"Incomplete runs{suffix}", recent_gaps)
        for group in summary.group_changes(trend):
            writer.print_section(group.heading, group.lines)
        writer.print_verdict(summary.build_trend_verdict(trend))


def _print_table(writer: TerminalWriter, trend: TaskTrend, key: TrendKey) -> None:
    """Print the first run, the recent runs, and the runs on both sides of each shift.

    A constant response length is omitted, so that the table fits the terminal.
    """
    rows = summary.build_run_rows(trend, key)
    shift_indexes = [index for index, row in enumerate(rows) if any(row.changes)]
    recent_indexes = range(len(rows))[-RECENT_RUN_COUNT:]
    indexes = sorted({0, *recent_indexes, *shift_indexes, *(index - 1 for index in shift_indexes)})
    title = summary.format_series_title(trend, key)
    if len(indexes) < len(rows):
        title += f" ({len(indexes)} of {len(rows):,} runs)"
    writer.print_section(title)
    metric_by_column = {
        column: item.metric
        for column, item in enumerate(trend.series[key])
        if item.metric.kind is not MetricKind.LENGTH or len(set(item.values.values())) > 1
    }
    metrics = metric_by_column.values()
    headers = [
        ["Time", *(metric.name for metric in metrics), "Outcome"],
        ["UTC", *(metric.unit.removeprefix("output ") for metric in metrics), ""],
    ]
    body = [
        [
            summary.format_time(row.run),
            *(
                f"{_MARK}{row.cells[column]}" if row.changes[column] else row.cells[column]
                for column in metric_by_column
            ),
            row.run.reason,
        ]
        for row in (rows[index] for index in indexes)
    ]
    writer.print_table(headers, body, left_aligned_indexes=(0, len(metrics) + 1))
