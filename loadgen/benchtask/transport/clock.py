"""Tracks the offset between the wall clock, which kernel timestamps use, and the monotonic one."""

from time import monotonic_ns, time_ns

STEP_TOLERANCE_NS = 20_000
"""The offset changes only if the wall clock is stepped. A smaller change is measurement noise."""
OFFSET_SAMPLE_COUNT = 5


class WallClockOffset:
    __slots__ = ("changed_ns", "offset_ns")

    def __init__(self) -> None:
        self.offset_ns = _measure_offset_ns()
        self.changed_ns = 0
        """The monotonic time of the last detected step. Earlier timestamps cannot be converted."""

    def read_monotonic_ns(self) -> int:
        """Return the monotonic time, and update the offset if the wall clock was stepped."""
        now_ns = monotonic_ns()
        if abs(time_ns() - now_ns - self.offset_ns) > STEP_TOLERANCE_NS:
            # A pause between the two calls has the same effect as a step, so measure again.
            offset_ns = _measure_offset_ns()
            if abs(offset_ns - self.offset_ns) > STEP_TOLERANCE_NS:
                self.offset_ns = offset_ns
                self.changed_ns = monotonic_ns()
        return now_ns


def _measure_offset_ns() -> int:
    """Return the wall clock minus the monotonic clock, from the least interrupted sample."""
    samples = [(monotonic_ns(), time_ns(), monotonic_ns()) for _ in range(OFFSET_SAMPLE_COUNT)]
    start_ns, wall_ns, end_ns = min(samples, key=lambda sample: sample[2] - sample[0])
    return wall_ns - (start_ns + end_ns) // 2
