"""The metric names of each supported server. docs/servers.md says how each row was checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


class Quantity(Enum):
    """What a metric measures, whatever its name."""

    # Counters
    REQUESTS = auto()
    INPUT_TOKENS = auto()
    OUTPUT_TOKENS = auto()
    PREEMPTIONS = auto()
    CACHE_HITS = auto()
    CACHE_QUERIES = auto()
    DRAFTS = auto()
    DRAFT_TOKENS = auto()
    ACCEPTED_TOKENS = auto()
    # Histograms, in seconds
    QUEUE_TIME = auto()
    PREFILL_TIME = auto()
    DECODE_TIME = auto()
    TTFT = auto()
    E2E = auto()
    # Gauges
    RUNNING = auto()
    WAITING = auto()
    KV_USAGE = auto()
    """The fraction of the KV cache in use, from 0 to 1."""
    KV_CAPACITY = auto()
    """The size of one engine's KV cache in tokens."""
    START_TIME = auto()


HISTOGRAMS = frozenset(
    {Quantity.QUEUE_TIME, Quantity.PREFILL_TIME, Quantity.DECODE_TIME, Quantity.TTFT, Quantity.E2E}
)
GAUGES = frozenset(
    {
        Quantity.RUNNING,
        Quantity.WAITING,
        Quantity.KV_USAGE,
        Quantity.KV_CAPACITY,
        Quantity.START_TIME,
    }
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dialect:
    """How one server names and labels its metrics."""

    name: str
    prefix: str
    metric_names: Mapping[Quantity, str]
    """The names without `prefix`. A quantity that the server does not export is omitted."""
    legacy_names: Mapping[Quantity, str] = field(default_factory=dict)
    """The names to read if a response lacks those in `metric_names`."""
    value_labels: Mapping[Quantity, str] = field(default_factory=dict)
    """For an info metric, the label that holds the value."""
    model_label: str = "model_name"
    required_labels: Mapping[str, str] = field(default_factory=dict)
    """A series that has one of these labels with another value is ignored."""
    rank_labels: frozenset[str] = frozenset()
    """Series that differ only in these labels describe the same requests."""
    gauge_breakdown_labels: frozenset[str] = frozenset()
    """A gauge has one series for each value of these labels, and another for their total."""
    is_gateway: bool = False
    """Whether it forwards requests to engines, whose queues are then not its own."""


_SPECULATION_NAMES = {
    Quantity.DRAFTS: "spec_decode_num_drafts_total",
    Quantity.DRAFT_TOKENS: "spec_decode_num_draft_tokens_total",
    Quantity.ACCEPTED_TOKENS: "spec_decode_num_accepted_tokens_total",
}
_COMMON_ENGINE_NAMES = {
    Quantity.INPUT_TOKENS: "prompt_tokens_total",
    Quantity.OUTPUT_TOKENS: "generation_tokens_total",
    Quantity.TTFT: "time_to_first_token_seconds",
    Quantity.E2E: "e2e_request_latency_seconds",
}
_VLLM_STYLE_NAMES = {
    **_COMMON_ENGINE_NAMES,
    **_SPECULATION_NAMES,
    Quantity.REQUESTS: "request_success_total",
    Quantity.QUEUE_TIME: "request_queue_time_seconds",
    Quantity.PREFILL_TIME: "request_prefill_time_seconds",
    Quantity.DECODE_TIME: "request_decode_time_seconds",
    Quantity.RUNNING: "num_requests_running",
    Quantity.WAITING: "num_requests_waiting",
}

# The first row that matches a response is used, so engines come before gateways.
DIALECTS = (
    Dialect(
        name="vLLM",
        prefix="vllm:",
        metric_names={
            **_VLLM_STYLE_NAMES,
            Quantity.PREEMPTIONS: "num_preemptions_total",
            Quantity.CACHE_HITS: "prefix_cache_hits_total",
            Quantity.CACHE_QUERIES: "prefix_cache_queries_total",
            Quantity.KV_USAGE: "kv_cache_usage_perc",
            Quantity.KV_CAPACITY: "cache_config_info",
            Quantity.START_TIME: "prompt_tokens_created",
        },
        value_labels={Quantity.KV_CAPACITY: "kv_cache_size_tokens"},
        legacy_names={
            Quantity.CACHE_HITS: "gpu_prefix_cache_hits_total",
            Quantity.CACHE_QUERIES: "gpu_prefix_cache_queries_total",
            Quantity.KV_USAGE: "gpu_cache_usage_perc",
        },
    ),
    Dialect(
        name="SGLang",
        prefix="sglang:",
        metric_names={
            **_COMMON_ENGINE_NAMES,
            Quantity.REQUESTS: "num_requests_total",
            Quantity.PREEMPTIONS: "num_retracted_requests_total",
            Quantity.CACHE_HITS: "cached_tokens_total",
            Quantity.CACHE_QUERIES: "prompt_tokens_total",
            Quantity.DRAFTS: "spec_verify_calls_total",
            Quantity.QUEUE_TIME: "queue_time_seconds",
            Quantity.RUNNING: "num_running_reqs",
            Quantity.WAITING: "num_queue_reqs",
            Quantity.KV_USAGE: "token_usage",
            Quantity.KV_CAPACITY: "max_total_num_tokens",
        },
        rank_labels=frozenset({"tp_rank", "pp_rank", "moe_ep_rank"}),
        gauge_breakdown_labels=frozenset({"priority"}),
    ),
    Dialect(
        name="TensorRT-LLM",
        prefix="trtllm_",
        metric_names={
            **_VLLM_STYLE_NAMES,
            Quantity.CACHE_HITS: "prompt_cached_tokens_total",
            Quantity.CACHE_QUERIES: "prompt_tokens_total",
            Quantity.KV_USAGE: "kv_cache_utilization",
        },
    ),
    Dialect(
        name="llama.cpp",
        prefix="llamacpp:",
        # Its prompt_tokens_total excludes cached tokens, so it is not INPUT_TOKENS.
        metric_names={
            **_SPECULATION_NAMES,
            Quantity.OUTPUT_TOKENS: "tokens_predicted_total",
            Quantity.RUNNING: "requests_processing",
            Quantity.WAITING: "requests_deferred",
        },
    ),
    Dialect(
        name="TGI",
        prefix="tgi_",
        metric_names={
            Quantity.REQUESTS: "request_success",
            Quantity.INPUT_TOKENS: "request_input_length_sum",
            Quantity.OUTPUT_TOKENS: "request_generated_tokens_sum",
            Quantity.QUEUE_TIME: "request_queue_duration",
            Quantity.E2E: "request_duration",
            Quantity.RUNNING: "batch_current_size",
            Quantity.WAITING: "queue_size",
        },
    ),
    Dialect(
        name="Dynamo",
        prefix="dynamo_frontend_",
        # Its queued_requests includes requests in prefill, so it is not WAITING.
        metric_names={
            Quantity.REQUESTS: "requests_total",
            Quantity.INPUT_TOKENS: "input_sequence_tokens_sum",
            Quantity.OUTPUT_TOKENS: "output_tokens_total",
            Quantity.CACHE_HITS: "cached_tokens_sum",
            Quantity.CACHE_QUERIES: "input_sequence_tokens_sum",
            Quantity.TTFT: "time_to_first_token_seconds",
            Quantity.E2E: "request_duration_seconds",
            Quantity.RUNNING: "active_requests",
            Quantity.WAITING: "router_queue_pending_requests",
        },
        legacy_names={Quantity.RUNNING: "inflight_requests"},
        model_label="model",
        required_labels={"status": "success"},
        is_gateway=True,
    ),
    Dialect(
        name="llm-d",
        prefix="llm_d_epp_",
        metric_names={
            Quantity.REQUESTS: "request_duration_seconds_count",
            Quantity.INPUT_TOKENS: "request_input_tokens_sum",
            Quantity.OUTPUT_TOKENS: "request_output_tokens_sum",
            Quantity.CACHE_HITS: "request_cached_tokens_sum",
            Quantity.CACHE_QUERIES: "request_input_tokens_sum",
            Quantity.QUEUE_TIME: "flow_control_request_queue_duration_seconds",
            Quantity.TTFT: "request_ttft_seconds",
            Quantity.E2E: "request_duration_seconds",
            Quantity.RUNNING: "request_running",
            Quantity.WAITING: "flow_control_queue_size",
            Quantity.KV_USAGE: "average_kv_cache_utilization",
        },
        required_labels={"outcome": "Dispatched"},
        is_gateway=True,
    ),
)
