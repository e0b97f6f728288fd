"""Reads the files that a spec refers to, and builds its plan and workload. It calls no target."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from tokenizers import CompiledTokenizer

from benchtask.checks.constraints import SchemaError, validate_constraint
from benchtask.errors import InvalidInputError
from benchtask.planning.canonical_settings import hash_canonical_form
from benchtask.planning.load import get_replay_seconds
from benchtask.planning.plan import Plan, TraceExtent, WorkloadPoint
from benchtask.results.findings import Finding, WarningCode, prefix_class_name
from benchtask.sources.fetcher import SourceFetcher, hash_path
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.environment import validate_for_environment
from benchtask.spec.latency import USER_SPEED_KEY
from benchtask.spec.mix import RequestClass
from benchtask.spec.slo import Slo
from benchtask.spec.source import Source
from benchtask.spec.target import ApiType
from benchtask.spec.task import Spec
from benchtask.spec.yaml_loader import MAX_DOCUMENT_BYTES
from benchtask.workloads.corpus import FIELD_PATH as CORPUS_FIELD_PATH
from benchtask.workloads.corpus import Corpus, load_corpus
from benchtask.workloads.data_files import MAX_NAME_CHARACTERS
from benchtask.workloads.dispatch import load_workload
from benchtask.workloads.images.parts import ContentPart
from benchtask.workloads.inference_perf.translate import translate_spec
from benchtask.workloads.mix import build_mix_plan, derive_class_spec
from benchtask.workloads.request_source import RequestInput
from benchtask.workloads.tokenizer import load_tokenizer
from benchtask.workloads.trace.workload import TraceWorkload
from benchtask.workloads.workload import ContextRequirement, Workload, WorkloadEnvironment


@dataclass(frozen=True, kw_only=True)
class ResolvedClass:
    """A request class with its files loaded. See `WorkloadDescription` for its properties."""

    name: str | None
    """None for the only class of a workload that is not a mix."""
    spec: Spec
    """The task as the class sends it: with its workload, its target settings and its SLO."""
    plan: Plan
    """Its `targets` field is empty until the preflight has run."""
    tokenizer: CompiledTokenizer | None
    corpus: Corpus | None
    workload: Workload
    context_requirements: list[ContextRequirement]
    default_api: ApiType
    generates_text: bool
    manages_cache_salt: bool
    sends_cache_salt: bool
    largest_requests: list[RequestInput]
    media_parts: list[ContentPart]
    row_models: list[str]
    has_checks: bool
    limits_time_to_answer: bool
    """Whether the SLO of the class or of the task limits the time to answer."""


@dataclass(frozen=True, kw_only=True)
class ResolvedTask:
    spec: Spec
    """The spec after translation of an `inferencePerf` workload."""
    plan: Plan
    """Its `targets` field is empty until the preflight has run."""
    classes: list[ResolvedClass]


def resolve_task(spec: Spec, fetcher: SourceFetcher) -> ResolvedTask:
    """Fetch and validate the inputs of `spec`. Raises InvalidInputError if one is invalid."""
    validate_for_environment(spec, in_cluster=fetcher.base_directory is None)
    inputs_digest = hashlib.sha256()

    def fetch_file(source: Source, field_path: str) -> Path:
        path = fetcher.fetch(source, field_path, spec.get_source_kind(source))
        inputs_digest.update(hash_path(path))
        return path

    translation_warnings: list[Finding] = []
    if config_source := spec.workload.inference_perf:
        config_path = fetch_file(config_source, "spec.workload.inferencePerf")
        spec, translation_warnings = translate_inference_perf(spec, config_path, fetcher)
    _validate_slo_metrics(spec)
    tokenizer = None
    if spec.tokenizer:
        tokenizer = load_tokenizer(fetch_file(spec.tokenizer, "spec.tokenizer"))
    environment = WorkloadEnvironment(
        spec=spec,
        tokenizer=tokenizer,
        fetch_file=fetch_file,
        create_temporary_directory=fetcher.create_temporary_directory,
    )
    if mix := spec.workload.mix:
        classes = [_resolve_mix_class(request_class, environment) for request_class in mix]
        _validate_correctness_limit(spec, has_checks=any(entry.has_checks for entry in classes))
        plan = build_mix_plan(spec, mix, [resolved_class.plan for resolved_class in classes])
    else:
        classes = [_resolve_class(None, environment)]
        plan = classes[0].plan
    timeout_warnings = _build_timeout_warnings(spec, plan)
    plan = plan.replace(inputs_hash=inputs_digest.hexdigest()).replace_warnings(
        translation_warnings + timeout_warnings + plan.get_warnings()
    )
    return ResolvedTask(spec=spec, plan=plan, classes=classes)


def _resolve_mix_class(
    request_class: RequestClass, environment: WorkloadEnvironment
) -> ResolvedClass:
    spec = derive_class_spec(environment.spec, request_class)
    try:
        _validate_slo_metrics(spec)
        resolved_class = _resolve_class(request_class.name, replace(environment, spec=spec))
        if request_class.speedup:
            _check_timestamps(resolved_class.plan.trace_extent)
    except InvalidInputError as error:
        raise InvalidInputError(prefix_class_name(request_class.name, str(error))) from None
    plan = resolved_class.plan.replace(has_fixed_load=request_class.has_fixed_load)
    task_slo = environment.spec.slo or Slo()
    return replace(
        resolved_class,
        plan=plan,
        limits_time_to_answer=bool(plan.slo.time_to_answer or task_slo.time_to_answer),
    )


def _resolve_class(name: str | None, environment: WorkloadEnvironment) -> ResolvedClass:
    spec = environment.spec
    workload = load_workload(environment)
    description = workload.describe()
    if spec.has_speedup:
        _check_timestamps(description.trace_extent)
    context_requirements = workload.get_context_requirements()
    has_checks = _validate_extra_bodies(spec) or description.has_checks
    _validate_correctness_limit(spec, has_checks=has_checks)
    points = description.points
    corpus = None
    if spec.workload.corpus:
        corpus = load_corpus(
            environment.fetch_file(spec.workload.corpus, CORPUS_FIELD_PATH),
            environment.tokenizer,
            max((requirement.input_tokens for requirement in context_requirements), default=0),
        )
        points = [_add_corpus_to_point(point, corpus) for point in points]
    plan = Plan.from_spec(
        spec,
        points=points,
        search=spec.search,
        row_count=description.row_count,
        session_count=description.user_count,
        requests_per_instance=description.requests_per_instance,
        sessions_limit_concurrency=description.users_limit_concurrency,
        trace_extent=description.trace_extent,
        shares_prefixes=description.shares_prefixes,
        repeats_media=description.repeats_media or None,
        has_synthetic_text=description.generates_text and corpus is None,
    ).replace_warnings(description.warnings)
    return ResolvedClass(
        name=name,
        spec=spec,
        plan=plan,
        tokenizer=environment.tokenizer,
        corpus=corpus,
        workload=workload,
        context_requirements=context_requirements,
        default_api=description.default_api,
        generates_text=description.generates_text,
        manages_cache_salt=description.manages_cache_salt,
        sends_cache_salt=description.sends_cache_salt,
        largest_requests=description.largest_requests,
        media_parts=description.media_parts,
        row_models=description.row_models,
        has_checks=has_checks,
        limits_time_to_answer=bool(plan.slo.time_to_answer),
    )


def _check_timestamps(trace_extent: TraceExtent | None) -> None:
    if not trace_extent:
        raise InvalidInputError(
            "speedup requires a trace workload with timestamps. Use concurrency or rate"
        )


def fit_class_to_context(task: ResolvedClass, context_limit: int | None) -> ResolvedClass:
    """Return `task` after a trace's `overContext` is applied to the servers' `context_limit`."""
    if not isinstance(task.workload, TraceWorkload):
        return task
    workload = task.workload.fit_to_context(context_limit)
    description = workload.describe()
    [point] = description.points
    plan = task.plan.replace(
        points=[_add_corpus_to_point(point, task.corpus) if task.corpus else point],
        requests_per_instance=description.requests_per_instance,
        trace_extent=description.trace_extent,
    )
    return replace(task, workload=workload, plan=plan.replace_warnings(description.warnings))


def _add_corpus_to_point(point: WorkloadPoint, corpus: Corpus) -> WorkloadPoint:
    key = hash_canonical_form([point.key, corpus.content_hash])
    return point.replace(label=f"{point.label}, from a corpus", key=key)


def _validate_slo_metrics(spec: Spec) -> None:
    if spec.slo is None:
        return
    streaming_metrics = spec.slo.latency_limits.keys() - {"e2e"}
    if streaming_metrics and any(target.stream is False for target in spec.all_targets):
        key = USER_SPEED_KEY if spec.slo.tokens_per_second_per_user else min(streaming_metrics)
        raise InvalidInputError(
            f"spec.slo.{key}: a non-streaming response has only an E2E latency. "
            "Use spec.slo.e2e, or set target.stream: true"
        )


def _validate_extra_bodies(spec: Spec) -> bool:
    """Return whether any target's `extraBody` constrains the output. Its schemas must be valid."""
    try:
        results = [validate_constraint(target.extra_body or {}) for target in spec.all_targets]
    except SchemaError as error:
        raise InvalidInputError(f"extraBody: {error}") from None
    return any(results)


def _validate_correctness_limit(spec: Spec, *, has_checks: bool) -> None:
    if spec.slo and spec.slo.min_correct_percent and not has_checks:
        raise InvalidInputError(
            "slo.minCorrectPercent: no response would be checked. Add a canary workload, "
            "dataset.expectedColumn, a JSON schema or a required tool call"
        )


def _build_timeout_warnings(spec: Spec, plan: Plan) -> list[Finding]:
    total_seconds = len(plan.points) * sum(
        get_replay_seconds(plan, stage) or (stage.duration_seconds or 0) + (stage.ramp_seconds or 0)
        for stage in spec.stages or ()
        if not stage.requests
    )
    if spec.timeout_seconds and total_seconds > spec.timeout_seconds:
        message = f"The stages take {total_seconds:g} s, so timeoutSeconds will end the run early."
        return [Finding(WarningCode.SHORT_TIMEOUT, message)]
    return []


def translate_inference_perf(
    spec: Spec, config_path: Path, fetcher: SourceFetcher
) -> tuple[Spec, list[Finding]]:
    """Apply the inference-perf file at `config_path` to `spec`. Return the result and warnings."""
    is_in_cluster = fetcher.base_directory is None
    name = config_path.name
    if name == "inline":
        name = "spec.workload.inferencePerf.inline"
    with config_path.open("rb") as stream:
        content = stream.read(MAX_DOCUMENT_BYTES + 1)
    display_name = sanitize_message(name, MAX_NAME_CHARACTERS)
    spec, messages = translate_spec(spec, content, display_name, fetcher.base_directory)
    workload = spec.workload.class_workloads[0]
    row_settings = workload.dataset or workload.trace
    if is_in_cluster and row_settings and row_settings.source.path:
        raise InvalidInputError(
            "spec.workload.inferencePerf: a pod cannot read its data.path or trace. Put both "
            "files in one pvc, git repository or HTTP directory, and make the path relative"
        )
    validate_for_environment(spec, in_cluster=is_in_cluster)
    return spec, [Finding(WarningCode.INFERENCE_PERF_TRANSLATION, message) for message in messages]
