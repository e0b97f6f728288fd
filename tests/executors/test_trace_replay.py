"""Tests the replay executor against a scripted server. Due times are exact on any machine."""

import pytest

from benchtask.spec.load import Stage
from tests.support.executor_harness import make_error_handler, run_stage, send_completion
from tests.support.trace_replay import make_agent_trace, make_block_rows, make_block_trace
from tests.support.workloads import create_source

ROWS = make_block_rows(15, gap_ms=100)


def replay_trace(trace, handler=send_completion, limits=None, **stage_fields):
    stage = Stage(**stage_fields)
    outcome = run_stage(handler, stage, create_source(trace, stage=stage), **limits or {})
    outcome.contexts.sort(key=lambda context: context.request.output_tokens)
    return outcome


def test_requests_are_due_at_their_timestamps_divided_by_the_speedup():
    outcome = replay_trace(make_block_trace(ROWS), speedup=4)
    due_times_ms = [
        (context.scheduled_ns - outcome.state.start_ns) / 1e6 for context in outcome.contexts
    ]
    assert due_times_ms == pytest.approx([row["timestamp"] / 4 for row in ROWS])
    assert all(context.sent_ns > context.scheduled_ns - 1e6 for context in outcome.contexts)
    assert not any(outcome.causes)


def test_ramp_and_duration_select_rows_by_their_timestamps():
    outcome = replay_trace(
        make_block_trace(ROWS), speedup=4, ramp_seconds=0.02, duration_seconds=0.04
    )
    assert [context.is_measured for context in outcome.contexts] == [False] * 3 + [True] * 6
    assert outcome.state.sent_count == 6


@pytest.mark.parametrize("handler", [send_completion, make_error_handler(500)])
def test_turn_is_due_one_think_time_after_the_last_response_that_it_waits_for(handler):
    parent, first, second, other, last = replay_trace(
        make_agent_trace(), handler, speedup=100
    ).contexts
    delays_ns = [
        first.scheduled_ns - parent.completed_ns,
        other.scheduled_ns - parent.completed_ns,
        second.scheduled_ns - first.completed_ns,
        last.scheduled_ns - max(second.completed_ns, other.completed_ns),
    ]
    assert delays_ns == pytest.approx([10e6, 10e6, 30e6, 40e6], abs=1000)


def test_burst_above_max_in_flight_is_dropped():
    outcome = replay_trace(make_block_trace(ROWS[:3]), limits={"max_in_flight": 1}, speedup=1)
    assert outcome.causes[0] is None
    assert "Dropped" in outcome.causes
