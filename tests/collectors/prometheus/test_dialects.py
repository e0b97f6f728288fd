"""llama-cpp.txt is a recording. The other texts follow each server's source or documentation."""

from pathlib import Path

import pytest

from benchtask.metrics.server_reports import ServerReports
from benchtask.metrics.step_metrics import StepMetrics
from tests.support.request_factories import evaluate_requests, make_request_context
from tests.support.vllm_metrics import aggregate_scrapes, make_metrics_text

SGLANG_TEXT = """
sglang:num_requests_total{model_name="m",priority="0"} 6
sglang:num_requests_total{model_name="m",priority="1"} 4
sglang:prompt_tokens_total{model_name="m"} 1000
sglang:generation_tokens_total{model_name="m"} 500
sglang:spec_verify_calls_total{model_name="m"} 200
sglang:cached_tokens_total{model_name="m",cache_source="device"} 200
sglang:cached_tokens_total{model_name="m",cache_source="host"} 50
sglang:queue_time_seconds_sum{model_name="m",pp_rank="0"} 2
sglang:queue_time_seconds_count{model_name="m",pp_rank="0"} 10
sglang:num_retracted_requests_total{model_name="m",pp_rank="0"} 3
sglang:num_retracted_requests_total{model_name="m",pp_rank="1"} 3
sglang:num_running_reqs{model_name="m",dp_rank="0",tp_rank="0",priority=""} 4
sglang:num_running_reqs{model_name="m",dp_rank="0",tp_rank="0",priority="1"} 3
sglang:num_running_reqs{model_name="m",dp_rank="0",tp_rank="1",priority=""} 4
sglang:num_running_reqs{model_name="m",dp_rank="1",tp_rank="2",priority=""} 1
sglang:max_total_num_tokens{model_name="m",dp_rank="0"} 9000
sglang:max_total_num_tokens{model_name="m",dp_rank="1"} 8000
"""
TENSORRT_LLM_TEXT = """
trtllm_request_success_total{model_name="m",finished_reason="length"} 10
trtllm_request_prefill_time_seconds_sum{model_name="m"} 1
trtllm_request_prefill_time_seconds_count{model_name="m"} 10
trtllm_spec_decode_num_draft_tokens_total{model_name="m"} 400
trtllm_spec_decode_num_accepted_tokens_total{model_name="m"} 100
trtllm_num_requests_running{model_name="m",dp_rank="0"} 2
trtllm_kv_cache_utilization{model_name="m",dp_rank="0"} 0.5
"""
TGI_TEXT = """
tgi_request_success 10
tgi_request_generated_tokens_sum 500
tgi_request_duration_sum 30
tgi_request_duration_count 10
tgi_batch_current_size 2
tgi_queue_size 7
"""
DYNAMO_TEXT = """
dynamo_frontend_requests_total{model="m",status="success"} 10
dynamo_frontend_requests_total{model="m",status="error"} 5
dynamo_frontend_requests_total{model="other",status="success"} 99
dynamo_frontend_active_requests{model="m"} 8
"""
ENDPOINT_PICKER_TEXT = """
llm_d_epp_request_duration_seconds_sum{model_name="m"} 30
llm_d_epp_request_duration_seconds_count{model_name="m"} 10
llm_d_epp_flow_control_request_queue_duration_seconds_sum{model_name="m",outcome="Dispatched"} 5
llm_d_epp_flow_control_request_queue_duration_seconds_count{model_name="m",outcome="Dispatched"} 10
llm_d_epp_flow_control_request_queue_duration_seconds_sum{model_name="m",outcome="EvictedTTL"} 600
llm_d_epp_flow_control_request_queue_duration_seconds_count{model_name="m",outcome="EvictedTTL"} 10
llm_d_epp_flow_control_queue_size{model_name="m"} 3
inference_objective_request_total{model_name="m"} 10
"""
VLLM_TEXT = """
vllm:spec_decode_num_drafts_total{model_name="m"} 100
vllm:spec_decode_num_draft_tokens_total{model_name="m"} 300
vllm:spec_decode_num_accepted_tokens_total{model_name="m"} 150
vllm:cache_config_info{engine="0",kv_cache_size_tokens="23296"} 1.0
vllm:cache_config_info{engine="1",kv_cache_size_tokens="None"} 1.0
"""


def set_values_to_zero(text):
    return "".join(f"{line.rpartition(' ')[0]} 0\n" for line in text.strip().splitlines())


@pytest.mark.parametrize(
    ("software", "text", "expected_fields"),
    [
        (
            "SGLang",
            SGLANG_TEXT,
            {"requests": 10, "inputTokens": 1000, "outputTokens": 500, "queueMs": 200}
            | {"running": 5, "prefixHitPercent": 25, "preemptions": 3, "acceptanceLength": 2.5}
            | {"kvCacheCount": 2, "kvCacheTokens": 8000},
        ),
        (
            "TensorRT-LLM",
            TENSORRT_LLM_TEXT,
            {"requests": 10, "prefillMs": 100, "running": 2, "draftAcceptancePercent": 25}
            | {"kvCachePercent": 50, "peakKvCachePercent": 50},
        ),
        (
            "TGI",
            TGI_TEXT,
            {"requests": 10, "outputTokens": 500, "e2eMs": 3000, "running": 2, "waiting": 7},
        ),
        ("Dynamo", DYNAMO_TEXT, {"requests": 10, "gateway": {"requests": 10, "replicas": 1}}),
        (
            "llm-d",
            ENDPOINT_PICKER_TEXT,
            {
                "requests": 10,
                "e2eMs": 3000,
                "gateway": {"requests": 10, "queueMs": 500, "e2eMs": 3000}
                | {"waiting": 3, "replicas": 1},
            },
        ),
        (
            "vLLM",
            VLLM_TEXT,
            {"draftAcceptancePercent": 50, "acceptanceLength": 2.5}
            | {"kvCacheCount": 1, "kvCacheTokens": 23296},
        ),
    ],
)
def test_dialect_gives_only_exported_values(software, text, expected_fields):
    metrics = aggregate_scrapes(
        initial_scrapes=[set_values_to_zero(text)], periodic_scrapes=[text], final_scrapes=[text]
    )
    common_fields = {"software": software, "replicas": 1, "partial": False}
    assert metrics.to_dict() == common_fields | expected_fields


def test_prefill_pool_and_gateway_are_not_added_to_servers():
    def make_scrapes(request_count, gateway_text):
        text = make_metrics_text(request_count)
        return [("decode", text), ("prefill", text), ("picker", gateway_text)]

    metrics = aggregate_scrapes(
        initial_scrapes=make_scrapes(0, set_values_to_zero(ENDPOINT_PICKER_TEXT)),
        final_scrapes=make_scrapes(10, ENDPOINT_PICKER_TEXT),
    )
    assert (metrics.software, metrics.replicas, metrics.partial) == ("vLLM", 1, False)
    assert (metrics.requests, metrics.prefill_pool.requests, metrics.gateway.requests) == (10,) * 3


def test_recorded_llama_cpp_with_more_requests_than_slots_is_diagnosed_as_queueing():
    """It had 2 slots, and served 16 requests at concurrency 8, with a mean TTFT of 3,841 ms."""
    recording = (Path(__file__).parent / "metrics/llama-cpp.txt").read_text()
    first_scrape, *periodic_scrapes, last_scrape = recording.strip().split("\n\n")
    server = aggregate_scrapes(
        initial_scrapes=[first_scrape],
        periodic_scrapes=periodic_scrapes,
        final_scrapes=[last_scrape],
    )
    reports = ServerReports(
        sums={"prefillUs": 2373838, "decodeUs": 23975615}, counts={"prefillUs": 16, "decodeUs": 16}
    )
    requests = [make_request_context(0, ttft_ms=3841, gap_ms=136, chunk_count=12)] * 16
    result = evaluate_requests(
        requests, extra_metrics=StepMetrics(server=server, server_reports=reports)
    )
    assert result.diagnosis == (
        "The likely limit is queueing: requests waited for about 3.6 s of the 5.2 s that the "
        "server took in all, with 2 running and 4.36 waiting."
    )
    assert (result.server.requests, result.server.partial) == (None, False)
