from datetime import datetime

import pytest

from benchtask.errors import InvalidInputError
from benchtask.local.plan import describe_task
from benchtask.spec.manifest import load_manifest
from benchtask.spec.schedule import Schedule
from tests.support.cli import write_task


@pytest.mark.parametrize(
    ("cron", "start", "expected_times"),
    [
        ("@daily", "01-08T00:00+01:00", ["01-09T00:00+01:00"]),
        ("0 2 * * mon-fri", "01-08T12:00+01:00", ["01-11T02:00+01:00", "01-12T02:00+01:00"]),
        # 02:30 does not exist on March 28, and exists twice on October 31.
        ("30 2 * * *", "03-27T12:00+01:00", ["03-28T03:00+02:00", "03-29T02:30+02:00"]),
        ("30 2 * * *", "10-30T12:00+02:00", ["10-31T02:30+02:00", "11-01T02:30+01:00"]),
        ("30 2 * * *", "10-31T02:10+01:00", ["11-01T02:30+01:00"]),
        ("0,30 2,3 * * *", "03-28T01:00+01:00", ["03-28T03:00+02:00", "03-28T03:30+02:00"]),
        ("30 * * * *", "10-31T02:00+02:00", ["10-31T02:30+02:00", "10-31T02:30+01:00"]),
    ],
)
def test_next_times_follow_the_time_zone(cron, start, expected_times):
    schedule = Schedule(cron=cron, time_zone="Europe/Berlin")
    time = datetime.fromisoformat(f"2027-{start}")
    for expected_time in expected_times:
        time = schedule.compute_next_time(time.timestamp())
        assert time.isoformat(timespec="minutes") == f"2027-{expected_time}"


@pytest.mark.parametrize("cron", ["0 2 30 2 *", "0 22-2 * * *"])
def test_plan_rejects_expression_that_selects_no_time(cron, tmp_path):
    path = write_task(tmp_path, "http://server", schedule={"cron": cron})
    with pytest.raises(InvalidInputError, match=r"spec\.schedule\.cron") as error:
        list(describe_task(load_manifest(path)))
    assert cron in str(error.value)


def test_plan_lists_next_times(tmp_path):
    schedule = {"cron": "15 3 * * 6", "timeZone": "Asia/Tokyo"}
    path = write_task(tmp_path, "http://server", schedule=schedule)
    _, line, *_ = describe_task(load_manifest(path))
    assert (line.count("Sat"), line.count("03:15"), line.count("Asia/Tokyo")) == (3, 3, 1)
