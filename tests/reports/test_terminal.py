import subprocess
import sys

import pytest
from rich.cells import cell_len

from benchtask.reports.columns.selection import select_main_columns
from benchtask.reports.formatting import format_number, format_percent, format_step_ranges
from benchtask.reports.progress import ProgressView
from benchtask.reports.terminal import print_results
from benchtask.results.findings import UNCLASSIFIED_CODE, Finding, WarningCode
from benchtask.results.run_result import RunResult
from benchtask.results.status import Progress, Status
from benchtask.results.step_result import RequestCounts
from tests.support.results import (
    iter_statuses,
    make_failed_result,
    make_result,
    make_result_with_markup,
    simulate_saturated_step,
    simulate_step,
)


@pytest.fixture
def render_lines(capsys):
    def print_and_capture(status):
        print_results([RunResult(metadata={}, spec={}, status=status)])
        return capsys.readouterr().out.splitlines()

    return print_and_capture


def test_print_result_shows_table_then_capacity_then_verdict(render_lines):
    status = make_result().status
    lines = render_lines(status)
    step_result = status.results[1]
    assert lines[0] == "llama: 128 in, 17 out (latencies in ms)"
    assert lines[4].split()[:4] == ["2", "8", "200", "0"]
    assert lines[4].split()[6:9] == [
        format_number(1000 / step_result.tpot_ms.p50),
        format_number(step_result.ttft_ms.p50),
        format_number(step_result.ttft_ms.p99),
    ]
    assert f"  Step 3: {status.results[2].slo_misses[0]}" in lines
    assert lines[lines.index("Capacity") + 1].startswith("  It holds concurrency 8.")
    assert lines[-1].startswith("SLO missed: Step 3")


def test_print_result_fits_large_values_and_long_names(render_lines):
    names = ["模型" * 31 + suffix for suffix in "abcdefgh"]
    status = make_result(
        lambda step: simulate_step(step, 300), targets=names, workload="w" * 150
    ).status
    large_counts = RequestCounts(sent=2 * 10**10, succeeded=10**10, failed=10**10)
    step_results = [
        step_result.replace(requests=large_counts, output_tokens_per_second=1.2e9)
        for step_result in status.results
    ]
    lines = render_lines(status.replace(results=step_results))
    assert max(map(cell_len, lines)) <= 100
    words = set(" ".join(lines).split())
    assert {
        column.format_cell(step_result)
        for step_result in step_results
        for column in select_main_columns(step_results)
    } <= words


def test_print_result_without_steps_shows_only_failure(render_lines):
    assert render_lines(make_failed_result().status) == [
        "Failed (Unreachable): Nothing listens there"
    ]


def test_print_result_marks_saturated_step_without_verdict(render_lines):
    lines = render_lines(make_result(simulate_saturated_step).status)
    assert lines[5].endswith("saturated")
    assert any(line.startswith("No verdict: Step 3") for line in lines)


def test_print_result_groups_repeated_failures_and_warnings(render_lines):
    status = make_result(lambda step: simulate_step(step, failed_count=2)).status
    step_results = [
        step_result.replace_warnings(
            [
                Finding(UNCLASSIFIED_CODE, "Careful."),
                Finding(WarningCode.CLIENT_PAUSED, f"Paused {step_result.step}0 ms."),
                Finding(WarningCode.CLIENT_PAUSED, "Paused again."),
            ]
        )
        for step_result in status.results
    ]
    lines = render_lines(status.replace(results=step_results))
    assert "  Steps 1-3: 6 x HTTP503: upstream connect error" in lines
    assert "  Steps 1-3: Careful." in lines
    assert "  Steps 1-3: Paused again." in lines
    assert "  Steps 1-3 (figures of step 3): Paused 30 ms." in lines


def test_print_result_compares_targets_and_sanitizes_names(render_lines):
    text = "\n".join(render_lines(make_result_with_markup().status))
    assert "Side by side" in text
    assert "Settings that differ\n  model: =1+1 [red]" in text
    assert "\x1b" not in text


def test_progress_view_logs_events_and_periodic_progress(capsys):
    pending_status, running_status, *_, final_status = (status for status, _ in iter_statuses())
    now = 0
    with ProgressView(clock=lambda: now) as view:
        for status in [pending_status] * 2 + [running_status] * 11 + [final_status]:
            now += 2
            view.show_status(status)
    stdout, log = capsys.readouterr()
    assert stdout == ""
    assert [line.split(":")[0] for line in log.splitlines()] == [
        "0 of 1 instances are ready",
        "Step 1 of 3",
        "Step 1",
        "Step 1",
        *(
            f"Step {step_number} done, concurrency {load}"
            for step_number, load in enumerate((1, 8, 64), 1)
        ),
    ]


def test_progress_view_draws_bar_and_restores_cursor(capsys, monkeypatch):
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    progress = Progress(step=1, description="[red]x", percent=50, sent=9, succeeded=7, failed=0)
    with ProgressView() as view:
        view.show_status(Status(phase="Running", progress=progress))
    output = capsys.readouterr().err
    assert all(part in output for part in ("[red]x", "━", "50%, 7 ok", "\x1b[?25h"))


def test_terminal_modules_do_not_import_html_dependencies():
    modules = "benchtask.reports.terminal, benchtask.reports.progress"
    script = f"import sys, {modules}; sys.exit(bool({{'jinja2', 'plotly'}} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_number_and_step_range_formats():
    values = [None, 0.0, 0.00123, 9.996, 45.67, 1234567.8, 12]
    assert [format_number(value) for value in values] == [
        "-",
        "0",
        "0.00123",
        "10.0",
        "45.7",
        "1,234,568",
        "12",
    ]
    assert format_percent(99.9999) == "99.99"
    assert format_step_ranges([7, 1, 2, 3]) == "Steps 1-3, 7"
