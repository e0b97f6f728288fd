"""The BenchmarkTask's spec."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field
from pydantic.alias_generators import to_snake

from benchtask.spec.api_rules import API_RULES
from benchtask.spec.export import Export
from benchtask.spec.field_path import FieldPath, Keys
from benchtask.spec.limits import (
    MAX_INSTANCES,
    MAX_MIX_SIZE,
    MAX_REPETITIONS,
    MAX_SEARCHES,
    MAX_STAGES,
    MAX_STEPS,
    MAX_TARGETS,
    MAX_WORKERS,
    MIN_MIX_SEARCH_STEPS,
    MIX_STEP_SIZE,
    PositiveSeconds,
)
from benchtask.spec.load import RequestLimits, Search, Stage
from benchtask.spec.mix import TaskWorkload
from benchtask.spec.model import Model
from benchtask.spec.pod import Pod
from benchtask.spec.rules import ValidationRule, require_at_most_one
from benchtask.spec.schedule import Schedule
from benchtask.spec.sizing import SIZING_RULES, Sizing
from benchtask.spec.slo import Baseline, Goodput, Slo
from benchtask.spec.source import PvcFile, Source, SourceKind
from benchtask.spec.target import Target

GROUP = "benchtask.dev"
VERSION = "v1alpha1"
KIND = "BenchmarkTask"
PLURAL = "benchmarktasks"
API_VERSION = f"{GROUP}/{VERSION}"

_SERIES_COUNT_EXPRESSION = (
    "(has(self.targets) ? size(self.targets) : 1)"
    " * (has(self.workload.fixedLength) ? size(self.workload.fixedLength) : 1)"
    " * (has(self.repetitions) ? self.repetitions : 1)"
)


def _require_stage_limit(workload_key: str) -> ValidationRule:
    """Return the rule for a workload that has no natural request count."""
    return ValidationRule(
        f"with a {workload_key} workload, each stage needs requests or durationSeconds",
        f"!has(self.workload.{workload_key}) || !has(self.stages)"
        " || self.stages.all(s, has(s.requests) || has(s.durationSeconds))",
        lambda spec: (
            not getattr(spec.workload, to_snake(workload_key))
            or all(stage.requests or stage.duration_seconds for stage in spec.stages or ())
        ),
    )


_RULES = (
    require_at_most_one("target", "targets"),
    require_at_most_one("stages", "search"),
    ValidationRule(
        "repetitions requires stages. To repeat a search, run the task several times and pass"
        " every result to benchtask compare",
        "!has(self.search) || !has(self.repetitions) || self.repetitions == 1",
        lambda spec: not spec.search or spec.repetitions in (None, 1),
    ),
    ValidationRule(
        "set target or targets",
        "has(self.target) || has(self.targets) || has(self.workload.inferencePerf)",
        lambda spec: bool(spec.all_targets or spec.workload.inference_perf),
    ),
    ValidationRule(
        "set stages or search",
        "has(self.stages) || has(self.search) || has(self.workload.inferencePerf)",
        lambda spec: bool(spec.stages or spec.search or spec.workload.inference_perf),
    ),
    ValidationRule(
        "speedup requires a trace workload, or a mix whose weighted classes are traces",
        "has(self.workload.trace) || has(self.workload.mix)"
        " || ((!has(self.search) || !has(self.search.speedup))"
        " && (!has(self.stages) || self.stages.all(s, !has(s.speedup))))",
        lambda spec: bool(spec.workload.trace or spec.workload.mix) or not spec.has_speedup,
    ),
    ValidationRule(
        "search.speedup requires slo",
        "!has(self.search) || !has(self.search.speedup) || has(self.slo)"
        " || (has(self.workload.mix) && self.workload.mix.exists(c, has(c.slo)))",
        lambda spec: (
            not (spec.search and spec.search.speedup)
            or any(owner.slo is not None for owner in [spec, *(spec.workload.mix or ())])
        ),
    ),
    ValidationRule(
        "an inferencePerf workload defines the stages, so remove stages",
        "!(has(self.stages) && has(self.workload.inferencePerf))",
        lambda spec: not (spec.stages and spec.workload.inference_perf),
    ),
    ValidationRule(
        "each item of targets must have a unique name",
        "!has(self.targets) || self.targets.all(t, has(t.name)"
        " && self.targets.exists_one(u, has(u.name) && u.name == t.name))",
        lambda spec: (
            len({target.name for target in spec.targets or ()} - {None}) == len(spec.targets or ())
        ),
    ),
    _require_stage_limit("fixedLength"),
    _require_stage_limit("canary"),
    ValidationRule(
        f"targets times workload points times stages times repetitions may be {MAX_STEPS} at most:"
        " split the task",
        f"!has(self.stages) || {_SERIES_COUNT_EXPRESSION} * size(self.stages) <= {MAX_STEPS}",
        lambda spec: spec.series_count * len(spec.stages or ()) <= MAX_STEPS,
    ),
    ValidationRule(
        f"a search may cover {MAX_SEARCHES} targets times workload points at most: split the task",
        f"!has(self.search) || {_SERIES_COUNT_EXPRESSION} <= {MAX_SEARCHES}",
        lambda spec: not spec.search or spec.series_count <= MAX_SEARCHES,
    ),
    ValidationRule(
        "with a mix, each stage with a concurrency or a rate needs requests or durationSeconds",
        "!has(self.workload.mix) || !has(self.stages)"
        " || self.stages.all(s, has(s.speedup) || has(s.requests) || has(s.durationSeconds))",
        lambda spec: (
            not spec.workload.mix
            or all(
                stage.speedup or stage.requests or stage.duration_seconds
                for stage in spec.stages or ()
            )
        ),
    ),
    ValidationRule(
        f"with a mix, targets times stages times repetitions times (classes + {MIX_STEP_SIZE}) may"
        f" be {MAX_MIX_SIZE} at most, and a search counts as {MIN_MIX_SEARCH_STEPS} stages: split"
        " the task",
        f"!has(self.workload.mix) || {_SERIES_COUNT_EXPRESSION}"
        f" * (has(self.stages) ? size(self.stages) : {MIN_MIX_SEARCH_STEPS})"
        f" * (size(self.workload.mix) + {MIX_STEP_SIZE}) <= {MAX_MIX_SIZE}",
        lambda spec: (
            not spec.workload.mix
            or spec.series_count
            * (len(spec.stages) if spec.stages else MIN_MIX_SEARCH_STEPS)
            * (len(spec.workload.mix) + MIX_STEP_SIZE)
            <= MAX_MIX_SIZE
        ),
    ),
    ValidationRule(
        "spec.slo.ttft, timeToAnswer, tpot, tokensPerSecondPerUser and itl need streamed"
        " responses: limit e2e, or remove stream: false from the target",
        "!has(self.slo) || !(has(self.slo.ttft) || has(self.slo.tpot) || has(self.slo.itl)"
        " || has(self.slo.timeToAnswer) || has(self.slo.tokensPerSecondPerUser))"
        " || ((!has(self.target) || !has(self.target.stream) || self.target.stream)"
        " && (!has(self.targets) || self.targets.all(t, !has(t.stream) || t.stream)))",
        lambda spec: (
            not (spec.slo and spec.slo.latency_limits.keys() - {"e2e"})
            or all(target.stream is not False for target in spec.all_targets)
        ),
    ),
)


class Spec(Model):
    """The workload, the load, the targets and the limits to evaluate."""

    rules = (*_RULES, *API_RULES, *SIZING_RULES)

    target: Target | None = None
    """The server under test."""
    targets: Annotated[list[Target], Field(min_length=1, max_length=MAX_TARGETS)] | None = None
    """Several named servers, measured sequentially with the same load."""
    tokenizer: Source | None = None
    """tokenizer.json, or its directory. Without it, prompts are sized by the server's count."""
    workload: TaskWorkload
    """The prompts and the output lengths."""
    stages: Annotated[list[Stage], Field(min_length=1, max_length=MAX_STAGES)] | None = None
    """The load levels, in order."""
    search: Search | None = None
    """Finds the capacity, instead of stages."""
    repetitions: Annotated[int, Field(ge=1, le=MAX_REPETITIONS)] | None = None
    """How many times to run the stages, with new prompts. The targets alternate. Default: 1."""
    slo: Slo | None = None
    """The limits that determine the verdict."""
    goodput: Goodput | None = None
    """The per-request limits that define the goodput. The default is the SLO's."""
    sizing: Sizing | None = None
    """Converts each capacity to replicas and cost, assuming linear scaling."""
    baseline: Baseline | None = None
    """An earlier run that this one must not be worse than."""
    warmup_requests: Annotated[int, Field(ge=0, le=10_000)] = 1
    """Unmeasured requests from each instance before a target's first step."""
    parallel_instances: Annotated[int, Field(ge=1, le=MAX_INSTANCES)] = 1
    """The number of load generators. Each runs every stage in full, so traffic is multiplied."""
    workers: Annotated[int, Field(ge=1, le=MAX_WORKERS)] | None = None
    """Processes that divide each instance's load. Default: as needed, within its CPU and memory."""
    memory: Annotated[str, Field(max_length=16, pattern=r"^[0-9]+(\.[0-9]+)?(Mi|Gi|M|G)$")] = "1Gi"
    """Each instance's memory request and limit in a cluster, such as 512Mi or 2Gi."""
    timeout_seconds: PositiveSeconds | None = None
    """The timeout for one target's load in one repetition. Default: none while it progresses."""
    start_timeout_seconds: PositiveSeconds = 900.0
    """The timeout for a named target to roll out, and again for the instances to be ready."""
    limits: RequestLimits | None = None
    """Request timeouts and failure limits."""
    seed: Annotated[int, Field(ge=0, le=2**53)] | None = None
    """Seeds prompts, lengths and arrival times. The default is new for each run, and recorded."""
    records: PvcFile | None = None
    """A directory on a volume for every request's timings and response, in a cluster."""
    export: Export | None = None
    """Stores each run's result file, report and records in a bucket or a directory."""
    pod: Pod | None = None
    """Settings of the instances' pods."""
    schedule: Schedule | None = None
    """Reruns the task by cron, in a cluster."""
    cancel: bool = False
    """Set true to stop the load immediately. Existing results are kept."""
    rerun: Annotated[str, Field(min_length=1, max_length=253)] | None = None
    """Each new value starts a run in a cluster. Removing the value does not."""
    rerun_on_target_change: bool = False
    """Measure again when a named target changes or is rolled out."""
    share_target: bool = False
    """Run even while another task loads the same target. By default the later one waits."""

    @property
    def all_targets(self) -> list[Target]:
        return [self.target] if self.target else self.targets or []

    @property
    def has_speedup(self) -> bool:
        return any(load and load.speedup for load in (self.search, *(self.stages or ())))

    @property
    def series_count(self) -> int:
        """The number of runs of the stages or the search: one per target, point and repetition."""
        point_count = len(self.workload.fixed_length) if self.workload.fixed_length else 1
        return max(len(self.all_targets), 1) * point_count * (self.repetitions or 1)

    def get_source_kind(self, source: Source) -> SourceKind:
        """Return the use of `source`, which must be one of this spec's Source objects."""
        if source is self.tokenizer:
            return SourceKind.TOKENIZER
        for workload in self.workload.class_workloads:
            row_settings = workload.dataset or workload.trace
            if row_settings and source is row_settings.source:
                return SourceKind.DATASET
        return SourceKind.FILE


def find_models[ModelT: Model](
    model_type: type[ModelT], root: object, root_name: str = "spec"
) -> Iterator[tuple[FieldPath, ModelT]]:
    """Yield every instance of `model_type` under `root`, with its path."""

    def visit_value(value: object, keys: Keys) -> Iterator[tuple[FieldPath, ModelT]]:
        if isinstance(value, model_type):
            yield FieldPath(root_name, keys), value
        if isinstance(value, Model):
            for name, field in type(value).model_fields.items():
                yield from visit_value(getattr(value, name), (*keys, field.alias or name))
        elif isinstance(value, list):
            for index, item in enumerate(value):
                yield from visit_value(item, (*keys, index))

    return visit_value(root, ())
