"""Reads the agent sessions of WEKA's kv-cache-tester and of AgentX, one in each row or file."""

from collections.abc import Iterator
from typing import override

from benchtask.sources.containers.base import RowError
from benchtask.workloads.dataset.rows import build_type_error
from benchtask.workloads.trace.cells import TraceCells
from benchtask.workloads.trace.dependencies import (
    compute_think_seconds,
    get_end_seconds,
    sort_by_start,
)
from benchtask.workloads.trace.formats.base import Deviation, TraceReader
from benchtask.workloads.trace.rows import TraceRequest, TraceSession

MAX_SUBAGENT_DEPTH = 16
# A parent's times are whole seconds, so its turn can seem to precede a sub-agent's end.
_ROUNDING_SECONDS = 1.0


class WekaReader(TraceReader):
    """Times are relative to a session's start, so all sessions of a trace start together."""

    default_time_unit = "s"
    default_block_tokens = 64

    @override
    @classmethod
    def matches_row(cls, cells: TraceCells) -> bool:
        return cells.has_column("requests") and cells.has_column("block_size")

    @override
    def parse_row(self, cells: TraceCells) -> Iterator[TraceSession]:
        self._declare_block_size(cells)
        if not cells.has_column("requests"):
            raise build_type_error(cells.line_number, "requests", "a list", None)
        requests: list[TraceRequest] = []
        self._add_agent(requests, self._parse_entries(cells), 0.0, fork_index=None, depth=0)
        if requests:
            yield TraceSession(
                requests=sort_by_start(requests),
                id=cells.get_text("id") or f"line-{cells.line_number}",
                has_local_block_ids=(cells.get_text("hash_id_scope") or "").lower() != "global",
            )

    def _declare_block_size(self, cells: TraceCells) -> None:
        detector = self.block_size_detector
        block_tokens = cells.get_token_count("block_size") or detector.declared_tokens
        if detector.declared_tokens not in (None, block_tokens):
            raise RowError(
                cells.line_number,
                f"found block_size {block_tokens}, expected {detector.declared_tokens} "
                "as in trace.blockTokens or in the earlier sessions",
            )
        detector.declared_tokens = block_tokens

    def _parse_entries(self, agent: TraceCells) -> list[tuple[float, TraceCells]]:
        """Return the agent's requests and sub-agents with their times, in time order."""
        line_number = agent.line_number
        entries = [TraceCells(line_number, item, "requests") for item in agent.get_list("requests")]
        timed_entries = [
            (self.time_parser.parse_timestamp(line_number, "t", entry.get_value("t")), entry)
            for entry in entries
        ]
        return sorted(timed_entries, key=lambda timed_entry: timed_entry[0])

    def _add_agent(
        self,
        requests: list[TraceRequest],
        entries: list[tuple[float, TraceCells]],
        offset_seconds: float,
        *,
        fork_index: int | None,
        depth: int,
    ) -> int | None:
        """Append the requests of an agent and its sub-agents. Return its last turn's index."""
        turn_indexes = [] if fork_index is None else [fork_index]
        unjoined_indexes: list[int] = []
        last_index = None
        for seconds, entry in entries:
            if (entry.get_text("type") or "").lower() == "subagent":
                end_index = self._add_subagent(
                    requests, entry, seconds, offset_seconds, turn_indexes, depth + 1
                )
                if end_index is not None and entry.get_text("status") != "async_launched":
                    unjoined_indexes.append(end_index)
            elif request := self._parse_request(entry, offset_seconds + seconds):
                joined_indexes = [
                    index for index in unjoined_indexes if _has_ended(requests[index], request)
                ]
                unjoined_indexes = sorted(set(unjoined_indexes) - set(joined_indexes))
                request.dependencies = turn_indexes[-1:] + joined_indexes
                # The recorded think time includes the run of a sub-agent, and is 0 at a fork.
                if request.think_seconds is None or joined_indexes or last_index is None:
                    request.think_seconds = compute_think_seconds(request, requests)
                last_index = len(requests)
                turn_indexes.append(last_index)
                requests.append(request)
        return last_index

    def _add_subagent(
        self,
        requests: list[TraceRequest],
        marker: TraceCells,
        marker_seconds: float,
        offset_seconds: float,
        parent_indexes: list[int],
        depth: int,
    ) -> int | None:
        if depth > MAX_SUBAGENT_DEPTH:
            raise RowError(
                marker.line_number, f"found over {MAX_SUBAGENT_DEPTH} levels of sub-agents"
            )
        if not (entries := self._parse_entries(marker)):
            return None
        first_seconds, _ = entries[0]
        if first_seconds < marker_seconds:
            # The times are relative to the sub-agent's start, and the marker's time is its end.
            duration_seconds = self.time_parser.parse_duration(marker, "duration_ms", "ms")
            offset_seconds += marker_seconds - (duration_seconds or 0.0)
        earlier_indexes = (
            index
            for index in reversed(parent_indexes)
            if requests[index].start_seconds <= offset_seconds + first_seconds
        )
        fork_index = next(earlier_indexes, None)
        return self._add_agent(
            requests, entries, offset_seconds, fork_index=fork_index, depth=depth
        )

    def _parse_request(self, entry: TraceCells, start_seconds: float) -> TraceRequest | None:
        self.window.add_timestamp(start_seconds)
        input_tokens = entry.get_token_count("in")
        if input_tokens is None:
            raise build_type_error(entry.line_number, "a request's `in`", "a token count", None)
        if not input_tokens:
            self.deviation_counts[Deviation.NO_INPUT] += 1
            return None
        block_ids = entry.get_block_ids("hash_ids")
        self.block_size_detector.add_prompt(entry.line_number, input_tokens, len(block_ids))
        return TraceRequest(
            line_number=entry.line_number,
            start_seconds=start_seconds,
            input_tokens=input_tokens,
            output_tokens=self.get_positive_output(entry.get_token_count("out")),
            block_ids=block_ids,
            think_seconds=self.time_parser.parse_duration(entry, "think_time"),
            duration_seconds=self.time_parser.parse_duration(entry, "api_time"),
        )


def _has_ended(earlier_request: TraceRequest, request: TraceRequest) -> bool:
    end_seconds = get_end_seconds(earlier_request) - _ROUNDING_SECONDS
    return max(earlier_request.start_seconds, end_seconds) <= request.start_seconds
