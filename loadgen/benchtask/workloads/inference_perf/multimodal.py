"""Translates synthetic data with images to a `fixedLength` point."""

from collections.abc import Iterator

from benchtask.workloads.inference_perf.config import (
    Data,
    ImageSettings,
    Resolution,
    WeightedResolution,
)
from benchtask.workloads.inference_perf.data import (
    DEFAULT_OUTPUT_TOKENS,
    Fields,
    translate_length,
)

DEFAULT_INPUT_TOKENS = 100
_DEFAULT_RESOLUTION = Resolution(width=512, height=512)
_PRESETS = {
    "4k": Resolution(width=3840, height=2160),
    "1080p": Resolution(width=1920, height=1080),
    "720p": Resolution(width=1280, height=720),
    "360p": Resolution(width=640, height=360),
}


def translate_multimodal(data: Data) -> Fields | None:
    """Return the fields of `spec.workload`, or None if `data` is not multimodal."""
    if not data.multimodal:
        return None
    point = translate_length("input", data.input_distribution, DEFAULT_INPUT_TOKENS)
    # inference-perf's multimodal generator does not read output_distribution.
    point["outputTokens"] = DEFAULT_OUTPUT_TOKENS
    if image := data.multimodal.image:
        count_fields = translate_length("count", image.count, 0, "count")
        if count_fields != {"count": 0}:
            point["images"] = count_fields | _translate_sizes(image)
    return {"fixedLength": [point]}


def _translate_sizes(image: ImageSettings) -> Fields:
    entries = image.resolutions or _DEFAULT_RESOLUTION
    if not isinstance(entries, list):
        entries = [WeightedResolution(resolution=entries)]
    return {
        "sizes": [
            _get_resolution(entry).model_dump() | {"weight": entry.weight}
            for entry in entries
            if entry.weight
        ]
    }


def _get_resolution(entry: WeightedResolution) -> Resolution:
    resolution = entry.resolution
    return _PRESETS[resolution] if isinstance(resolution, str) else resolution


def list_multimodal_notices(data: Data) -> Iterator[str]:
    if not data.multimodal:
        return
    yield "images precede the text, and are JPEGs as large as photographs, not solid colors."
    if data.output_distribution:
        yield (
            "as in inference-perf, multimodal data ignores output_distribution, and each "
            f"response has {DEFAULT_OUTPUT_TOKENS} tokens."
        )
