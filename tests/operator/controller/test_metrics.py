import json
import re
from pathlib import Path

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from benchtask.coordinator.conditions import set_conditions
from benchtask.results.status import Capacity, Progress, RecentSummary, Status
from benchtask.results.step_result import (
    ClientHealth,
    LatencySummary,
    LoadSummary,
    RequestCounts,
    StepResult,
)
from benchtask.spec.load import Stage
from benchtask_operator.controller.metrics import TaskCollector

DASHBOARD_PATH = Path(__file__).parents[3] / "charts/benchtask/files/dashboard.json"


def make_step_result(step, p99):
    latency = LatencySummary(count=3, mean=1.0, p50=1.0, p90=1.0, p95=1.0, p99=p99, max=p99)
    return StepResult(
        target="llama",
        workload="8 in",
        step=step,
        stage=Stage(concurrency=1, requests=4),
        instances=1,
        requests=RequestCounts(sent=4, succeeded=3, failed=1),
        ttft_ms=latency,
        tpot_ms=latency,
        e2e_ms=latency,
        output_tokens_per_second=50.0,
        load=LoadSummary(offered=1.0),
        client=ClientHealth(saturated=False, cpu_percent=1.0),
    )


def make_task_with_status(name, generation=1, **fields):
    status = set_conditions(Status(observed_generation=1, **fields), None, 0)
    metadata = {"namespace": "ml", "name": name, "generation": generation}
    return {"metadata": metadata, "status": status.to_dict()}


def make_slo_missed_task(generation=1):
    capacity = Capacity(
        target="llama", workload="8 in", output_tokens_per_second=40.0, limited_by="SLO", message=""
    )
    verdict = {"phase": "Completed", "reason": "SLOMissed", "slo_met": False}
    step_results = [make_step_result(step, p99=10.0 * step) for step in range(1, 201)]
    return make_task_with_status(
        "missed", generation, results=step_results, capacity=[capacity] * 2, **verdict
    )


def make_running_task():
    latency = make_step_result(1, p99=30.0).ttft_ms
    recent = RecentSummary(
        window_seconds=10.0,
        requests_per_second=2.0,
        output_tokens_per_second=8.0,
        errors_per_second=0.0,
        in_flight=3,
        ttft_ms=latency,
        tpot_ms=latency,
        e2e_ms=latency,
    )
    progress = Progress(
        step=1, description="", percent=25, sent=1, succeeded=1, failed=0, recent=recent
    )
    return make_task_with_status("running", phase="Running", progress=progress)


def scrape_metrics(tasks):
    registry = CollectorRegistry()
    registry.register(TaskCollector(lambda: tasks))
    families = text_string_to_metric_families(generate_latest(registry).decode())
    return [sample for family in families for sample in family.samples]


def get_sample_values(samples, name, **labels):
    return [
        sample.value
        for sample in samples
        if sample.name == f"benchtask_{name}" and labels.items() <= sample.labels.items()
    ]


def test_collector_exports_verdict_and_only_latest_step():
    samples = scrape_metrics([make_slo_missed_task(), make_running_task()])
    assert get_sample_values(samples, "task_slo_met") == [0]
    assert get_sample_values(samples, "task_ready") == [0, 0]
    assert get_sample_values(samples, "task_stalled") == [1, 0]
    assert get_sample_values(samples, "task_steps_finished") == [200, 0]
    assert get_sample_values(samples, "task_step_progress_ratio", task="running") == [0.25]
    assert get_sample_values(samples, "step_latency_seconds", metric="ttft", percentile="p99") == [
        2.0
    ]
    assert get_sample_values(samples, "step_latency_seconds", metric="itl") == []
    assert get_sample_values(samples, "step_success_ratio") == [0.75]
    assert get_sample_values(samples, "step_requests_per_second") == []
    assert get_sample_values(samples, "capacity_output_tokens_per_second") == [40]


def test_recent_gauges_exist_only_during_step():
    samples = scrape_metrics([make_slo_missed_task(), make_running_task()])
    assert get_sample_values(samples, "recent_requests_in_flight") == [3]
    assert get_sample_values(samples, "recent_errors_per_second") == [0]
    labels = {"metric": "ttft", "percentile": "p99"}
    assert get_sample_values(samples, "recent_latency_seconds", **labels) == [0.03]


def test_collector_ignores_status_of_earlier_generation():
    samples = scrape_metrics([make_slo_missed_task(generation=2)])
    assert get_sample_values(samples, "task_phase", phase="Pending") == [1]
    assert (
        get_sample_values(samples, "task_slo_met")
        == get_sample_values(samples, "step_latency_seconds")
        == []
    )


def test_dashboard_queries_use_only_exported_metrics_and_labels():
    samples = scrape_metrics([make_slo_missed_task(), make_running_task()])
    for family in text_string_to_metric_families(generate_latest().decode()):
        samples += family.samples
    dashboard = json.loads(DASHBOARD_PATH.read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for query in queries:
        selectors = re.findall(r"benchtask_(\w+)(\{.*?\})?", query)
        assert selectors, query
        for name, selector in selectors:
            assert get_sample_values(
                samples, name, **dict(re.findall(r'(\w+)="(\w+)"', selector))
            ), query


def test_each_class_has_its_own_series():
    classes = [
        make_step_result(1, p99=200.0).replace(name="chat", slo_met=False),
        make_step_result(1, p99=900.0).replace(name="batch"),
    ]
    task = make_task_with_status(
        "mix", results=[make_step_result(1, 900.0).replace(classes=classes)]
    )
    samples = [
        sample for gauge in TaskCollector(lambda: [task]).collect() for sample in gauge.samples
    ]

    def get_values_by_class(name, **labels):
        return {
            sample.labels["class"]: sample.value
            for sample in samples
            if sample.name == f"benchtask_class_{name}" and labels.items() <= sample.labels.items()
        }

    latencies = get_values_by_class("latency_seconds", metric="ttft", percentile="p99")
    assert latencies == {"chat": 0.2, "batch": 0.9}
    assert get_values_by_class("slo_met") == {"chat": 0}
