"""Builds completed requests with known timestamps, and the metrics of their step."""

from array import array

from benchtask.analysis.evaluation import evaluate_step
from benchtask.apis.openai.events import Usage
from benchtask.apis.request_context import RequestContext
from benchtask.apis.response import Response
from benchtask.collectors.metrics_collector import MetricsCollector
from benchtask.executors.state import ExecutionState
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan, Step, WorkloadPoint
from benchtask.results.status import TargetInfo
from benchtask.spec.load import Stage
from benchtask.spec.slo import Slo
from benchtask.workloads.request_source import RequestInput

NS_PER_MS = 1_000_000
STEP_START_NS = 5_000 * NS_PER_MS


def make_request_context(
    sent_ms, ttft_ms=50, gap_ms=10, chunk_count=11, output_tokens=None, cause=None, is_measured=True
):
    """Return a completed, streamed request. By default, each chunk contains one token."""
    sent_ns = STEP_START_NS + round(sent_ms * NS_PER_MS)
    chunk_times_ns = [
        sent_ns + round((ttft_ms + index * gap_ms) * NS_PER_MS) for index in range(chunk_count)
    ]
    response = Response(False)
    response.chunk_timestamps_ns = array("q", chunk_times_ns)
    response.answer_ns = chunk_times_ns[0]
    response.is_streamed = True
    response.error_cause = cause
    response.usage = Usage(prompt_tokens=100, completion_tokens=output_tokens or chunk_count)
    return RequestContext(
        request=RequestInput(
            request_index=0, prompt="", input_tokens=100, output_tokens=output_tokens or chunk_count
        ),
        request_id="id",
        payload=b"",
        response=response,
        is_measured=is_measured,
        scheduled_ns=sent_ns,
        sent_ns=sent_ns,
        completed_ns=chunk_times_ns[-1],
    )


def make_plan(slo=None, **fields):
    fields = {"instance_count": 1, "slo": Slo.model_validate(slo or {})} | fields
    return Plan(points=[WorkloadPoint(label="p")], targets=[TargetInfo(name="t")], **fields)


def collect_step_metrics(contexts, plan, ramp_ms=0, stop_ms=None, slot_count=1):
    """Return the step metrics of `contexts`. By default, sending stops with the last request."""
    last_sent_ns = max((context.sent_ns for context in contexts), default=STEP_START_NS)
    state = ExecutionState(
        start_ns=STEP_START_NS,
        ramp_end_ns=STEP_START_NS + round(ramp_ms * NS_PER_MS),
        stop_ns=STEP_START_NS + round(stop_ms * NS_PER_MS) if stop_ms else last_sent_ns,
        sent_count=sum(context.is_measured for context in contexts),
        slot_count=slot_count,
    )
    collector = MetricsCollector(plan, None, state)
    for context in sorted(contexts, key=lambda context: context.completed_ns):
        collector.add_request(context)
    return collector.build_metrics()


def evaluate_requests(
    contexts, slo=None, stage=None, extra_metrics=None, *, ramp_ms=0, stop_ms=None, slot_count=1
):
    """Return the evaluated result of a step that consists of `contexts`."""
    plan = make_plan(slo)
    step = Step(
        number=1, target_index=0, point_index=0, stage_index=0, stage=stage or Stage(concurrency=1)
    )
    metrics = collect_step_metrics(contexts, plan, ramp_ms, stop_ms, slot_count)
    return evaluate_step(plan, step, metrics + (extra_metrics or StepMetrics()))
