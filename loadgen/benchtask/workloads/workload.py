"""The interface that each workload type implements."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tokenizers import CompiledTokenizer

from benchtask.planning.plan import TraceExtent, WorkloadPoint
from benchtask.results.findings import Finding
from benchtask.spec.source import Source
from benchtask.spec.target import ApiType
from benchtask.spec.task import Spec
from benchtask.spec.workload import Images
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.images.parts import ContentPart
from benchtask.workloads.request_source import RequestInput, RequestSource
from benchtask.workloads.text_generator import TextGenerator


@dataclass(frozen=True)
class ContextRequirement:
    """The number of tokens that a request of the workload needs in the model's context."""

    description: str
    """Identifies the request in messages, such as "point 2" or "line 17 of prompts.jsonl"."""
    input_tokens: int
    output_tokens: int
    includes_template: bool = False
    """Whether `input_tokens` includes the tokens that the server adds to a prompt."""
    hint: str | None = None
    """What to do if the request does not fit. The default is to shorten it."""
    images: Images | None = None
    """The request's images. The preflight measures their tokens, which `input_tokens` omits."""


@dataclass(frozen=True, kw_only=True)
class WorkloadDescription:
    """The properties of a workload that the plan and the preflight depend on."""

    points: list[WorkloadPoint]
    """Each point has a label and a key, by which it is matched with a baseline."""
    default_api: ApiType = ApiType.COMPLETIONS
    """The API of a target that specifies none."""
    generates_text: bool = True
    """Whether prompts come from the text generator, which must then match the tokenizer."""
    manages_cache_salt: bool = False
    """Whether the workload decides the cache salt, so that the worker must add no default."""
    sends_cache_salt: bool = False
    repeats_media: bool = False
    """Whether a row that is sent again has the same media, which no cache salt isolates."""
    row_count: int | None = None
    """The number of rows that the shards divide, if the workload is finite."""
    user_count: int | None = None
    """The number of users of each instance."""
    users_limit_concurrency: bool = False
    """Whether an instance can have at most `user_count` requests in flight."""
    requests_per_instance: list[int] | None = None
    """Each instance's request count for one pass, if a row can have several requests."""
    trace_extent: TraceExtent | None = None
    """Set if the workload has timestamps, which a speedup stage requires."""
    shares_prefixes: bool = False
    """Whether hits in the prefix cache are intended."""
    has_checks: bool = False
    """Whether the workload itself may give a request expected text, a schema or a tool choice."""
    largest_requests: list[RequestInput] = field(default_factory=list)
    """The largest stored prompts, with which the preflight detects truncation by the server."""
    media_parts: list[ContentPart] = field(default_factory=list)
    """A stored part of each media type, with which the preflight detects dropped media."""
    row_models: list[str] = field(default_factory=list)
    """The models that requests specify, which apply to a target with no `model`."""
    summary_lines: list[str] = field(default_factory=list)
    """The statistics of the workload that `benchtask plan` prints."""
    warnings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class WorkloadEnvironment:
    """The resources that are available to a workload while it is loaded."""

    spec: Spec
    tokenizer: CompiledTokenizer | None
    fetch_file: Callable[[Source, str], Path]
    """Fetches a source, given its field path, and adds its content to `Plan.inputs_hash`."""
    create_temporary_directory: Callable[[], Path]


class Workload(Protocol):
    """A loaded workload. `WORKLOAD_TYPES` lists the implementations."""

    def describe(self) -> WorkloadDescription:
        """Return the workload's points and properties."""

    def get_context_requirements(self) -> list[ContextRequirement]:
        """Return the largest requests that each target's context must hold."""

    def create_source(
        self, text_generator: TextGenerator, context: WorkloadContext, /
    ) -> RequestSource:
        """Return the requests of `context.shard`. Equal arguments produce equal requests."""


def format_quantity(count: int, noun: str) -> str:
    return f"{count:,} {noun}s" if count > 1 else f"{count} {noun}"
