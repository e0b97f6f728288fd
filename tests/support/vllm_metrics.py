"""Builds the text of vLLM's /metrics endpoint, and aggregates scrapes."""

from benchtask.collectors.prometheus.aggregator import ScrapePhase, ServerMetricsAggregator
from benchtask.collectors.prometheus.parser import parse_metrics
from benchtask.spec.metrics_endpoint import MetricsRole


def aggregate_scrapes(*, initial_scrapes, final_scrapes, periodic_scrapes=(), model="m"):
    """A scrape is (url, text), or only the text of the URL "a". "prefill" is a prefill server."""
    scrapes_by_phase = {
        ScrapePhase.BEFORE: initial_scrapes,
        ScrapePhase.DURING: periodic_scrapes,
        ScrapePhase.AFTER: final_scrapes,
    }
    snapshots = []
    for phase, scrapes in scrapes_by_phase.items():
        for scrape in scrapes:
            url, text = scrape if isinstance(scrape, tuple) else ("a", scrape)
            snapshots.append((url, parse_metrics(text, {model}), phase))
    aggregator = ServerMetricsAggregator(
        {
            url: MetricsRole.PREFILL if url == "prefill" else MetricsRole.SERVER
            for url, _, _ in snapshots
        }
    )
    for url, snapshot, phase in snapshots:
        aggregator.add_snapshot(url, snapshot, phase)
    return aggregator.build_metrics()


def make_metrics_text(
    request_count=0,
    *,
    start_time=1,
    running_count=0,
    waiting_count=0,
    kv_usage=0.0,
    model="m",
    engine=0,
):
    """If `start_time` is None, the text does not identify its process."""
    labels = f'{{engine="{engine}",model_name="{model}"}}'
    values = {
        "request_success_total": request_count,
        "request_queue_time_seconds_count": request_count,
        "request_queue_time_seconds_sum": request_count / 4,
        "num_requests_running": running_count,
        "num_requests_waiting": waiting_count,
        "kv_cache_usage_perc": kv_usage,
    }
    text = "" if start_time is None else f"process_start_time_seconds {start_time}\n"
    return text + "".join(f"vllm:{name}{labels} {value}\n" for name, value in values.items())
