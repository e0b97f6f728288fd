"""Tests the coordinator against a queueing model with a known capacity and simulated time."""

import heapq
import itertools

import pytest

from benchtask.analysis.evaluation import evaluate_step
from benchtask.coordinator.capacity import compute_capacity
from benchtask.coordinator.messages import Action, WorkerReport, WorkerState
from benchtask.coordinator.search import is_slo_unreachable
from benchtask.coordinator.state_machine import advance_run, start_run
from benchtask.coordinator.status import build_status
from benchtask.executors.pacers import generate_arrival_times
from benchtask.metrics.histogram import Histogram
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.load import get_instance_load
from benchtask.planning.plan import Step
from benchtask.results.status import DeploymentInfo, TargetInfo
from benchtask.spec.load import Search, Stage
from benchtask.workloads.distributions import create_rng
from tests.support.request_factories import collect_step_metrics, make_plan, make_request_context
from tests.support.results import get_exit_code

TTFT_SLO = {"ttft": {"maxMs": 60}}


def simulate_step(plan, step, slot_count, response_ms, seed):
    """Return a step's metrics from a server that has `slot_count` slots and a FIFO queue."""
    stage = step.stage
    load = get_instance_load(plan, stage, 0)
    ramp_ms = (stage.ramp_seconds or 0) * 1000
    end_ms = ramp_ms + stage.duration_seconds * 1000
    send_times_ms = [ramp_ms * index / load.concurrency for index in range(load.concurrency)]
    if load.rate:
        offsets = generate_arrival_times(stage, load, 0, create_rng(seed, step.stage_index))
        arrival_times_ms = (ramp_ms + 1000 * offset for offset in offsets)
        send_times_ms = list(itertools.takewhile(lambda time: time < end_ms, arrival_times_ms))
    slot_free_times_ms = [0.0] * slot_count
    requests = []
    while send_times_ms and send_times_ms[0] < end_ms:
        sent_ms = heapq.heappop(send_times_ms)
        start_ms = max(sent_ms, slot_free_times_ms[0])
        heapq.heapreplace(slot_free_times_ms, start_ms + response_ms)
        ttft_ms = start_ms - sent_ms + 50
        gap_ms = (response_ms - 50) / 4
        requests.append(
            make_request_context(sent_ms, ttft_ms, gap_ms, 5, is_measured=sent_ms >= ramp_ms)
        )
        if load.concurrency:
            heapq.heappush(send_times_ms, start_ms + response_ms)
    return collect_step_metrics(requests, plan, ramp_ms, end_ms)


def run_coordinator(
    plan,
    slot_count,
    response_ms=1000,
    seed=0,
    get_extra_metrics=lambda stage: StepMetrics(),
    get_outage_cause=lambda step: None,
):
    state = start_run("run", seed, 1.0, 60)
    completed_steps = []
    report = WorkerReport(run="run", state=WorkerState.READY, plan=plan)
    while not state.end_time:
        previous_state = state
        state, completed_step = advance_run(state, completed_steps, [report], 2.0)
        if completed_step:
            completed_steps.append(completed_step)
            # A repeated call, as after a crash, must give the same result.
            assert advance_run(previous_state, completed_steps, [report], 2.0) == (
                state,
                completed_step,
            )
        step = state.command.step
        if state.command.action == Action.SETUP_STEP:
            report = WorkerReport(run="run", state=WorkerState.STEP_READY, step_number=step.number)
        elif state.command.action == Action.RUN:
            metrics = simulate_step(plan, step, slot_count, response_ms, seed)
            metrics += get_extra_metrics(step.stage)
            if cause := get_outage_cause(step):
                metrics = collect_step_metrics(
                    [make_request_context(index, cause=cause) for index in range(20)], plan
                )
            report = WorkerReport(
                run="run", state=WorkerState.DONE, step_number=step.number, metrics=metrics
            )
    return build_status(state, completed_steps, [report])


def run_search(
    slo,
    slot_count,
    response_ms=1000,
    load_type="concurrency",
    min_load=1,
    max_load=256,
    search_fields=None,
    **options,
):
    fields = {load_type: {"min": min_load, "max": max_load}, "durationSeconds": 10}
    search = Search.model_validate(fields | (search_fields or {}))
    status = run_coordinator(make_plan(slo, search=search), slot_count, response_ms, **options)
    assert len({result.stage.load for result in status.results}) <= 12
    return status, status.capacity[0]


@pytest.mark.parametrize("slot_count", [1, 2, 7, 63, 64])
def test_concurrency_search_finds_slot_count(slot_count):
    status, capacity = run_search(TTFT_SLO, slot_count)
    assert capacity.concurrency == pytest.approx(slot_count, rel=0.05)
    assert (capacity.limited_by, status.slo_met, get_exit_code(status)) == ("SLO", True, 0)


@pytest.mark.parametrize("slot_count", [3, 40])
@pytest.mark.parametrize("load_type", ["concurrency", "rate"])
def test_search_extends_steps_for_long_responses(slot_count, load_type):
    search_fields = {"arrivals": "constant"} if load_type == "rate" else {}
    _, capacity = run_search(
        TTFT_SLO,
        slot_count,
        20_000,
        load_type,
        min_load=1 if load_type == "concurrency" else 0.1,
        search_fields=search_fields,
    )
    assert (capacity.concurrency or capacity.rate * 20) == pytest.approx(slot_count, rel=0.05)


@pytest.mark.parametrize(("slot_count", "slo"), [(5, None), (37, {"ttft": {"maxMs": 600_000}})])
def test_rate_search_is_limited_by_backlog_under_any_slo(slot_count, slo):
    _, capacity = run_search(
        slo, slot_count, load_type="rate", search_fields={"durationSeconds": 30}
    )
    assert capacity.rate == pytest.approx(slot_count, rel=0.05 if slot_count > 5 else 0.15)
    # 150 arrivals are too few to tell on which side of the capacity a load next to it is.
    assert capacity.limited_by == ("Backlog" if slot_count > 5 else "UncertainBacklog")


@pytest.mark.parametrize("slot_count", [1, 6, 40])
def test_search_without_slo_finds_throughput_knee(slot_count):
    status, capacity = run_search(None, slot_count)
    assert capacity.concurrency == pytest.approx(slot_count, rel=0.05)
    assert (capacity.limited_by, status.slo_met, get_exit_code(status)) == ("Throughput", None, 0)


def test_search_has_no_capacity_if_minimum_load_fails():
    status, capacity = run_search(TTFT_SLO, 4, min_load=8)
    assert (capacity.concurrency, status.phase, get_exit_code(status)) == (None, "Completed", 3)
    assert capacity.message.startswith("Even the lowest load, concurrency 8, failed")


@pytest.mark.parametrize("slo", [TTFT_SLO, None])
def test_search_is_limited_by_range_if_maximum_load_passes(slo):
    _, capacity = run_search(slo, 1000, max_load=50)
    assert (capacity.concurrency, capacity.limited_by) == (50, "Range")


@pytest.mark.parametrize(
    ("max_load", "required_load", "expected_exit_code"), [(32, 20, 0), (32, 22, 3), (4, 8, 1)]
)
def test_required_capacity_sets_exit_code(max_load, required_load, expected_exit_code):
    search_fields = {"required": required_load}
    status, _ = run_search(TTFT_SLO, 20, max_load=max_load, search_fields=search_fields)
    assert get_exit_code(status) == expected_exit_code


def test_saturated_client_gives_lower_bound():
    def add_lost_slot_time(stage):
        return StepMetrics(lost_slot_ns=10**15 if stage.concurrency > 10 else 0)

    status, capacity = run_search(
        TTFT_SLO, 100, search_fields={"required": 50}, get_extra_metrics=add_lost_slot_time
    )
    assert (capacity.concurrency, capacity.limited_by, get_exit_code(status)) == (10, "Client", 1)


def test_fixed_stages_report_highest_passing_load():
    stages = [Stage(concurrency=load, duration_seconds=5) for load in (16, 2, 8, 4)]
    status = run_coordinator(make_plan(TTFT_SLO, stages=stages), slot_count=10)
    assert (status.capacity[0].concurrency, status.slo_met) == (8, False)


@pytest.mark.parametrize(("slow_count", "expected"), [(10, False), (11, True)])
def test_slo_is_unreachable_once_violations_exceed_allowance(slow_count, expected):
    plan = make_plan(TTFT_SLO, search=Search.model_validate({"rate": {"max": 100}}))
    metrics = collect_step_metrics(
        [
            make_request_context(index, ttft_ms=100 if index < slow_count else 50)
            for index in range(50)
        ],
        plan,
    )
    assert (
        is_slo_unreachable(plan, Stage(rate=100, duration_seconds=10, arrivals="constant"), metrics)
        is expected
    )


@pytest.mark.parametrize("instance_count", [1, 3, 7])
def test_instance_loads_sum_to_search_load(instance_count):
    plan = make_plan(
        search=Search.model_validate({"rate": {"max": 9}}), instance_count=instance_count
    )
    closed_loop_stage = Stage(concurrency=5)
    open_loop_stage = Stage(rate=2.5, duration_seconds=4, arrivals="constant")
    assert (
        sum(
            get_instance_load(plan, closed_loop_stage, index).concurrency
            for index in range(instance_count)
        )
        == 5
    )
    assert (
        sum(
            get_instance_load(plan, open_loop_stage, index).request_count
            for index in range(instance_count)
        )
        == 10
    )


@pytest.mark.parametrize("cause", ["ConnectFailed", "HTTP503", "Stalled", "Timeout"])
def test_unavailable_server_gives_no_capacity(cause):
    plan = make_plan(TTFT_SLO, search=Search.model_validate({"concurrency": {"max": 256}}))
    status = run_coordinator(
        plan, 100, get_outage_cause=lambda step: step.stage_index >= 2 and cause
    )
    assert (status.phase, status.capacity, get_exit_code(status)) == ("Failed", [], 1)
    assert cause in status.message


def test_search_continues_after_timeouts_at_highest_load():
    _, capacity = run_search(
        TTFT_SLO, 20, get_outage_cause=lambda step: step.stage.load > 60 and "Timeout"
    )
    assert capacity.concurrency == 20


def test_slo_is_unreachable_from_counts_without_buckets():
    plan = make_plan(TTFT_SLO, search=Search.model_validate({"rate": {"max": 100}}))
    metrics = StepMetrics(
        sent_count=500,
        succeeded_count=500,
        ttft=Histogram(count=500),
        over_limit_counts={"ttft": 400},
    )
    assert is_slo_unreachable(
        plan, Stage(rate=100, duration_seconds=10, arrivals="constant"), metrics
    )


def test_capacity_excludes_unreached_concurrency():
    plan = make_plan(TTFT_SLO)
    steps = []
    for index, concurrency in enumerate((4, 100)):
        step = Step(
            number=index + 1,
            target_index=0,
            point_index=0,
            stage_index=index,
            stage=Stage(concurrency=concurrency),
        )
        metrics = collect_step_metrics([make_request_context(index) for index in range(10)], plan)
        steps.append(
            CompletedStep(step=step, metrics=metrics, result=evaluate_step(plan, step, metrics))
        )
    assert compute_capacity(plan, steps).concurrency == 4
    assert compute_capacity(plan, steps[1:]).concurrency is None
    assert "concurrency 100 was not reached" in steps[1].result.no_verdict


@pytest.mark.parametrize(("replica_count", "has_value"), [(None, True), (2, True), (3, False)])
def test_capacity_omits_accelerator_throughput_after_scaling(replica_count, has_value):
    deployment = DeploymentInfo(kind="InferenceService", replicas=2, accelerators=4)
    plan = make_plan(TTFT_SLO).replace(targets=[TargetInfo(name="t", deployment=deployment)])
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=Stage(concurrency=1))
    requests = [make_request_context(150 * index) for index in range(10)]
    metrics = collect_step_metrics(requests, plan)
    result = evaluate_step(plan, step, metrics).replace(replicas=replica_count)
    capacity = compute_capacity(plan, [CompletedStep(step=step, metrics=metrics, result=result)])
    expected = (
        pytest.approx(capacity.output_tokens_per_second / 4, abs=0.001) if has_value else None
    )
    assert capacity.output_tokens_per_second_per_accelerator == expected


def test_constant_arrival_counts_fit_stage_duration():
    plan = make_plan(instance_count=2)
    stage = Stage(rate=1, duration_seconds=2.2, arrivals="constant")
    request_counts = [get_instance_load(plan, stage, index).request_count for index in range(2)]
    assert request_counts == [3, 2]  # The send times are 0, 1 and 2 s, and 0.5 and 1.5 s.


@pytest.mark.parametrize(("outage_index", "slot_count"), [(0, 20), (2, 20), (3, 20), (3, 1000)])
def test_single_outage_does_not_change_capacity(outage_index, slot_count):
    step_indexes = itertools.count()

    def add_failure_burst(stage):
        if next(step_indexes) != outage_index:
            return StepMetrics()
        failures = [make_request_context(3000, cause="HTTP503") for _ in range(40)]
        return collect_step_metrics(failures, make_plan())

    _, capacity = run_search(TTFT_SLO, slot_count, max_load=64, get_extra_metrics=add_failure_burst)
    assert capacity.concurrency == min(slot_count, 64)


def test_single_latency_spike_does_not_change_capacity():
    step_indexes = itertools.count()

    def add_slow_requests(stage):
        slow_count = 40 if next(step_indexes) == 2 else 0
        return collect_step_metrics(
            [make_request_context(3000, ttft_ms=900) for _ in range(slow_count)],
            make_plan(TTFT_SLO),
        )

    _, capacity = run_search(TTFT_SLO, 1000, max_load=64, get_extra_metrics=add_slow_requests)
    assert capacity.concurrency == 64
    assert "step 3 was an outage" in capacity.message


def test_step_without_success_is_repeated_once():
    _, capacity = run_search(
        TTFT_SLO, 20, get_outage_cause=lambda step: step.stage_index == 2 and "ConnectFailed"
    )
    assert capacity.concurrency == 20


def test_capacity_excludes_refused_concurrency():
    def add_backoff(stage):
        return StepMetrics(backoff_ns=max(stage.concurrency - 8, 0) * 10**10)

    _, capacity = run_search(TTFT_SLO, 1000, get_extra_metrics=add_backoff)
    assert (capacity.concurrency, capacity.limited_by) == (8, "Failures")


@pytest.mark.parametrize(
    ("loads_and_results", "expected"),
    [
        ([(8, True), (8, False)], None),
        ([(2, False), (4, False), (8, True)], None),
        ([(2, True), (4, False), (8, True)], 2),
    ],
)
def test_capacity_is_below_every_missed_load(loads_and_results, expected):
    plan = make_plan(TTFT_SLO)
    steps = []
    for index, (concurrency, meets_slo) in enumerate(loads_and_results):
        stage = Stage(concurrency=concurrency)
        step = Step(number=index + 1, target_index=0, point_index=0, stage_index=index, stage=stage)
        metrics = collect_step_metrics(
            [make_request_context(index, 50 if meets_slo else 100) for index in range(10)], plan
        )
        steps.append(
            CompletedStep(step=step, metrics=metrics, result=evaluate_step(plan, step, metrics))
        )
    capacity = compute_capacity(plan, steps)
    assert (capacity.concurrency, capacity.limited_by) == (expected, "SLO")


def test_short_responses_are_not_attributed_to_client():
    plan = make_plan(TTFT_SLO)
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=Stage(concurrency=1))
    metrics = collect_step_metrics([make_request_context(0)], plan)
    metrics = metrics.replace(forced_output_tokens=256, missing_output_tokens=245)
    completed_step = CompletedStep(
        step=step, metrics=metrics, result=evaluate_step(plan, step, metrics)
    )
    capacity = compute_capacity(plan, [completed_step])
    assert (capacity.concurrency, capacity.limited_by) == (None, "NoVerdict")
    assert "has no verdict: responses were 96% shorter" in capacity.message
