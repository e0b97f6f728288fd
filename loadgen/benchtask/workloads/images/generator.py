"""Generates the images of a `fixedLength` point."""

import functools

import numpy as np
lazy from PIL import Image

from benchtask.planning.plan import MediaSize
from benchtask.spec.workload import Images
from benchtask.workloads.distributions import (
    create_rng,
    estimate_mean_length,
    format_distribution,
    get_max_length,
    sample_length,
)
from benchtask.workloads.images.jpeg_template import JPEG_MEDIA_TYPE, JpegTemplate, encode_jpeg
from benchtask.workloads.images.parts import encode_data_url

TILE_PIXELS = 512
MAX_CACHED_TEMPLATES = 16
_COLOR_GRID_SIZE = 16
_GRAIN_LEVEL = 6
"""With this much grain, a JPEG has about 2 bits for each pixel, like a photograph."""
_ENCODED_BYTES_PER_PIXEL = 0.45

type SeedKey = tuple[object, ...]


class ImageGenerator:
    def __init__(self, settings: Images) -> None:
        """Encodes one template for each size, so call this before the step starts."""
        self._settings = settings
        sizes = settings.all_sizes
        self._templates = [_create_template(size.width, size.height) for size in sizes]
        weights = np.array([size.weight for size in sizes])
        self._probabilities = weights / weights.sum()

    def generate_urls(
        self, *, load_key: SeedKey, request_key: SeedKey, pool_key: SeedKey
    ) -> list[str]:
        """Return the data URLs of one request.

        `load_key` seeds the count and the sizes. The pixels depend on `request_key` or, with
        `poolSize`, on `pool_key` and an index in the pool.
        """
        settings = self._settings
        count = sample_length(
            settings.fixed_count, settings.count_distribution, "count", load_key, minimum=0
        )
        rng = create_rng("images", load_key)
        urls = []
        for image_index in range(count):
            size_rng = rng
            pixel_key = (request_key, image_index)
            if settings.pool_size:
                pool_index = int(rng.integers(settings.pool_size))
                size_rng = create_rng("pool", pool_index)
                pixel_key = (pool_key, pool_index)
            size_index = size_rng.choice(len(self._templates), p=self._probabilities)
            urls.append(_create_url(self._templates[size_index], pixel_key))
        return urls

    def generate_largest_urls(self, seed_key: SeedKey) -> list[str]:
        """Return the maximum number of images, each of the size with the most pixels."""
        settings = self._settings
        size = max(settings.all_sizes, key=lambda size: size.width * size.height)
        template = _create_template(size.width, size.height)
        count = get_max_length(settings.fixed_count, settings.count_distribution)
        return [_create_url(template, (seed_key, index)) for index in range(count)]


def estimate_media_size(settings: Images) -> MediaSize:
    image_count = max(estimate_mean_length(settings.fixed_count, settings.count_distribution), 1)
    pixel_count = np.average(
        [size.width * size.height for size in settings.all_sizes],
        weights=[size.weight for size in settings.all_sizes],
    )
    return MediaSize(
        generated_image_count=image_count,
        encoded_bytes=round(image_count * float(pixel_count) * _ENCODED_BYTES_PER_PIXEL),
    )


def format_images(settings: Images) -> str:
    """Return the part of a workload label, such as "2 images of 512x512"."""
    count = format_distribution(settings.fixed_count, settings.count_distribution)
    noun = "image" if count == "1" else "images"
    sizes = " or ".join(f"{size.width}x{size.height}" for size in settings.all_sizes)
    pool = f" from a pool of {settings.pool_size}" if settings.pool_size else ""
    return f"{count} {noun} of {sizes}{pool}"


def _create_url(template: JpegTemplate, seed_key: SeedKey) -> str:
    jpeg = template.create_variant(create_rng("pixels", seed_key))
    return encode_data_url(jpeg, JPEG_MEDIA_TYPE)


@functools.lru_cache(MAX_CACHED_TEMPLATES)
def _create_template(width: int, height: int) -> JpegTemplate:
    """Return smooth random colors with grain, as a repeated tile."""
    rng = create_rng("template")
    colors = rng.integers(256, size=(_COLOR_GRID_SIZE, _COLOR_GRID_SIZE, 3), dtype=np.uint8)
    background = Image.fromarray(colors).resize((TILE_PIXELS, TILE_PIXELS))
    grain = rng.normal(0, _GRAIN_LEVEL, (TILE_PIXELS, TILE_PIXELS, 1))
    tile = Image.fromarray((np.asarray(background) + grain).clip(0, 255).astype(np.uint8))
    image = Image.new("RGB", (width, height))
    for top in range(0, height, TILE_PIXELS):
        for left in range(0, width, TILE_PIXELS):
            image.paste(tile, (left, top))
    return JpegTemplate.parse(encode_jpeg(image))
