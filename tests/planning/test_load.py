"""The load that a stage offers."""

import itertools

import numpy as np
import pytest

from benchtask.executors.pacers import generate_arrival_times
from benchtask.planning.load import get_instance_load
from benchtask.spec.load import Stage
from tests.support.request_factories import make_plan


@pytest.mark.parametrize("instance_count", [1, 2, 5])
def test_default_arrivals_offer_exactly_the_rate_at_random_times(instance_count):
    plan = make_plan(instance_count=instance_count)
    stage = Stage(rate=80.5, duration_seconds=3)
    arrival_times = []
    for instance_index in range(instance_count):
        load = get_instance_load(plan, stage, instance_index)
        rng = np.random.default_rng(instance_index)
        times = generate_arrival_times(stage, load, instance_index / instance_count, rng)
        arrival_times += itertools.islice(times, load.request_count)
    gaps = np.diff(sorted(arrival_times))
    assert len(arrival_times) == np.ceil(241.5 * instance_count)
    assert max(arrival_times) < 3
    assert np.std(gaps) / np.mean(gaps) == pytest.approx(1, abs=0.2)
