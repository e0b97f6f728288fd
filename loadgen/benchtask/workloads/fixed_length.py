"""The `fixedLength` workload: random prompts that never repeat."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace

from benchtask.planning.canonical_settings import compute_workload_key
from benchtask.planning.plan import WorkloadPoint
from benchtask.spec.target import ApiType
from benchtask.spec.workload import FixedLength
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.distributions import (
    create_rng,
    format_distribution,
    get_max_length,
    iter_lengths,
)
from benchtask.workloads.images.generator import ImageGenerator, estimate_media_size, format_images
from benchtask.workloads.images.parts import build_image_prompt
from benchtask.workloads.request_source import IteratorSource, RequestInput, RequestSource
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.workload import (
    ContextRequirement,
    WorkloadDescription,
    WorkloadEnvironment,
)


class FixedLengthWorkload:
    def __init__(self, points: list[FixedLength], _environment: WorkloadEnvironment) -> None:
        self._points = points

    def describe(self) -> WorkloadDescription:
        all_images = [point.images for point in self._points if point.images]
        return WorkloadDescription(
            points=[_describe_point(point) for point in self._points],
            default_api=ApiType.CHAT if all_images else ApiType.COMPLETIONS,
            # A prompt starts with its images, so a reused image is a shared prefix.
            shares_prefixes=any(images.pool_size for images in all_images),
        )

    def get_context_requirements(self) -> list[ContextRequirement]:
        return [
            ContextRequirement(
                description=f"point {point_number}",
                input_tokens=get_max_length(point.input_tokens, point.input_distribution),
                output_tokens=get_max_length(point.output_tokens, point.output_distribution)
                if point.has_output_length
                else 0,
                includes_template=True,
                images=point.images,
            )
            for point_number, point in enumerate(self._points, 1)
        ]

    def create_source(
        self, text_generator: TextGenerator, context: WorkloadContext
    ) -> RequestSource:
        point = self._points[context.point_index]
        requests = _iter_requests(point, text_generator, context)
        if point.images:
            add_images = functools.partial(_add_images, ImageGenerator(point.images), context)
            requests = map(add_images, requests)
        return IteratorSource(requests)


def _add_images(
    generator: ImageGenerator, context: WorkloadContext, request: RequestInput
) -> RequestInput:
    assert isinstance(request.prompt, str)
    # The run ID keeps the pixels new even if the seed is pinned.
    step_key = (context.run_id, context.seed, context.step_number)
    position = (context.phase, request.request_index)
    image_urls = generator.generate_urls(
        load_key=(context.seed, context.point_index, context.stage_index, position),
        request_key=(step_key, position),
        pool_key=step_key,
    )
    # Only the server knows the token count of an image, so the text's length is a lower bound.
    return replace(
        request,
        prompt=build_image_prompt(image_urls, request.prompt),
        input_tokens=None,
        min_input_tokens=request.input_tokens,
    )


def _describe_point(point: FixedLength) -> WorkloadPoint:
    input_label = format_distribution(point.input_tokens, point.input_distribution)
    label = f"{point.batch_size} x {input_label} in" if point.batch_size else f"{input_label} in"
    if point.images:
        label += f" + {format_images(point.images)}"
    if point.has_output_length:
        label += f" / {format_distribution(point.output_tokens, point.output_distribution)} out"
    return WorkloadPoint(
        label=label,
        key=compute_workload_key("fixedLength", _remove_default_image_count(point)),
        input_tokens=point.input_tokens and point.input_tokens * (point.batch_size or 1),
        output_tokens=point.output_tokens,
        input_count=None if point.has_output_length else point.batch_size or 1,
        media=estimate_media_size(point.images) if point.images else None,
    )


def _remove_default_image_count(point: FixedLength) -> FixedLength:
    if point.images and point.images.count == 1:
        return point.replace(images=point.images.replace(count=None))
    return point


def _iter_requests(
    point: FixedLength, text_generator: TextGenerator, context: WorkloadContext
) -> Iterator[RequestInput]:
    shard = context.shard
    seed_key = (context.seed, context.point_index, context.stage_index, context.phase, shard.index)
    input_lengths = iter_lengths(point.input_tokens, point.input_distribution, "input", seed_key)
    output_lengths: Iterator[int | None] = itertools.repeat(None)
    if point.has_output_length:
        output_lengths = iter_lengths(
            point.output_tokens, point.output_distribution, "output", seed_key
        )
    rng = create_rng("text", seed_key, context.step_number)
    batches = itertools.batched(input_lengths, point.batch_size or 1, strict=True)
    for local_index, (batch, output_tokens) in enumerate(zip(batches, output_lengths, strict=True)):
        text_lengths = [length - text_generator.template_token_count for length in batch]
        if not shard.worker.owns_request(local_index):
            for length in text_lengths:
                text_generator.skip_text(rng, length)
            continue
        texts = [text_generator.generate_text(rng, length) for length in text_lengths]
        yield RequestInput(
            shard.get_global_index(local_index),
            texts[0],
            input_tokens=sum(batch),
            output_tokens=output_tokens,
            batch=texts if point.batch_size else None,
        )
