"""Parses the file. Credentials and unsupported features are rejected before validation."""

import re
from collections.abc import Iterator
from typing import Any

from benchtask.errors import InvalidInputError
from benchtask.spec.target import SECRET_HEADER
from benchtask.spec.task import Spec
from benchtask.spec.validation_errors import format_location
from benchtask.spec.yaml_loader import Document, load_single_document
from benchtask.workloads.inference_perf.config import Config

_PLACEHOLDER = re.compile(
    r"((Bearer|Basic) )?(<[^<>]*>|\$\{\w+\}|\$[A-Z_]+|REPLACE_ENV_\w+|EMPTY|(?i:your[-_ a-z]+))?"
)
_SESSION_SECTIONS = ("data.otel_trace_replay", "data.weka_trace_replay")
_UNSUPPORTED_SESSION_KEYS = (
    *("hf_dataset_path", "filter", "attribute_to_header_map"),
    *("inject_random_session_id", "duplicate_sessions_target"),
)
_UNSUPPORTED_GENERATORS = ("visionarena", "synthetic_agentic")
_UNSUPPORTED_KEYS = {
    "": ("circuit_breakers",),
    "load": ("circuit_breakers", "request_retries"),
    "api": ("session_id_header_key", "session_token_header_key"),
    "data": ("corpus_file_path", "use_chat_template", *_UNSUPPORTED_GENERATORS),
    "data.multimodal": ("video", "audio"),
    "data.shared_prefix": ("multimodal",),
    **dict.fromkeys(_SESSION_SECTIONS, _UNSUPPORTED_SESSION_KEYS),
}
_UNSUPPORTED_TYPES = {
    "api": ("anthropic_messages",),
    "data": (
        "cnn_dailymail",
        "infinity_instruct",
        "billsum_conversations",
        *_UNSUPPORTED_GENERATORS,
    ),
}
_KEY_HINTS = {"hf_dataset_path": " (download the trace, and set trace_files)"}
_COMPLETIONS_ONLY_TYPES = ("random", "synthetic", "conversation_replay")


def is_placeholder(value: object) -> bool:
    return isinstance(value, str) and bool(_PLACEHOLDER.fullmatch(value.strip()))


def read_config(spec: Spec, text: str | bytes, name: str) -> tuple[Config, Document]:
    """Parse and validate a file. Keys that `spec` overrides are dropped, placeholders included."""
    document = load_single_document(text, name)
    raw_config = _remove_nulls(document.value)
    document.value = raw_config
    if errors := [
        *_find_credentials(document),
        *_find_unsupported_features(spec, raw_config, name),
    ]:
        raise InvalidInputError("\n".join(errors))
    # Any unsupported key that is still present has a value that disables its feature.
    unused_keys = {section_path: list(keys) for section_path, keys in _UNSUPPORTED_KEYS.items()}
    if spec.all_targets:
        unused_keys["server"] = ["base_url", "model_name", "cert_path", "key_path"]
    if spec.search:
        unused_keys["load"] += ["type", "stages", "sweep"]
    if spec.tokenizer:
        unused_keys[""].append("tokenizer")
    if spec.slo or spec.goodput:
        unused_keys["report"] = ["goodput"]
    if spec.seed is not None:
        unused_keys["load"].append("base_seed")
        unused_keys["data.shared_prefix"].append("seed")
        unused_keys["data.conversation_replay"] = ["seed"]
    for section_path, keys in unused_keys.items():
        for key in keys:
            _get_section(raw_config, section_path).pop(key, None)
    return document.validate(Config), document


def read_referenced_paths(text: bytes) -> tuple[list[str], str | None]:
    """Return the data's paths and the tokenizer's, without validating the rest of the file."""
    raw_config = load_single_document(text, "").value
    data_paths = [
        _get_section(raw_config, "data").get("path"),
        _get_section(raw_config, "data.trace").get("file"),
    ]
    for section_path in _SESSION_SECTIONS:
        section = _get_section(raw_config, section_path)
        data_paths.append(section.get("trace_directory"))
        if isinstance(trace_files := section.get("trace_files"), list):
            data_paths += trace_files
    tokenizer_path = _get_section(raw_config, "tokenizer").get("pretrained_model_name_or_path")
    return (
        [str(path) for path in data_paths if path],
        str(tokenizer_path) if tokenizer_path else None,
    )


def _remove_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _remove_nulls(item) for key, item in value.items() if item is not None}
    return [_remove_nulls(item) for item in value] if isinstance(value, list) else value


def _get_section(raw_config: Any, section_path: str) -> dict[str, Any]:
    for key in filter(None, section_path.split(".")):
        raw_config = raw_config.get(key) if isinstance(raw_config, dict) else None
    return raw_config if isinstance(raw_config, dict) else {}


def _find_credentials(document: Document) -> Iterator[str]:
    replacement_fields: dict[tuple[str, ...], str] = {
        ("server", "api_key"): "target.apiKey",
        ("tokenizer", "token"): "tokenizer.hub.token",
    }
    for header in _get_section(document.value, "api.headers"):
        if re.search(SECRET_HEADER, header):
            replacement_fields["api", "headers", header] = "target.headers[].valueFrom"
    if re.search("//[^/]*@", str(_get_section(document.value, "server").get("base_url"))):
        replacement_fields["server", "base_url"] = "target.headers[].valueFrom"
    for keys, replacement_field in replacement_fields.items():
        section = _get_section(document.value, ".".join(keys[:-1]))
        if not is_placeholder(section.get(keys[-1], "")):
            yield (
                f"{format_location(document.name, document.lines, keys)}: "
                "holds a credential. Remove it, and reference a Secret or an environment variable "
                f"in the task's spec.{replacement_field}"
            )


def _find_unsupported_features(spec: Spec, raw_config: Any, name: str) -> Iterator[str]:
    features = [
        f"{section_path}.type {type_name}"
        for section_path, type_names in _UNSUPPORTED_TYPES.items()
        if (type_name := _get_section(raw_config, section_path).get("type")) in type_names
    ]
    data = _get_section(raw_config, "data")
    features += [
        f"{section_path}.{key}".lstrip(".") + _KEY_HINTS.get(key, "")
        for section_path, keys in _UNSUPPORTED_KEYS.items()
        for key in keys
        if _get_section(raw_config, section_path).get(key) and key != data.get("type")
    ]
    if data.get("type") == "shareGPT" and not data.get("path"):
        features.append("shareGPT without data.path (download the file, and set data.path)")
    has_media = bool(data.get("multimodal"))
    if has_media and data.get("type") != "synthetic":
        features.append("data.multimodal with a data.type other than synthetic")
    api = _get_section(raw_config, "api")
    # inference-perf's own example of structured output sends synthetic prompts as chat.
    is_chat = api.get("type") == "chat" and not api.get("response_format")
    is_api_overridden = spec.all_targets and all(target.api for target in spec.all_targets)
    needs_completions = data.get("type") in _COMPLETIONS_ONLY_TYPES and not has_media
    if is_chat and needs_completions and not is_api_overridden:
        features.append(f"{data['type']} with chat (set the task's target.api)")
    if features:
        yield f"{name} uses features that benchtask does not support: {'; '.join(features)}"
