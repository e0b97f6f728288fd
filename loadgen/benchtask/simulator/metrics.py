"""The simulator's Prometheus metrics, under vLLM's names, labels and buckets."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from benchtask.simulator.generation import FinishReason

_TTFT_BUCKETS = (
    *(0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75),
    *(1, 2.5, 5, 7.5, 10, 20, 40, 80, 160, 640, 2560),
)
_ITL_BUCKETS = (
    *(0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75),
    *(1, 2.5, 5, 7.5, 10, 20, 40, 80),
)
_REQUEST_BUCKETS = (
    *(0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60),
    *(120, 240, 480, 960, 1920, 7680),
)


class Metrics:
    def __init__(self, model: str, cache_tokens: int) -> None:
        registry = CollectorRegistry()
        self.registry = registry
        labels = {"engine": "0", "model_name": model}

        def create_gauge(name: str, description: str) -> Gauge:
            return Gauge(f"vllm:{name}", description, labels, registry=registry).labels(**labels)

        def create_counter(name: str, description: str) -> Counter:
            return Counter(f"vllm:{name}", description, labels, registry=registry).labels(**labels)

        def create_histogram(name: str, description: str, buckets: tuple[float, ...]) -> Histogram:
            family = Histogram(
                f"vllm:{name}_seconds", description, labels, registry=registry, buckets=buckets
            )
            return family.labels(**labels)

        self.running_requests = create_gauge("num_requests_running", "Requests that hold a slot.")
        self.waiting_requests = create_gauge(
            "num_requests_waiting", "Requests that wait for a slot."
        )
        self.kv_usage = create_gauge("kv_cache_usage_perc", "Fraction of the cache in use, 0 to 1.")
        Gauge(
            "vllm:cache_config_info", "Always 1.", ["kv_cache_size_tokens"], registry=registry
        ).labels(cache_tokens).set(1)
        self.cache_queries = create_counter("prefix_cache_queries", "Prompt tokens looked up.")
        self.cache_hits = create_counter("prefix_cache_hits", "Prompt tokens found in the cache.")
        self.prompt_tokens = create_counter("prompt_tokens", "Prompt tokens processed.")
        self.generation_tokens = create_counter("generation_tokens", "Output tokens generated.")
        create_counter("num_preemptions", "Always 0: the simulator never preempts.")
        self.ttft = create_histogram(
            "time_to_first_token", "Arrival to first token.", _TTFT_BUCKETS
        )
        self.itl = create_histogram(
            "inter_token_latency", "Intervals between tokens.", _ITL_BUCKETS
        )
        self.e2e = create_histogram(
            "e2e_request_latency", "Arrival to last token.", _REQUEST_BUCKETS
        )
        self.queue_time = create_histogram(
            "request_queue_time", "Arrival to slot.", _REQUEST_BUCKETS
        )
        self.prefill_time = create_histogram(
            "request_prefill_time", "Slot to first token.", _REQUEST_BUCKETS
        )
        self.decode_time = create_histogram(
            "request_decode_time", "First token to last.", _REQUEST_BUCKETS
        )

        finished_counter = Counter(
            "vllm:request_success",
            "Completed responses.",
            [*labels, "finished_reason"],
            registry=registry,
        )
        self.finished_requests = {
            reason: finished_counter.labels(**labels, finished_reason=reason)
            for reason in FinishReason
        }
        request_counter = Counter(
            "simulator_requests", "Requests received.", ["kind"], registry=registry
        )
        self.probe_requests = request_counter.labels("probe")
        self.load_requests = request_counter.labels("load")
        Gauge("process_start_time_seconds", "Unix time.", registry=registry).set_to_current_time()
