"""The state of one request, from encoding to completion."""

from dataclasses import dataclass

from benchtask.apis.response import Response
from benchtask.checks.constraints import OutputConstraint
from benchtask.transport.handler import ResponseHandler
from benchtask.workloads.request_source import RequestInput


@dataclass(slots=True, eq=False)
class RequestContext:
    """One request with its response and its times, which are monotonic nanoseconds."""

    request: RequestInput
    request_id: str
    payload: bytes
    response: Response
    is_measured: bool = True
    scheduled_ns: int = 0
    sent_ns: int = 0
    """The time at which the payload was written, or 0 if it was not."""
    completed_ns: int = 0
    connect_duration_ns: int = 0
    """The wait for a usable connection, including any time spent on a stale one."""
    queue_duration_ns: int = 0
    """The wait for a free slot under the stage's `maxConcurrency`."""
    is_disconnected: bool = False
    """Whether the stage's `disconnect` applied. The request is neither a success nor a failure."""
    handler: ResponseHandler | None = None
    """The parser that fills in the response. Only a request that is sent needs one."""
    constraint: OutputConstraint | None = None

    @property
    def has_checks(self) -> bool:
        return bool(self.constraint or self.request.expected_texts)

    @property
    def is_answer_checked(self) -> bool:
        """Whether the completed request counts toward `correctPercent`."""
        is_success = not (self.response.error_cause or self.is_disconnected)
        return self.has_checks and self.is_measured and is_success

    @property
    def latency_start_ns(self) -> int:
        """The start of TTFT and E2E: the send time minus any queue time, or 0 if never sent."""
        return self.sent_ns - self.queue_duration_ns if self.sent_ns else 0

    def get_handler(self) -> ResponseHandler:
        if self.handler is None:
            raise ValueError(f"Request {self.request_id} has no response handler")
        return self.handler
