"""What the server reports about one step."""

from enum import StrEnum

from benchtask.spec.model import Model

MAX_REPLICA_SHARES = 8


class GpuSelection(StrEnum):
    """How the counted GPUs were selected, from the least to the most specific."""

    ALL = "All"
    PODS = "Pods"
    LISTED = "Listed"


class TimingSource(StrEnum):
    RESPONSES = "Responses"


class GpuMetrics(Model):
    """The power of the target's GPUs after the ramp, from DCGM exporters."""

    count: int
    """The number of GPUs that were counted."""
    selection: str | None = None
    """Pods if they are those of the target's pods, Listed if the spec lists them, or else All."""
    partial: bool | None = None
    """An exporter or the GPUs of a pod were not found, so the power is unknown."""
    watts: float | None = None
    """The mean power of all counted GPUs together."""
    joules_per_output_token: float | None = None
    """watts divided by the output tokens per second."""
    joules_per_request: float | None = None
    """watts divided by the requests per second."""


class ComponentMetrics(Model):
    """The metrics of the prefill pool or of the gateway. Fields are as in `server`."""

    requests: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    queue_ms: float | None = None
    e2e_ms: float | None = None
    waiting: float | None = None
    peak_kv_cache_percent: float | None = None
    kv_cache_count: int | None = None
    kv_cache_tokens: int | None = None
    prefix_hit_percent: float | None = None
    preemptions: int | None = None
    replicas: int


class ServerMetrics(Model):
    """The server's Prometheus metrics over a step and its ramp."""

    software: str | None = None
    """The server whose metric names were found, such as vLLM or SGLang."""
    requests: int | None = None
    """The number of requests that the server finished, from any client."""
    input_tokens: int | None = None
    """The prompt tokens that the server processed."""
    output_tokens: int | None = None
    """The tokens that the server generated."""
    queue_ms: float | None = None
    """The mean time that a request waited in the server's queue."""
    prefill_ms: float | None = None
    """The mean time from leaving the queue to the first token."""
    decode_ms: float | None = None
    """The mean time from the first token to the last."""
    ttft_ms: float | None = None
    """The mean time from a request's arrival to its first token."""
    e2e_ms: float | None = None
    """The mean time from a request's arrival to its last token."""
    timing_source: str | None = None
    """Responses if the times are from the measured responses, and not from Prometheus."""
    queue_estimated: bool | None = None
    """queueMs is estimated from waiting and running, because the server does not report it."""
    overhead_ms: float | None = None
    """The mean time that a request spent outside the servers, as in a gateway or the network."""
    gateway_overhead_ms: float | None = None
    """The gateway's mean time for a request, minus that of the servers behind it."""
    running: float | None = None
    """The mean number of requests being served under load, over all replicas."""
    waiting: float | None = None
    """The mean number of requests in the queue under load, over all replicas."""
    kv_cache_percent: float | None = None
    """The mean utilization of the KV cache under load."""
    peak_kv_cache_percent: float | None = None
    """The peak utilization of any one engine's KV cache."""
    kv_cache_count: int | None = None
    """The number of engines that reported the size of their KV cache."""
    kv_cache_tokens: int | None = None
    """The size of the smallest of those caches."""
    prefix_hit_percent: float | None = None
    """The percentage of prompt tokens found in the prefix cache."""
    preemptions: int | None = None
    """The number of times that a running request was preempted to free the KV cache."""
    draft_acceptance_percent: float | None = None
    """The percentage of speculative decoding's draft tokens that were accepted."""
    acceptance_length: float | None = None
    """The mean number of tokens that one step of speculative decoding produced."""
    prefill_pool: ComponentMetrics | None = None
    """The prefill servers of a disaggregated deployment. The other fields exclude them."""
    gateway: ComponentMetrics | None = None
    """llm-d's endpoint picker, or Dynamo's frontend."""
    gpus: GpuMetrics | None = None
    replicas: int = 1
    """The number of server processes that were scraped. One that restarted counts twice."""
    replica_percents: list[float] | None = None
    """The busiest replicas' percentages of the requests, if all were scraped throughout."""
    partial: bool = False
    """A replica or a part of the step was not scraped, so the counts are too low."""


def compute_ratio(
    numerator: float | None, denominator: float | None, scale: float = 1
) -> float | None:
    """Return the rounded, scaled ratio, or None if it is unknown or undefined."""
    if numerator is None or not denominator:
        return None
    return round_significant(scale * numerator / denominator)


def round_significant(value: float) -> float:
    return float(f"{value:.4g}")
