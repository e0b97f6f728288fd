"""The operator's Prometheus metrics.

Task metrics are computed at each scrape, so a task's series disappear when it is deleted.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import REGISTRY, Counter, Gauge, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from benchtask.results.status import ConditionStatus, ConditionType, Phase
from benchtask.spec.latency import LatencyMetric
from benchtask_operator.kube.objects import KubernetesObject

RECONCILE_COUNTER = Counter("benchtask_reconciles", "Reconciles of a task.")
RECONCILE_ERROR_COUNTER = Counter(
    "benchtask_reconcile_errors", "Reconciles that failed and will be retried."
)
STATUS_WRITE_COUNTER = Counter("benchtask_status_writes", "Writes of a task's status.")
LEADER_GAUGE = Gauge("benchtask_leader", "1 on the replica that holds the Lease.")

type TaskLister = Callable[[], Iterable[KubernetesObject]]


@dataclass(frozen=True)
class _GaugeDefinition:
    help_text: str
    label_names: Sequence[str] = ()
    """The labels that follow `namespace` and `task`."""


@dataclass(frozen=True)
class _Sample:
    gauge_name: str
    value: float | None
    """None omits the series."""
    label_values: Sequence[str] = ()


_GAUGES = {
    "task_phase": _GaugeDefinition("1 for the task's current phase.", ["phase"]),
    "task_ready": _GaugeDefinition("1 if the task's Ready condition is true."),
    "task_stalled": _GaugeDefinition("1 if the task has ended and is not Ready."),
    "task_slo_met": _GaugeDefinition("1 if met, 0 if missed. Absent with no SLO or no verdict."),
    "task_leaks": _GaugeDefinition("The responses with another request's code, over all steps."),
    "task_steps_finished": _GaugeDefinition("The number of steps that have a result."),
    "task_step_progress_ratio": _GaugeDefinition("The completed fraction of the running step."),
    "recent_latency_seconds": _GaugeDefinition(
        "The latency in the last seconds of the running step.", ["metric", "percentile"]
    ),
    "recent_requests_per_second": _GaugeDefinition("The recent rate of successful requests."),
    "recent_output_tokens_per_second": _GaugeDefinition("The recent output token throughput."),
    "recent_errors_per_second": _GaugeDefinition("The recent rate of failed requests."),
    "recent_requests_in_flight": _GaugeDefinition("The requests in flight in the running step."),
    "step_latency_seconds": _GaugeDefinition(
        "The latency in the latest step.", ["target", "metric", "percentile"]
    ),
    "step_requests_per_second": _GaugeDefinition(
        "The request throughput in the latest step.", ["target"]
    ),
    "step_output_tokens_per_second": _GaugeDefinition(
        "The output token throughput in the latest step.", ["target"]
    ),
    "step_input_tokens_per_second": _GaugeDefinition(
        "The input token throughput in the latest step.", ["target"]
    ),
    "step_success_ratio": _GaugeDefinition(
        "The fraction of requests that succeeded in the latest step.", ["target"]
    ),
    "step_correct_ratio": _GaugeDefinition(
        "The fraction of checked responses that were correct in the latest step.", ["target"]
    ),
    "class_latency_seconds": _GaugeDefinition(
        "A class's latency in the latest step.", ["target", "class", "metric", "percentile"]
    ),
    "class_requests_per_second": _GaugeDefinition(
        "A class's request throughput in the latest step.", ["target", "class"]
    ),
    "class_output_tokens_per_second": _GaugeDefinition(
        "A class's output token throughput in the latest step.", ["target", "class"]
    ),
    "class_input_tokens_per_second": _GaugeDefinition(
        "A class's input token throughput in the latest step.", ["target", "class"]
    ),
    "class_success_ratio": _GaugeDefinition(
        "The fraction of a class's requests that succeeded in the latest step.", ["target", "class"]
    ),
    "class_correct_ratio": _GaugeDefinition(
        "The fraction of a class's checked responses that were correct.", ["target", "class"]
    ),
    "class_slo_met": _GaugeDefinition(
        "1 if a class met its SLO in the latest step, and 0 if it missed it.", ["target", "class"]
    ),
    "capacity_requests_per_second": _GaugeDefinition(
        "The request throughput at the highest passing load.", ["target", "workload"]
    ),
    "capacity_output_tokens_per_second": _GaugeDefinition(
        "The output token throughput at the highest passing load.", ["target", "workload"]
    ),
    "capacity_input_tokens_per_second": _GaugeDefinition(
        "The input token throughput at the highest passing load.", ["target", "workload"]
    ),
}
_THROUGHPUT_FIELD_BY_SUFFIX = {
    "requests_per_second": "requestsPerSecond",
    "output_tokens_per_second": "outputTokensPerSecond",
    "input_tokens_per_second": "inputTokensPerSecond",
}
_RECENT_FIELD_BY_SUFFIX = {
    "requests_per_second": "requestsPerSecond",
    "output_tokens_per_second": "outputTokensPerSecond",
    "errors_per_second": "errorsPerSecond",
    "requests_in_flight": "inFlight",
}
_PERCENTILES = ("p50", "p90", "p99")


def start_metrics_server(port: int, list_tasks: TaskLister) -> None:
    """Serve /metrics. Another thread calls `list_tasks`, so it must return a copy."""
    REGISTRY.register(TaskCollector(list_tasks))
    start_http_server(port)


class TaskCollector(Collector):
    def __init__(self, list_tasks: TaskLister) -> None:
        self._list_tasks = list_tasks

    def collect(self) -> Iterable[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(
                f"benchtask_{name}",
                definition.help_text,
                labels=["namespace", "task", *definition.label_names],
            )
            for name, definition in _GAUGES.items()
        }
        for task in self._list_tasks():
            metadata = task["metadata"]
            status = task.get("status") or {}
            if status.get("observedGeneration") != metadata["generation"]:
                status = {}  # The status describes an earlier spec.
            for sample in (*_iter_state_samples(status), *_iter_result_samples(status)):
                if sample.value is not None:
                    label_values = [metadata["namespace"], metadata["name"], *sample.label_values]
                    gauges[sample.gauge_name].add_metric(label_values, sample.value)
        return gauges.values()


def _iter_state_samples(status: KubernetesObject) -> Iterator[_Sample]:
    true_conditions = {
        condition["type"]
        for condition in status.get("conditions", [])
        if condition["status"] == ConditionStatus.TRUE
    }
    yield _Sample("task_phase", 1, [status.get("phase", Phase.PENDING)])
    yield _Sample("task_ready", ConditionType.READY in true_conditions)
    yield _Sample("task_stalled", ConditionType.STALLED in true_conditions)
    yield _Sample("task_slo_met", status.get("sloMet"))
    yield _Sample("task_steps_finished", len(status.get("results", [])))
    yield _Sample("task_leaks", sum(row.get("leaks", 0) for row in status.get("results", [])))
    if progress := status.get("progress"):
        yield _Sample("task_step_progress_ratio", progress["percent"] / 100)
        recent = progress.get("recent", {})
        yield from _iter_latency_samples("recent", recent, [])
        for suffix, field_name in _RECENT_FIELD_BY_SUFFIX.items():
            yield _Sample(f"recent_{suffix}", recent.get(field_name))


def _iter_result_samples(status: KubernetesObject) -> Iterator[_Sample]:
    """Export only each target's latest result, to bound the number of series."""
    latest_result_by_target = {result["target"]: result for result in status.get("results", [])}
    for target, result in latest_result_by_target.items():
        yield from _iter_row_samples("step", result, [target])
        for class_result in result.get("classes", []):
            labels = [target, class_result["name"]]
            yield from _iter_row_samples("class", class_result, labels)
            yield _Sample("class_slo_met", class_result.get("sloMet"), labels)
    # Two workload points can have the same label, and a duplicate series fails the whole scrape.
    capacity_by_labels = {
        (capacity["target"], capacity["workload"]): capacity
        for capacity in status.get("capacity", [])
    }
    for label_values, capacity in capacity_by_labels.items():
        for suffix, field_name in _THROUGHPUT_FIELD_BY_SUFFIX.items():
            yield _Sample(f"capacity_{suffix}", capacity.get(field_name), label_values)


def _iter_latency_samples(
    prefix: str, row: KubernetesObject, labels: list[str]
) -> Iterator[_Sample]:
    for metric in LatencyMetric:
        if latency_ms := row.get(f"{metric}Ms"):
            for percentile in _PERCENTILES:
                seconds = latency_ms[percentile] / 1000
                yield _Sample(f"{prefix}_latency_seconds", seconds, [*labels, metric, percentile])


def _iter_row_samples(prefix: str, row: KubernetesObject, labels: list[str]) -> Iterator[_Sample]:
    """Yield the samples of a step's or a class's result, for the gauges that have `prefix`."""
    yield from _iter_latency_samples(prefix, row, labels)
    for suffix, field_name in _THROUGHPUT_FIELD_BY_SUFFIX.items():
        yield _Sample(f"{prefix}_{suffix}", row.get(field_name), labels)
    if "correctPercent" in row:
        yield _Sample(f"{prefix}_correct_ratio", row["correctPercent"] / 100, labels)
    request_counts = row["requests"]
    if request_counts["sent"]:
        success_ratio = request_counts["succeeded"] / request_counts["sent"]
        yield _Sample(f"{prefix}_success_ratio", success_ratio, labels)
