"""The interface that the reader of each trace format implements."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from typing import ClassVar

import msgspec

from benchtask.sources.containers.base import CellPredicate
from benchtask.spec.trace import TimeUnit, Trace
from benchtask.workloads.trace.block_size import BlockSizeDetector
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.rows import TraceRequest, TraceSession
from benchtask.workloads.trace.time_parser import TimeParser
from benchtask.workloads.trace.window import TimeWindow


class Deviation(Enum):
    """A way in which the replay of a request differs from the record. The value describes it."""

    NO_INPUT = "skipped because they have no input tokens"
    NO_OUTPUT = "sent with 1 output token because they recorded none"
    ESTIMATED_OUTPUT = "sent with an output length that is estimated from the recorded text"
    MEDIA_OMITTED = "sent without their images or other content that is not text"
    PREFIX_UNKNOWN = "sent with no shared prefix although they recorded cache hits"


class SessionTurn(msgspec.Struct, array_like=True, kw_only=True, gc=False):
    """A request whose session is complete only when the whole trace has been read."""

    request: TraceRequest
    session_key: str
    has_timestamp: bool = True


class TraceReader(ABC):
    """Parses the rows of one pass over a trace. Its times have an arbitrary origin."""

    default_time_unit: ClassVar[TimeUnit | None] = None
    default_block_tokens: ClassVar[int | None] = None

    def __init__(self, settings: Trace, window: TimeWindow, time_parser: TimeParser) -> None:
        self.settings = settings
        self.window = window
        self.time_parser = time_parser
        self.block_size_detector = BlockSizeDetector(
            settings.block_tokens, self.default_block_tokens
        )
        self.deviation_counts: Counter[Deviation] = Counter()
        self.untimed_request: TraceRequest | None = None
        """The first request that starts a session and has no timestamp."""
        self.keeps_all_turns = False
        """Whether to yield turns outside the window, for the time or history that they supply."""
        self.has_omitted_required_turns = False
        """Whether the trace must be read again with `keeps_all_turns`."""

    @classmethod
    @abstractmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        """Return whether a trace whose first row is `cells` has this format."""

    @abstractmethod
    def parse_row(self, cells: TraceCells) -> Iterator[TraceSession | SessionTurn]:
        """Add the row's timestamps to `window`, and yield its complete sessions or its turns.

        Requests outside the window may be omitted. Raises RowError if the row is invalid.
        """

    def create_skip_predicate(self, names: list[str]) -> CellPredicate | None:
        """Return a faster equivalent of `parse_row` for the CSV rows that yield nothing."""
        return None

    def resolve_session_id(self, session_key: str) -> str:
        """Return the session of a turn with `session_key`. It is called after the last row."""
        return session_key

    def link_turns(self, turns: list[SessionTurn]) -> list[TraceRequest]:
        """Return a session's requests in start order, with dependencies. `turns` is in file order.

        A reader that yields turns must override this.
        """
        raise NotImplementedError

    def get_positive_output(self, output_tokens: int | None) -> int:
        """Return at least 1, because no API generates an empty response."""
        if not output_tokens:
            self.deviation_counts[Deviation.NO_OUTPUT] += 1
        return output_tokens or 1
