"""The `dataset` workload: prompts from the user's files."""

from benchtask.planning.canonical_settings import KEY_LENGTH
from benchtask.planning.plan import MediaSize, WorkloadPoint
from benchtask.results.findings import Finding, WarningCode
from benchtask.spec.target import Target
from benchtask.spec.workload import Dataset
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.dataset.loaded_dataset import LoadedDataset
from benchtask.workloads.dataset.loader import load_dataset
from benchtask.workloads.dataset.requirements import find_context_requirements, select_api
from benchtask.workloads.dataset.sessions import split_turns
from benchtask.workloads.dataset.source import create_dataset_source
from benchtask.workloads.inference_perf.share_gpt import ShareGptRowParser
from benchtask.workloads.request_source import RequestInput, RequestSource
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.workload import (
    ContextRequirement,
    WorkloadDescription,
    WorkloadEnvironment,
    format_quantity,
)


class DatasetWorkload:
    def __init__(self, settings: Dataset, environment: WorkloadEnvironment) -> None:
        self._settings = settings
        self._tokenizer = environment.tokenizer
        self._targets = environment.spec.all_targets
        path = environment.fetch_file(settings.source, "spec.workload.dataset.source")
        share_gpt_parser = None
        if settings.inference_perf_turns:
            share_gpt_parser = ShareGptRowParser(settings.inference_perf_turns, self._tokenizer)
        self._dataset = load_dataset(
            path,
            settings,
            environment.create_temporary_directory(),
            environment.spec.parallel_instances,
            share_gpt_parser.parse_row if share_gpt_parser else None,
            extra_bodies=[target.extra_body or {} for target in self._targets],
        )
        self._start_index = 0
        if share_gpt_parser:
            self._start_index = share_gpt_parser.start_index or 0

    def describe(self) -> WorkloadDescription:
        dataset = self._dataset
        return WorkloadDescription(
            points=[_build_point(dataset, self._settings, self._start_index, self._targets)],
            default_api=select_api(dataset, self._targets),
            generates_text=False,
            manages_cache_salt=True,
            sends_cache_salt=self._settings.cache_salt,
            repeats_media=self._settings.cache_salt and dataset.has_unchanged_media,
            row_count=len(dataset.rows),
            requests_per_instance=dataset.request_counts if dataset.has_sessions else None,
            # Each turn of a session repeats the previous turns, so cache hits are intended.
            shares_prefixes=dataset.has_sessions,
            has_checks=dataset.has_expected_texts or dataset.has_constraints,
            largest_requests=[_build_largest_request(dataset)],
            media_parts=list(dataset.first_media_parts.values()),
            row_models=sorted(dataset.models),
            warnings=[
                *self._build_skipped_row_warnings(),
                *dataset.warnings,
                *_build_model_warnings(dataset, self._targets),
            ],
        )

    def get_context_requirements(self) -> list[ContextRequirement]:
        return find_context_requirements(self._dataset, self._tokenizer) if self._tokenizer else []

    def create_source(
        self, _text_generator: TextGenerator, context: WorkloadContext
    ) -> RequestSource:
        return create_dataset_source(self._dataset, self._settings, context, self._start_index)

    def _build_skipped_row_warnings(self) -> list[Finding]:
        dataset = self._dataset
        if not dataset.skipped_count:
            return []
        suffix = "" if self._settings.inference_perf_turns else " that have no user message"
        message = f"{dataset.name}: skipped {dataset.skipped_count} conversations{suffix}."
        return [Finding(WarningCode.DATASET_ROWS_SKIPPED, message)]


def _build_point(
    dataset: LoadedDataset, settings: Dataset, start_index: int, targets: list[Target]
) -> WorkloadPoint:
    label = f"dataset {dataset.label_checksum:08x}, {format_quantity(len(dataset.rows), 'row')}"
    if dataset.common_output_tokens:
        label += f" / {dataset.common_output_tokens} out"
    # 0.1 sent none of these, and its results match by label, so each must change the label.
    if dataset.has_request_columns:
        label += ", with request columns"
    if dataset.has_varied_images:
        label += ", with unique images"
    if dataset.has_sessions:
        label += ", with sessions"
    if len(dataset.models) > 1 and any(target.model is None for target in targets):
        label += ", with row models"
    digest = dataset.load_digest.copy()
    settings_text = (
        f"shuffle={settings.shuffle} cacheSalt={settings.cache_salt} start={start_index}"
    )
    digest.update(settings_text.encode())
    is_pooling = all(target.api and not target.api.generates_tokens for target in targets)
    media = MediaSize(
        generated_image_count=dataset.varied_image_count / len(dataset.rows),
        encoded_bytes=dataset.media_bytes / len(dataset.rows),
    )
    return WorkloadPoint(
        label=label,
        key=digest.hexdigest()[:KEY_LENGTH],
        output_tokens=dataset.common_output_tokens,
        input_count=1 if is_pooling else None,
        media=media if dataset.media_bytes else None,
    )


def _build_largest_request(dataset: LoadedDataset) -> RequestInput:
    _, row_index = dataset.largest_prompt
    row = dataset.rows[row_index]
    prompt = row.build_prompt()
    if isinstance(prompt, list) and row.turn_count > 1:
        prompt = max(split_turns(prompt), key=lambda turn: len(str(turn)))
    return RequestInput(request_index=0, prompt=prompt, id=row.id, extra_body=row.extra_body)


def _build_model_warnings(dataset: LoadedDataset, targets: list[Target]) -> list[Finding]:
    return [
        Finding(
            WarningCode.DATASET_MODEL_REPLACED,
            f"{dataset.name}: the rows name {format_quantity(len(dataset.models), 'model')}, "
            f"replaced by the model of target {target.display_name}. "
            "Remove the target's `model` to use each row's model.",
        )
        for target in targets
        if target.model and dataset.models - {target.model}
    ]
