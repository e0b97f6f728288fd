"""The schema and defaults of an inference-perf file. Keys typed `Any` do not affect the load."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from benchtask.spec.limits import (
    MAX_SECONDS,
    MAX_TOKENS,
    Concurrency,
    NonNegativeSeconds,
    PositiveSeconds,
    Rate,
)

CONTEXT_RESERVE_TOKENS = 230

NonNegativeFloat = Annotated[float, Field(ge=0, le=MAX_TOKENS)]
NonNegativeInt = Annotated[int, Field(ge=0, le=MAX_TOKENS)]
PositiveInt = Annotated[int, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        extra="forbid",
        hide_input_in_errors=True,
    )


class Distribution(Section):
    type: Literal["normal", "skew_normal", "lognormal", "uniform", "poisson", "fixed"] = "normal"
    min: NonNegativeInt = 10
    max: NonNegativeInt = 1024
    mean: NonNegativeFloat = 512
    std_dev: NonNegativeFloat = 200
    variance: Annotated[float, Field(ge=0)] | None = None
    skew: float = 0
    total_count: Any = None

    @model_validator(mode="after")
    def _normalize_fields(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) must not be above max ({self.max})")
        if self.variance is not None:
            if self.std_dev:
                raise ValueError("variance needs `std_dev: 0`")
            self.std_dev = math.sqrt(self.variance)
            self.variance = None
        return self


def _convert_number_to_distribution(value: object) -> object:
    if isinstance(value, dict):
        return value
    if isinstance(value, int | str) and str(value).isdecimal():
        return {"type": "fixed", "mean": value}
    raise ValueError("must be an integer, or a distribution with keys such as mean and max")


Length = Annotated[Distribution, BeforeValidator(_convert_number_to_distribution)]


class SharedPrefix(Section):
    num_groups: PositiveInt | None = None
    num_unique_system_prompts: PositiveInt | None = None
    num_prompts_per_group: PositiveInt | None = None
    num_users_per_system_prompt: PositiveInt | None = None
    system_prompt_len: Length | None = None
    question_len: Length | None = None
    output_len: Length | None = None
    question_distribution: Distribution | None = None
    output_distribution: Distribution | None = None
    enable_multi_turn_chat: bool = False
    seed: int | None = None

    @model_validator(mode="before")
    @classmethod
    def _reject_duplicate_aliases(cls, fields: Any) -> Any:
        for first_key, second_key in (
            ("num_groups", "num_unique_system_prompts"),
            ("num_prompts_per_group", "num_users_per_system_prompt"),
            ("question_len", "question_distribution"),
            ("output_len", "output_distribution"),
        ):
            has_both = isinstance(fields, dict) and first_key in fields and second_key in fields
            if has_both and (first_key.startswith("num") or isinstance(fields[first_key], dict)):
                raise ValueError(f"set either {first_key} or {second_key}")
        return fields


class ConversationReplay(Section):
    seed: int = 42
    num_conversations: PositiveInt = 200
    shared_system_prompt_len: NonNegativeInt = 8359
    dynamic_system_prompt_len: Distribution | None = None
    turns_per_conversation: Distribution | None = None
    input_tokens_per_turn: Distribution | None = None
    output_tokens_per_turn: Distribution | None = None
    tool_call_latency_sec: Distribution | None = None
    max_model_len: Annotated[int, Field(gt=CONTEXT_RESERVE_TOKENS)] = 225_000


class Resolution(Section):
    width: PositiveInt
    height: PositiveInt


AnyResolution = Literal["4k", "1080p", "720p", "360p"] | Resolution


class WeightedResolution(Section):
    resolution: AnyResolution
    weight: NonNegativeFloat = 1


class ImageSettings(Section):
    count: Distribution | None = None
    resolutions: AnyResolution | list[WeightedResolution] | None = None
    insertion_point: Any = None
    representation: Any = None


class Multimodal(Section):
    image: ImageSettings | None = None


class TraceFile(Section):
    file: str
    format: Literal["AzurePublicDataset"] = "AzurePublicDataset"


class SessionReplay(Section):
    trace_directory: str | None = None
    trace_files: list[str] = []
    max_wait_ms: Annotated[int, Field(ge=0)] = 15_000
    use_static_model: Any = None
    static_model_name: Any = None
    model_mapping: Any = None
    default_max_tokens: Any = None
    override_tool_call_max_tokens: Any = None
    predecessor_wait_timeout_sec: Any = None
    include_errors: Any = None
    skip_invalid_files: Any = None


class OtelReplay(SessionReplay):
    disable_output_substitution: Any = None
    attribute_to_label_map: Any = None
    bad_tool_call_handling: Any = None


class WekaReplay(SessionReplay):
    trace_idle_gap_cap_seconds: NonNegativeSeconds = 60
    ignore_trace_delays: Any = None
    use_think_time_only: Any = None
    default_block_size: Any = None
    num_dataset_entries: Any = None


class Data(Section):
    type: Literal[
        "mock",
        "random",
        "synthetic",
        "shared_prefix",
        "conversation_replay",
        "shareGPT",
        "otel_trace_replay",
        "weka_trace_replay",
    ] = "mock"
    path: str | None = None
    input_distribution: Distribution | None = None
    output_distribution: Distribution | None = None
    shared_prefix: SharedPrefix | None = None
    conversation_replay: ConversationReplay | None = None
    multimodal: Multimodal | None = None
    trace: TraceFile | None = None
    otel_trace_replay: OtelReplay | None = None
    weka_trace_replay: WekaReplay | None = None

    @property
    def session_replay(self) -> SessionReplay | None:
        """The settings of the session replay that `type` selects."""
        if self.type == "weka_trace_replay":
            return self.weka_trace_replay
        return self.otel_trace_replay if self.type == "otel_trace_replay" else None


class Stage(Section):
    rate: Rate | None = None
    duration: Annotated[int, Field(gt=0, le=MAX_SECONDS)] | None = None
    num_requests: PositiveInt | None = None
    concurrency_level: Concurrency | None = None
    concurrent_sessions: NonNegativeInt | None = None
    num_sessions: PositiveInt | None = None
    session_rate: Rate | None = None
    timeout: Any = None


class Sweep(Section):
    type: Literal["linear", "geometric"]
    num_requests: PositiveInt = 2000
    stage_duration: PositiveSeconds = 180
    timeout: Any = None
    num_stages: Any = None
    saturation_percentile: Any = None


class LoraSplit(Section):
    name: str
    split: NonNegativeFloat


class Load(Section):
    type: Literal["constant", "poisson", "concurrent", "trace_replay", "trace_session_replay"] = (
        "constant"
    )
    stages: list[Stage] = []
    sweep: Sweep | None = None
    trace: TraceFile | None = None
    interval: NonNegativeSeconds = 1
    request_timeout: PositiveSeconds = 300
    base_seed: int | None = None
    lora_traffic_split: list[LoraSplit] = []
    num_workers: Any = None
    worker_max_concurrency: Any = None
    worker_max_tcp_connections: Any = None
    request_retry_backoff_sec: Any = None
    stage_teardown_grace_seconds: Any = None


class ResponseFormat(Section):
    type: Literal["json_schema", "json_object"] = "json_schema"
    name: str = "structured_output"
    json_schema: dict[str, Any] | None = None


class ApiSection(Section):
    type: Literal["completion", "chat"] = "completion"
    streaming: bool = False
    headers: dict[str, str] = {}
    slo_unit: Literal["s", "ms", "us"] = "ms"
    slo_ttft_header: str | None = None
    slo_tpot_header: str | None = None
    response_format: ResponseFormat | None = None


class Server(Section):
    type: Any = None
    base_url: str | None = None
    model_name: str | None = None
    ignore_eos: bool = True
    api_key: Any = None
    cert_path: str | None = None
    key_path: str | None = None


class Tokenizer(Section):
    pretrained_model_name_or_path: str | None = None
    token: Any = None
    trust_remote_code: Any = None
    load_timeout: Any = None


class Constraints(Section):
    ttft: PositiveSeconds | None = None
    tpot: PositiveSeconds | None = None
    itl: PositiveSeconds | None = None
    ntpot: PositiveSeconds | None = None
    request_latency: PositiveSeconds | None = None


class Goodput(Section):
    constraints: Constraints = Field(default_factory=Constraints)


class Report(Section):
    goodput: Goodput = Field(default_factory=Goodput)
    request_lifecycle: Any = None
    session_lifecycle: Any = None
    prometheus: Any = None


class Config(Section):
    api: ApiSection = Field(default_factory=ApiSection)
    data: Data = Field(default_factory=Data)
    load: Load = Field(default_factory=Load)
    server: Server = Field(default_factory=Server)
    tokenizer: Tokenizer = Field(default_factory=Tokenizer)
    report: Report = Field(default_factory=Report)
    metrics: Any = None
    storage: Any = None
