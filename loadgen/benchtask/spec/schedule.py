"""A cron schedule, and the times that it selects."""

import functools
import re
from datetime import datetime
from importlib.resources import files
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field
lazy from cronsim import CronSim, CronSimError

from benchtask.errors import InvalidInputError
from benchtask.spec.model import Model
from benchtask.spec.rules import ValidationRule

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# The name of each field, a description of its values, and their pattern.
_CRON_FIELDS = (
    ("minute", "0 to 59", "[0-5]?[0-9]"),
    ("hour", "0 to 23", "[01]?[0-9]|2[0-3]"),
    ("day of month", "1 to 31", "0?[1-9]|[12][0-9]|3[01]"),
    (
        "month",
        "1 to 12 or JAN to DEC",
        "0?[1-9]|1[0-2]|(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    ),
    ("day of week", "0 to 7 or SUN to SAT", "[0-7]|(?i:sun|mon|tue|wed|thu|fri|sat)"),
)


def _require_cron_match(message: str, pattern: str) -> ValidationRule:
    return ValidationRule(
        message,
        f"self.cron.matches(r'{pattern}')",
        lambda schedule: re.search(pattern, schedule.cron) is not None,
    )


def _build_field_rule(index: int, name: str, description: str, value: str) -> ValidationRule:
    term = rf"(\*|({value})(-({value}))?)(/[1-9][0-9]?)?"
    return _require_cron_match(
        f"the {name} in cron must be *, {description}, or a list, range or step of those",
        rf"^@|^([^ ]+ +){{{index}}}{term}(,{term})*( |\z)",
    )


@functools.cache
def _list_time_zones() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text().split())


@functools.cache
def _load_time_zone(name: str) -> ZoneInfo:
    """Read the tzdata package, so that `plan` and the operator use the same rules on any system."""
    with files("tzdata").joinpath("zoneinfo", name).open("rb") as file:
        return ZoneInfo.from_file(file, key=name)


class Schedule(Model):
    """Reruns the task in a cluster. Changing these fields does not start a run."""

    rules = (
        _require_cron_match(
            'cron must have five fields, as in "0 2 * * *", or be a macro such as @daily',
            rf"^({'|'.join(_MACROS)}|[^@ ]+( +[^ ]+){{4}})\z",
        ),
        *(_build_field_rule(index, *field) for index, field in enumerate(_CRON_FIELDS)),
        ValidationRule(
            "timeZone must be an IANA time zone, such as Europe/Berlin",
            # getHours fails for an unknown zone, but accepts Local and offsets.
            "self.timeZone.matches('^[A-Z]') && self.timeZone != 'Local'"
            " && timestamp('2000-01-01T00:00:00Z').getHours(self.timeZone) >= 0",
            lambda schedule: schedule.time_zone in _list_time_zones(),
        ),
    )

    cron: Annotated[str, Field(max_length=200)]
    """Minute, hour, day of month, month and day of week, or a macro such as @daily."""
    time_zone: Annotated[str, Field(max_length=64)] = "UTC"
    """The IANA time zone of cron, such as Europe/Berlin."""
    suspend: bool = False
    """Set true to skip the scheduled times. A run in progress continues."""

    def compute_next_time(self, after: float) -> datetime:
        """Return the first scheduled time after the Unix time `after`, in `time_zone`.

        Raises InvalidInputError for the errors in `cron` that the rules cannot detect.
        """
        start_time = datetime.fromtimestamp(after, _load_time_zone(self.time_zone))
        try:
            times = CronSim(_MACROS.get(self.cron, self.cron), start_time)
            # In an hour that daylight saving repeats, the first result can be in the past.
            return next(time for time in times if time.timestamp() > after)
        except (CronSimError, StopIteration) as error:
            raise InvalidInputError(
                f'spec.schedule.cron "{self.cron}" is invalid ({str(error) or "no date matches"}). '
                "Each range must be ascending, and the day must exist in one of the months"
            ) from None
