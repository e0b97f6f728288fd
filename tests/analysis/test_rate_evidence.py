"""Rate steps that last only a few response times, on seeded models of batching servers."""

import numpy as np
import pytest

from benchtask.analysis.mix import evaluate_mix_step
from benchtask.coordinator.scheduling import get_next_step
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.load import get_total_load
from benchtask.planning.mix import combine_rate_classes, list_class_steps
from benchtask.spec.load import Stage
from tests.support.batching_model import BatchingServer
from tests.support.mixes import make_class, make_mix_plan, make_mix_spec
from tests.support.request_factories import (
    collect_step_metrics,
    evaluate_requests,
    make_request_context,
)

SEED_COUNT = 20


def count_passes(server_fields, utilization, duration_seconds):
    server = BatchingServer(**server_fields)
    stage = Stage(rate=utilization * server.capacity, duration_seconds=duration_seconds)
    results = server.evaluate_steps(stage, range(SEED_COUNT))
    return sum(not (result.overloaded or result.no_verdict) for result in results)


@pytest.mark.parametrize(
    ("server_fields", "duration_seconds"),
    [
        ({}, 20),
        ({"full_batch_slowdown": 3}, 20),
        ({"full_batch_slowdown": 3, "length_log_std_dev": 0.05}, 10),
        ({"prefill_fraction": 0.5}, 10),
        ({"is_streamed": False}, 20),
        ({"is_streamed": False, "length_log_std_dev": 0.05}, 15),
    ],
)
def test_short_step_10_percent_over_capacity_rarely_passes(server_fields, duration_seconds):
    assert count_passes(server_fields, 1.1, duration_seconds) <= 0.1 * SEED_COUNT


@pytest.mark.parametrize(
    ("server_fields", "utilization", "duration_seconds"),
    [
        ({}, 0.5, 20),
        ({"full_batch_slowdown": 3}, 0.5, 20),
        ({"is_streamed": False, "length_log_std_dev": 0.05}, 0.5, 20),
        ({"is_streamed": False}, 0.2, 120),
        ({"is_streamed": False}, 0.01, 60),
    ],
)
def test_light_load_keeps_its_verdict(server_fields, utilization, duration_seconds):
    assert count_passes(server_fields, utilization, duration_seconds) >= 0.85 * SEED_COUNT


@pytest.mark.parametrize(
    ("stage_fields", "has_verdict"),
    [
        ({"duration_seconds": 20}, False),
        ({"duration_seconds": 20, "ramp_seconds": 25}, True),
        ({"duration_seconds": 45}, True),
    ],
)
def test_rate_step_must_outlast_its_responses(stage_fields, has_verdict):
    stage = Stage(rate=5, **stage_fields)
    stop_ms = int(1000 * sum(stage_fields.values()))
    requests = [make_request_context(sent_ms, 300, 300, 100) for sent_ms in range(0, stop_ms, 200)]
    result = evaluate_requests(requests, stage=stage, stop_ms=stop_ms, slot_count=0)
    expected = (False, None) if has_verdict else (None, "StepTooShort")
    assert (result.overloaded, result.no_verdict_code) == expected
    assert has_verdict or result.no_verdict.endswith("Make the step longer, up to 900 s")


def count_mix_passes(server, utilization, seed_count):
    names = [f"class-{index}" for index in range(16)]
    stage = {"rate": utilization * server.capacity, "durationSeconds": 20}
    mix = [make_class(name, slo={"ttft": {"maxMs": 60_000}}) for name in names]
    plan = make_mix_plan(make_mix_spec(mix, stages=[stage]))
    pass_count = 0
    for seed in range(seed_count):
        rng = np.random.default_rng(seed)
        send_times = np.sort(rng.uniform(0, 20, round(20 * stage["rate"])))
        requests = rng.permutation(server.serve_requests(send_times, rng))
        metrics = StepMetrics.from_classes(
            {
                name: collect_step_metrics(requests[index :: len(names)], plan, 0, 20_000, 0)
                for index, name in enumerate(names)
            }
        )
        pass_count += bool(evaluate_mix_step(plan, get_next_step(plan, [], None), metrics).slo_met)
    return pass_count


@pytest.mark.parametrize(("utilization", "expected_count"), [(0.5, 8), (1.1, 0)])
def test_small_classes_of_a_mix_are_assessed_together(utilization, expected_count):
    server = BatchingServer(length_log_std_dev=0.05, full_batch_slowdown=3)
    assert count_mix_passes(server, utilization, seed_count=8) == expected_count


def test_total_rate_counts_fixed_classes_once_and_weighted_classes_for_each_instance():
    mix = [make_class("fixed", rate=3), make_class("weighted")]
    stages = [{"rate": 2, "endRate": 6, "durationSeconds": 10}]
    plan = make_mix_plan(make_mix_spec(mix, stages=stages, parallelInstances=2))
    total_plan, stage = combine_rate_classes(list_class_steps(plan, get_next_step(plan, [], None)))
    assert (stage.rate, stage.end_rate, get_total_load(total_plan, stage)) == (7, 15, 11)
