"""Tests of the replicas and the cost that a capacity gives for a demand."""

import pytest

from benchtask.analysis.evaluation import evaluate_step
from benchtask.coordinator.capacity import compute_capacity
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.plan import Step, TraceExtent
from benchtask.reports.markdown import render_markdown
from benchtask.results.status import DeploymentInfo, TargetInfo
from benchtask.spec.load import Stage
from benchtask.spec.sizing import Sizing
from tests.support.mixes import TTFT_SLO, make_class, make_mix_result, make_mix_spec, simulate_class
from tests.support.request_factories import collect_step_metrics, make_plan, make_request_context
from tests.support.results import make_result

RATE_STAGE = Stage(rate=10.0, arrivals="constant", requests=200)
CLUSTER_TARGET = TargetInfo(
    name="llama", deployment=DeploymentInfo(kind="InferenceService", replicas=4, accelerators=8)
)


def size_sweep(targets=("llama",), **fields):
    """Return the capacity of a sweep that holds concurrency 8, and misses its SLO at 64."""
    return make_result(sizing=Sizing(**fields), targets=targets).status.capacity[0]


def size_step(stage, sizing, contexts=None, change_metrics=lambda metrics: metrics, **row_fields):
    """Return the capacity of one step. By default, it has 10 requests/s of 150 ms each."""
    plan = make_plan(
        {"e2e": {"maxMs": 200, "percentile": 50}},
        sizing=sizing,
        trace_extent=TraceExtent(request_count=200, duration_seconds=40.0),
    )
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=stage)
    contexts = contexts or [make_request_context(100 * index) for index in range(200)]
    metrics = change_metrics(collect_step_metrics(contexts, plan, slot_count=0))
    result = evaluate_step(plan, step, metrics).replace(**row_fields)
    return compute_capacity(plan, [CompletedStep(step=step, metrics=metrics, result=result)])


@pytest.mark.parametrize(("demand", "expected_replicas"), [(1, 1), (8, 2), (9, 3), (500, 125)])
def test_replicas_scale_linearly_and_round_up(demand, expected_replicas):
    capacity = size_sweep(concurrency=demand, replicas=2, price_per_replica_hour=4.5)
    sizing = capacity.sizing
    assert (sizing.replicas, sizing.cost_per_hour) == (expected_replicas, 4.5 * expected_replicas)
    assert sizing.cost_per_million_output_tokens == pytest.approx(
        9 / (capacity.output_tokens_per_second * 3600) * 1e6, rel=1e-5
    )
    assert sizing.accelerators is None
    assert sizing.message == (
        f"This assumes linear scaling from 8 users on 2 measured replicas to {demand} users."
    )


def test_cluster_counts_replace_counts_of_spec():
    capacity = size_sweep([CLUSTER_TARGET], concurrency=20, replicas=1, accelerators_per_replica=1)
    assert (capacity.sizing.replicas, capacity.sizing.accelerators) == (10, 20)
    assert "replaces sizing.replicas (1)" in capacity.sizing.message


def test_ready_replicas_of_step_replace_other_counts():
    sizing = Sizing(rate=30.0, replicas=1, accelerators_per_replica=2)
    capacity = size_step(RATE_STAGE, sizing, replicas=3)
    assert (capacity.sizing.replicas, capacity.sizing.accelerators) == (9, 18)
    assert capacity.output_tokens_per_second_per_accelerator == pytest.approx(110 / 6, rel=0.01)
    assert "lower bound" in capacity.sizing.message


def test_unknown_replica_count_gives_no_figures():
    sizing = size_sweep(concurrency=500, price_per_replica_hour=4.5).sizing
    assert sizing.to_dict().keys() == {"message"}
    assert "set sizing.replicas" in sizing.message


def test_capacity_without_passing_load_has_no_sizing():
    result = make_result(
        sizing=Sizing(concurrency=5, replicas=1), stages=[Stage(concurrency=64, requests=200)]
    )
    assert result.status.capacity[0].sizing is None


def test_concurrency_capacity_gives_no_replicas_for_rate_demand():
    sizing = size_sweep(rate=100.0, replicas=1, price_per_replica_hour=1.0).sizing
    assert sizing.to_dict().keys() == {"message", "costPerMillionOutputTokens"}
    assert "measure a capacity by rate" in sizing.message


@pytest.mark.parametrize(("think_seconds", "expected_replicas"), [(0, 67), (1, 9)])
def test_rate_capacity_converts_to_users_with_think_time(think_seconds, expected_replicas):
    capacity = size_step(
        RATE_STAGE,
        Sizing(concurrency=100, replicas=1),
        change_metrics=lambda metrics: metrics + StepMetrics(think_ns=200 * think_seconds * 10**9),
    )
    assert capacity.sizing.replicas == expected_replicas


def test_speedup_capacity_is_sized_by_its_request_rate():
    capacity = size_step(Stage(speedup=2.0), Sizing(rate=95.0, replicas=1))
    assert (capacity.speedup, capacity.sizing.replicas) == (2, 10)


def test_token_cost_counts_only_tokens_of_requests_within_limits():
    """A quarter of the requests miss the limit, and they have half of the tokens."""
    contexts = [
        make_request_context(100 * index, chunk_count=11 if index % 4 else 33)
        for index in range(200)
    ]
    capacity = size_step(RATE_STAGE, Sizing(replicas=1, price_per_replica_hour=3.6), contexts)
    assert capacity.sizing.cost_per_million_output_tokens == pytest.approx(
        1000 / (capacity.output_tokens_per_second / 2), rel=1e-5
    )
    assert capacity.sizing.replicas is None


def test_step_without_output_is_priced_by_input_tokens():
    capacity = size_step(
        RATE_STAGE,
        Sizing(replicas=1, price_per_replica_hour=3.6),
        change_metrics=lambda metrics: metrics.replace(
            output_tokens=0, steady_milli_tokens_per_s=0
        ),
    )
    assert capacity.sizing.cost_per_million_output_tokens is None
    assert capacity.sizing.cost_per_million_input_tokens == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(("demand", "expected_replicas"), [(1, 4), (10, 10)])
def test_mix_is_sized_by_weighted_classes_and_keeps_measured_replicas(demand, expected_replicas):
    spec = make_mix_spec(
        [make_class("chat", slo=TTFT_SLO), make_class("batch", concurrency=16)],
        sizing={"concurrency": demand, "replicas": 4},
    )
    result = make_mix_result(
        spec, lambda step: {"chat": simulate_class(4), "batch": simulate_class(16)}
    )
    assert result.status.capacity[0].sizing.replicas == expected_replicas
    markdown = render_markdown([result])
    assert f"Replicas needed: {expected_replicas}. This assumes linear scaling" in markdown
    assert "weighted classes" in markdown
