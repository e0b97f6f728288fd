"""Adds the images of a dataset row to its prompt, and makes them unique to each pass."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

lazy from PIL import Image, ImageOps

from benchtask.sources.containers.base import RowError, normalize_column
from benchtask.spec.credentials import sanitize_message
from benchtask.spec.target import ApiType
from benchtask.workloads.data_files import MAX_NAME_CHARACTERS
from benchtask.workloads.dataset.literals import parse_nested_value
from benchtask.workloads.dataset.rows import DatasetRow, RowCells, build_type_error
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.images.jpeg_template import JPEG_MEDIA_TYPE, JpegTemplate, encode_jpeg
from benchtask.workloads.images.parts import (
    build_image_part,
    decode_data_url,
    encode_data_url,
    get_image_url,
    iter_parts,
    replace_image_data,
)
from benchtask.workloads.request_source import Message

DEFAULT_IMAGE_COLUMNS = ("image", "images")
MAX_IMAGE_BYTES = 64 * 2**20
_IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF")
_URL_PATTERN = re.compile(r"data:|[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_PLACEHOLDER_PATTERN = re.compile(r"\n?<image>\n?")
_COLUMN_HINT = "To send no image column, set dataset.imageColumns: []"


class ImageReader:
    """Reads the images of the rows of one data file."""

    def __init__(self, source_path: Path, file_path: Path, columns: Sequence[str]) -> None:
        self._root_directory = (source_path if source_path.is_dir() else file_path.parent).resolve()
        self._base_directory = file_path.parent
        self._columns = columns

    def attach_images(self, row: DatasetRow, cells: RowCells) -> None:
        """Replace image paths in `row.prompt` with data URLs, and add those of the columns."""
        if row.api not in (None, ApiType.CHAT):
            return
        column_urls = [self._read_url(row.line_number, value) for value in self._take_values(cells)]
        has_column_images = bool(column_urls)
        for part in iter_parts(row.prompt):
            if url := get_image_url(part):
                part["image_url"]["url"] = self._read_url(row.line_number, url)
            elif part.get("type") == "image" and "source" not in part:  # The Transformers format.
                value = part.get("image") or part.get("url") or part.get("path")
                if not (value or column_urls):
                    raise RowError(row.line_number, "found more image parts than images")
                url = self._read_url(row.line_number, value) if value else column_urls.pop(0)
                part.clear()
                part.update(build_image_part(url))
        if has_column_images:
            row.api = ApiType.CHAT
            if isinstance(row.prompt, str):
                row.prompt = [{"role": "user", "content": row.prompt}]
        if column_urls:
            _prepend_images(row.prompt, column_urls)

    def _take_values(self, cells: RowCells) -> Iterator[object]:
        for column in self._columns:
            if normalize_column(column) in cells.unused_values:
                value = parse_nested_value(cells.take_value(column))
                yield from value if isinstance(value, list) else [value]

    def _read_url(self, line_number: int, value: object) -> str:
        match value:
            case str(url) if _URL_PATTERN.match(url):
                return url
            case bytes(content) | {"bytes": bytes(content)}:
                pass
            case str(path) | {"path": str(path)}:
                content = self._read_file(line_number, path.strip())
            case _:
                error = build_type_error(line_number, "an image", "a path, a URL or bytes", value)
                raise RowError(line_number, f"{error}. {_COLUMN_HINT}")
        with _open_image(line_number, content) as image:
            # Pillow reports a JPEG with an embedded preview as MPO.
            image_format = "jpeg" if image.format == "MPO" else str(image.format).lower()
        return encode_data_url(content, f"image/{image_format}")

    def _read_file(self, line_number: int, relative_path: str) -> bytes:
        name = sanitize_message(relative_path, MAX_NAME_CHARACTERS)
        try:
            path = (self._base_directory / relative_path).resolve()
            if not path.is_relative_to(self._root_directory):
                raise RowError(line_number, f"image {name} is outside the dataset's directory")
            # A git or S3 directory has an empty placeholder for each file that is not data.
            size_bytes = path.stat().st_size if path.is_file() else 0
            if size_bytes > MAX_IMAGE_BYTES:
                raise RowError(line_number, f"image {name} exceeds {MAX_IMAGE_BYTES:,} bytes")
            if size_bytes:
                return path.read_bytes()
        except (OSError, ValueError) as error:
            reason = sanitize_message(str(error), MAX_NAME_CHARACTERS)
            raise RowError(line_number, f"cannot read image {name}: {reason}") from None
        raise RowError(
            line_number,
            f"image {name} is missing or empty. Image files are read beside a dataset from a "
            f"path, pvc or configMap source. {_COLUMN_HINT}",
        )


def _prepend_images(messages: Any, image_urls: list[str]) -> None:
    """Put the images at the start of the first user message, in place of LLaVA's <image>."""
    message: Message = next((item for item in messages if item["role"] == "user"), messages[0])
    content = message.get("content") or ""
    if isinstance(content, str):
        content = [{"type": "text", "text": _PLACEHOLDER_PATTERN.sub("", content)}]
    message["content"] = [*map(build_image_part, image_urls), *content]


@contextmanager
def _open_image(line_number: int, content: bytes) -> Iterator[Image.Image]:
    """Convert each decoding error in the block to a RowError."""
    try:
        with (
            warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning),
            Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS) as image,
        ):
            yield image
    except Image.DecompressionBombWarning, Image.DecompressionBombError:
        message = f"found an image of over {Image.MAX_IMAGE_PIXELS:,} pixels"
        raise RowError(line_number, message) from None
    except OSError, ValueError, SyntaxError:
        message = f"found a corrupt or unknown image, expected {', '.join(_IMAGE_FORMATS)}"
        raise RowError(line_number, message) from None


def convert_to_templates(row: DatasetRow) -> None:
    """Encode each embedded image of `row` again, in the layout that `vary_images` requires."""

    def convert_url(url: str) -> str:
        try:
            content = decode_data_url(url)
        except ValueError:
            raise RowError(row.line_number, "found an image URL with invalid base64") from None
        with _open_image(row.line_number, content) as image:
            foreground = ImageOps.exif_transpose(image).convert("RGBA")
            opaque_image = Image.new("RGB", foreground.size, "white")
            opaque_image.paste(foreground, mask=foreground)
            return encode_data_url(encode_jpeg(opaque_image), JPEG_MEDIA_TYPE)

    replace_image_data(row.prompt, convert_url)


def vary_images(prompt: str | list[Any], cache_salt: str) -> None:
    """Change the pixels of each embedded image. Equal images stay equal for one `cache_salt`."""

    def vary_url(url: str) -> str:
        template = JpegTemplate.parse(decode_data_url(url))
        return encode_data_url(template.create_variant(create_rng(cache_salt)), JPEG_MEDIA_TYPE)

    replace_image_data(prompt, vary_url)
