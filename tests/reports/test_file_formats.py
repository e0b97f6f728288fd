import csv
import io
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from benchtask.results.status import Regression
from tests.support.results import (
    SEARCH,
    STAGES,
    make_failed_result,
    make_result,
    make_result_with_markup,
    make_scaled_result,
    replace_status,
    simulate_saturated_step,
)

PASSED_RESULT = make_result(stages=STAGES[:2])


def test_csv_contains_step_values(benchtask):
    _, output = benchtask("report", PASSED_RESULT, make_scaled_result(2), "--csv", "-")
    rows = list(csv.DictReader(io.StringIO(output)))
    assert [row["run"] for row in rows] == ["sweep (file 1)"] * 2 + ["sweep (file 2)"] * 3
    assert float(rows[1]["ttft_ms_p99"]) == PASSED_RESULT.status.results[1].ttft_ms.p99
    assert (rows[1]["concurrency"], rows[1]["rate"], rows[1]["slo_met"]) == ("8", "", "True")


def test_csv_escapes_formulas(benchtask):
    cells = [
        cell
        for row in csv.reader(
            io.StringIO(benchtask("report", make_result_with_markup(), "--csv", "-")[1])
        )
        for cell in row
    ]
    assert any(cell.startswith("'=1+1") for cell in cells)
    assert not any(cell.startswith("=") or not cell.isprintable() for cell in cells)


def test_markdown_escapes_markup_and_mentions(benchtask):
    _, output = benchtask("report", make_result_with_markup(), "--markdown", "-")
    page = MarkdownIt().enable("table").render(output)
    assert "<b " not in page
    assert "@all" not in page
    assert "&lt;b id=bold&gt;a|b&lt;/b&gt; @\u200ball %{x} &amp;amp;a</th>" in page


@pytest.mark.parametrize(
    ("run", "failure_count", "error_count"),
    [
        (PASSED_RESULT, 0, 0),
        (make_result(search=SEARCH), 0, 0),
        (make_scaled_result(9, search=SEARCH), 1, 0),
        (make_result(), 2, 0),
        (make_result_with_markup(), 3, 0),
        (
            replace_status(
                PASSED_RESULT, regression=Regression(baseline="a", regressed=True, message="")
            ),
            1,
            0,
        ),
        (replace_status(PASSED_RESULT, regression=Regression(baseline="a", message="")), 0, 1),
        (make_result(simulate_saturated_step), 0, 2),
        (make_failed_result(), 0, 1),
        (replace_status(PASSED_RESULT, phase="Cancelled"), 0, 1),
        (replace_status(PASSED_RESULT, phase="Running"), 0, 1),
    ],
)
def test_junit_counts_failures_and_errors(benchtask, run, failure_count, error_count):
    root = ElementTree.fromstring(benchtask("report", run, "--junit", "-")[1])
    assert len(root.findall(".//testcase")) == int(root.get("tests")) == len(run.step_metrics) + 1
    assert len(root.findall(".//failure")) == int(root.get("failures")) == failure_count
    assert len(root.findall(".//error")) == int(root.get("errors")) == error_count


def test_terminal_report_compares_several_runs(benchtask):
    exit_code, output = benchtask(
        "report",
        PASSED_RESULT,
        make_scaled_result(2, name="slow").replace(step_metrics=[]),
        make_failed_result(),
    )
    assert exit_code == 0
    assert output.split("Side by side")[1].splitlines()[1].split() == ["sweep", "slow"]


def test_report_writes_every_format_in_one_call(benchtask, tmp_path):
    formats = ("html", "csv", "markdown", "junit")
    assert benchtask(
        "report", PASSED_RESULT, *(f"--{format_name}=out/{format_name}" for format_name in formats)
    ) == (0, "")
    assert all("sweep" in (tmp_path / "out" / format_name).read_text() for format_name in formats)


@pytest.mark.parametrize("output", ["1.json", "."])
def test_report_rejects_input_or_directory_as_output(benchtask, output):
    assert benchtask("report", PASSED_RESULT, "--csv", output)[0] == 2
    assert benchtask("report", "1.json")[0] == 0


@pytest.mark.parametrize("field_name", ["ttft", "timeline"])
def test_compare_rejects_inconsistent_step_metrics(benchtask, field_name):
    first_metrics, second_metrics = PASSED_RESULT.step_metrics
    corrupt_fields = {
        "ttft": first_metrics.ttft.replace(buckets="AAAA"),
        "timeline": first_metrics.timeline.replace(ended=[1]),
    }
    corrupt_result = PASSED_RESULT.replace(
        step_metrics=[
            first_metrics.replace(**{field_name: corrupt_fields[field_name]}),
            second_metrics,
        ]
    )
    exit_code, output = benchtask("compare", corrupt_result, PASSED_RESULT)
    assert (exit_code, "1.json is corrupt" in output) == (2, True)
