"""Tests of the server metrics that are computed from scrapes of vLLM."""

from pathlib import Path

import pytest

from benchtask.collectors.prometheus.dialects import Quantity
from benchtask.collectors.prometheus.parser import parse_metrics
from tests.support.vllm_metrics import aggregate_scrapes, make_metrics_text

RECORDINGS_DIRECTORY = Path(__file__).parent / "metrics"
RECORDED_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize("model", [RECORDED_MODEL, "an-alias-or-adapter"])
def test_aggregator_computes_metrics_of_recorded_vllm_scrapes(model):
    initial_text = (RECORDINGS_DIRECTORY / "before.txt").read_text()
    final_text = (RECORDINGS_DIRECTORY / "after.txt").read_text()
    assert aggregate_scrapes(
        initial_scrapes=[initial_text], final_scrapes=[final_text], model=model
    ).to_dict() == {
        "software": "vLLM",
        "requests": 42,
        "inputTokens": 4636,
        "outputTokens": 1394,
        "queueMs": 0.02909,
        "prefillMs": 897.7,
        "decodeMs": 2822,
        "ttftMs": 956.7,
        "e2eMs": 3820,
        "prefixHitPercent": 5.522,
        "preemptions": 0,
        "replicas": 1,
        "partial": False,
    }


def test_parse_metrics_counts_legacy_names_once():
    legacy_text = 'vllm:gpu_prefix_cache_hits_total{model_name="m"} 3\n'
    legacy_text += 'vllm:gpu_cache_usage_perc{model_name="m"} 0.5\n'
    current_text = legacy_text.replace("gpu_prefix", "prefix").replace("gpu_cache", "kv_cache")
    for text in (legacy_text, legacy_text + current_text):
        snapshot = parse_metrics(text, {"m"})
        assert snapshot.counters == {(Quantity.CACHE_HITS, ""): 3}
        assert snapshot.kv_usage == [0.5]


def test_aggregator_sums_engines_and_ignores_other_models():
    def make_multi_engine_text(request_count, running_count=0):
        text = make_metrics_text(request_count, running_count=running_count, kv_usage=0.2)
        text += make_metrics_text(
            request_count, start_time=None, running_count=running_count, kv_usage=0.8, engine=1
        )
        text += make_metrics_text(
            100 * request_count, start_time=None, running_count=50, model="other"
        )
        return text

    metrics = aggregate_scrapes(
        initial_scrapes=[make_multi_engine_text(1)],
        periodic_scrapes=[make_multi_engine_text(2, running_count=3)],
        final_scrapes=[make_multi_engine_text(6)],
    )
    assert (metrics.requests, metrics.queue_ms, metrics.running) == (10, 250, 6)
    assert (metrics.kv_cache_percent, metrics.peak_kv_cache_percent) == (50, 80)


def test_parse_metrics_returns_none_without_target_model():
    assert parse_metrics("vllm:unknown 1\nprocess_start_time_seconds 1\n", {"m"}) is None
    assert parse_metrics(make_metrics_text(model="a") + make_metrics_text(model="b"), {"m"}) is None


def test_parse_metrics_sums_the_models_of_a_mix():
    counts = {"chat": 1, "adapter": 10, "other": 100}
    text = "".join(make_metrics_text(count, model=model) for model, count in counts.items())
    snapshot = parse_metrics(text, {"chat", "adapter", "absent"})
    assert snapshot.counters[Quantity.REQUESTS, ""] == 11


def test_parse_metrics_ignores_nan():
    assert parse_metrics(make_metrics_text(kv_usage="NaN"), {"m"}).kv_usage == []


def test_gauges_include_idle_samples_only_between_busy_samples():
    periodic_scrapes = [
        make_metrics_text(running_count=running_count, waiting_count=running_count // 4)
        for running_count in (0, 0, 0, 8, 0, 4, 0, 0)
    ]
    metrics = aggregate_scrapes(
        initial_scrapes=[make_metrics_text()],
        periodic_scrapes=periodic_scrapes,
        final_scrapes=[make_metrics_text(9)],
    )
    assert (metrics.running, metrics.waiting) == (4, 1)


def test_aggregator_sums_replicas_with_separate_urls():
    metrics = aggregate_scrapes(
        initial_scrapes=[
            ("a", make_metrics_text(1000)),
            ("b", make_metrics_text(10, start_time=2)),
        ],
        final_scrapes=[("a", make_metrics_text(1010)), ("b", make_metrics_text(40, start_time=2))],
    )
    assert (metrics.requests, metrics.replica_percents, metrics.partial) == (40, [75, 25], False)


def test_aggregator_counts_server_with_two_urls_once():
    metrics = aggregate_scrapes(
        initial_scrapes=[("a", make_metrics_text(1)), ("b", make_metrics_text(1))],
        final_scrapes=[("a", make_metrics_text(5)), ("b", make_metrics_text(5))],
    )
    assert (metrics.requests, metrics.replicas, metrics.partial) == (4, 1, False)


def test_aggregator_does_not_subtract_counters_of_different_replicas():
    metrics = aggregate_scrapes(
        initial_scrapes=[make_metrics_text(10)],
        final_scrapes=[make_metrics_text(5000, start_time=2)],
    )
    assert (metrics.requests, metrics.queue_ms, metrics.replica_percents) == (0, None, None)
    assert metrics.partial


def test_aggregator_keeps_observed_deltas_across_restart():
    metrics = aggregate_scrapes(
        initial_scrapes=[make_metrics_text(100)],
        periodic_scrapes=[make_metrics_text(130), make_metrics_text(2, start_time=2)],
        final_scrapes=[make_metrics_text(9, start_time=2)],
    )
    assert (metrics.requests, metrics.partial) == (37, True)


def test_aggregator_omits_counts_of_indistinguishable_replicas():
    metrics = aggregate_scrapes(
        initial_scrapes=[
            make_metrics_text(900, start_time=None),
            make_metrics_text(10, start_time=None),
        ],
        final_scrapes=[make_metrics_text(950, start_time=None)],
    )
    assert (metrics.requests, metrics.partial) == (None, True)


def test_aggregator_limits_length_of_replica_percents():
    numbers = range(1, 41)
    metrics = aggregate_scrapes(
        initial_scrapes=[
            (f"url{number}", make_metrics_text(0, start_time=number)) for number in numbers
        ],
        final_scrapes=[
            (f"url{number}", make_metrics_text(number, start_time=number)) for number in numbers
        ],
    )
    assert metrics.replicas == 40
    assert (len(metrics.replica_percents), metrics.replica_percents[0]) == (8, 4.9)
