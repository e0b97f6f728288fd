"""Each spelling of a date or a number gives the recorded times, or an error with its cause."""

import pytest

from benchtask.errors import InvalidInputError
from tests.support.trace_files import get_fields, load_rows

DAY_SECONDS = 86_400


def load_timestamps(directory, timestamps, **settings):
    rows = [f"{timestamp};{index};1" for index, timestamp in enumerate(timestamps, 1)]
    return load_rows(directory, "\n".join(["time;isl;osl", *rows]), timeUnit="s", **settings)


@pytest.mark.parametrize(
    "timestamp",
    [
        "2024/05/31 13:00:00",
        "31/05/2024 13:00",
        "5/31/2024 1:00:00\u202fPM",
        "5/31/24, 1:00 p.m.",
        "31.05.2024 13:00:00,000",
        "31-May-24 13:00",
        "Friday, May 31, 2024 at 1:00 PM",
        "May 31, 2024 @ 13:00:00.000",
        "Fri May 31 13:00:00 2024",
        "Fri, 31 May 2024 13:00:00 GMT",
        "31/May/2024:15:00:00 +0200",
    ],
)
def test_date_spellings_give_one_time(tmp_path, timestamp):
    zone = "Z" if timestamp.endswith(("GMT", "+0200")) else ""
    trace = load_timestamps(tmp_path, [f"2024-05-31T00:00:00{zone}", timestamp])
    assert get_fields(trace, "start_seconds") == [0, 13 * 3600]


@pytest.mark.parametrize(
    ("timestamps", "expected_seconds"),
    [
        (["1/2/2024 12:00 AM", "1/2/2024 12:00 PM"], [0, DAY_SECONDS / 2]),
        (["11/05/2024", "12/05/2024", "13/05/2024"], [0, DAY_SECONDS, 2 * DAY_SECONDS]),
        (["5/11/2024", "5/12/2024", "5/13/2024"], [0, DAY_SECONDS, 2 * DAY_SECONDS]),
        (["01.02.2024 0:00", "02.02.2024 0:00"], [0, DAY_SECONDS]),
        (["0", "1,234", "2,5"], [0, 1.234, 2.5]),
        (["0", "1,234", "2,000.5"], [0, 1234, 2000.5]),
        (["0", "1.234", "1.000.000"], [0, 1234, 1_000_000]),
        (["0", "1 234,5", "2'000"], [0, 1234.5, 2000]),
        (["1.250", "2.500"], [0, 1.25]),
    ],
)
def test_other_values_determine_how_a_time_is_read(tmp_path, timestamps, expected_seconds):
    assert get_fields(load_timestamps(tmp_path, timestamps), "start_seconds") == expected_seconds


def test_window_uses_the_date_order_of_a_row_outside_it(tmp_path):
    timestamps = ["5/11/2024", "5/10/2024", "5/12/2024", "5/13/2024"]
    trace = load_timestamps(tmp_path, timestamps, startSeconds=1, endSeconds=2.5 * DAY_SECONDS)
    assert get_fields(trace, "input_tokens") == [1, 3]


def test_duration_column_determines_its_decimal_separator(tmp_path):
    trace = load_rows(tmp_path, "isl;osl;duration_seconds\n7;1;1,234\n7;1;0,5")
    assert get_fields(trace, "duration_seconds") == [1.234, 0.5]


@pytest.mark.parametrize(
    ("timestamps", "expected_message"),
    [
        (["01/02/2024", "02/02/2024"], "01/02/2024 that may be day first or month first"),
        (["01/02/2024", "2024-02-01"], "day first or month first"),
        (["24/05/30 10:00", "24/05/31 10:00"], "day first or year first"),
        (["13/05/2024", "05/13/2024"], "line 3: .* month first after dates that are day first"),
        (["31/02/2024 10:00"], "line 2: expected a finite number or a date"),
        (["2024-05-31 25:00"], "line 2: expected a finite number or a date"),
        (["2024-05-31 10:00 CST"], "in time, found 2024-05-31 10:00 CST"),
        (["1,234"], "1,234 in time.* thousands or decimals"),
        (["0", "1.234"], "1.234 in time.* thousands or decimals"),
        (["0,5", "0.5", "1,234"], "thousands or decimals"),
        (["1,23,4"], "line 2: expected a finite number"),
    ],
)
def test_ambiguous_or_invalid_time_is_refused(tmp_path, timestamps, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        load_timestamps(tmp_path, timestamps)
