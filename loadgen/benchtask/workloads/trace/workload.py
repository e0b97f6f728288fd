"""The `trace` workload: recorded traffic."""

from dataclasses import dataclass, replace
from typing import Self

from benchtask.errors import InvalidInputError
from benchtask.planning.canonical_settings import hash_canonical_form
from benchtask.planning.plan import TraceExtent, WorkloadPoint
from benchtask.sources.fetcher import hash_path
from benchtask.spec.target import ApiType
from benchtask.spec.trace import Trace
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.request_source import RequestSource
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.trace.context_limit import apply_context_limit
from benchtask.workloads.trace.description import describe_trace
from benchtask.workloads.trace.loaded_trace import LoadedTrace
from benchtask.workloads.trace.loader import load_trace
from benchtask.workloads.trace.source import TraceSource
from benchtask.workloads.workload import (
    ContextRequirement,
    WorkloadDescription,
    WorkloadEnvironment,
    format_quantity,
)

_LABEL_KEY_LENGTH = 8
_CONTEXT_HINT = "Set trace.overContext to skip or truncate, or raise the server's limit"


@dataclass(frozen=True, kw_only=True)
class TraceWorkload:
    settings: Trace
    trace: LoadedTrace
    file_hash: str
    summary_lines: list[str]
    """They describe the trace before `overContext` is applied."""
    instance_count: int

    @classmethod
    def load(cls, settings: Trace, environment: WorkloadEnvironment) -> Self:
        path = environment.fetch_file(settings.source, "spec.workload.trace.source")
        trace = load_trace(path, settings, environment.create_temporary_directory())
        for target in environment.spec.all_targets:
            if trace.statistics.has_chat_messages and target.api == ApiType.COMPLETIONS:
                raise InvalidInputError(
                    f"{trace.metadata.name}: found chat messages, but target {target.display_name} "
                    "has `api: completions`. Remove that field, or set `api: chat`"
                )
        workload = cls(
            settings=settings,
            trace=trace,
            file_hash=hash_path(path).hex(),
            summary_lines=describe_trace(trace, settings),
            instance_count=environment.spec.parallel_instances,
        )
        return workload.fit_to_context(None)

    def fit_to_context(self, server_context_tokens: int | None) -> Self:
        """Return the workload after `overContext` is applied. Raises RunError if it refuses."""
        trace = apply_context_limit(self.trace, self.settings, server_context_tokens)
        return replace(self, trace=trace)

    def describe(self) -> WorkloadDescription:
        statistics = self.trace.statistics
        extent = TraceExtent(
            request_count=statistics.request_count, duration_seconds=statistics.duration_seconds
        )
        return WorkloadDescription(
            points=[self._build_point()],
            default_api=ApiType.CHAT if statistics.literal_request_count else ApiType.COMPLETIONS,
            generates_text=statistics.literal_request_count < statistics.request_count,
            requests_per_instance=[
                self.trace.count_requests(instance_index, self.instance_count)
                for instance_index in range(self.instance_count)
            ],
            trace_extent=extent if self.trace.metadata.has_timestamps else None,
            shares_prefixes=statistics.ideal_cached_tokens != 0,
            has_checks=True,  # Any row can have a schema. If none has, a limit gets no verdict.
            repeats_media=bool(statistics.media_parts),
            media_parts=statistics.media_parts,
            summary_lines=self.summary_lines,
            warnings=self.trace.metadata.warnings,
        )

    def get_context_requirements(self) -> list[ContextRequirement]:
        request = self.trace.find_largest_request()
        if self.settings.over_context != "refuse" or not request.input_tokens:
            return []
        requirement = ContextRequirement(
            description=self.trace.format_location(request),
            input_tokens=request.input_tokens,
            output_tokens=request.output_tokens or 0,
            includes_template=True,
            hint=_CONTEXT_HINT,
        )
        return [requirement]

    def create_source(
        self, text_generator: TextGenerator, context: WorkloadContext
    ) -> RequestSource:
        return TraceSource(self.trace, text_generator, context)

    def _build_point(self) -> WorkloadPoint:
        settings = self.settings.model_dump(mode="json", exclude={"source"}, exclude_defaults=True)
        # The statistics show what the server's context limit has skipped or truncated.
        statistics = self.trace.statistics
        lengths = [statistics.input_tokens, statistics.output_tokens]
        key = hash_canonical_form(["trace", self.file_hash, settings, lengths])
        request_count = format_quantity(statistics.request_count, "request")
        return WorkloadPoint(label=f"trace {key[:_LABEL_KEY_LENGTH]}, {request_count}", key=key)
