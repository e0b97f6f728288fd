"""Renders JUnit XML: a test suite for each run, with a test case for its verdict and each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from benchtask.analysis.outcome import get_measured_outcome, get_outcome
from benchtask.reports.columns.selection import select_main_columns
from benchtask.reports.formatting import sanitize_text
from benchtask.reports.runs import build_report_runs
from benchtask.reports.step_labels import expand_classes, format_step_load
from benchtask.reports.summary import Severity, build_summary_sections, build_verdict
from benchtask.results.run_result import RunResult
from benchtask.results.status import Phase, Status
from benchtask.results.step_result import StepResult

_TAGS_BY_COUNT_ATTRIBUTE = {
    "tests": "testcase",
    "failures": "failure",
    "errors": "error",
    "skipped": "skipped",
}


@dataclass(frozen=True)
class _CaseResult:
    """The child element of a test case that did not pass."""

    tag: Literal["failure", "error", "skipped"]
    message: str


def render_junit(results: Sequence[RunResult]) -> str:
    root = Element("testsuites", name="benchtask")
    for run in build_report_runs(results):
        status = run.result.status
        suite = SubElement(root, "testsuite", name=sanitize_text(run.name))
        _add_verdict_case(suite, status)
        for step_result in expand_classes(status.results):
            _add_step_case(suite, status, step_result)
        _set_counts(suite)
    _set_counts(root)
    indent(root)
    # tostring returns ASCII with character references, which is valid in any output encoding.
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(root).decode() + "\n"


def _add_verdict_case(suite: Element, status: Status) -> None:
    verdict = build_verdict(status)
    message = f"{verdict.headline}: {verdict.message}"
    if get_outcome(status).passed:
        case_result = None
    elif status.phase == Phase.COMPLETED and verdict.severity is Severity.FAILURE:
        case_result = _CaseResult("failure", message)
    else:
        case_result = _CaseResult("error", message)
    summary_lines = [line for section in build_summary_sections(status) for line in section.lines]
    _add_case(suite, "Verdict", case_result, [message, *summary_lines])


def _add_step_case(suite: Element, status: Status, step_result: StepResult) -> None:
    load = format_step_load(step_result)
    workload = f"class {step_result.name}" if step_result.name else step_result.workload
    name = f"Step {step_result.step}: {step_result.target}, {workload}, {load}"
    metric_lines = [
        f"{column.title}: {column.format_cell(step_result)}"
        for column in select_main_columns([step_result])
    ]
    case_result = _get_step_case_result(status, step_result)
    if case_result and step_result.probe:
        case_result = _CaseResult("skipped", f"A search step: {case_result.message}")
    test_case = _add_case(suite, name, case_result, [*metric_lines, *step_result.warnings])
    test_case.set("time", f"{step_result.duration_seconds or 0:.3f}")


def _get_step_case_result(status: Status, step_result: StepResult) -> _CaseResult | None:
    if step_result.partial:
        return _CaseResult("error", "The step was interrupted, so its metrics are partial")
    if step_result.slo_met is False:
        return _CaseResult("failure", "; ".join(step_result.slo_misses))
    if step_result.no_verdict:
        has_run_passed = get_measured_outcome(status).passed
        return _CaseResult("skipped" if has_run_passed else "error", step_result.no_verdict)
    if not step_result.requests.succeeded:
        return _CaseResult("error", "No request succeeded")
    return None


def _add_case(
    suite: Element, name: str, case_result: _CaseResult | None, output_lines: Sequence[str]
) -> Element:
    test_case = SubElement(
        suite, "testcase", name=sanitize_text(name), classname=suite.attrib["name"]
    )
    if case_result:
        SubElement(test_case, case_result.tag, message=sanitize_text(case_result.message))
    SubElement(test_case, "system-out").text = "\n".join(map(sanitize_text, output_lines))
    return test_case


def _set_counts(element: Element) -> None:
    for attribute, tag in _TAGS_BY_COUNT_ATTRIBUTE.items():
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
