"""A request that is selected to disconnect is evidence for no verdict and no duration."""

from benchtask.analysis.comparison.metric_changes import compare_step_metrics
from benchtask.analysis.comparison.sampling_error import Sample
from benchtask.spec.load import Disconnect, Stage
from tests.support.mixes import TTFT_SLO, make_class, make_mix_result, make_mix_spec, simulate_class
from tests.support.request_factories import (
    collect_step_metrics,
    evaluate_requests,
    make_plan,
    make_request_context,
)

STAGE = Stage(concurrency=1, disconnect=Disconnect(percent=90, after_seconds=1))


def test_step_with_only_disconnects_has_no_verdict():
    context = make_request_context(0)
    context.is_disconnected = True
    result = evaluate_requests([context], {"minSuccessPercent": 99}, STAGE)
    assert (result.slo_met, result.no_verdict_code) == (None, "NoRequests")


def test_step_with_only_disconnects_has_no_changes():
    context = make_request_context(0)
    context.is_disconnected = True
    step = evaluate_requests([context], stage=STAGE), collect_step_metrics([context], make_plan())
    assert list(compare_step_metrics(Sample([step]), Sample([step]), 0.05, 5)) == []


def test_session_with_late_disconnect_has_no_duration():
    contexts = [make_request_context(200 * index) for index in range(2)]
    for index, context in enumerate(contexts):
        context.request.session_id = str(index)
        context.request.session_request_count = 1
    contexts[1].is_disconnected = True
    sessions = evaluate_requests(contexts, stage=STAGE).sessions
    assert (sessions.count, sessions.completed) == (2, 1)


def test_disconnects_do_not_dilute_the_failures_of_a_class():
    batch = simulate_class(4, failed_count=10)
    batch = batch.replace(sent_count=10 * batch.sent_count, disconnected_count=9 * batch.sent_count)
    spec = make_mix_spec([make_class("chat", concurrency=2, slo=TTFT_SLO), make_class("batch")])
    result = make_mix_result(spec, lambda _: {"chat": simulate_class(2), "batch": batch})
    assert result.status.results[0].no_verdict_code == "ClassFailed"
