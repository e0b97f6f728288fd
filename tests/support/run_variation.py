"""Models a server whose speed varies from run to run, and counts the verdicts of comparisons.

`python -m tests.support.run_variation` prints the table in docs/compare.md.
"""

from collections import Counter

import numpy as np

from benchtask.analysis.comparison.runs import compare_runs
from tests.support.latency_distributions import (
    STAGES_BY_DISTRIBUTION,
    sample_low_variance,
    sample_with_queueing,
    sample_with_stalls,
)
from tests.support.results import make_result, make_step_metrics

SPEED_VARIATION = 0.1
SLOWDOWN = 1.3


def simulate_repetitions(rng, distribution, slowdown, repetition_count):
    """Return a result in which each repetition has a random speed."""
    speeds = rng.uniform(1 - SPEED_VARIATION, 1 + SPEED_VARIATION, repetition_count)
    return make_result(
        lambda step: make_step_metrics(distribution(rng, slowdown / speeds[step.repetition - 1])),
        stages=[STAGES_BY_DISTRIBUTION[distribution]],
        repetitions=repetition_count,
    )


def count_verdicts(distribution, pair_count, baseline_run_count, candidate_run_count):
    """Return the counts of `regressed`, for unchanged servers and for slower ones."""
    rng = np.random.default_rng(0)
    unchanged_counts = Counter()
    slower_counts = Counter()
    for _ in range(pair_count):
        baseline = simulate_repetitions(rng, distribution, 1, baseline_run_count)
        for slowdown, counts in ((1, unchanged_counts), (SLOWDOWN, slower_counts)):
            candidate = simulate_repetitions(rng, distribution, slowdown, candidate_run_count)
            counts[compare_runs(baseline, candidate).regressed] += 1
    return unchanged_counts, slower_counts


def print_error_rates():
    cases = [
        (sample_low_variance, 5, 5),
        (sample_with_stalls, 5, 5),
        (sample_with_queueing, 5, 5),
        (sample_low_variance, 2, 2),
        (sample_low_variance, 5, 1),
        (sample_low_variance, 1, 1),
    ]
    for distribution, *run_counts in cases:
        all_counts = count_verdicts(distribution, 100, *run_counts)
        cells = [counts[regressed] for counts in all_counts for regressed in (True, None)]
        print(distribution.__name__, *run_counts, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    print_error_rates()
