"""Translates the file's `data` section into the manifest fields of a workload."""

import posixpath
from typing import Any
from urllib.parse import urljoin

from benchtask.spec.source import Source
from benchtask.spec.yaml_loader import Document
from benchtask.storage.s3 import S3_SCHEME
from benchtask.workloads.inference_perf.config import (
    CONTEXT_RESERVE_TOKENS,
    ConversationReplay,
    Data,
    Distribution,
    SharedPrefix,
)

Fields = dict[str, Any]

DEFAULT_OUTPUT_TOKENS = 30


def translate_workload(data: Data, is_chat: bool, source: Source, document: Document) -> Fields:
    """Return the fields of `spec.workload`. `source` is the source of the configuration."""
    match data.type:
        case "random" | "synthetic":
            input_fields = _translate_random_length("input", data.input_distribution, document)
            return {
                "fixedLength": [
                    input_fields
                    | _translate_random_length("output", data.output_distribution, document)
                ]
            }
        case "shared_prefix" if data.shared_prefix:
            return {"sharedPrefix": _translate_shared_prefix(data.shared_prefix)}
        case "conversation_replay" if data.conversation_replay:
            return {"conversations": _translate_conversations(data.conversation_replay)}
        case "shareGPT":
            return {"dataset": _translate_share_gpt(data, is_chat, source)}
        case "mock":  # These prompts are a few fixed words and a counter.
            lengths = {"prefixTokens": 2 if is_chat else 3, "uniqueTokens": 2}
            users = {"groups": 1, "promptsPerGroup": 1}
            return {"sharedPrefix": users | lengths | {"outputTokens": DEFAULT_OUTPUT_TOKENS}}
    raise document.make_error(("data", data.type), "is missing, but this data.type requires it")


def translate_length(
    name: str, distribution: Distribution | None, default: int, fixed_field: str = ""
) -> Fields:
    """Return either the fixed field for `name`, such as inputTokens, or its distribution."""
    fixed_field = fixed_field or f"{name}Tokens"
    if distribution is None or distribution.type == "fixed":
        return {fixed_field: int(distribution.mean) if distribution else default}
    has_variance = distribution.type in ("uniform", "poisson") or distribution.std_dev
    if not has_variance or distribution.min == distribution.max:
        return {fixed_field: round(min(max(distribution.mean, distribution.min), distribution.max))}
    fields: Fields = {"type": distribution.type, "min": distribution.min, "max": distribution.max}
    match distribution.type:
        case "uniform":
            fields["shift"] = 0.5  # inference-perf samples from min to max + 1, then rounds.
        case "poisson":
            fields["mean"] = distribution.mean or 1
        case "skew_normal":
            fields |= {"type": "skewNormal", "skew": distribution.skew}
    if distribution.type not in ("uniform", "poisson"):
        fields |= {"mean": distribution.mean, "stdDev": distribution.std_dev}
    return {f"{name}Distribution": fields}


def _translate_random_length(
    name: str, distribution: Distribution | None, document: Document
) -> Fields:
    """Translate a length of random or synthetic data, which inference-perf samples differently."""
    keys = ("data", f"{name}_distribution")
    if distribution is None:
        raise document.make_error(keys, "is missing, but this data.type requires it")
    if distribution.type in ("skew_normal", "poisson"):
        raise document.make_error(
            (*keys, "type"), "must be normal, lognormal, uniform or fixed here"
        )
    if (
        distribution.type == "normal"
        and not distribution.min <= distribution.mean <= distribution.max
    ):
        bounds = f"min ({distribution.min}) and max ({distribution.max})"
        raise document.make_error(keys, f"mean ({distribution.mean:g}) must lie between {bounds}")
    if distribution.type == "lognormal" and distribution.mean <= distribution.min:
        distribution = distribution.model_copy(update={"mean": distribution.min + 1})
    fields = translate_length(name, distribution, 0)
    if distribution_fields := fields.get(f"{name}Distribution"):
        distribution_fields["shift"] = (
            distribution.min if distribution.type == "lognormal" else None
        )
    return fields


def _translate_shared_prefix(shared_prefix: SharedPrefix) -> Fields:
    return {
        "groups": shared_prefix.num_groups or shared_prefix.num_unique_system_prompts or 10,
        "promptsPerGroup": shared_prefix.num_prompts_per_group
        or shared_prefix.num_users_per_system_prompt
        or 10,
        **translate_length("prefix", shared_prefix.system_prompt_len, 100),
        **translate_length(
            "unique", shared_prefix.question_distribution or shared_prefix.question_len, 50
        ),
        **translate_length(
            "output", shared_prefix.output_distribution or shared_prefix.output_len, 50
        ),
        "repeatPrompts": True,
        "reuseHistory": shared_prefix.enable_multi_turn_chat,
        "resendPrefix": shared_prefix.enable_multi_turn_chat,
    }


def _translate_conversations(replay: ConversationReplay) -> Fields:
    return {
        "count": replay.num_conversations,
        "sharedPrefixTokens": replay.shared_system_prompt_len,
        **translate_length("ownPrefix", replay.dynamic_system_prompt_len, 0),
        **translate_length("turns", replay.turns_per_conversation, 10, "turns"),
        **translate_length("input", replay.input_tokens_per_turn, 512),
        **translate_length("output", replay.output_tokens_per_turn, 256),
        **translate_length("think", replay.tool_call_latency_sec, 0, "thinkSeconds"),
        "maxPromptTokens": replay.max_model_len - CONTEXT_RESERVE_TOKENS,
        "repeatPrompts": True,
        "newPrefixEachStage": True,
    }


def _translate_share_gpt(data: Data, is_chat: bool, source: Source) -> Fields:
    fields: Fields = {"source": resolve_relative_source(source, data.path or "")}
    if is_chat:
        turns: Fields = {"send": "all"}
        fields["outputTokens"] = DEFAULT_OUTPUT_TOKENS
    else:
        turns = {"send": "first"}
        for name, distribution in (
            ("Input", data.input_distribution),
            ("Output", data.output_distribution),
        ):
            if distribution:
                turns |= {
                    f"min{name}Tokens": distribution.min,
                    f"max{name}Tokens": distribution.max,
                }
    return fields | {"inferencePerfTurns": turns}


def resolve_relative_source(source: Source, path: str) -> Fields:
    """Resolve `path` relative to the file at `source`, as a source of the same type."""

    def join_relative_path(config_path: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(config_path), path))

    if source.inline is not None or path.startswith(("/", "~")):
        return {"path": path}
    if source.path:
        return {"path": join_relative_path(source.path)}
    if source.url:
        return {"url": urljoin(source.url, path)}
    if source.config_map:
        return {"configMap": source.config_map.to_dict() | {"key": join_relative_path("")}}
    if source.git:
        return {"git": source.git.to_dict() | {"path": join_relative_path(source.git.path)}}
    if source.hub:
        return {"hub": source.hub.to_dict() | {"path": join_relative_path(source.hub.path or "")}}
    if source.s3:
        url = S3_SCHEME + join_relative_path(source.s3.url.removeprefix(S3_SCHEME))
        return {"s3": source.s3.to_dict() | {"url": url}}
    assert source.pvc
    return {"pvc": source.pvc.to_dict() | {"path": join_relative_path(source.pvc.path)}}
