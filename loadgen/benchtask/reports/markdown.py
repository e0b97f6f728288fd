"""Renders the verdict and the step tables as GitHub Flavored Markdown."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from benchtask.reports.columns.column import format_step_row
from benchtask.reports.columns.selection import select_compact_columns
from benchtask.reports.formatting import sanitize_text
from benchtask.reports.runs import ReportRun, build_report_runs, collect_series, collect_targets
from benchtask.reports.side_by_side import build_comparison_tables, build_settings_table
from benchtask.reports.step_labels import get_load_heading
from benchtask.reports.summary import (
    Section,
    Verdict,
    build_detail_sections,
    build_summary_sections,
    build_verdict,
)
from benchtask.results.run_result import RunResult
from benchtask.results.step_result import StepResult


def escape_markdown(text: str) -> str:
    text = re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", sanitize_text(text).strip())
    # The zero-width space prevents a server's message from mentioning a GitHub user.
    return text.replace("@", "@&#8203;")


def render_table(
    header: Sequence[str], body: Sequence[Sequence[str]], left_aligned_indexes: Collection[int]
) -> str:
    """Render a table, right-aligning the columns whose index is not in `left_aligned_indexes`."""
    delimiters = [":--" if index in left_aligned_indexes else "--:" for index in range(len(header))]
    rows: list[Iterable[str]] = [map(escape_markdown, header), delimiters]
    rows.extend(map(escape_markdown, row) for row in body)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def render_list(items: Sequence[str]) -> str:
    return "\n".join(f"- {escape_markdown(item)}" for item in items)


def render_verdict(verdict: Verdict) -> str:
    return f"**{escape_markdown(verdict.headline)}:** {escape_markdown(verdict.message)}"


def join_blocks(blocks: Iterable[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def render_markdown(results: Sequence[RunResult]) -> str:
    runs = build_report_runs(results)
    blocks = [block for run in runs for block in _render_run(run)]
    for table in build_comparison_tables(collect_series(runs)):
        blocks.append(f"### Side by side: {escape_markdown(table.title)}")
        blocks.append(render_table(table.header, table.body, left_aligned_indexes=[0]))
    if settings := build_settings_table(collect_targets(runs)):
        all_indexes = range(len(settings.header))
        blocks.append(f"### {settings.title}")
        blocks.append(
            render_table(settings.header, settings.body, left_aligned_indexes=all_indexes)
        )
    return join_blocks(blocks)


def _render_run(run: ReportRun) -> Iterator[str]:
    status = run.result.status
    yield f"## {escape_markdown(run.name)}"
    yield render_verdict(build_verdict(status))
    yield from _render_sections(build_summary_sections(status))
    for series in run.series:
        yield f"### {escape_markdown(series.title)}"
        yield _render_step_table(series.table_rows)
    yield from _render_sections(build_detail_sections(status))


def _render_sections(sections: Sequence[Section]) -> Iterator[str]:
    for section in sections:
        yield f"### {escape_markdown(section.heading)}"
        yield render_list(section.lines)


def _render_step_table(step_results: Sequence[StepResult]) -> str:
    columns = select_compact_columns(step_results)
    header = ["Step", get_load_heading(step_results), *(column.title for column in columns), ""]
    body = [format_step_row(columns, step_result) for step_result in step_results]
    outcome_index = len(header) - 1
    return render_table(header, body, left_aligned_indexes=[outcome_index])
