"""The time to answer in rows, verdicts and comparisons."""

import pytest

from benchtask.analysis.comparison.change import ChangeOutcome
from benchtask.analysis.comparison.metric_changes import compare_step_metrics
from benchtask.analysis.comparison.sampling_error import Sample
from benchtask.reports.columns.selection import select_optional_columns
from tests.support.request_factories import (
    NS_PER_MS,
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)

REQUEST_COUNT = 100
CHUNK_COUNT = 11


def make_requests(reasoning_tokens=5, unanswered_count=0):
    """Return requests with a TTFT of 50 ms, and 10 ms for each further token."""
    contexts = [make_request_context(200 * index) for index in range(REQUEST_COUNT)]
    for index, context in enumerate(contexts):
        response = context.response
        response.reasoning_tokens = reasoning_tokens
        response.answer_ns = response.chunk_timestamps_ns[reasoning_tokens]
        if index < unanswered_count:
            response.reasoning_tokens = CHUNK_COUNT
            response.answer_ns = 0
    return contexts


def find_worse_changes(baseline_requests, candidate_requests):
    samples = [
        Sample([(evaluate_requests(contexts), collect_step_metrics(contexts, make_plan()))])
        for contexts in (baseline_requests, candidate_requests)
    ]
    changes = compare_step_metrics(*samples, alpha=0.001, tolerance_percent=5)
    return [change.name for change in changes if change.outcome is ChangeOutcome.WORSE]


def test_row_reports_reasoning():
    result = evaluate_requests(make_requests(unanswered_count=10))
    assert (result.time_to_answer_ms.count, result.time_to_answer_ms.mean) == (90, 100)
    assert (result.mean_reasoning_tokens, result.no_answer) == (5.6, 10)
    assert "no_answer" in [column.csv_name for column in select_optional_columns([result])]


def test_time_to_answer_without_reasoning_equals_ttft_and_is_not_shown():
    result = evaluate_requests(make_requests(reasoning_tokens=0))
    assert result.time_to_answer_ms == result.ttft_ms
    assert (result.mean_reasoning_tokens, result.no_answer) == (None, None)
    assert "Answer" not in [column.name for column in select_optional_columns([result])]


@pytest.mark.parametrize(
    ("max_ms", "unanswered_count", "expected_codes"),
    [
        (101, 0, []),
        (99, 0, ["Latency"]),
        (101, 10, []),
        (101, 11, ["NoAnswer"]),
        (101, REQUEST_COUNT, ["NoAnswer"]),
    ],
)
def test_unanswered_response_exceeds_limit(max_ms, unanswered_count, expected_codes):
    slo = {"timeToAnswer": {"maxMs": max_ms, "percentile": 90}, "minSuccessPercent": 50}
    result = evaluate_requests(make_requests(unanswered_count=unanswered_count), slo)
    assert [violation.code for violation in result.get_slo_violations()] == expected_codes
    assert result.slo_met == (not expected_codes)
    assert result.goodput.percent == (100 - unanswered_count if max_ms > 100 else 0)


def test_late_read_of_answer_gives_no_verdict():
    contexts = make_requests()
    for context in contexts:
        context.response.chunk_errors_ns = {5: 8 * NS_PER_MS}
    result = evaluate_requests(contexts, {"timeToAnswer": {"maxMs": 95}})
    assert (result.slo_met, result.no_verdict_code) == (None, "TimingError")


def test_comparison_finds_later_answers():
    names = find_worse_changes(make_requests(reasoning_tokens=0), make_requests())
    assert {"Time to answer mean", "Time to answer p50"} <= set(names)


def test_comparison_finds_fewer_answers():
    assert find_worse_changes(make_requests(), make_requests(unanswered_count=30)) == ["Answered"]
