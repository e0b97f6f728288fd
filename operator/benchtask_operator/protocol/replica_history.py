"""The ready replicas that the operator has observed during a step, in bounded size."""

from typing import Self

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.over_time import ReplicaChange, ReplicaUsage
from benchtask.spec.model import Model

MAX_CHANGES_PER_STEP = 200
MIN_CHANGES_PER_STEP = 2  # The first and the last change are never omitted.
MAX_CHANGES_PER_RUN = 600  # This bounds the size of a status.


class ReplicaHistory(Model):
    step_number: int
    changes: list[ReplicaChange]
    """Their times are Unix seconds on the API server's clock."""
    min_count: int
    max_count: int
    omitted_replica_seconds: float = 0.0
    """The difference that the omitted changes make to the integral of `changes`."""

    @classmethod
    def from_count(cls, step_number: int, count: int, now: float) -> Self:
        changes = [ReplicaChange(seconds=now, ready=count)]
        return cls(step_number=step_number, changes=changes, min_count=count, max_count=count)

    def add_count(self, count: int, now: float, change_quota: int) -> Self:
        """Record `count`. Above `change_quota` changes, omit the one that lasted the shortest."""
        if count == self.changes[-1].ready:
            return self
        changes = [*self.changes, ReplicaChange(seconds=now, ready=count)]
        omitted_replica_seconds = self.omitted_replica_seconds
        if len(changes) > min(max(change_quota, MIN_CHANGES_PER_STEP), MAX_CHANGES_PER_STEP):
            duration_seconds, index = min(
                (changes[index + 1].seconds - changes[index].seconds, index)
                for index in range(1, len(changes) - 1)
            )
            omitted_count = changes.pop(index).ready
            omitted_replica_seconds += (omitted_count - changes[index - 1].ready) * duration_seconds
        return self.replace(
            changes=changes,
            min_count=min(self.min_count, count),
            max_count=max(self.max_count, count),
            omitted_replica_seconds=omitted_replica_seconds,
        )

    def summarize_usage(self, metrics: StepMetrics) -> ReplicaUsage | None:
        """Return the usage during the step that has `metrics`, or None if it never started."""
        if metrics.earliest_start is None:
            return None
        step_seconds = metrics.end_ns / 1e9 + metrics.start_spread_seconds
        later_starts = [
            min(max(change.seconds - metrics.earliest_start, 0.0), step_seconds)
            for change in self.changes[1:]
        ]
        periods = list(
            zip(self.changes, [0.0, *later_starts], [*later_starts, step_seconds], strict=True)
        )
        replica_seconds = sum(change.ready * (end - start) for change, start, end in periods)
        return ReplicaUsage(
            replica_seconds=round(replica_seconds + self.omitted_replica_seconds, 1),
            min=self.min_count,
            max=self.max_count,
            changes=[
                change.replace(seconds=round(start, 1))
                for change, start, end in periods
                if start < end
            ],
        )
