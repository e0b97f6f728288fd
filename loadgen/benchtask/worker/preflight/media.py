"""Checks that a target reads the media of a workload, and measures the tokens of images."""

from dataclasses import replace

from benchtask.apis.options import ApiOptions
from benchtask.apis.response import Response
from benchtask.errors import Reason, RunError
from benchtask.worker.preflight.prober import SHORT_WORD_COUNT, Prober, format_response, is_success
from benchtask.worker.preflight.prompt_limits import Calibration
from benchtask.workloads.images.generator import ImageGenerator
from benchtask.workloads.images.parts import ContentPart, build_image_prompt, build_media_prompt
from benchtask.workloads.workload import ContextRequirement

MIN_MEDIA_TOKENS = 4
"""A server that drops a media part can still add a few tokens, such as a separator."""


async def add_image_tokens(
    prober: Prober, options: ApiOptions, requirement: ContextRequirement, calibration: Calibration
) -> ContextRequirement:
    """Return `requirement` with the tokens of its images, if the server reports token counts.

    Raises RunError if the server rejects or ignores the images.
    """
    if not requirement.images:
        return requirement
    image_urls = ImageGenerator(requirement.images).generate_largest_urls((prober.probe_id,))
    text = prober.create_unique_text(SHORT_WORD_COUNT)
    response = await prober.send_prompt(options, build_image_prompt(image_urls, text))
    if not is_success(response):
        raise RunError(
            Reason.REQUEST_REFUSED,
            f"A request with the images of {requirement.description} failed with "
            f"{format_response(response)}. Check that {options.model} accepts that many images of "
            "that size (--limit-mm-per-prompt and --max-model-len in vLLM)",
        )
    image_tokens = await _count_media_tokens(prober, options, response, text, calibration)
    if image_tokens is None:
        return requirement
    if image_tokens < MIN_MEDIA_TOKENS * len(image_urls):
        raise RunError(
            Reason.REQUEST_REFUSED,
            f"The server ignores images: those of {requirement.description} added {image_tokens} "
            f"input tokens. Check that {options.model} is a vision model",
        )
    return replace(
        requirement,
        description=f"{requirement.description}, with {image_tokens} image tokens,",
        input_tokens=requirement.input_tokens + image_tokens,
    )


async def check_stored_media(
    prober: Prober, options: ApiOptions, parts: list[ContentPart], calibration: Calibration
) -> None:
    """Raise RunError if the server accepts and ignores one of `parts`. A step counts rejections."""
    text = prober.create_unique_text(SHORT_WORD_COUNT)
    for part in parts:
        response = await prober.send_prompt(options, build_media_prompt([part], text))
        media_tokens = await _count_media_tokens(prober, options, response, text, calibration)
        if media_tokens is not None and media_tokens < MIN_MEDIA_TOKENS:
            raise RunError(
                Reason.REQUEST_REFUSED,
                f"The server ignores the workload's {part['type']} parts: the first one added "
                f"{media_tokens} input tokens. Check that {options.model} accepts that media type",
            )


async def _count_media_tokens(
    prober: Prober, options: ApiOptions, response: Response, text: str, calibration: Calibration
) -> int | None:
    """Return the input tokens that `response` has beyond those of `text`, or None if unknown."""
    if not (calibration.has_prompt_counts and response.input_tokens):
        return None
    text_tokens = (await prober.send_prompt(options, text)).input_tokens
    return response.input_tokens - text_tokens if text_tokens else None
