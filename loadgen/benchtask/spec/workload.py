"""The workloads, which define the prompts and the output lengths.

A structural schema cannot express "a number or an object", so each length has two fields:
`xTokens` for a fixed one and `xDistribution` for a sampled one.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field
from pydantic.alias_generators import to_snake

from benchtask.spec.limits import (
    MAX_POINTS,
    MAX_TOKENS,
    NonEmptyString,
    NonNegativeSeconds,
    TokenCount,
)
from benchtask.spec.model import Model, find_model_class, to_camel
from benchtask.spec.rules import (
    MIN_NOT_ABOVE_MAX,
    ValidationRule,
    require_at_most_one,
    require_exactly_one,
)
from benchtask.spec.source import Source
from benchtask.spec.trace import Trace
from benchtask.spec.workload_settings import WorkloadSettings

MAX_TEMPLATE_LENGTH = 65_536
MAX_RECORD_COLUMNS = 32
MAX_BATCH_SIZE = 2048
MIN_CANARY_TOKENS = 64
MAX_SHARED_PREFIX_USERS = 1_000_000
MAX_IMAGES = 64
MAX_IMAGE_SIZES = 8
MAX_IMAGE_COLUMNS = 16

NonNegativeFloat = Annotated[float, Field(ge=0, le=MAX_TOKENS)]
PositiveCount = Annotated[int, Field(ge=1, le=100_000)]
ImagePixels = Annotated[int, Field(ge=32, le=4096)]
NonNegativeTokenCount = Annotated[int, Field(ge=0, le=MAX_TOKENS)]


def _restrict_to_types(field: str, *types: str) -> ValidationRule:
    return ValidationRule(
        f"{field} works only with type {' or '.join(types)}",
        f"!has(self.{field}) || self.type in {list(types)}",
        lambda distribution: (
            getattr(distribution, to_snake(field)) is None or distribution.type in types
        ),
    )


class Distribution(Model):
    """Samples are clamped to min and max, then rounded, unless they are seconds."""

    rules = (
        MIN_NOT_ABOVE_MAX,
        ValidationRule(
            "every type but uniform needs a mean",
            "self.type == 'uniform' || has(self.mean)",
            lambda distribution: distribution.type == "uniform" or distribution.mean is not None,
        ),
        ValidationRule(
            "normal, lognormal and skewNormal need a stdDev",
            "self.type in ['uniform', 'poisson'] || has(self.stdDev)",
            lambda distribution: (
                distribution.type in ("uniform", "poisson") or distribution.std_dev is not None
            ),
        ),
        ValidationRule(
            "a lognormal's mean must be above its shift, which is 0 by default",
            "self.type != 'lognormal' || !has(self.mean)"
            " || self.mean > (has(self.shift) ? self.shift : 0.0)",
            lambda distribution: (
                distribution.type != "lognormal"
                or distribution.mean is None
                or distribution.mean > (distribution.shift or 0)
            ),
        ),
        _restrict_to_types("mean", "normal", "lognormal", "skewNormal", "poisson"),
        _restrict_to_types("stdDev", "normal", "lognormal", "skewNormal"),
        _restrict_to_types("skew", "skewNormal"),
        _restrict_to_types("shift", "lognormal", "uniform"),
    )

    type: Literal["normal", "lognormal", "uniform", "skewNormal", "poisson"]
    """The type of distribution."""
    min: NonNegativeFloat
    """The minimum value."""
    max: NonNegativeFloat
    """The maximum value."""
    mean: NonNegativeFloat | None = None
    """The mean before clamping. For skewNormal, the location."""
    std_dev: NonNegativeFloat | None = None
    """The standard deviation before clamping. For skewNormal, the scale."""
    skew: float | None = None
    """For skewNormal, the shape."""
    shift: NonNegativeFloat | None = None
    """For lognormal, the origin, which the mean includes. For uniform, added to each sample."""


class ImageSize(Model):
    width: ImagePixels
    """The width in pixels."""
    height: ImagePixels
    """The height in pixels."""
    weight: Annotated[float, Field(gt=0, le=1e6)] = 1.0
    """The relative frequency of this size."""


class Images(Model):
    """Generated JPEG images, which precede the text. Their tokens add to the input length."""

    rules = (
        require_at_most_one("count", "countDistribution"),
        require_exactly_one("width", "sizes"),
        require_exactly_one("height", "sizes"),
        ValidationRule(
            f"countDistribution.max must be from 1 to {MAX_IMAGES}",
            "!has(self.countDistribution) || (self.countDistribution.max >= 1.0"
            f" && self.countDistribution.max <= {MAX_IMAGES}.0)",
            lambda images: (
                not images.count_distribution or 1 <= images.count_distribution.max <= MAX_IMAGES
            ),
        ),
    )

    count: Annotated[int, Field(ge=1, le=MAX_IMAGES)] | None = None
    """The number of images in each request. Default: 1."""
    count_distribution: Distribution | None = None
    """Samples the number of images for each request."""
    width: ImagePixels | None = None
    """The width in pixels."""
    height: ImagePixels | None = None
    """The height in pixels."""
    sizes: Annotated[list[ImageSize], Field(min_length=1, max_length=MAX_IMAGE_SIZES)] | None = None
    """Samples the size of each image."""
    pool_size: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    """Draw from this many images in each step, so that caches hit. By default, all are new."""

    @property
    def fixed_count(self) -> int:
        return self.count or 1

    @property
    def all_sizes(self) -> list[ImageSize]:
        if self.sizes:
            return self.sizes
        assert self.width
        assert self.height
        return [ImageSize(width=self.width, height=self.height)]


class FixedLength(WorkloadSettings):
    """Random prompts that never repeat."""

    rules = (
        require_exactly_one("inputTokens", "inputDistribution"),
        require_at_most_one("outputTokens", "outputDistribution"),
    )

    input_tokens: TokenCount | None = None
    """The prompt's length as the server counts it, chat template included."""
    input_distribution: Distribution | None = None
    """Samples the prompt's length for each request."""
    output_tokens: TokenCount | None = None
    """The response's length. Embeddings and rerank have none."""
    output_distribution: Distribution | None = None
    """Samples the response's length for each request."""
    batch_size: Annotated[int, Field(ge=1, le=MAX_BATCH_SIZE)] | None = None
    """For embeddings and rerank, the texts in a request, each of the input length. Default: 1."""
    images: Images | None = None
    """Images in each request, for the chat, responses and messages APIs."""

    @property
    def has_output_length(self) -> bool:
        return bool(self.output_tokens or self.output_distribution)


class SharedPrefix(WorkloadSettings):
    """Prompts that start with one of a few prefixes, to measure the prefix cache."""

    rules = (
        require_exactly_one("prefixTokens", "prefixDistribution"),
        require_exactly_one("uniqueTokens", "uniqueDistribution"),
        require_exactly_one("outputTokens", "outputDistribution"),
        ValidationRule(
            f"groups times promptsPerGroup may be {MAX_SHARED_PREFIX_USERS} at most",
            f"self.groups * self.promptsPerGroup <= {MAX_SHARED_PREFIX_USERS}",
            lambda shared_prefix: (
                shared_prefix.groups * shared_prefix.prompts_per_group <= MAX_SHARED_PREFIX_USERS
            ),
        ),
    )
    label_omits_settings = True

    groups: PositiveCount
    """The number of prefixes."""
    prompts_per_group: PositiveCount
    """The number of users that share each prefix."""
    prefix_tokens: TokenCount | None = None
    """The prefix's length."""
    prefix_distribution: Distribution | None = None
    """Samples the prefix's length for each group."""
    unique_tokens: TokenCount | None = None
    """The length of the part after the prefix."""
    unique_distribution: Distribution | None = None
    """Samples that length for each prompt."""
    output_tokens: TokenCount | None = None
    """The response's length."""
    output_distribution: Distribution | None = None
    """Samples the response's length for each prompt."""
    repeat_prompts: bool = False
    """Cycle through one fixed prompt for each user, instead of a new unique part each time."""
    reuse_history: bool = False
    """Each user keeps a conversation, with the server's real responses."""
    resend_prefix: bool = False
    """With reuseHistory, every turn starts with the prefix, not only the first."""
    max_prompt_tokens: TokenCount | None = None
    """A conversation restarts before this length, or before the server's context limit."""

    @classmethod
    def has_history(cls, stored_settings: Mapping[str, Any]) -> bool:
        return bool(stored_settings.get("reuseHistory"))


class Conversations(WorkloadSettings):
    """Multi-turn conversations, with think time between turns."""

    rules = (
        require_at_most_one("ownPrefixTokens", "ownPrefixDistribution"),
        require_exactly_one("turns", "turnsDistribution"),
        require_exactly_one("inputTokens", "inputDistribution"),
        require_exactly_one("outputTokens", "outputDistribution"),
        require_at_most_one("thinkSeconds", "thinkDistribution"),
    )
    label_omits_settings = True

    count: PositiveCount
    """The number of users in each instance. In a search, the number follows the load instead."""
    shared_prefix_tokens: NonNegativeTokenCount = 0
    """The length of the system prompt that all conversations share."""
    own_prefix_tokens: NonNegativeTokenCount | None = None
    """The length of the system prompt's part that is unique to a conversation."""
    own_prefix_distribution: Distribution | None = None
    """Samples that length for each conversation."""
    turns: PositiveCount | None = None
    """The number of turns after which a conversation restarts."""
    turns_distribution: Distribution | None = None
    """Samples the number of turns for each conversation."""
    input_tokens: TokenCount | None = None
    """The length of a turn's new input."""
    input_distribution: Distribution | None = None
    """Samples that length for each turn."""
    output_tokens: TokenCount | None = None
    """The response's length."""
    output_distribution: Distribution | None = None
    """Samples the response's length for each turn."""
    think_seconds: NonNegativeSeconds | None = None
    """A pause after each response, which occupies its concurrency slot."""
    think_distribution: Distribution | None = None
    """Samples the pause for each turn, in seconds."""
    max_prompt_tokens: TokenCount | None = None
    """The oldest turns are dropped to fit this length and the server's context limit."""
    repeat_prompts: bool = False
    """A conversation that restarts, in any stage, repeats its text instead of using new text."""
    new_prefix_each_stage: bool = False
    """Each stage has a different shared prefix, so that it starts with a cold cache."""
    start_at_first_turn: bool = False
    """Start all users at turn 1 together. By default, turn depths start in steady state."""

    @classmethod
    def has_history(cls, _stored_settings: Mapping[str, Any]) -> bool:
        return True


class Canary(WorkloadSettings):
    """Prompts that contain a new code at a random depth, and ask for it."""

    input_tokens: Annotated[int, Field(ge=MIN_CANARY_TOKENS, le=MAX_TOKENS)]
    """The prompt's approximate length, chat template included."""
    max_output_tokens: TokenCount = 256
    """The limit on the response's length, which includes any reasoning."""


class InferencePerfTurns(Model):
    """Reads ShareGPT rows as inference-perf does: from the second, and only with two turns."""

    send: Literal["first", "all"]
    """first: turn 1, with a response as long as turn 2. all: every turn, as chat messages."""
    min_input_tokens: NonNegativeTokenCount | None = None
    """With first, excludes rows whose turn 1 is shorter."""
    max_input_tokens: NonNegativeTokenCount | None = None
    """With first, excludes rows whose turn 1 is longer."""
    min_output_tokens: NonNegativeTokenCount | None = None
    """With first, excludes rows whose turn 2 is shorter."""
    max_output_tokens: NonNegativeTokenCount | None = None
    """With first, excludes rows whose turn 2 is longer."""


class Dataset(WorkloadSettings):
    """Prompts from a JSON Lines, JSON, CSV, text, Parquet, xlsx, gzip or zstd file."""

    rules = (require_at_most_one("column", "template"),)
    always_sets_output_length = False
    load_fields = ("shuffle", "cacheSalt")

    source: Source
    """The file, or a directory of files."""
    format: Literal["json", "csv", "text"] | None = None
    """The format of a text file. The default is to detect it from the name and the content."""
    encoding: NonEmptyString | None = None
    """The encoding of a text file, such as utf-16 or cp1252. The default is UTF-8."""
    column: NonEmptyString | None = None
    """The column that contains the prompt, if it has no recognized name."""
    template: Annotated[str, Field(min_length=1, max_length=MAX_TEMPLATE_LENGTH)] | None = None
    """The prompt, in which each {name} is replaced by the value of that column."""
    documents_column: NonEmptyString | None = None
    """For rerank, the column with the list of documents. The prompt is the query."""
    expected_column: NonEmptyString | None = None
    """The column with text that a correct response contains, or with a list of alternatives."""
    image_columns: Annotated[list[NonEmptyString], Field(max_length=MAX_IMAGE_COLUMNS)] | None = (
        None
    )
    """The columns with image paths, URLs or bytes. Default: image and images."""
    sessions: bool | None = None
    """Send conversations turn by turn, with the server's responses instead of the stored ones."""
    record_columns: Annotated[list[NonEmptyString], Field(max_length=MAX_RECORD_COLUMNS)] | None = (
        None
    )
    """Columns to copy into each request's record, such as a category."""
    output_tokens: TokenCount | None = None
    """The length of responses whose row specifies none. By default, the model decides."""
    shuffle: bool = False
    """Send rows in a seeded random order."""
    cache_salt: bool = True
    """Isolate each step and pass in the server's caches. If false, prompts are sent unchanged."""
    inference_perf_turns: InferencePerfTurns | None = None
    """Set when an inferencePerf workload is translated."""


class Workload(Model):
    """The workload types that a task, or a class of a mix, can have."""

    fixed_length: (
        Annotated[list[FixedLength], Field(min_length=1, max_length=MAX_POINTS)] | None
    ) = None
    """Synthetic prompts. Every point runs every stage."""
    shared_prefix: SharedPrefix | None = None
    """Synthetic prompts that share prefixes."""
    conversations: Conversations | None = None
    """Synthetic conversations with think time."""
    dataset: Dataset | None = None
    """Prompts from a file."""
    trace: Trace | None = None
    """Recorded traffic."""
    canary: Canary | None = None
    """Synthetic prompts whose answers are checked, to detect corruption and leaks."""
    corpus: Source | None = None
    """A UTF-8 text file from which generated prompts are cut, instead of random words."""

    @property
    def has_generated_images(self) -> bool:
        return any(point.images for point in self.fixed_length or ())

    @property
    def type_name(self) -> str:
        """The name of the attribute that defines the workload."""
        return next(name for name, value in self if value is not None and name != "corpus")

    @property
    def always_sets_output_length(self) -> bool:
        """False for a workload that must be translated first, whose type is not yet known."""
        settings_class = find_settings_class(self.type_name)
        return settings_class is not None and settings_class.always_sets_output_length


WORKLOAD_TYPE_KEYS = tuple(to_camel(name) for name in Workload.model_fields if name != "corpus")
Workload.rules = (
    require_exactly_one(*WORKLOAD_TYPE_KEYS),
    require_at_most_one("corpus", "dataset"),
)


def find_settings_class(workload_type: str) -> type[WorkloadSettings] | None:
    """Return the settings class for the JSON key `workload_type` of `spec.workload`, if any."""
    field = Workload.model_fields.get(to_snake(workload_type))
    model_class = find_model_class(field.annotation) if field else None
    return model_class if model_class and issubclass(model_class, WorkloadSettings) else None
