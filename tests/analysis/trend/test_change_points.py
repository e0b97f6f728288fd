import numpy as np
import pytest

from benchmarks.trend import Scenario, build_halfway_shift, generate_noise
from benchtask.analysis.trend.change_points import ChangeKind, estimate_autocorrelation, fit_series

SHIFT, DRIFT, UNCONFIRMED = ChangeKind


def find_changes(log_values):
    return fit_series(log_values, alpha=0.001, min_change=np.log(1.05), autocorrelation=0).changes


@pytest.mark.parametrize(
    ("values", "expected_changes"),
    [
        pytest.param([100] * 20, [], id="constant"),
        pytest.param([100] * 10 + [104] * 10, [], id="within the tolerance"),
        pytest.param([100] * 3 + [150] * 3, [(SHIFT, 3)], id="fewest runs"),
        pytest.param([100] * 9 + [900] * 2 + [100] * 9, [], id="outliers"),
        pytest.param([900] + [100] * 9, [], id="cold first run"),
        pytest.param([100] * 50 + [130] * 4 + [100] * 50, [(SHIFT, 50), (SHIFT, 54)], id="revert"),
        pytest.param([100] * 9 + [130], [(UNCONFIRMED, 9)], id="last run"),
        pytest.param([100] * 19 + [130] * 2, [(UNCONFIRMED, 19)], id="last two runs"),
        pytest.param([100] * 19 + [130] * 3, [(SHIFT, 19)], id="last three runs"),
        pytest.param(range(100, 130), [(DRIFT, 29)], id="one percent a run"),
        pytest.param(np.repeat([100, 103, 106, 109], 15), [(DRIFT, 45)], id="small steps"),
    ],
)
def test_changes_are_located(values, expected_changes):
    log_values = np.log(values) + np.random.default_rng(0).normal(0, 0.002, len(values))
    assert [(item.kind, item.end_index) for item in find_changes(log_values)] == expected_changes


def test_drift_that_undoes_an_earlier_drift_is_found():
    changes = find_changes(np.log([*range(130, 100, -1), *range(100, 131)]))
    assert [change.kind for change in changes] == [DRIFT, DRIFT]


@pytest.mark.parametrize("autocorrelation", [0, 0.5])
def test_autocorrelation_estimate_ignores_shifts_and_constant_metrics(autocorrelation):
    scenario = Scenario(deviation=0.02, autocorrelation=autocorrelation)
    noise = scenario.deviation * generate_noise(np.random.default_rng(0), scenario, 30)
    all_series = [*(noise.T + build_halfway_shift(30)), *np.zeros((20, 30))]
    estimate = estimate_autocorrelation(all_series, initial_estimate=0)
    assert estimate == pytest.approx(autocorrelation, abs=0.12)
