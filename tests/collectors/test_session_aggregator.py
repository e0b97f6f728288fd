import tracemalloc

from benchtask.apis.request_context import RequestContext
from benchtask.apis.response import Response
from benchtask.collectors.session_aggregator import SessionAggregator
from benchtask.workloads.request_source import RequestInput

TURN_NS = 1_000_000_000


def add_session(aggregator, session_id, error_causes):
    for index, error_cause in enumerate(error_causes):
        response = Response(keep_text=False)
        response.error_cause = error_cause
        request = RequestInput(
            request_index=index,
            prompt="",
            session_id=session_id,
            session_request_count=len(error_causes),
        )
        sent_ns = (index + 1) * TURN_NS
        aggregator.add_request(
            RequestContext(
                request, "id", b"", response, sent_ns=sent_ns, completed_ns=sent_ns + TURN_NS
            )
        )


def test_only_a_session_without_failures_has_a_duration():
    aggregator = SessionAggregator()
    add_session(aggregator, "succeeded", [None, None, None])
    add_session(aggregator, "failed", ["Timeout", None])
    metrics = aggregator.build_metrics()
    assert (metrics.count, metrics.duration.count, metrics.duration.sum_ns) == (2, 1, 3 * TURN_NS)


def test_ended_sessions_with_failures_retain_no_memory():
    aggregator = SessionAggregator()
    session_count = 1000
    tracemalloc.start()
    for index in range(session_count):
        add_session(aggregator, f"session-{index}", ["Timeout", None])
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained_bytes < 20 * session_count
