"""Tests of the division of the event loop's time between sending and reading."""

from benchtask.executors.time_slicer import TimeSlicer

NS_PER_MS = 1_000_000


def test_time_slicer_gives_sending_a_quarter_of_a_busy_core():
    slicer = TimeSlicer()
    slicer.start_slice(0)
    assert slicer.should_yield(1 * NS_PER_MS)
    slicer.start_slice(2_500_000)
    assert not slicer.should_yield(3_000_000)
    assert slicer.should_yield(3_000_001)


def test_time_slicer_limits_slice_after_process_pause():
    slicer = TimeSlicer()
    slicer.start_slice(0)
    assert slicer.should_yield(1 * NS_PER_MS)
    slicer.start_slice(500 * NS_PER_MS)
    assert slicer.should_yield(502 * NS_PER_MS)


def test_time_slicer_does_not_extend_slice_after_idle_period():
    slicer = TimeSlicer()
    slicer.start_slice(0)
    slicer.start_slice(900 * NS_PER_MS)
    assert slicer.should_yield(901 * NS_PER_MS)
