"""Reads a TCP socket, and determines when the bytes of each read arrived.

Linux reports the arrival time of the last segment of a read. The earlier segments arrived between
that time and the last time at which the socket was known to be empty.
"""

import fcntl
import socket
import struct
import sys
import termios
from contextlib import suppress

from benchtask.transport.clock import WallClockOffset

MAX_READ_BYTES = 65536
SO_TIMESTAMPNS = 35  # The socket module does not define this Linux option.
_TIMESPEC = struct.Struct("ll")
_ANCILLARY_BYTES = socket.CMSG_SPACE(_TIMESPEC.size)
_TCP_INFO = struct.Struct("B151xI")
"""The fields tcpi_state and tcpi_data_segs_in of Linux's struct tcp_info."""
_TCP_ESTABLISHED = 1
_C_INT_BYTES = 4


def enable_kernel_timestamps(tcp_socket: socket.socket) -> None:
    """Request receive timestamps. Where the kernel has none, reads use the read time."""
    if sys.platform == "linux":
        with suppress(OSError):
            tcp_socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)


class TimestampedSocket:
    """The receiving side of a non-blocking socket. Times are monotonic nanoseconds."""

    __slots__ = (
        "_clock",
        "_consumed_segment_count",
        "_earliest_ns",
        "_empty_ns",
        "_is_drained",
        "_socket",
        "has_kernel_timestamps",
        "is_end_exact",
        "low_water_bytes",
        "received_ns",
    )

    def __init__(self, tcp_socket: socket.socket, clock: WallClockOffset) -> None:
        self.received_ns = 0
        """No byte of the last read arrived after this time. It increases with every read."""
        self.is_end_exact = False
        """Whether `received_ns` is the arrival time of the last byte of the last read."""
        self.has_kernel_timestamps = True
        """Whether every read since `start_response` had a kernel timestamp."""
        self.low_water_bytes = 1
        self._socket = tcp_socket
        self._clock = clock
        self._earliest_ns = 0
        """No byte of the last read arrived before this time."""
        self._empty_ns = 0
        """No unread byte arrived before this time."""
        self._is_drained = True
        self._consumed_segment_count = 0
        """A lower bound of the number of data segments that have been read."""
        self._count_new_segments()  # This accounts for the segments of a handshake.

    def start_response(self, sent_ns: int) -> None:
        self._empty_ns = sent_ns
        self.has_kernel_timestamps = True

    def record_read_attempt(self, start_ns: int) -> None:
        """Record that `receive` was called after `start_ns`, whether or not it found data."""
        if self._is_drained:
            self._empty_ns = max(self._empty_ns, start_ns)

    def set_low_water_mark(self, byte_count: int) -> None:
        """Make a poll report the socket only when it holds `byte_count` bytes, or is closed."""
        self.low_water_bytes = byte_count
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, byte_count)
        if byte_count == 1:
            self._count_new_segments()  # This accounts for the segments of the batches.

    def receive(self, previous_poll_ns: int) -> bytes:
        """Return the available bytes, or none at the end of the stream. Raise OSError like recv.

        After `previous_poll_ns`, a poll did not report this socket, or the socket was read.
        """
        data, ancillary, _, _ = self._socket.recvmsg(MAX_READ_BYTES, _ANCILLARY_BYTES)
        if not data:
            return data
        clock = self._clock
        received_ns = clock.read_monotonic_ns()
        earliest_ns = self._empty_ns
        if previous_poll_ns > earliest_ns and self._is_drained and self.low_water_bytes == 1:
            earliest_ns = previous_poll_ns
        self._earliest_ns = self._empty_ns = earliest_ns
        self._is_drained = self.is_end_exact = len(data) < MAX_READ_BYTES
        if ancillary and earliest_ns > clock.changed_ns:
            seconds, nanoseconds = _TIMESPEC.unpack(ancillary[0][2])
            received_ns = seconds * 1_000_000_000 + nanoseconds - clock.offset_ns
            # A segment that waited for the retransmission of an earlier one has an old timestamp.
            if received_ns < earliest_ns:
                received_ns = earliest_ns
            if self._is_drained:
                self._empty_ns = received_ns
                self._consumed_segment_count += 1
        else:
            self.has_kernel_timestamps = self.is_end_exact = False
        self.received_ns = received_ns if received_ns > self.received_ns else self.received_ns + 1
        return data

    def measure_read_error(self) -> int:
        """Return how long before `received_ns` a byte of the last read may have arrived."""
        if self.is_end_exact and self.low_water_bytes == 1 and self._count_new_segments() == 0:
            return 0  # The read consisted of one segment.
        return self.received_ns - self._earliest_ns

    def count_unacknowledged_bytes(self) -> int:
        """Return the sent bytes that the peer has not acknowledged, or 0 if that is unknown."""
        with suppress(OSError):
            return self._get_queue_size(termios.TIOCOUTQ)
        return 0

    def _count_new_segments(self) -> int | None:
        """Return the data segments received beyond one for each read, or None if it is unknown.

        If the socket is empty, all of its segments then count as read.
        """
        if sys.platform == "linux":
            with suppress(OSError, struct.error):
                tcp_info = self._socket.getsockopt(socket.SOL_TCP, socket.TCP_INFO, _TCP_INFO.size)
                state, segment_count = _TCP_INFO.unpack(tcp_info)
                new_count: int = segment_count - self._consumed_segment_count
                if new_count and not self._get_queue_size(termios.FIONREAD):
                    self._consumed_segment_count = segment_count
                # A FIN is not a data segment, but its timestamp can replace that of the data.
                if state == _TCP_ESTABLISHED and segment_count:
                    return new_count
        return None

    def _get_queue_size(self, ioctl_request: int) -> int:
        result = fcntl.ioctl(self._socket, ioctl_request, bytes(_C_INT_BYTES))
        return int.from_bytes(result, sys.byteorder)
