"""Builds results with the real coordinator from sampled requests, without a server."""

from dataclasses import dataclass

import numpy as np

from benchtask.analysis.outcome import get_outcome
from benchtask.coordinator.messages import WorkerReport, WorkerState
from benchtask.coordinator.state_machine import advance_run, start_run
from benchtask.coordinator.status import build_status
from benchtask.metrics.histogram import Histogram, HistogramBuilder
from benchtask.metrics.step_metrics import ErrorSummary, StepMetrics
from benchtask.metrics.timeline import (
    INITIAL_INTERVAL_NS,
    MAX_INTERVAL_COUNT,
    SERIES_NAMES,
    Timeline,
)
from benchtask.planning.plan import Plan, WorkloadPoint
from benchtask.results.run_result import RunResult
from benchtask.results.status import Status, TargetInfo
from benchtask.spec.load import ConcurrencyRange, Search, Stage
from benchtask.spec.slo import LatencyLimit, Slo

OUTPUT_TOKENS = 17
SLO = Slo(ttft=LatencyLimit(max_ms=200.0))
STAGES = [Stage(concurrency=load, requests=200) for load in (1, 8, 64)]
SEARCH = Search(concurrency=ConcurrencyRange(max=64), ramp_seconds=0.0)
SATURATED_CLIENT_FIELDS = {
    "lost_slot_ns": 10**15,
    "schedule_delay": Histogram(count=1, max_ns=10**12),
}
"""The step metrics of a closed loop whose client was late for longer than any latency."""
MARKUP_TEXT = "=1+1 [red]\x1b[2J\n</script><b id=bold>a|b</b> @all %{x} &amp;"


@dataclass
class RequestSamples:
    """The send times and latencies of successful requests, in seconds."""

    send_times: np.ndarray
    ttft: np.ndarray
    tpot: np.ndarray
    lengths: np.ndarray | int = OUTPUT_TOKENS


def make_histogram(seconds):
    builder = HistogramBuilder()
    builder.add((seconds * 1e9).astype(np.int64))
    return builder.build()


def make_step_metrics(
    samples, failed_count=0, message="upstream connect error", slo=SLO
) -> StepMetrics:
    send_times = samples.send_times
    ttft = samples.ttft
    tpot = samples.tpot
    lengths = np.broadcast_to(samples.lengths, send_times.shape)
    e2e = ttft + tpot * (lengths - 1)
    succeeded_count = len(send_times)
    token_count = int(lengths.sum())
    end_ns = int((send_times + e2e).max() * 1e9)
    interval_ns = INITIAL_INTERVAL_NS
    while end_ns >= interval_ns * MAX_INTERVAL_COUNT:
        interval_ns *= 2

    def count_by_interval(times, weights=None):
        return np.bincount((times * 1e9 // interval_ns).astype(int), weights, MAX_INTERVAL_COUNT)

    failure_counts = count_by_interval(
        send_times[np.linspace(0, succeeded_count - 1, failed_count).astype(int)]
    )
    token_indexes = np.arange(lengths.max())
    token_times = ((send_times + ttft)[:, None] + tpot[:, None] * token_indexes)[
        token_indexes < lengths[:, None]
    ]
    series = {
        "sent": count_by_interval(send_times) + failure_counts,
        "ended": count_by_interval(send_times + e2e) + failure_counts,
        "failed": failure_counts,
        "tokens": count_by_interval(token_times),
        "succeeded_by_send_time": count_by_interval(send_times),
        "first_response_sum_ns": count_by_interval(send_times, ttft * 1e9),
        "e2e_sum_ns": count_by_interval(send_times, e2e * 1e9),
        "tpot_sum_ns": count_by_interval(send_times, tpot * 1e9),
    }
    steady_start = (send_times + e2e).min()
    steady_end = send_times.max()
    steady_tokens = ((token_times > steady_start) & (token_times <= steady_end)).sum()
    steady_tokens_per_second = (
        steady_tokens / (steady_end - steady_start) if steady_end > steady_start else 0
    )
    steady_milli_request_rate = int(1000 * steady_tokens_per_second * succeeded_count / token_count)
    violation_count = int((ttft * 1000 > slo.ttft.max_ms).sum()) if slo.ttft else 0
    return StepMetrics(
        sent_count=succeeded_count + failed_count,
        succeeded_count=succeeded_count,
        failed_count=failed_count,
        errors={"HTTP503": ErrorSummary(count=failed_count, message=message)}
        if failed_count
        else {},
        over_limit_counts={"ttft": violation_count},
        goodput_count=succeeded_count - violation_count,
        ttft=make_histogram(ttft),
        time_to_answer=make_histogram(ttft),
        tpot=make_histogram(tpot),
        itl=make_histogram(np.repeat(tpot, lengths - 1)),
        e2e=make_histogram(e2e),
        schedule_delay=make_histogram(np.full(succeeded_count, 1e-4)),
        timeline=Timeline.from_array(
            np.array([series[name] for name in SERIES_NAMES], np.int64), interval_ns
        ),
        output_tokens=token_count,
        output_tokens_squared_sum=int((lengths**2).sum()),
        chunk_count=token_count,
        input_tokens=succeeded_count * 128,
        counted_input_count=succeeded_count,
        first_sent_ns=int(send_times.min() * 1e9),
        last_token_ns=end_ns,
        send_duration_ns=int(send_times.max() * 1e9),
        in_flight_sum_ns=int(e2e.sum() * 1e9),
        steady_milli_requests_per_s=steady_milli_request_rate,
        steady_weighted_ms=steady_milli_request_rate * int(send_times.max() * 1000),
        steady_milli_tokens_per_s=int(1000 * steady_tokens_per_second),
        no_steady_state_count=int(not steady_tokens_per_second),
        cpu_percent=12.0,
    )


def schedule_closed_loop(concurrency, ttft, tpot, lengths=OUTPUT_TOKENS):
    """Schedule the requests so that each concurrency slot sends one when its previous one ends."""
    idle_times = np.zeros(concurrency)
    send_times = []
    for seconds in ttft + tpot * (lengths - 1):
        slot = idle_times.argmin()
        send_times.append(idle_times[slot])
        idle_times[slot] += seconds
    return RequestSamples(np.array(send_times), ttft, tpot, lengths)


def simulate_step(step, slowdown=1.0, seed=0, **options) -> StepMetrics:
    """Return the metrics of a step on a server whose latency increases with the load."""
    load = int(step.stage.load)
    rng = np.random.default_rng([seed, step.number])
    ttft, tpot = slowdown * rng.lognormal(0, 0.05, (2, 200))
    samples = schedule_closed_loop(
        load, ttft * (0.04 + 0.005 * load), tpot * (0.01 + 0.0003 * load)
    )
    return make_step_metrics(samples, **options)


def iter_statuses(
    get_step_metrics=simulate_step, targets=("llama",), workload="128 in, 17 out", **fields
):
    """Yield each status of a run, with the metrics of the steps completed so far."""
    plan = Plan(
        **{"stages": [] if "search" in fields else STAGES, "slo": SLO, "instance_count": 1}
        | fields,
        points=[WorkloadPoint(label=workload, input_tokens=128, output_tokens=OUTPUT_TOKENS)],
        targets=[
            TargetInfo(name=target, model="m") if isinstance(target, str) else target
            for target in targets
        ],
    )
    return iter_plan_statuses(plan, get_step_metrics)


def iter_plan_statuses(plan, get_step_metrics):
    state = start_run("run", 1, 1e9, 60)
    completed_steps = []
    yield build_status(state, completed_steps, [None]), []
    report = WorkerReport(run="run", state=WorkerState.READY, plan=plan)
    while not state.end_time:
        if step := state.command.step:
            report = WorkerReport(
                run="run",
                state=WorkerState.DONE,
                step_number=step.number,
                metrics=get_step_metrics(step),
            )
        state, new_step = advance_run(state, completed_steps, [report], 1e9)
        if new_step:
            completed_steps.append(new_step)
        yield (
            build_status(state, completed_steps, [None]),
            [completed_step.metrics for completed_step in completed_steps],
        )


def make_result(get_step_metrics=simulate_step, name="sweep", **options) -> RunResult:
    *_, (status, step_metrics) = iter_statuses(get_step_metrics, **options)
    spec = {"slo": options.get("slo", SLO).to_dict()}
    if search := options.get("search"):
        spec["search"] = search.to_dict()
    return RunResult(metadata={"name": name}, spec=spec, status=status, step_metrics=step_metrics)


def make_scaled_result(latency_factor, seed=1, **options) -> RunResult:
    return make_result(lambda step: simulate_step(step, latency_factor, seed), **options)


def replace_status(run: RunResult, **changes) -> RunResult:
    return run.replace(status=run.status.replace(**changes))


def simulate_saturated_step(step) -> StepMetrics:
    """Return the metrics of a step whose client is saturated at the highest load."""
    is_saturated = step.stage.load >= 64
    return simulate_step(step, 3 if is_saturated else 1).replace(
        **(SATURATED_CLIENT_FIELDS if is_saturated else {})
    )


def make_result_with_markup() -> RunResult:
    """Return a result with markup, control characters and formulas in every name and message."""
    targets = [TargetInfo(name=MARKUP_TEXT + suffix, model=MARKUP_TEXT + suffix) for suffix in "ab"]
    run = make_result(
        lambda step: simulate_step(step, failed_count=1, message=MARKUP_TEXT),
        name=MARKUP_TEXT,
        targets=targets,
        workload=MARKUP_TEXT,
    )
    return replace_status(run, warnings=[MARKUP_TEXT]).replace(
        spec=run.spec | {"note": MARKUP_TEXT}
    )


def make_failed_result() -> RunResult:
    status = Status(phase="Failed", reason="Unreachable", message="Nothing listens there")
    return RunResult(metadata={"name": "early"}, spec={}, status=status)


def get_exit_code(status):
    return get_outcome(status).exit_code
