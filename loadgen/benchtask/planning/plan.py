"""The resolved form of a spec, and the steps that are derived from it.

Both are stored in ConfigMaps, so they contain no prompt and no credential.
"""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field

from benchtask.results.findings import Finding, WarningsModel
from benchtask.results.status import TargetInfo
from benchtask.results.stored_findings import load_run_warnings
from benchtask.spec.load import Search, Stage
from benchtask.spec.model import Model
from benchtask.spec.sizing import Sizing
from benchtask.spec.slo import Goodput, Slo
from benchtask.spec.task import Spec


class MediaSize(Model):
    """The mean media of a request, which determines the CPU time to build and send it."""

    generated_image_count: float
    """The images whose pixels are changed for each request."""
    encoded_bytes: float


class WorkloadPoint(Model):
    """One workload point."""

    label: str
    key: str | None = None
    """Identifies every workload setting that determines the load. Absent in 0.1 data."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_count: int | None = None
    """The minimum texts in each embeddings or rerank request. Absent for other APIs."""
    media: MediaSize | None = None


class TraceExtent(Model):
    """The size of a trace's selection, over all instances."""

    request_count: int
    duration_seconds: float
    """The recorded time from the first request to the last."""


class Plan(WarningsModel):
    """The settings of a run after its sources are resolved."""

    instance_count: int = Field(alias="instances")
    points: list[WorkloadPoint]
    stages: list[Stage] = []
    search: Search | None = None
    repetitions: int | None = None
    slo: Slo = Slo()
    goodput: Goodput | None = None
    sizing: Sizing | None = None
    timeout_seconds: float | None = None
    seed: int | None = None
    """The seed that the spec or its workload file sets. It replaces the run's random seed."""
    row_count: int | None = Field(default=None, alias="rows")
    """The number of dataset rows, which are divided among the instances."""
    session_count: int | None = Field(default=None, alias="users")
    """The sessions per instance. A stage with no stop condition sends one request for each."""
    sessions_limit_concurrency: bool = Field(default=False, alias="usersLimitConcurrency")
    """Whether an instance can have at most one request in flight for each session."""
    requests_per_instance: list[int] | None = None
    """Each instance's request count for one pass over a dataset that has multi-turn rows."""
    trace_extent: TraceExtent | None = None
    shares_prefixes: bool = False
    """Whether hits in the prefix cache are intended."""
    has_synthetic_text: bool | None = None
    """Whether any prompts are random words, and not from a corpus or a dataset."""
    repeats_media: bool | None = None
    """Whether a row that is sent again can hit the server's media caches by accident."""
    inputs_hash: str = ""
    """The hash of the input files. It must be equal in all instances."""
    targets: list[TargetInfo] = []
    warnings: list[str] = []
    warning_codes: list[str] | None = None
    classes: list[ClassPlan] | None = None
    """The request classes of a mix."""
    has_fixed_load: bool | None = None
    """True in the plan of a class that has its own rate or concurrency."""

    @classmethod
    def from_spec(cls, spec: Spec, **workload_fields: Any) -> Self:
        """Copy the settings of `spec` that do not depend on its workload."""
        return cls(
            instance_count=spec.parallel_instances,
            stages=spec.stages or [],
            repetitions=spec.repetitions,
            slo=spec.slo or Slo(),
            goodput=spec.goodput,
            sizing=spec.sizing,
            timeout_seconds=spec.timeout_seconds,
            seed=spec.seed,
            **workload_fields,
        )

    @property
    def class_count(self) -> int:
        """The number of request classes. A workload that is not a mix is one class."""
        return len(self.classes) if self.classes else 1

    @property
    def repetition_numbers(self) -> Sequence[int | None]:
        """The values of `Step.repetition`, in run order."""
        return range(1, self.repetitions + 1) if self.repetitions else [None]

    @property
    def step_count(self) -> int:
        """The number of steps in the run, or 0 in a search."""
        series_count = len(self.targets) * len(self.points)
        return series_count * len(self.stages) * (self.repetitions or 1)

    @property
    def has_slo(self) -> bool:
        """Whether the task or one of its classes has an SLO."""
        return bool(self.slo) or any(class_plan.plan.slo for class_plan in self.classes or ())

    @property
    def divides_load(self) -> bool:
        """Whether a stage gives the load of all instances together, and not that of each."""
        return bool(self.search or self.has_fixed_load)

    def get_warnings(self) -> list[Finding]:
        return load_run_warnings(self.warnings, self.warning_codes)


class ClassPlan(Model):
    """One request class of a mix. It has either a `weight` or one kind of fixed load."""

    name: str
    weight: float | None = None
    rate: float | None = None
    concurrency: int | None = None
    speedup: float | None = None
    plan: Plan
    """The plan of the class's workload and SLO. The task's plan has the warnings."""


class Step(Model):
    """One target, one workload point and one stage: the unit that is run, merged and evaluated."""

    number: int
    """The step's number in the whole run, starting at 1."""
    target_index: int = Field(alias="target")
    point_index: int = Field(alias="point")
    stage_index: int = Field(alias="turn")
    """The index within this target, point and repetition. It seeds lengths and arrivals."""
    repetition: int | None = None
    """The repetition's number, starting at 1. None if the spec has no repetitions."""
    stage: Stage
    """The load of each instance or, in a search, of all instances together."""
    pause_seconds: float = 0.0
    """The idle time before the step."""

    def starts_target(self, previous_step: Step | None) -> bool:
        """Return whether this is the first step of its target in its repetition."""
        return (
            previous_step is None
            or previous_step.target_index != self.target_index
            or previous_step.repetition != self.repetition
        )
