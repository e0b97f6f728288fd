import pytest

from benchtask.collectors.recent_window import RecentWindow
from benchtask.coordinator.live_status import format_headline, summarize_recent_metrics
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.reports.progress import ProgressView
from benchtask.results.status import Progress, Status
from tests.support.request_factories import collect_step_metrics, make_plan, make_request_context


def report_for_30_seconds(contexts, in_flight=()):
    """Return the last of a worker's reports, which it makes every 10 seconds."""
    window = RecentWindow()
    for seconds in (10, 20, 30):
        ended_contexts = [context for time, context in contexts if time < seconds]
        metrics = collect_step_metrics(ended_contexts, make_plan())
        recent = window.advance_window(metrics, in_flight, seconds * 10**9)
    return StepMetrics(recent=recent)


def make_requests(times, **fields):
    return [(time, make_request_context(1000 * time, **fields)) for time in times]


def test_recent_figures_merge_histograms_and_exclude_earlier_requests(capsys):
    fast = make_requests(range(20), ttft_ms=800) + make_requests(range(20, 29), ttft_ms=10)
    slow = make_requests([25], ttft_ms=300) + make_requests([5, 26, 27], cause="HTTP500")
    recent = summarize_recent_metrics(
        [report_for_30_seconds(fast), report_for_30_seconds(slow, [make_request_context(0)])]
    )
    assert (recent.requests_per_second, recent.errors_per_second, recent.in_flight) == (1, 0.2, 1)
    assert recent.output_tokens_per_second == 11
    assert (recent.ttft_ms.p50, recent.ttft_ms.p99) == pytest.approx((10, 300), rel=0.002)

    progress = Progress(
        step=1, description="", percent=5, sent=9, succeeded=7, failed=0, recent=recent
    )
    status = Status(phase="Running", progress=progress)
    assert format_headline(status) == "now 11 tokens/s"
    with ProgressView(clock=iter(range(0, 1000, 10)).__next__) as view:
        view.show_status(status)
        view.show_status(status)
    assert (
        "Last 10 s: 1.00 requests/s, 11.0 tokens/s, 0.200 errors/s, 1 in flight. "
        "p50/p99 ms: TTFT 10.0/300"
    ) in capsys.readouterr().err


def test_stall_shows_zero_rates_and_no_latency():
    recent = summarize_recent_metrics([report_for_30_seconds(make_requests(range(10)))])
    assert (recent.requests_per_second, recent.output_tokens_per_second) == (0, 0)
    assert recent.ttft_ms is None


def test_final_report_has_no_recent_figures():
    metrics = collect_step_metrics([make_request_context(0)], make_plan())
    assert summarize_recent_metrics([metrics]) is None
