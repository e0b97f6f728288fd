"""A validated trace, whose sessions are stored on disk in start order."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchtask.results.findings import Finding
from benchtask.spec.trace import TraceFormat
from benchtask.workloads.data_files import DataFile
from benchtask.workloads.dataset.store import RowStore
from benchtask.workloads.trace.rows import TraceRequest, TraceSession
from benchtask.workloads.trace.statistics import StatisticsBuilder


@dataclass(frozen=True, kw_only=True)
class TraceMetadata:
    name: str
    """The name of the file or directory, safe to print."""
    format: TraceFormat
    files: list[DataFile]
    block_tokens: int | None
    """The number of tokens for each block id, or None if the trace has no ids."""
    has_timestamps: bool
    """If False, every `start_seconds` is 0, so the trace has no schedule to follow."""
    skipped_request_count: int = 0
    """The recorded requests that have no prompt, and so are not in the trace."""
    has_estimated_outputs: bool = False
    warnings: list[Finding]


class LoadedTrace:
    """A sequence of at least one `TraceSession`. Each access decodes a new object from disk."""

    def __init__(
        self, metadata: TraceMetadata, sessions: Iterable[TraceSession], directory: Path
    ) -> None:
        """`sessions` must be in start order. `directory` holds the temporary files."""
        self.metadata = metadata
        self.directory = directory
        self._sessions = RowStore(directory, TraceSession)
        self._first_request_indexes = array("q")
        builder = StatisticsBuilder(metadata.block_tokens)
        for index, session in enumerate(sessions):
            session.index = index
            session.first_request_index = len(builder.input_tokens)
            self._first_request_indexes.append(session.first_request_index)
            self._sessions.add_row(session)
            builder.add_session(session)
        self._sessions.flush()
        self.statistics = builder.build_statistics()
        self._ideal_cached_tokens = builder.ideal_cached_tokens
        self._context_tokens = np.add(builder.input_tokens, builder.output_tokens)

    def __len__(self) -> int:
        return len(self._sessions)

    def __getitem__(self, index: int) -> TraceSession:
        session = self._sessions[index]
        for request_index, request in enumerate(session.requests, session.first_request_index):
            request.ideal_cached_tokens = self._ideal_cached_tokens[request_index]
        return session

    def __iter__(self) -> Iterator[TraceSession]:
        return map(self.__getitem__, range(len(self)))

    def count_requests(self, start: int = 0, step: int = 1) -> int:
        """Return the number of requests in the sessions at `start`, `start + step` and so on."""
        counts = np.diff(self._first_request_indexes, append=self.statistics.request_count)
        return int(counts[start::step].sum())

    def count_requests_over(self, context_tokens: int) -> int:
        """Return the number of requests whose known lengths exceed `context_tokens`."""
        return int(np.count_nonzero(self._context_tokens > context_tokens))

    def find_largest_request(self) -> TraceRequest:
        """Return the request with the highest `context_tokens`."""
        request_index = int(self._context_tokens.argmax())
        session = self[bisect_right(self._first_request_indexes, request_index) - 1]
        return session.requests[request_index - session.first_request_index]

    def format_location(self, request: TraceRequest) -> str:
        """Return text such as "line 17 of trace.jsonl"."""
        file = self.metadata.files[request.file_index]
        return f"{file.row_unit} {request.line_number} of {file.name}"
