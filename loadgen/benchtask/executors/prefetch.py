"""Encodes requests before they are due, so that a burst of sends only has to write them."""

from collections import deque
from time import monotonic_ns, thread_time_ns

from benchtask.apis.encoder import RequestEncoder
from benchtask.apis.request_context import RequestContext
from benchtask.workloads.request_source import RequestInput, RequestSource, SourceState

MAX_PREFETCH_BYTES = 32 * 2**20


class PrefetchQueue:
    def __init__(self, source: RequestSource, encoder: RequestEncoder) -> None:
        self.source = source
        self.encoder = encoder
        self._contexts: deque[RequestContext] = deque()
        self._size_bytes = 0
        self.encode_duration_ns = 0
        """The mean CPU time for a request in the last `refill` that encoded any."""

    @property
    def request_count(self) -> int:
        return len(self._contexts)

    def pop_request(self) -> RequestContext | SourceState:
        """Return the next encoded request, or the reason why the source has none."""
        if not self._contexts:
            return self._encode_next_request()
        context = self._contexts.popleft()
        self._size_bytes -= len(context.payload)
        return context

    def refill(self, prefetch_count: int, deadline_ns: int) -> None:
        """Encode requests until the queue holds `prefetch_count`, or until `deadline_ns`."""
        if self.source.properties.has_sessions:  # Their requests depend on earlier responses.
            return
        start_ns = thread_time_ns()
        initial_count = len(self._contexts)
        while (
            len(self._contexts) < prefetch_count
            and self._size_bytes < MAX_PREFETCH_BYTES
            and monotonic_ns() < deadline_ns
        ):
            context = self._encode_next_request()
            if not isinstance(context, RequestContext):
                break
            self._contexts.append(context)
            self._size_bytes += len(context.payload)
        if encoded_count := len(self._contexts) - initial_count:
            self.encode_duration_ns = (thread_time_ns() - start_ns) // encoded_count

    def _encode_next_request(self) -> RequestContext | SourceState:
        request = self.source.next_request()
        return (
            self.encoder.encode_request(request) if isinstance(request, RequestInput) else request
        )
