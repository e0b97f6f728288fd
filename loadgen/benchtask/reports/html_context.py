"""Formats the values that page/report.html displays.

The template reads only these classes and the report's own tables, never a stored model, because a
type checker cannot find a stale attribute name in a template.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from benchtask.reports.columns.column import Column, format_cells
from benchtask.reports.columns.fidelity import FIDELITY_COLUMNS
from benchtask.reports.columns.latency import ALL_LATENCY_COLUMNS
from benchtask.reports.columns.selection import (
    filter_populated_columns,
    select_compact_columns,
    select_slo_columns,
    select_tail_columns,
)
from benchtask.reports.columns.server import SERVER_COLUMNS, SERVER_DETAIL_COLUMNS
from benchtask.reports.columns.step import (
    APPENDED_COLUMNS,
    CLIENT_COLUMNS,
    DETAIL_COLUMNS,
    OVER_TIME_COLUMNS,
)
from benchtask.reports.formatting import format_number
from benchtask.reports.runs import ReportRun
from benchtask.reports.series import ResultSeries, format_capacity_load
from benchtask.reports.step_labels import (
    format_load_cell,
    format_step_cell,
    get_load_heading,
    get_step_outcome,
)
from benchtask.reports.summary import (
    Section,
    SectionKind,
    Severity,
    Verdict,
    build_detail_sections,
    build_summary_sections,
    build_verdict,
    format_replica_shares,
    get_target_settings,
    list_capacity_rates,
    list_sizing_figures,
)
from benchtask.results.status import Status
from benchtask.results.step_result import StepResult


@dataclass(frozen=True, kw_only=True)
class RunContext:
    name: str
    subtitle: str
    verdict: Verdict
    sections: dict[SectionKind, Section]
    target_settings: list[tuple[str, dict[str, str]]]
    """The name and the settings of each target."""
    seed: int | None
    spec_lines: list[str]


@dataclass(frozen=True, kw_only=True)
class StepRow:
    label: str
    load: str
    outcome: str
    severity: Severity
    is_capacity: bool
    cells: list[str]


@dataclass(frozen=True, kw_only=True)
class StepTable:
    title: str
    load_heading: str
    metric_columns: list[Column]
    rows: list[StepRow]


@dataclass(frozen=True, kw_only=True)
class SeriesContext:
    main_table: StepTable
    server_table: StepTable
    latency_table: StepTable
    client_table: StepTable
    replica_shares: list[str]


@dataclass(frozen=True, kw_only=True)
class CapacityCard:
    title: str
    load: str
    metrics: list[tuple[str, str]]
    """The label and the formatted value of each metric."""
    message: str
    sizing_figures: dict[str, str]
    sizing_message: str


def build_run_context(run: ReportRun) -> RunContext:
    status = run.result.status
    sections = build_summary_sections(status) + build_detail_sections(status)
    spec_yaml = yaml.safe_dump(run.result.spec, sort_keys=False, allow_unicode=True)
    return RunContext(
        name=run.name,
        subtitle=_format_subtitle(status),
        verdict=build_verdict(status),
        sections={section.kind: section for section in sections},
        target_settings=[(target.name, get_target_settings(target)) for target in run.targets],
        seed=status.seed,
        spec_lines=spec_yaml.splitlines(),
    )


def build_series_context(series: ResultSeries) -> SeriesContext:
    client_columns = [
        *DETAIL_COLUMNS,
        *FIDELITY_COLUMNS,
        *APPENDED_COLUMNS,
        *OVER_TIME_COLUMNS,
        *CLIENT_COLUMNS,
    ]
    return SeriesContext(
        main_table=_build_step_table(series, select_compact_columns(series.table_rows)),
        server_table=_build_step_table(series, SERVER_COLUMNS + SERVER_DETAIL_COLUMNS),
        latency_table=_build_step_table(series, ALL_LATENCY_COLUMNS),
        client_table=_build_step_table(series, client_columns),
        replica_shares=format_replica_shares(series.step_results),
    )


def build_capacity_card(series: ResultSeries) -> CapacityCard | None:
    capacity = series.capacity
    if capacity is None:
        return None
    metrics = []
    if step_result := series.capacity_step_result:
        metrics += [
            (rate.unit, format_number(rate.value)) for rate in list_capacity_rates(capacity)
        ]
        if accelerator_throughput := capacity.output_tokens_per_second_per_accelerator:
            metrics.append(("for each accelerator", format_number(accelerator_throughput)))
        for column in select_tail_columns(step_result):
            metrics.append((column.title, column.format_cell(step_result)))
        metrics += [
            (f"{class_result.name}: {column.title}", column.format_cell(class_result))
            for class_result in step_result.classes or ()
            for column in select_slo_columns(class_result)
        ]
    load = format_capacity_load(series).capitalize()
    sizing = capacity.sizing
    return CapacityCard(
        title=series.title,
        load=load,
        metrics=metrics,
        message=capacity.message,
        sizing_figures=list_sizing_figures(sizing) if sizing else {},
        sizing_message=sizing.message if sizing else "",
    )


def _format_subtitle(status: Status) -> str:
    parts = list(dict.fromkeys(target.model for target in status.targets if target.model))
    if status.start_time:
        parts.append(status.start_time.replace("T", " ").replace("Z", " UTC"))
    return " · ".join(parts)


def _build_step_table(series: ResultSeries, all_columns: Sequence[Column]) -> StepTable:
    populated_columns = filter_populated_columns(all_columns, series.table_rows)
    rows = [
        StepRow(
            label=format_step_cell(step_result),
            load=format_load_cell(step_result),
            outcome=get_step_outcome(step_result).value,
            severity=_get_step_severity(step_result),
            is_capacity=step_result is series.capacity_step_result,
            cells=format_cells(populated_columns, step_result),
        )
        for step_result in series.table_rows
        if not step_result.name or filter_populated_columns(all_columns, [step_result])
    ]
    return StepTable(
        title=series.title,
        load_heading=get_load_heading(series.table_rows),
        metric_columns=populated_columns,
        rows=rows,
    )


def _get_step_severity(step_result: StepResult) -> Severity:
    if step_result.slo_met is False:
        return Severity.FAILURE
    if step_result.overloaded or not step_result.is_conclusive:
        return Severity.WARNING
    return Severity.SUCCESS
