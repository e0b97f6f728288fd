"""The work that an instance does before it reports ready: resolving the task, and the preflight."""

import asyncio
import math
from dataclasses import dataclass, replace
from pathlib import Path

from benchtask.collectors.record_writer import RecordWriter
from benchtask.coordinator.messages import WorkerConfig
from benchtask.errors import Reason, RunError
from benchtask.executors.file_limits import raise_file_limit
from benchtask.planning.load import get_instance_load
from benchtask.planning.mix import ClassStep, apply_class_plans
from benchtask.planning.plan import Plan
from benchtask.planning.shard import WorkerShare
from benchtask.planning.workers import count_peak_slots, divide_step
from benchtask.results.findings import Finding, prefix_class_name
from benchtask.results.status import StatusReason, TargetInfo
from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.load import RequestLimits
from benchtask.worker.preflight.endpoint import Endpoint, run_preflight
from benchtask.worker.sizing import choose_worker_count, read_available_cores
from benchtask.worker.target_config import build_client_config, select_api
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.resolve import (
    ResolvedClass,
    ResolvedTask,
    fit_class_to_context,
    resolve_task,
)
from benchtask.workloads.text_generator import TextGenerator

CLASS_SEED_LIMIT = 2**53
CLUSTER_CONNECT_TIMEOUT_SECONDS = 15
"""The network of a new pod, or its service mesh sidecar, may not be ready at startup."""


@dataclass(frozen=True, kw_only=True)
class ClassContext:
    """What a worker needs to send one request class. A workload that is not a mix is one class."""

    config: WorkerConfig
    """In a mix, it has the class's own seed and run ID, so that no two classes share text."""
    class_index: int
    task: ResolvedClass
    plan: Plan
    endpoints: dict[int, Endpoint]
    """The endpoints by target index. A target that failed the preflight has no entry."""


@dataclass(frozen=True, kw_only=True)
class WorkerContext:
    config: WorkerConfig
    task: ResolvedTask
    plan: Plan
    classes: list[ClassContext]
    worker_count: int

    @property
    def endpoints(self) -> dict[int, Endpoint]:
        """The endpoints of the first class, through which the server itself is queried."""
        return self.classes[0].endpoints

    def divide_class_step(self, class_step: ClassStep, max_worker_count: int) -> list[WorkerShare]:
        """Return the shares of the workers that apply this instance's load of `class_step`."""
        plan = class_step.plan
        step = class_step.step
        return divide_step(
            plan,
            step,
            get_instance_load(plan, step.stage, self.config.instance_index),
            max_worker_count=max_worker_count,
            max_in_flight=(self.task.spec.limits or RequestLimits()).max_in_flight,
        )


async def prepare_worker(config: WorkerConfig, temporary_directory: Path) -> WorkerContext:
    """Resolve the task in `config`, and run the preflight for each of its classes and targets."""
    base_directory = Path(config.base_directory) if config.base_directory else None
    fetcher = SourceFetcher(base_directory, temporary_directory)
    task = await asyncio.to_thread(resolve_task, config.spec, fetcher)
    plan = task.plan
    if plan.seed is not None:
        config = config.replace(seed=plan.seed)
    worker_count = choose_worker_count(config, plan, read_available_cores())
    raise_file_limit(math.ceil(count_peak_slots(plan) / worker_count))
    classes = [
        await _prepare_class(config, class_index, resolved_class, fetcher)
        for class_index, resolved_class in enumerate(task.classes)
    ]
    return WorkerContext(
        config=config,
        task=task,
        plan=apply_class_plans(plan, [class_context.plan for class_context in classes]),
        classes=classes,
        worker_count=worker_count,
    )


async def _prepare_class(
    config: WorkerConfig, class_index: int, task: ResolvedClass, fetcher: SourceFetcher
) -> ClassContext:
    """Run the preflight of each target."""
    if task.name:
        class_seed = int(create_rng("class", config.seed, task.name).integers(CLASS_SEED_LIMIT))
        config = config.replace(run=f"{config.run}-{task.name}", seed=class_seed)
    text_generator = TextGenerator.from_tokenizer(task.tokenizer if task.generates_text else None)
    is_local_run = config.base_directory is not None
    endpoints: dict[int, Endpoint] = {}
    target_infos: list[TargetInfo] = []
    warnings: list[Finding] = []
    for target_index, target in enumerate(task.spec.all_targets):
        address = config.endpoints.get(target.display_name)
        url = address.url if address else target.url
        api = select_api(target, task.default_api)
        client_config = build_client_config(target, api, url or "", fetcher)
        try:
            endpoint = await run_preflight(
                target=target,
                api=api,
                client_config=client_config,
                task=task,
                text_generator=text_generator,
                probe_id=f"{config.run}-probe{config.instance_index}",
                connect_timeout_seconds=0 if is_local_run else CLUSTER_CONNECT_TIMEOUT_SECONDS,
            )
        except RunError as error:
            message = prefix_class_name(task.name, str(error))
            # All targets must receive the same load, so this error fails the run.
            if error.reason == Reason.CONTEXT_TOO_SMALL:
                raise RunError(error.reason, message) from None
            failure = StatusReason(reason=error.reason, message=message)
            target_info = TargetInfo(name=target.display_name, failure=failure)
        else:
            endpoints[target_index] = _isolate_text(endpoint, config.run, task)
            target_info = endpoint.target_info
            warnings += endpoint.warnings
        target_infos.append(target_info.replace(deployment=address.deployment if address else None))
    context_limits = [target.context_limit for target in target_infos if target.context_limit]
    task = await asyncio.to_thread(fit_class_to_context, task, min(context_limits, default=None))
    warnings += [
        replace(warning, message=prefix_class_name(task.name, warning.message))
        for warning in task.plan.get_warnings()
    ]
    return ClassContext(
        config=config,
        class_index=class_index,
        task=task,
        plan=task.plan.replace(targets=target_infos).replace_warnings(warnings),
        endpoints=endpoints,
    )


def _isolate_text(endpoint: Endpoint, run_id: str, task: ResolvedClass) -> Endpoint:
    """Make a pinned seed's text unique to the run, unless `cache_salt` isolates the run."""
    if task.spec.seed is None or endpoint.target_info.honors_cache_salt:
        return endpoint
    text_generator = endpoint.text_generator.shuffle_vocabulary(create_rng("vocabulary", run_id))
    return replace(endpoint, text_generator=text_generator)


def open_record_writer(config: WorkerConfig, worker_index: int) -> RecordWriter | None:
    """Return the writer of the worker at `worker_index`, or None if the run keeps no records."""
    if config.records_file:
        return RecordWriter(Path(config.records_file))
    if not config.records_directory:
        return None
    # An append to a network volume is not atomic, so each worker has a separate file.
    suffix = f"-worker-{worker_index}" if worker_index else ""
    filename = f"instance-{config.instance_index}{suffix}.jsonl"
    return RecordWriter(Path(config.records_directory, filename))
