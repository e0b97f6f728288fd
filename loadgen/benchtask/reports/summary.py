"""The verdict and the text sections that every report format shows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from pydantic.alias_generators import to_snake

from benchtask.analysis.outcome import get_outcome
from benchtask.errors import Reason
from benchtask.reports.formatting import (
    format_cost,
    format_number,
    format_step_ranges,
    join_phrases,
)
from benchtask.reports.over_time import format_over_time_lines
from benchtask.reports.series import build_result_series
from benchtask.results.findings import UNCLASSIFIED_CODE, Finding
from benchtask.results.status import Capacity, Phase, SizingResult, Status, TargetInfo
from benchtask.results.step_result import ErrorCount, StepResult
from benchtask.results.throughput import REQUEST_UNIT, Rate, select_primary_rate

_NON_SETTING_KEYS = ("name", "deployment", "failure", "uid", "generation")


class Severity(StrEnum):
    """How a verdict is displayed. The value is a CSS class of the HTML report."""

    SUCCESS = "success"
    FAILURE = "failure"
    WARNING = "warning"
    INFO = "info"


@dataclass(frozen=True)
class Verdict:
    headline: str
    severity: Severity
    message: str


class SectionKind(Enum):
    SLO_VIOLATIONS = auto()
    OVER_TIME = auto()
    FAILURES = auto()
    BOTTLENECK = auto()
    WARNINGS = auto()
    CAPACITY = auto()
    SIZING = auto()
    BASELINE = auto()


@dataclass(frozen=True)
class Section:
    kind: SectionKind
    heading: str
    lines: list[str]


def build_verdict(status: Status) -> Verdict:
    """Return the run's verdict. Its severity is SUCCESS or INFO only if the exit code is 0."""
    outcome = get_outcome(status)
    message = outcome.message
    if outcome.passed:
        if status.slo_met:
            return Verdict("SLO met", Severity.SUCCESS, message)
        return Verdict("Completed", Severity.INFO, message)
    if status.phase == Phase.FAILED:
        headline = "Failed" if outcome.reason == status.phase else f"Failed ({outcome.reason})"
        return Verdict(headline, Severity.FAILURE, message)
    if status.phase != Phase.COMPLETED:
        return Verdict("Cancelled" if status.has_ended else "Unfinished", Severity.WARNING, message)
    if outcome.reason == Reason.SLO_MISSED:
        return Verdict("SLO missed", Severity.FAILURE, message)
    if outcome.reason == Reason.REGRESSED:
        return Verdict("Regressed", Severity.FAILURE, message)
    return Verdict("No verdict", Severity.WARNING, message)


def build_summary_sections(status: Status) -> list[Section]:
    """Return the capacity, sizing and baseline sections, which accompany the verdict."""
    sections = []
    if status.capacity:
        has_multiple_series = len(build_result_series(status)) > 1
        lines = []
        sizing_lines = []
        for capacity in status.capacity:
            prefix = f"{capacity.target}, {capacity.workload}: " if has_multiple_series else ""
            lines.append(prefix + format_capacity(capacity))
            if capacity.sizing:
                sizing_lines.append(prefix + format_sizing(capacity.sizing))
        sections.append(Section(SectionKind.CAPACITY, "Capacity", lines))
        if sizing_lines:
            sections.append(Section(SectionKind.SIZING, "Sizing", sizing_lines))
    regression = status.regression
    # The verdict repeats the baseline's message if the comparison decided the outcome.
    if regression and regression.message != get_outcome(status).message:
        heading = f"Against {regression.baseline}"
        sections.append(Section(SectionKind.BASELINE, heading, [regression.message]))
    return sections


def build_detail_sections(status: Status) -> list[Section]:
    """Return the non-empty sections that follow the step tables."""
    sections = [
        Section(SectionKind.SLO_VIOLATIONS, "SLO misses", _format_violations(status.results)),
        Section(SectionKind.OVER_TIME, "Over time", format_over_time_lines(status.results)),
        Section(SectionKind.FAILURES, "Failures", _format_failures(status)),
        Section(SectionKind.BOTTLENECK, "Likely limit", _format_diagnoses(status.results)),
        Section(SectionKind.WARNINGS, "Warnings", _format_warnings(status)),
    ]
    return [section for section in sections if section.lines]


def list_capacity_rates(capacity: Capacity) -> list[Rate]:
    """Return the request rate, the input rate of embeddings and rerank, and the token rate."""
    rates = [
        Rate(capacity.requests_per_second or 0, REQUEST_UNIT),
        Rate(capacity.inputs_per_second or 0, "inputs/s"),
        select_primary_rate(capacity),
    ]
    return [rate for rate in dict.fromkeys(rates) if rate.value]


def format_capacity(capacity: Capacity) -> str:
    if capacity.requests_per_second is None:
        return capacity.message
    rates = [f"{format_number(rate.value)} {rate.unit}" for rate in list_capacity_rates(capacity)]
    text = f"{capacity.message} At capacity it serves {join_phrases(rates)}"
    if throughput_per_accelerator := capacity.output_tokens_per_second_per_accelerator:
        text += f", or {format_number(throughput_per_accelerator)} for each accelerator"
    return f"{text}."


def list_sizing_figures(sizing: SizingResult) -> dict[str, str]:
    """Return the known figures of `sizing`, formatted, by label."""
    counts = {"Replicas needed": sizing.replicas, "Accelerators needed": sizing.accelerators}
    costs = {
        "Cost per hour": sizing.cost_per_hour,
        "Cost per million output tokens": sizing.cost_per_million_output_tokens,
        "Cost per million input tokens": sizing.cost_per_million_input_tokens,
    }
    return {label: format_number(count) for label, count in counts.items() if count} | {
        label: format_cost(cost) for label, cost in costs.items() if cost
    }


def format_sizing(sizing: SizingResult) -> str:
    figures = (f"{label}: {value}." for label, value in list_sizing_figures(sizing).items())
    return " ".join([*figures, sizing.message])


def format_replica_shares(step_results: Sequence[StepResult]) -> list[str]:
    lines = []
    for step_result in step_results:
        percents = step_result.server.replica_percents if step_result.server else None
        if percents and len(percents) > 1:
            shares = ", ".join(f"{percent:.0f}%" for percent in percents)
            lines.append(f"Step {step_result.step}: the busiest replicas served {shares}")
    return lines


def get_target_settings(target: TargetInfo) -> dict[str, str]:
    """Return the recorded settings of the target and its deployment, by display name."""
    settings = target.to_dict() | (target.deployment.to_dict() if target.deployment else {})
    return {
        to_snake(key).replace("_", " "): str(value)
        for key, value in settings.items()
        if key not in _NON_SETTING_KEYS
    }


def _format_violations(step_results: Sequence[StepResult]) -> list[str]:
    return [
        f"Step {step_result.step}: {'; '.join(step_result.slo_misses)}"
        for step_result in step_results
        if step_result.slo_misses
    ]


def _format_failures(status: Status) -> list[str]:
    """List request errors by target and cause, most frequent first, and then failed targets."""
    error_groups: dict[tuple[str, str], dict[int, ErrorCount]] = defaultdict(dict)
    for step_result in status.results:
        for error in step_result.errors:
            error_groups[step_result.target, error.cause][step_result.step] = error
    lines = []
    for errors_by_step in sorted(error_groups.values(), key=_count_errors, reverse=True):
        most_frequent_error = max(errors_by_step.values(), key=lambda error: error.count)
        lines.append(
            f"{format_step_ranges(errors_by_step)}: {_count_errors(errors_by_step):,} x "
            f"{most_frequent_error.cause}: {most_frequent_error.message}"
        )
    for target in status.targets:
        failure = target.failure
        if failure and failure.message not in (status.message or ""):
            lines.append(f"Target {target.name} ({failure.reason}): {failure.message}")
    return lines


def _count_errors(errors_by_step: dict[int, ErrorCount]) -> int:
    return sum(error.count for error in errors_by_step.values())


def _format_diagnoses(step_results: Sequence[StepResult]) -> list[str]:
    diagnoses = {step_result.step: step_result.get_diagnosis() for step_result in step_results}
    return _group_findings({step: [finding] for step, finding in diagnoses.items() if finding})


def _format_warnings(status: Status) -> list[str]:
    step_warnings = {step_result.step: step_result.get_warnings() for step_result in status.results}
    return status.warnings + _group_findings(step_warnings)


def _group_findings(findings_by_step: dict[int, list[Finding]]) -> list[str]:
    """Return one line for each code, with its step numbers and the message of its last step."""
    groups: dict[tuple[str, int], dict[int, str]] = defaultdict(dict)
    for step_number, findings in findings_by_step.items():
        # A step can have several findings with one code. Each of them keeps a separate line.
        occurrences: Counter[str] = Counter()
        for finding in findings:
            key = finding.message if finding.code == UNCLASSIFIED_CODE else finding.code
            occurrences[key] += 1
            groups[key, occurrences[key]][step_number] = finding.message
    lines = []
    for texts_by_step in groups.values():
        last_step = max(texts_by_step)
        prefix = format_step_ranges(texts_by_step)
        if len(set(texts_by_step.values())) > 1:
            prefix += f" (figures of step {last_step})"
        lines.append(f"{prefix}: {texts_by_step[last_step]}")
    return lines
