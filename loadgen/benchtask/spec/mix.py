"""A task's workload, which can be a mix of request classes."""

from typing import Annotated, Any

from pydantic import Field

from benchtask.spec.limits import MAX_CLASSES, Concurrency, Rate, Speedup
from benchtask.spec.model import Model
from benchtask.spec.rules import ValidationRule, require_at_most_one, require_exactly_one
from benchtask.spec.slo import Slo
from benchtask.spec.source import Credential, Source
from benchtask.spec.target import ApiField, HeaderList, ModelName, Target
from benchtask.spec.workload import WORKLOAD_TYPE_KEYS, Workload

DEFAULT_WEIGHT = 1.0
MAX_CLASS_NAME_LENGTH = 32
CLASS_NAME_PATTERN = r"^[A-Za-z0-9][-A-Za-z0-9_.]*$"
_API_KEY_HEADERS = ("authorization", "x-api-key", "api-key")


class RequestClass(Model):
    """One of the request streams of a mix. Its target settings override those of every target."""

    rules = (
        require_at_most_one("weight", "rate", "concurrency", "speedup"),
        ValidationRule(
            "a class's speedup requires a trace workload",
            "!has(self.speedup) || has(self.workload.trace)",
            lambda request_class: bool(request_class.workload.trace) or not request_class.speedup,
        ),
        ValidationRule(
            "a class's fixedLength has one point: give each point a class of its own",
            "!has(self.workload.fixedLength) || size(self.workload.fixedLength) == 1",
            lambda request_class: len(request_class.workload.fixed_length or ()) <= 1,
        ),
    )

    name: Annotated[str, Field(max_length=MAX_CLASS_NAME_LENGTH, pattern=CLASS_NAME_PATTERN)]
    """The class's name in results."""
    weight: Annotated[float, Field(ge=0.000001, le=1_000_000)] | None = None
    """The class's share of a stage's load, relative to the other weights. The default is 1."""
    rate: Rate | None = None
    """A fixed load in requests per second, over all instances, whatever the stage's load."""
    concurrency: Concurrency | None = None
    """A fixed number of requests in flight, over all instances, whatever the stage's load."""
    speedup: Speedup | None = None
    """A fixed multiple of a trace's recorded speed, whatever the stage's load."""
    workload: Workload
    """The prompts and the output lengths."""
    slo: Slo | None = None
    """Limits for this class's requests alone. spec.slo applies to all requests together."""
    model: ModelName | None = None
    """The model or LoRA adapter to request."""
    api: ApiField | None = None
    """The API to call."""
    api_key: Credential | None = None
    """Replaces the target's key or ServiceAccount token."""
    headers: HeaderList | None = None
    """Added to the target's headers, of which they replace those with the same name."""
    extra_body: dict[str, Any] | None = None
    """Added to the target's extraBody, of which they replace the fields with the same name."""

    @property
    def has_fixed_load(self) -> bool:
        return bool(self.rate or self.concurrency or self.speedup)

    @property
    def effective_weight(self) -> float | None:
        return None if self.has_fixed_load else self.weight or DEFAULT_WEIGHT

    def apply_to_target(self, target: Target) -> Target:
        """Return `target` with the settings of this class."""
        class_headers = self.headers or []
        replaced_names = {header.name.lower() for header in class_headers}
        if self.api_key:
            replaced_names.update(_API_KEY_HEADERS)
            target = target.replace(api_key=self.api_key, service_account_token=None)
        target_headers = [
            header for header in target.headers or () if header.name.lower() not in replaced_names
        ]
        return target.replace(
            model=self.model or target.model,
            api=self.api or target.api,
            headers=target_headers + class_headers,
            extra_body=(target.extra_body or {}) | (self.extra_body or {}),
        )


_MIX_RULES = (
    ValidationRule(
        "each class of a mix must have a unique name",
        "!has(self.mix) || self.mix.all(c, self.mix.exists_one(d, d.name == c.name))",
        lambda workload: (
            len({request_class.name for request_class in workload.mix or ()})
            == len(workload.mix or ())
        ),
    ),
    ValidationRule(
        "a mix needs a class with no rate, concurrency or speedup, which takes the stage's load",
        "!has(self.mix)"
        " || self.mix.exists(c, !has(c.rate) && !has(c.concurrency) && !has(c.speedup))",
        lambda workload: (
            not workload.mix
            or not all(request_class.has_fixed_load for request_class in workload.mix)
        ),
    ),
)


class TaskWorkload(Workload):
    rules = (
        require_exactly_one(*WORKLOAD_TYPE_KEYS, "inferencePerf", "mix"),
        require_at_most_one("corpus", "dataset", "inferencePerf", "mix"),
        *_MIX_RULES,
    )

    inference_perf: Source | None = None
    """An inference-perf configuration, which also defines the stages."""
    mix: Annotated[list[RequestClass], Field(min_length=1, max_length=MAX_CLASSES)] | None = None
    """Request classes that run at the same time."""

    @property
    def class_workloads(self) -> list[Workload]:
        """The workload of each class. A workload that is not a mix is one class."""
        return [request_class.workload for request_class in self.mix] if self.mix else [self]
