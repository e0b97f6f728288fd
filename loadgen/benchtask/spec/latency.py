"""The latency metrics that are measured for each request."""

from enum import StrEnum

MEDIAN_PERCENTILE = 50
USER_SPEED_KEY = "tokensPerSecondPerUser"
"""The JSON key of the user speed: a request's output tokens per second, the inverse of its TPOT."""


class LatencyMetric(StrEnum):
    """The values are JSON keys in the SLO and in the step metrics, in display order."""

    TTFT = "ttft"
    TIME_TO_ANSWER = "timeToAnswer"
    TPOT = "tpot"
    ITL = "itl"
    E2E = "e2e"

    @property
    def attribute_name(self) -> str:
        return self.name.lower()


def convert_user_speed(value: float) -> float:
    """Convert a TPOT in milliseconds to tokens per second, or the reverse."""
    return 1000 / value


def format_metric(metric: str) -> str:
    """Return the display name of `metric`, which is a value of `LatencyMetric`."""
    return "Time to answer" if metric == LatencyMetric.TIME_TO_ANSWER else metric.upper()
