"""Tests of how the executors schedule requests."""

import itertools

import pytest

from benchtask.metrics.error_cause import ErrorCause
from benchtask.spec.load import Stage
from benchtask.workloads.request_source import BLOCKED, IteratorSource, Session, SourceProperties
from tests.support.executor_harness import make_request, run_stage, send_completion


class SingleUserSource:
    """A source that is blocked from each request until its response."""

    properties = SourceProperties(has_sessions=True)

    def __init__(self, think_seconds=0):
        self._think_seconds = think_seconds
        self._request_indexes = itertools.count()
        self._is_blocked = False

    def next_request(self):
        if self._is_blocked:
            return BLOCKED
        self._is_blocked = True
        index = next(self._request_indexes)
        return make_request(index, think_seconds=self._think_seconds, session=Session())

    def on_response(self, request, response):
        self._is_blocked = False


def test_open_loop_drops_arrivals_above_max_in_flight():
    stage = Stage(rate=200, requests=60, arrivals="constant")
    outcome = run_stage(
        lambda request: request.wait_for_disconnect(), stage, max_in_flight=10, drain_seconds=0.3
    )
    assert outcome.state.sent_count == 60
    assert outcome.causes == [ErrorCause.DROPPED] * 50 + [ErrorCause.DRAIN_LIMIT] * 10
    assert outcome.received_request_count == 10


def test_open_loop_delays_and_counts_arrivals_while_source_is_blocked():
    stage = Stage(rate=1000, requests=4, arrivals="constant")
    outcome = run_stage(send_completion, stage, SingleUserSource(think_seconds=0.05))
    assert outcome.causes == [None] * 4
    assert outcome.state.delayed_request_count == 3
    for previous_context, context in itertools.pairwise(outcome.contexts):
        assert context.sent_ns - previous_context.completed_ns > 40e6


def test_open_loop_drops_blocked_arrivals_with_their_request_indexes():
    stage = Stage(rate=1000, requests=3, arrivals="constant")
    outcome = run_stage(
        lambda request: request.wait_for_disconnect(),
        stage,
        SingleUserSource(),
        shard_count=2,
        drain_seconds=0.01,
    )
    causes_by_index = {
        context.request.request_index: context.response.error_cause for context in outcome.contexts
    }
    expected = {0: ErrorCause.DRAIN_LIMIT, 2: ErrorCause.DROPPED, 4: ErrorCause.DROPPED}
    assert causes_by_index == expected


def test_closed_loop_counts_unfilled_slots_while_source_is_blocked():
    stage = Stage(concurrency=3, requests=4)
    outcome = run_stage(send_completion, stage, SingleUserSource(think_seconds=0.1))
    assert outcome.causes == [None] * 4
    assert outcome.state.unfilled_slot_count == 2


@pytest.mark.parametrize("load", [{"concurrency": 2}, {"rate": 1000, "arrivals": "constant"}])
def test_exhausted_source_ends_stage_before_its_duration(load):
    source = IteratorSource(map(make_request, range(3)))
    outcome = run_stage(send_completion, Stage(duration_seconds=600, **load), source)
    assert outcome.causes == [None] * 3


def test_closed_loop_spreads_slots_over_think_time_longer_than_ramp():
    source = IteratorSource(make_request(index, think_seconds=60) for index in range(4))
    source.properties = SourceProperties(start_spread_seconds=0.8)
    stage = Stage(concurrency=4, ramp_seconds=0.01, requests=3)
    outcome = run_stage(send_completion, stage.replace(duration_seconds=3), source)
    offsets_ms = [
        (context.scheduled_ns - outcome.state.start_ns) / 1e6 for context in outcome.contexts
    ]
    assert sorted(offsets_ms) == pytest.approx([0, 200, 400, 600])
