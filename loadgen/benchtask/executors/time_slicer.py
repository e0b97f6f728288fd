"""Limits each burst of sends, so that the event loop reads responses between bursts."""

MIN_SLICE_NS = 250_000
MAX_SLICE_NS = 1_000_000
READ_TO_SEND_TIME_RATIO = 3


class TimeSlicer:
    def __init__(self) -> None:
        self._slice_end_ns = 0
        self._yielded_ns = 0

    def start_slice(self, now_ns: int) -> None:
        """Start a slice. It grows with the time since the yield, so reads cannot starve sends."""
        pause_ns = now_ns - self._yielded_ns if self._yielded_ns else 0
        slice_ns = max(MIN_SLICE_NS, pause_ns // READ_TO_SEND_TIME_RATIO)
        self._slice_end_ns = now_ns + min(slice_ns, MAX_SLICE_NS)
        self._yielded_ns = 0

    def should_yield(self, now_ns: int) -> bool:
        """Return whether the slice has ended. Call it only while there is more to send."""
        if now_ns <= self._slice_end_ns:
            return False
        self._yielded_ns = now_ns
        return True
