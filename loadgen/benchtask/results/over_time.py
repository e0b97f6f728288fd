"""The parts of a step's result that describe it over time. Times count from the step's start."""

from enum import StrEnum

from benchtask.spec.model import Model


class OutageCause(StrEnum):
    """The causes other than a latency's limit, which is named by its `LatencyMetric`."""

    FAILURES = "failures"
    INCORRECT = "incorrect"
    STALL = "stall"


class Outage(Model):
    start_seconds: float
    duration_seconds: float
    recovered_at_seconds: float | None = None
    """The time from which the SLO held again. Absent if the step ended first."""
    causes: list[str]
    """stall, failures, incorrect, or the latency whose limit was exceeded."""


class SloOverTime(Model):
    window_seconds: float
    """The resolution of the times."""
    seconds_out_of_slo: float
    outage_count: int
    outages: list[Outage] | None = None
    """The longest outages, in order of time."""


class ReplicaChange(Model):
    seconds: float
    ready: int


class ReplicaUsage(Model):
    replica_seconds: float
    """The ready replicas, integrated from the step's start to its last response."""
    min: int
    max: int
    changes: list[ReplicaChange]
    """The count at the start, and its changes. A long list omits the shortest-lived counts."""
