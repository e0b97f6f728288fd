import pytest

from benchtask.analysis.bottleneck import add_diagnosis
from benchtask.metrics.server_metrics import ComponentMetrics, GpuMetrics, ServerMetrics
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan
from benchtask.results.step_result import (
    ClientHealth,
    LatencySummary,
    LoadSummary,
    RequestCounts,
    StepResult,
)
from benchtask.spec.load import Stage

TTFT_VIOLATION = ["TTFT p99 is 900.0 ms, over the limit of 500 ms"]


def make_latency_summary(value_ms):
    return LatencySummary(
        count=100,
        mean=value_ms,
        p50=value_ms,
        p90=value_ms,
        p95=value_ms,
        p99=value_ms,
        max=value_ms,
    )


def diagnose_step(
    queue_ms=0,
    prefill_ms=100,
    decode_ms=900,
    front_end_ms=0,
    external_ms=1,
    slo_misses=(),
    metric_fields=None,
    saturated=False,
    has_synthetic_text=False,
    server_overrides=None,
    **server_fields,
):
    """Diagnose 100 requests of 10 tokens. `server_overrides` does not change the client's times."""
    ttft_ms = front_end_ms + (queue_ms or 0) + prefill_ms
    times = {"queue_ms": queue_ms, "prefill_ms": prefill_ms, "decode_ms": decode_ms}
    times |= {"ttft_ms": ttft_ms, "e2e_ms": ttft_ms + decode_ms}
    server_metrics = ServerMetrics(
        **{"requests": 100, "output_tokens": 1000}
        | times
        | server_fields
        | (server_overrides or {})
    )
    counts = {"sent": 100, "succeeded": 100, "output_tokens": 1000} | (metric_fields or {})
    result = StepResult(
        target="t",
        workload="w",
        step=1,
        stage=Stage(concurrency=8),
        instances=1,
        requests=RequestCounts(sent=100, succeeded=100, failed=0),
        ttft_ms=make_latency_summary(ttft_ms + external_ms),
        e2e_ms=make_latency_summary(ttft_ms + decode_ms + external_ms),
        load=LoadSummary(offered=8),
        client=ClientHealth(saturated=saturated, cpu_percent=1),
        slo_misses=list(slo_misses),
    )
    plan = Plan(instance_count=1, points=[], has_synthetic_text=has_synthetic_text)
    return add_diagnosis(plan, result, StepMetrics(**counts, server=server_metrics))


@pytest.mark.parametrize(
    ("arguments", "expected_bottleneck"),
    [
        ({}, "decode"),
        ({"prefill_ms": 2000}, "prefill"),
        ({"queue_ms": 3000}, "queueing"),
        ({"queue_ms": 2000, "decode_ms": 20_000}, "queueing"),
        ({"queue_ms": 150, "decode_ms": 20_000}, "decode"),
        ({"queue_ms": 150, "decode_ms": 20_000, "slo_misses": TTFT_VIOLATION}, "queueing"),
        ({"slo_misses": TTFT_VIOLATION}, "prefill"),
        ({"slo_misses": [*TTFT_VIOLATION, "TPOT p99 is 9.0 ms, over the limit of 5 ms"]}, "decode"),
        ({"queue_ms": 3000, "peak_kv_cache_percent": 97}, "the KV cache"),
        ({"peak_kv_cache_percent": 97}, "decode"),
        ({"preemptions": 12}, "the KV cache"),
        ({"external_ms": 800}, "time outside the observed servers"),
        ({"external_ms": 800, "saturated": True}, "the load generator"),
        ({"prefill_ms": 2, "decode_ms": 8, "external_ms": 6}, "decode"),
        ({"external_ms": 800, "requests": 50}, "decode"),
        ({"external_ms": 400, "requests": 140, "metric_fields": {"rampRequests": 40}}, "decode"),
        ({"front_end_ms": 2000}, "the server's front end"),
    ],
)
def test_diagnosis_names_bottleneck(arguments, expected_bottleneck):
    assert diagnose_step(**arguments).diagnosis.startswith(
        f"The likely limit is {expected_bottleneck}"
    )


def test_diagnosis_message_includes_measurements():
    assert diagnose_step(queue_ms=3000, running=2.0, waiting=6.0).diagnosis == (
        "The likely limit is queueing: requests waited for 3.0 s of the 4.0 s that the server "
        "took in all, with 2 running and 6 waiting."
    )


def test_diagnosis_is_absent_without_server_times():
    assert diagnose_step(server_overrides={"e2e_ms": None, "decode_ms": None}).diagnosis is None


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ({}, None),
        ({"requests": 120, "output_tokens": 1200}, "more work"),
        ({"requests": 101, "output_tokens": 3000}, "more work"),
        ({"requests": 120, "output_tokens": 1200, "metric_fields": {"rampRequests": 20}}, None),
        (
            {"requests": 130, "output_tokens": 1300, "metric_fields": {"sent": 130, "failed": 30}},
            None,
        ),
        ({"output_tokens": 1300, "metric_fields": {"estimated": 100}}, None),
        ({"requests": 200}, None),
        ({"requests": 50, "output_tokens": 500}, "miss some of this step's requests"),
        ({"partial": True}, "partial"),
        ({"replicas": 2, "replica_percents": [90, 10]}, "uneven: 90%, 10%"),
        ({"replicas": 2, "replica_percents": [60, 40]}, None),
        ({"replicas": 4, "replica_percents": [34, 33, 33, 0]}, "uneven"),
    ],
)
def test_server_metrics_produce_warning(arguments, expected_text):
    warnings = diagnose_step(**arguments).warnings
    assert [expected_text in warning for warning in warnings] == ([True] if expected_text else [])


def make_component(e2e_ms, queue_ms=0, requests=100):
    return ComponentMetrics(requests=requests, e2e_ms=e2e_ms, queue_ms=queue_ms, replicas=1)


NO_PHASES = {"prefill_ms": None, "decode_ms": None}
GATEWAY_ONLY = NO_PHASES | {"queue_ms": None}


@pytest.mark.parametrize(
    ("arguments", "expected_code"),
    [
        ({"external_ms": 3005, "prefill_pool": make_component(3000, 2500)}, "PrefillPool"),
        ({"external_ms": 705, "prefill_pool": make_component(700, 600)}, "PrefillPool"),
        ({"external_ms": 505, "prefill_pool": make_component(500)}, "Decode"),
        ({"prefill_ms": 3050, "prefill_pool": make_component(3000)}, "PrefillPool"),
        ({"external_ms": 305, "prefill_pool": make_component(3000, requests=10)}, "Decode"),
        ({"external_ms": 3000, "prefill_pool": make_component(50)}, "OutsideServer"),
        ({"external_ms": 3000, "prefill_pool": ComponentMetrics(replicas=0)}, "Ambiguous"),
        ({"external_ms": 3000, "gateway": make_component(3990, 2980)}, "GatewayQueue"),
        ({"external_ms": 3000, "gateway": make_component(1010)}, "OutsideServer"),
        ({"queue_ms": 3000, "server_overrides": NO_PHASES}, "Queueing"),
        ({"prefill_ms": 3000, "server_overrides": NO_PHASES}, "Prefill"),
        ({"prefill_ms": 3000, "server_overrides": NO_PHASES | {"ttft_ms": None}}, "Prefill"),
        ({"server_overrides": NO_PHASES | {"ttft_ms": None}}, "Decode"),
        ({"queue_ms": 3000, "server_overrides": GATEWAY_ONLY}, "Ambiguous"),
        ({"server_overrides": GATEWAY_ONLY}, "Decode"),
        ({"queue_ms": 3000, "server_overrides": {"queue_ms": None, "e2e_ms": None}}, "Ambiguous"),
    ],
)
def test_diagnosis_uses_available_phases_and_components(arguments, expected_code):
    assert diagnose_step(**arguments).diagnosis_code == expected_code


def test_unexplained_time_names_prefill_pool_unless_it_was_scraped():
    assert "prefill pool" in diagnose_step(external_ms=3000).diagnosis
    scraped_result = diagnose_step(external_ms=3000, prefill_pool=make_component(50))
    assert "prefill pool" not in scraped_result.diagnosis


def test_overheads_exclude_prefill_pool():
    server = diagnose_step(
        external_ms=340, prefill_pool=make_component(300), gateway=make_component(1330)
    ).server
    assert (server.overhead_ms, server.gateway_overhead_ms) == (40, 30)


def test_overhead_is_absent_if_server_counted_other_requests():
    assert diagnose_step(external_ms=340, requests=140).server.overhead_ms is None


@pytest.mark.parametrize(
    ("arguments", "expected_codes"),
    [
        ({"draft_acceptance_percent": 0, "has_synthetic_text": True}, ["SyntheticSpeculation"]),
        ({"acceptance_length": 2.5, "has_synthetic_text": True}, ["SyntheticSpeculation"]),
        ({"draft_acceptance_percent": 60}, None),
        ({"has_synthetic_text": True}, None),
        ({"gpus": GpuMetrics(count=8, selection="Pods", watts=900)}, None),
        ({"gpus": GpuMetrics(count=8, selection="All", watts=900)}, ["GpuPower"]),
        ({"gpus": GpuMetrics(count=1, selection="Pods")}, ["GpuPower"]),
    ],
)
def test_speculation_and_power_produce_warning(arguments, expected_codes):
    assert diagnose_step(**arguments).warning_codes == expected_codes
