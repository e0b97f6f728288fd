"""The policy for spec.schedule. All functions are pure.

The only state is status.schedule.nextTime. One status write both creates a run and advances that
time, so a restart or a failover can neither skip nor repeat a run.
"""

from benchtask.errors import InvalidInputError
from benchtask.results.status import ScheduleStatus, Status, format_timestamp
from benchtask.spec.task import Spec
from benchtask_operator.kube.objects import parse_timestamp

# A timer uses the monotonic clock, which can diverge from the API server's time.
MAX_TIMER_SECONDS = 300.0
OVERDUE_RETRY_SECONDS = 30.0
# A client that polls the status, such as the plugin, must see a run end before the next starts.
MIN_IDLE_SECONDS = 5


def _is_enabled(spec: Spec) -> bool:
    return spec.schedule is not None and not spec.schedule.suspend and not spec.cancel


def _get_stored_next_time(spec: Spec, status: Status) -> str | None:
    """Return status.schedule.nextTime, unless the schedule has since been edited or disabled."""
    schedule = spec.schedule
    stored = status.schedule
    if not (schedule and stored and _is_enabled(spec)):
        return None
    is_unchanged = (stored.cron, stored.time_zone) == (schedule.cron, schedule.time_zone)
    return stored.next_time if is_unchanged else None


def _is_time_due(spec: Spec, status: Status, now: float) -> bool:
    next_time = _get_stored_next_time(spec, status)
    return next_time is not None and parse_timestamp(next_time) <= now


def _get_earliest_start_time(status: Status) -> float:
    completion_time = status.completion_time
    return parse_timestamp(completion_time) + MIN_IDLE_SECONDS if completion_time else 0


def is_run_due(spec: Spec | None, status: Status, now: float) -> bool:
    """Return whether the schedule starts a run. A due time waits for the current run to end."""
    is_idle = status.has_ended and now >= _get_earliest_start_time(status)
    return spec is not None and is_idle and _is_time_due(spec, status, now)


def build_schedule_status(
    spec: Spec | None, previous_status: Status, now: float, *, is_new_run: bool
) -> ScheduleStatus | None:
    """Return status.schedule. Any new run covers all scheduled times that have passed."""
    if spec is None or spec.schedule is None:
        return None
    last_time = previous_status.schedule.last_time if previous_status.schedule else None
    next_time = _get_stored_next_time(spec, previous_status)
    if is_new_run and _is_time_due(spec, previous_status, now):
        last_time, next_time = next_time, None
    error_message = None
    if next_time is None:
        try:
            next_time = format_timestamp(spec.schedule.compute_next_time(now).timestamp())
        except InvalidInputError as error:
            error_message = str(error)
    return ScheduleStatus(
        cron=spec.schedule.cron,
        time_zone=spec.schedule.time_zone,
        last_time=last_time,
        next_time=next_time if _is_enabled(spec) else None,
        error=error_message,
    )


def get_timer_seconds(status: Status, now: float) -> float | None:
    """Return the delay until an idle task must be reconciled, or None if no run is scheduled."""
    if not status.schedule or not status.schedule.next_time:
        return None
    next_time = parse_timestamp(status.schedule.next_time)
    remaining_seconds = max(next_time, _get_earliest_start_time(status)) - now
    if remaining_seconds <= 0:  # An error prevented the run's creation.
        return OVERDUE_RETRY_SECONDS
    return min(remaining_seconds, MAX_TIMER_SECONDS)
