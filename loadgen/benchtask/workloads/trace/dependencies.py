"""Derives which requests of a session wait for which responses."""

import heapq
import itertools

from benchtask.workloads.trace.rows import TraceRequest
from benchtask.workloads.trace.window import TIME_DECIMALS


def get_end_seconds(request: TraceRequest) -> float:
    """Return when the recorded response ended, or the start time if that is unknown."""
    return request.start_seconds + (request.duration_seconds or 0.0)


def compute_think_seconds(request: TraceRequest, requests: list[TraceRequest]) -> float | None:
    """Return the recorded pause after the last dependency, which indexes into `requests`."""
    dependencies = [requests[index] for index in request.dependencies]
    if not dependencies or any(earlier.duration_seconds is None for earlier in dependencies):
        return None
    pause_seconds = request.start_seconds - max(map(get_end_seconds, dependencies))
    return max(round(pause_seconds, TIME_DECIMALS), 0.0)


def link_in_sequence(requests: list[TraceRequest]) -> None:
    for previous_index, request in enumerate(itertools.islice(requests, 1, None)):
        request.dependencies = [previous_index]


def link_by_end_time(requests: list[TraceRequest]) -> None:
    """Make each request wait for those that had ended when it started. Others run beside it.

    `requests` must be in start order. A dependency that another one implies is omitted.
    """
    running: list[tuple[float, int]] = []
    dependencies: set[int] = set()
    for index, request in enumerate(requests):
        while running and round(running[0][0] - request.start_seconds, TIME_DECIMALS) <= 0:
            _, ended_index = heapq.heappop(running)
            dependencies.difference_update(requests[ended_index].dependencies)
            dependencies.add(ended_index)
        request.dependencies = sorted(dependencies)
        heapq.heappush(running, (get_end_seconds(request), index))


def sort_by_start(requests: list[TraceRequest]) -> list[TraceRequest]:
    """Sort requests and renumber `dependencies`, none of which may start after its dependent."""
    old_indexes = sorted(range(len(requests)), key=lambda index: requests[index].start_seconds)
    new_indexes = {old_index: new_index for new_index, old_index in enumerate(old_indexes)}
    for request in requests:
        request.dependencies = sorted(new_indexes[index] for index in request.dependencies)
    return [requests[index] for index in old_indexes]
