"""Media parts of chat messages, and their data URLs."""

import base64
import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from benchtask.workloads.request_source import Message

type ContentPart = dict[str, Any]

DATA_URL_SCHEME = "data:"
_MEDIA_PART_TYPES = ("image_url", "image", "input_audio", "audio_url", "video_url")


def encode_data_url(content: bytes, media_type: str) -> str:
    return f"{DATA_URL_SCHEME}{media_type};base64,{base64.b64encode(content).decode()}"


def decode_data_url(url: str) -> bytes:
    """Raises ValueError if the data is not base64."""
    return base64.b64decode(url.partition(",")[2])


def build_image_part(url: str) -> ContentPart:
    return {"type": "image_url", "image_url": {"url": url}}


def build_media_prompt(parts: Iterable[ContentPart], text: str) -> list[Message]:
    """Return one user message in which `parts` precede `text`."""
    return [{"role": "user", "content": [*parts, {"type": "text", "text": text}]}]


def build_image_prompt(image_urls: list[str], text: str) -> list[Message]:
    return build_media_prompt(map(build_image_part, image_urls), text)


def iter_parts(prompt: str | list[Any]) -> Iterator[ContentPart]:
    """Yield the parts of each message whose content is a list."""
    for message in prompt if isinstance(prompt, list) else ():
        match message:
            case {"content": list(parts)}:
                yield from (part for part in parts if isinstance(part, dict))


def iter_media_parts(prompt: str | list[Any]) -> Iterator[ContentPart]:
    """Yield the image, audio and video parts of `prompt`."""
    return (part for part in iter_parts(prompt) if part.get("type") in _MEDIA_PART_TYPES)


def add_media_uuids(prompt: str | list[Any], cache_salt: str) -> None:
    """Set vLLM's cache key of each media part. Equal parts keep equal keys for one `cache_salt`."""
    for part in iter_media_parts(prompt):
        part["uuid"] = hashlib.sha256(msgspec.json.encode([cache_salt, part])).hexdigest()


def get_image_url(part: ContentPart) -> str | None:
    match part:
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return url
    return None


def has_image_data(part: ContentPart) -> bool:
    return (get_image_url(part) or "").startswith(DATA_URL_SCHEME)


def replace_image_data(prompt: str | list[Any], convert_url: Callable[[str], str]) -> None:
    """Apply `convert_url` to the data URL of each image of `prompt`, in place."""
    for part in filter(has_image_data, iter_parts(prompt)):
        part["image_url"]["url"] = convert_url(part["image_url"]["url"])
