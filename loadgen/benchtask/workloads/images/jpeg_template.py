"""Creates variants of a JPEG image that differ in their pixels, without encoding it again.

Servers cache preprocessed images and encoder outputs by content, regardless of `cache_salt`.
A restart marker after each row of blocks makes the rows independent, so a variant replaces only
one row. It is the middle row, because a center crop keeps it.
"""

import io
import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image

JPEG_MEDIA_TYPE = "image/jpeg"
JPEG_QUALITY = 90
STRIP_HEIGHT = 16
"""The height of a row of blocks with 4:2:0 chroma subsampling."""
NOISE_CELL_PIXELS = 4
MAX_NOISE_LEVEL = 4
"""The largest offset of a channel, of 255. It is above the quantization step at JPEG_QUALITY."""
_FRAME_HEADER = b"\xff\xc0\x00\x11\x08"
"""The marker, length and precision of a baseline frame. The 16-bit height follows."""
_SCAN_HEADER = b"\xff\xda\x00\x0c\x03\x01\x00\x02\x11\x03\x11\x00\x3f\x00"
_END_OF_IMAGE = b"\xff\xd9"
_STRIP_END_PATTERN = re.compile(rb"\xff[\xd0-\xd7\xd9]")


def encode_jpeg(image: Image.Image) -> bytes:
    """Encode an RGB image in the layout that `JpegTemplate.parse` requires."""
    output = io.BytesIO()
    image.save(
        output,
        "JPEG",
        quality=JPEG_QUALITY,
        subsampling="4:2:0",
        restart_marker_rows=1,
        comment=b"",
    )
    return output.getvalue()


@dataclass(frozen=True, kw_only=True)
class JpegTemplate:
    head: bytes
    strip_pixels: NDArray[np.int16]
    """The decoded middle row of blocks, with room for the noise at both ends of the range."""
    tail: bytes

    @classmethod
    def parse(cls, jpeg: bytes) -> Self:
        """Split the output of `encode_jpeg`."""
        scan_start = jpeg.index(_SCAN_HEADER) + len(_SCAN_HEADER)
        height_start = jpeg.index(_FRAME_HEADER) + len(_FRAME_HEADER)
        height = int.from_bytes(jpeg[height_start : height_start + 2])
        markers = list(_STRIP_END_PATTERN.finditer(jpeg, scan_start))
        strip_index = height // STRIP_HEIGHT // 2
        strip_start = markers[strip_index - 1].end() if strip_index else scan_start
        strip_end = markers[strip_index].start()
        strip_jpeg = b"".join(
            (
                jpeg[:height_start],
                min(height, STRIP_HEIGHT).to_bytes(2),
                jpeg[height_start + 2 : scan_start],
                jpeg[strip_start:strip_end],
                _END_OF_IMAGE,
            )
        )
        pixels = np.asarray(Image.open(io.BytesIO(strip_jpeg)), dtype=np.int16)
        return cls(
            head=jpeg[:strip_start],
            strip_pixels=pixels.clip(MAX_NOISE_LEVEL, 255 - MAX_NOISE_LEVEL),
            tail=jpeg[strip_end:],
        )

    def create_variant(self, rng: np.random.Generator) -> bytes:
        """Return the image with faint noise from `rng` in its middle strip."""
        height, width, _ = self.strip_pixels.shape
        grid_shape = (height // NOISE_CELL_PIXELS + 1, width // NOISE_CELL_PIXELS + 1, 1)
        offsets = rng.integers(-MAX_NOISE_LEVEL, MAX_NOISE_LEVEL + 1, grid_shape, dtype=np.int16)
        noise = offsets.repeat(NOISE_CELL_PIXELS, axis=0).repeat(NOISE_CELL_PIXELS, axis=1)
        pixels = (self.strip_pixels + noise[:height, :width]).astype(np.uint8)
        _, _, scan = encode_jpeg(Image.fromarray(pixels)).partition(_SCAN_HEADER)
        return b"".join((self.head, scan.removesuffix(_END_OF_IMAGE), self.tail))
