import pytest

from benchtask.analysis.cache_misses import explain_cache_misses
from benchtask.metrics.server_metrics import ComponentMetrics, ServerMetrics
from tests.support.request_factories import evaluate_requests, make_request_context

CACHE_FIELDS = {"input_tokens": 100_000, "kv_cache_count": 1, "kv_cache_tokens": 50_000}
FOUR_REPLICAS = {"kv_cache_count": 4, "replicas": 4, "replica_percents": [25, 25, 25, 25]}
PREFILL_POOL = ComponentMetrics(**CACHE_FIELDS, prefix_hit_percent=20, replicas=1)


@pytest.mark.parametrize(
    ("result_fields", "server_fields", "expected_code"),
    [
        ({}, {}, "CacheEviction"),
        ({}, FOUR_REPLICAS, "CacheRouting"),
        ({}, FOUR_REPLICAS | {"replica_percents": [70, 10, 10, 10]}, "CacheMisses"),
        ({}, FOUR_REPLICAS | {"partial": True}, "CacheMisses"),
        ({}, {"kv_cache_tokens": 90_000}, "CacheMisses"),
        ({}, {"kv_cache_tokens": None}, "CacheMisses"),
        ({"server": None}, {}, "CacheMisses"),
        ({"cached_percent": 0}, FOUR_REPLICAS, "CacheMisses"),
        ({"cached_percent": None}, {"prefix_hit_percent": 20}, "CacheEviction"),
        ({"cached_percent": 100}, {"prefill_pool": PREFILL_POOL}, "CacheEviction"),
        ({"cached_percent": 55}, {}, None),
        ({"cached_percent": None}, {}, None),
        ({"ideal_cached_percent": None}, {}, None),
        ({"mean_input_tokens": 40}, {}, None),
    ],
)
def test_cache_misses_are_attributed_only_with_evidence(
    result_fields, server_fields, expected_code
):
    fields = {
        "cached_percent": 20,
        "ideal_cached_percent": 60,
        "mean_input_tokens": 1000,
        "server": ServerMetrics(**CACHE_FIELDS | server_fields),
    }
    result = evaluate_requests([make_request_context(0)]).replace(**fields | result_fields)
    finding = explain_cache_misses(result)
    assert (finding.code if finding else None) == expected_code
