"""Creates the request queues of a step, and sends its warm-up and cache priming requests."""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace

from benchtask.apis.encoder import RequestEncoder
from benchtask.apis.options import ApiOptions
from benchtask.executors.base import ExecutorConfig
from benchtask.executors.batching import BatchingPolicy
from benchtask.executors.prefetch import PrefetchQueue
from benchtask.executors.unmeasured import send_requests
from benchtask.planning.load import get_instance_load
from benchtask.planning.plan import Step
from benchtask.planning.shard import Shard, WorkerShare
from benchtask.spec.load import RequestLimits
from benchtask.transport.pool import ConnectionPool
from benchtask.worker.context import ClassContext
from benchtask.workloads.context import RequestPhase, WorkloadContext
from benchtask.workloads.distributions import derive_repetition_seed
from benchtask.workloads.request_source import (
    IteratorSource,
    RequestInput,
    RequestSource,
    TransformedSource,
)

DEFAULT_WARMUP_CONCURRENCY = 8
MAX_PRIMING_CONCURRENCY = 32
PRIMING_BATCH_SIZE = 256


class StepRequests:
    """The requests of one worker for one class and step, in each of the step's phases."""

    def __init__(
        self,
        context: ClassContext,
        step: Step,
        share: WorkerShare,
        *,
        keeps_records: bool,
        detects_leaks: bool = False,
    ) -> None:
        self._context = context
        self._step = step
        self._keeps_records = keeps_records
        self._detects_leaks = detects_leaks
        self._endpoint = context.endpoints[step.target_index]
        self._limits = context.task.spec.limits or RequestLimits()
        self._load = get_instance_load(context.plan, step.stage, context.config.instance_index)
        self._shard = Shard(
            index=context.config.instance_index, count=context.plan.instance_count, worker=share
        )

    async def send_warmup(self) -> None:
        request_count = self._context.task.spec.warmup_requests
        if not request_count:
            return
        source = TransformedSource(
            self._create_source("warmup"), lambda request: replace(request, think_seconds=0)
        )
        max_concurrency = self._step.stage.concurrency or DEFAULT_WARMUP_CONCURRENCY
        encoder = self._create_queue(source, "warmup").encoder
        await self._send_unmeasured_requests(source, encoder, request_count, max_concurrency)

    async def prepare_executor_config(
        self, batching_policy: BatchingPolicy | None
    ) -> ExecutorConfig:
        """Create the step's sources, and prime the server's cache if the workload requires it."""
        source = self._create_source("measured")
        ramp_source = None
        if source.properties.priming_requests is not None:
            await self._prime_cache(source.properties.priming_requests)
            ramp_source = source
            source = self._skip_ramp_indexes(source)
        elif self._step.stage.ramp_seconds and not source.properties.schedule:
            ramp_source = self._create_source("ramp")
        return ExecutorConfig(
            stage=self._step.stage,
            load=self._load,
            limits=self._limits,
            measured_queue=self._create_queue(source, "measured"),
            ramp_queue=self._create_queue(ramp_source, "ramp") if ramp_source else None,
            shard=self._shard,
            batching_policy=batching_policy,
        )

    async def _prime_cache(self, requests: Iterator[RequestInput]) -> None:
        """Send each user's history once, with the shortest output that the server accepts."""
        options = self._endpoint.api_options
        encoder = self._create_encoder(options.allow_short_outputs(), "prime", keeps_text=False)
        short_requests = (
            replace(request, output_tokens=options.probe_output_tokens) for request in requests
        )
        concurrency = self._load.concurrency or DEFAULT_WARMUP_CONCURRENCY
        slot_indexes = self._shard.worker.select_indexes(min(concurrency, MAX_PRIMING_CONCURRENCY))
        concurrency = max(len(slot_indexes), 1)
        for batch in itertools.batched(short_requests, PRIMING_BATCH_SIZE, strict=False):
            source = IteratorSource(batch)
            if not await self._send_unmeasured_requests(source, encoder, len(batch), concurrency):
                return  # The step itself reports the server's failures.

    async def _send_unmeasured_requests(
        self,
        source: RequestSource,
        encoder: RequestEncoder,
        request_count: int,
        max_concurrency: int,
    ) -> bool:
        """Return False if the server kept failing."""
        with contextlib.closing(ConnectionPool(self._endpoint.client_config)) as pool:
            return await send_requests(
                pool,
                source,
                encoder,
                self._limits,
                request_count=request_count,
                max_concurrency=max_concurrency,
            )

    def _create_source(self, phase: RequestPhase) -> RequestSource:
        config = self._context.config
        plan = self._context.plan
        step = self._step
        context_limits = [target.context_limit for target in plan.targets if target.context_limit]
        workload_context = WorkloadContext(
            run_id=config.run,
            seed=derive_repetition_seed(config.seed, step.repetition),
            shard=self._shard,
            target_index=step.target_index,
            point_index=step.point_index,
            step_number=step.number,
            stage_index=step.stage_index,
            phase=phase,
            api=self._endpoint.api_options.api,
            context_limit=min(context_limits, default=None),
            request_limit=self._load.request_count if phase == "measured" else None,
            model=self._context.task.spec.all_targets[step.target_index].model,
            stage=step.stage,
            search_load=self._load if plan.search else None,
            may_ignore_cache_salt=not plan.targets[step.target_index].honors_cache_salt,
            honors_media_uuid=bool(plan.targets[step.target_index].honors_media_uuid),
        )
        return self._context.task.workload.create_source(
            self._endpoint.text_generator, workload_context
        )

    def _skip_ramp_indexes(self, source: RequestSource) -> RequestSource:
        """Return a view of `source` whose request indexes skip the requests of the ramp."""
        indexes = self._shard.iter_global_indexes()
        return TransformedSource(
            source, lambda request: replace(request, request_index=next(indexes))
        )

    def _create_queue(self, source: RequestSource, phase: RequestPhase) -> PrefetchQueue:
        is_measured = phase == "measured"
        keeps_text = (
            source.properties.has_sessions
            or self._detects_leaks
            or (self._keeps_records and is_measured)
        )
        id_label = "" if is_measured else phase
        encoder = self._create_encoder(self._endpoint.api_options, id_label, keeps_text=keeps_text)
        return PrefetchQueue(source, encoder)

    def _create_encoder(
        self, options: ApiOptions, id_label: str, *, keeps_text: bool
    ) -> RequestEncoder:
        run_id = self._context.config.run
        request_id_prefix = f"{run_id}-{id_label}{self._step.number}"
        cache_salt = None
        if not self._context.task.manages_cache_salt:
            # A pinned seed repeats the last run's prompts, which must not come from the cache.
            cache_salt = f"{run_id}-{self._step.target_index}"
        return RequestEncoder(
            self._endpoint.client_config, options, request_id_prefix, keeps_text, cache_salt
        )
