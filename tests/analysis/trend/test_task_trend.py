"""Tests the verdict of a trend, on modelled latencies."""

import numpy as np
import pytest

from benchmarks.trend import LATENCY_MS, SCENARIOS, analyze_latencies, simulate_tasks
from benchtask.reports.trend.summary import build_trend_verdict, group_changes


def analyze_factors(factors):
    return analyze_latencies(LATENCY_MS * np.array(factors, float)[:, None])


@pytest.mark.parametrize(
    ("factors", "expected_regressed", "expected_text"),
    [
        ([1] * 8, False, "No metric is worse"),
        ([1] * 5, None, "takes 6 runs"),
        ([1.3] * 8 + [1] * 8, False, "130 -> 100 ms (-23.1%, better)"),
        ([1] * 8 + [1.3] * 8 + [1] * 8, False, "100 -> 130 ms (+30.0%, worse)"),
        ([1.6] * 8 + [1] * 8 + [1.3] * 8, True, "Worse: Shift at run 16 "),
        ([1] * 8 + [1.6] * 8 + [1.3] * 8, True, "Worse: Shift at run 8 "),
        ([1] * 8 + [1.3], None, "is outside the noise"),
        ([1] * 12 + [1.3] * 12 + [1], True, "Worse: Shift at run 12 "),
    ],
)
def test_verdict_describes_the_current_level(factors, expected_regressed, expected_text):
    trend = analyze_factors(factors)
    verdict = build_trend_verdict(trend)
    lines = [line for group in group_changes(trend) for line in group.lines]
    assert trend.regressed is expected_regressed
    assert expected_text in " ".join([f"{verdict.headline}: {verdict.message}", *lines])


def test_likely_change_in_a_short_series_is_not_a_pass():
    latencies_ms = np.random.default_rng(0).normal(LATENCY_MS, 1, (10, 20))
    latencies_ms[:, 0] = [100, 110, 95, 105, 92, 140, 130, 150, 135, 145]
    trend = analyze_latencies(latencies_ms)
    assert trend.regressed is None
    assert "may be worse, but 10 runs are too few" in trend.blocker


@pytest.mark.parametrize(
    ("scenario_name", "max_worse_count"),
    # If the noise is assumed to be independent, 2 and 4 of the tasks are worse.
    [("No change, 10%, correlated", 0), ("No change, 10%, strongly correlated", 1)],
)
def test_correlated_noise_is_rarely_worse(scenario_name, max_worse_count):
    trends = simulate_tasks(SCENARIOS[scenario_name], run_count=30, task_count=4)
    assert sum(bool(trend.regressed) for trend in trends) <= max_worse_count


def test_shift_of_ten_deviations_is_found_at_its_run():
    trends = simulate_tasks(SCENARIOS["+20% halfway, 2%"], run_count=30, task_count=2)
    assert [[change.end_index for change in trend.regressions] for trend in trends] == [[15]] * 2
