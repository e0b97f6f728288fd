"""Every report format marks a partial step, and none shows it as passed."""

import csv
import io
from xml.etree.ElementTree import fromstring

from benchtask.reports.html import render_html
from benchtask.reports.series import build_result_series
from benchtask.reports.side_by_side import build_comparison_tables
from tests.support.results import STAGES, make_result, replace_status

PASSED_RESULT = make_result(stages=STAGES[:1])
# sloMet stays true, so that only `partial` can keep the step from showing as passed.
PARTIAL_RESULT = replace_status(
    PASSED_RESULT,
    phase="Cancelled",
    reason="Cancelled",
    message="The run was cancelled",
    slo_met=None,
    capacity=[],
    results=[PASSED_RESULT.status.results[0].replace(partial=True, replicas=3)],
)


def test_tables_mark_partial_step(benchtask):
    for options in ([], ["--markdown", "-"]):
        words = benchtask("report", PARTIAL_RESULT, *options)[1].split()
        assert "partial" in words
        assert "met" not in words


def test_page_marks_partial_step():
    page = render_html([PARTIAL_RESULT])
    assert '<span class="badge warning">partial</span>' in page
    assert 'class="badge success"' not in page


def test_csv_appends_columns_after_those_of_release_0_1(benchtask):
    (line,) = csv.DictReader(io.StringIO(benchtask("report", PARTIAL_RESULT, "--csv", "-")[1]))
    names = list(line)
    assert names[names.index("warnings") + 1 :][:2] == ["outcome", "partial"]
    assert (line["partial"], line["slo_met"]) == ("True", "")
    assert (line["outcome"], line["replicas"]) == ("Cancelled", "3")


def test_junit_reports_partial_step_as_error(benchtask):
    _, step = fromstring(benchtask("report", PARTIAL_RESULT, "--junit", "-")[1]).iter("testcase")
    assert "partial" in step.find("error").get("message")


def test_side_by_side_omits_partial_step():
    (table,) = build_comparison_tables(
        build_result_series(PASSED_RESULT.status) + build_result_series(PARTIAL_RESULT.status)
    )
    assert not any(line[0].startswith("At ") for line in table.body)
