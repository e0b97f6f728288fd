"""Tests of the user speed limit, and of the percentiles and labels that tables show."""

import pytest

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.reports.columns.selection import select_compact_columns, select_tail_columns
from benchtask.reports.step_labels import format_step_load, get_load_heading
from benchtask.spec.load import Stage
from tests.support.request_factories import evaluate_requests, make_request_context

SPEED_SLO = {"tokensPerSecondPerUser": {"min": 50, "percentile": 95}}


def make_contexts(slow_count, failed_count=0):
    """Return 100 requests. Those that are neither slow nor failed have exactly 50 tokens/s."""
    return [
        make_request_context(
            300 * index,
            gap_ms=25 if index < slow_count else 20,
            cause="HTTP500" if index >= 100 - failed_count else None,
        )
        for index in range(100)
    ]


def format_cells(columns, result):
    return {column.title: column.format_cell(result) for column in columns}


@pytest.mark.parametrize(
    ("slow_count", "failed_count", "expected_misses"),
    [
        (5, 0, []),
        (6, 0, ["Tokens/s per user p95 is 40, under the limit of 50"]),
        (4, 2, ["Tokens/s per user p95 is under its limit, which 2 failed requests count against"]),
    ],
)
def test_speed_limit_uses_exact_counts(slow_count, failed_count, expected_misses):
    result = evaluate_requests(make_contexts(slow_count, failed_count), SPEED_SLO)
    assert (result.slo_met, result.slo_misses) == (not expected_misses, expected_misses)
    assert result.goodput.percent == 100 - slow_count - failed_count


def test_speed_limit_gives_no_verdict_without_decode_samples():
    result = evaluate_requests([make_request_context(0, chunk_count=1)], SPEED_SLO)
    assert (result.slo_met, result.no_verdict_code) == (None, "MetricMissing")


def test_columns_show_percentiles_of_slo():
    slo = SPEED_SLO | {
        "ttft": {"maxMs": 60, "percentile": 99.9},
        "itl": {"maxMs": 30, "percentile": 75},
    }
    result = evaluate_requests(make_contexts(6), slo)
    assert format_cells(select_tail_columns(result), result) == {
        "Tok/s per user p95": "40.0",
        "TTFT p99.9 ms": "50.0",
        "TPOT p50 ms": "20.0",
        "ITL p75 ms": "20.0",
        "E2E p99 ms": "300",
    }
    cells = format_cells(select_compact_columns([result]), result)
    assert cells["Tok/s per user p50"] == "50.0"
    assert "TTFT p99 ms" not in cells


def test_concurrency_with_think_time_is_labeled_as_users():
    result = evaluate_requests(
        make_contexts(0),
        stage=Stage(concurrency=8),
        extra_metrics=StepMetrics(think_ns=200 * 10**9),
    )
    cells = format_cells(select_compact_columns([result]), result)
    assert (format_step_load(result), get_load_heading([result])) == ("8 users", "Users")
    assert cells["Think mean s"] == "2.00"
    assert "In flight mean" in cells
    assert "Load achieved" not in cells
