import pytest

from benchtask.metrics.step_metrics import StepMetrics
from benchtask_operator.protocol.replica_history import ReplicaHistory

METRICS = StepMetrics(earliest_start=1000.0, latest_start=1000.0, send_duration_ns=100 * 10**9)
OBSERVATIONS = [(1010.0, 1), (1020.0, 3), (1050.0, 0), (1052.0, 2), (1101.0, 2)]


def summarize_observations(observations, change_quota):
    history = ReplicaHistory.from_count(1, 1, 999.0)
    for now, count in observations:
        history = history.add_count(count, now, change_quota)
    return history.summarize_usage(METRICS)


@pytest.mark.parametrize(
    ("change_quota", "expected_changes"),
    [(10, [(0, 1), (20, 3), (50, 0), (52, 2)]), (3, [(0, 1), (20, 3), (52, 2)])],
)
def test_replica_seconds_stay_exact_when_changes_are_omitted(change_quota, expected_changes):
    usage = summarize_observations(OBSERVATIONS, change_quota)
    assert (usage.replica_seconds, usage.min, usage.max) == (20 + 3 * 30 + 2 * 48, 0, 3)
    assert [(change.seconds, change.ready) for change in usage.changes] == expected_changes


def test_change_after_step_end_adds_no_replica_seconds():
    assert summarize_observations([(1130.0, 5)], 10).replica_seconds == 100
