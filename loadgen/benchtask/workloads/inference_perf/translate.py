"""Merges a task and its inference-perf file into a native spec, with notices for the user."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from benchtask.errors import InvalidInputError
from benchtask.spec.limits import MAX_RATE, MAX_SECONDS
from benchtask.spec.load import RequestLimits
from benchtask.spec.manifest import parse_spec
from benchtask.spec.redaction import register_withheld_values
from benchtask.spec.source import Source
from benchtask.spec.target import SECRET_HEADER
from benchtask.spec.task import Spec
from benchtask.spec.yaml_loader import Document
from benchtask.workloads.inference_perf.config import Config, Load, Stage
from benchtask.workloads.inference_perf.data import (
    Fields,
    resolve_relative_source,
    translate_workload,
)
from benchtask.workloads.inference_perf.lora import translate_lora_splits
from benchtask.workloads.inference_perf.multimodal import (
    list_multimodal_notices,
    translate_multimodal,
)
from benchtask.workloads.inference_perf.read import is_placeholder, read_config
from benchtask.workloads.inference_perf.replay import (
    SESSION_LOAD_TYPE,
    TRACE_LOAD_TYPE,
    TRANSLATED_SESSION_KEYS,
    list_replay_notices,
    translate_replay,
    translate_replay_stage,
)

# inference-perf's sweep sends num_requests in this time, and tries no higher rate.
SWEEP_PROBE_SECONDS = 5
SEED_MODULUS = 2**53  # The CRD limits spec.seed to what a JSON number represents exactly.
_MILLISECONDS_PER_UNIT = {"s": 1000, "ms": 1, "us": 0.001}
_RATE_LOAD_TYPES = ("constant", "poisson")
_SESSION_STAGE_KEYS = {"concurrent_sessions", "num_sessions", "session_rate", "timeout"}
_IGNORED_KEYS = {
    "": ("metrics", "storage"),
    "report": ("request_lifecycle", "session_lifecycle", "prometheus"),
    "server": ("type",),
    "load": ("num_workers", "worker_max_concurrency", "worker_max_tcp_connections"),
}


def translate_spec(
    spec: Spec, text: str | bytes, name: str, base_directory: Path | None = None
) -> tuple[Spec, list[str]]:
    """Return the native spec and notices. A local tokenizer is resolved in `base_directory`."""
    source = spec.workload.inference_perf
    assert source
    config, document = read_config(spec, text, name)
    task = spec.to_dict()
    if not spec.all_targets:
        task["target"] = _translate_target(config, source, document)
    targets = task.get("targets") or [task["target"]]
    for target in targets:
        _apply_target_defaults(target, config)
        _apply_response_format(target, config, document)
    is_chat = all(target["api"] == "chat" for target in targets)
    task["workload"] = (
        translate_replay(config, source, document)
        or translate_multimodal(config.data)
        or translate_workload(config.data, is_chat, source, document)
    )
    if not spec.search:
        task |= _translate_load(config.load, document)
    if "conversations" in task["workload"] and task.get("stages"):
        # The stages send what inference-perf sends. A search needs the steady mix of turns.
        task["workload"]["conversations"]["startAtFirstTurn"] = True
    if splits := config.load.lora_traffic_split:
        task["workload"] = translate_lora_splits(splits, task["workload"], document)
    if not (spec.slo or spec.goodput):
        task["goodput"] = _translate_goodput(config, document) or None
    task["limits"] = _translate_limits(spec.limits or RequestLimits(), config.load)
    task.setdefault("seed", _translate_seed(config))
    if config.load.type not in _RATE_LOAD_TYPES:
        # Such stages can take hours. inference-perf has a request timeout but no run timeout.
        task.setdefault("timeoutSeconds", MAX_SECONDS)
    tokenizer = config.tokenizer.pretrained_model_name_or_path
    if base_directory and tokenizer:
        local_path = resolve_relative_source(source, tokenizer).get("path")
        if local_path and _has_tokenizer_file(base_directory, local_path):
            task["tokenizer"] = {"path": local_path}
    try:
        native_spec = parse_spec(task)
    except InvalidInputError as error:
        raise InvalidInputError(f"{name} translates to an invalid task:\n{error}") from None
    register_withheld_values(native_spec)
    return native_spec, [
        f"{name}: {notice}" for notice in _list_notices(config, native_spec, document)
    ]


def _has_tokenizer_file(base_directory: Path, path: str) -> bool:
    # Path's methods raise on a name that is too long, or on an unknown user.
    directory = base_directory / os.path.expanduser(path)  # noqa: PTH111
    return os.path.isfile(directory / "tokenizer.json")  # noqa: PTH113


def _translate_target(config: Config, source: Source, document: Document) -> Fields:
    url = config.server.base_url
    model = config.server.model_name
    for key, value in ("base_url", url or ""), ("model_name", model or None):
        if is_placeholder(value) or re.search(r"REPLACE_ENV_|\$\{|<.*>", value or ""):
            message = "is missing or a placeholder. Set it, or set the task's target"
            raise document.make_error(("server", key), message)
    return {"url": url, "model": model or None, "tls": _translate_tls(config, source, document)}


def _translate_tls(config: Config, source: Source, document: Document) -> Fields | None:
    paths = {"certificate": config.server.cert_path, "key": config.server.key_path}
    if not any(paths.values()):
        return None
    files = {name: resolve_relative_source(source, path) for name, path in paths.items() if path}
    if not all("path" in files.get(name, {}) for name in paths):
        raise document.make_error(
            ("server",),
            "needs local files in both cert_path and key_path. "
            "Otherwise set the task's target, with tls.clientCertificate",
        )
    return {"clientCertificate": files}


def _apply_target_defaults(target: Fields, config: Config) -> None:
    is_chat = config.api.type == "chat" and config.data.type != "shared_prefix"
    target.setdefault("api", "chat" if is_chat else "completions")
    target.setdefault("stream", config.api.streaming)
    target.setdefault("ignoreEos", config.server.ignore_eos)
    task_headers = target.get("headers", [])
    overridden_names = {header["name"].lower() for header in task_headers}
    file_headers = [
        {"name": name, "value": value}
        for name, value in config.api.headers.items()
        # After validation, a credential header can only contain a placeholder.
        if name.lower() not in overridden_names and not re.search(SECRET_HEADER, name)
    ]
    target["headers"] = (task_headers + file_headers) or None


def _apply_response_format(target: Fields, config: Config, document: Document) -> None:
    response_format = config.api.response_format
    if response_format is None:
        return
    keys = ("api", "response_format")
    if target["api"] not in ("chat", "completions"):
        message = f"has no translation for api {target['api']}. Set the task's target.extraBody"
        raise document.make_error(keys, message)
    fields: Fields = {"type": response_format.type}
    if response_format.type == "json_schema":
        if response_format.json_schema is None:
            raise document.make_error(keys, "needs json_schema, unless its type is json_object")
        fields["json_schema"] = {
            "name": response_format.name,
            "schema": response_format.json_schema,
        }
    target["extraBody"] = {"response_format": fields} | target.get("extraBody", {})


def _translate_load(load: Load, document: Document) -> Fields:
    if sweep := load.sweep:
        if load.type not in _RATE_LOAD_TYPES:
            raise document.make_error(("load", "sweep"), "needs load.type constant or poisson")
        max_rate = min(max(sweep.num_requests / SWEEP_PROBE_SECONDS, 1), MAX_RATE)
        arrivals = "poisson" if load.type == "poisson" else "scattered"
        search = {"rate": {"min": 1, "max": max_rate}, "durationSeconds": sweep.stage_duration}
        return {"search": search | {"arrivals": arrivals}}
    if not load.stages:
        raise document.make_error(
            ("load", "stages"), "is missing. Add stages, or set the task's search"
        )
    stages = [
        _translate_stage(load, stage, index, document) for index, stage in enumerate(load.stages)
    ]
    for stage in stages[:-1]:
        stage["pauseSeconds"] = load.interval or None
    return {"stages": stages}


def _translate_stage(load: Load, stage: Stage, index: int, document: Document) -> Fields:
    if load.type in (TRACE_LOAD_TYPE, SESSION_LOAD_TYPE):
        return translate_replay_stage(load, index, document)
    keys = ("load", "stages", index)
    if stage.model_fields_set & _SESSION_STAGE_KEYS:
        raise document.make_error(keys, f"has keys that need load.type {SESSION_LOAD_TYPE}")
    if load.type == "concurrent":
        if not (stage.concurrency_level and stage.num_requests):
            raise document.make_error(keys, "needs concurrency_level and num_requests")
        return {"concurrency": stage.concurrency_level, "requests": stage.num_requests}
    if not (stage.rate and stage.duration) or stage.concurrency_level or stage.num_requests:
        message = "needs rate and duration alone, unless load.type is concurrent"
        raise document.make_error(keys, message)
    if not (request_count := int(stage.rate * stage.duration)):
        raise document.make_error(keys, "sends nothing: rate times duration must be at least 1")
    fields = {"rate": stage.rate, "requests": request_count}
    if load.type == "poisson":
        return fields | {"arrivals": "poisson"}
    return fields | {"arrivals": "scattered", "durationSeconds": stage.duration}


def _translate_goodput(config: Config, document: Document) -> Fields:
    api = config.api
    limits = config.report.goodput.constraints
    limits_seconds = {
        "ttftMs": limits.ttft,
        "tpotMs": limits.tpot,
        "meanItlMs": limits.itl,
        "e2eMs": limits.request_latency,
        "e2ePerTokenMs": limits.ntpot,
    }
    fields = {name: round(limit * 1000, 9) for name, limit in limits_seconds.items() if limit}
    for metric, header_name in ("ttft", api.slo_ttft_header), ("tpot", api.slo_tpot_header):
        for header, value in api.headers.items():
            if header.lower() == (header_name or f"x-slo-{metric}-{api.slo_unit}").lower():
                try:
                    fields[f"{metric}Ms"] = round(
                        float(value) * _MILLISECONDS_PER_UNIT[api.slo_unit], 9
                    )
                except ValueError:
                    raise document.make_error(
                        ("api", "headers", header), "must be a number"
                    ) from None
    return fields


def _translate_limits(task_limits: RequestLimits, load: Load) -> Fields:
    """The API server fills in defaults, so a limit at its default counts as unset."""
    timeouts = {"requestSeconds": load.request_timeout, "stallSeconds": load.request_timeout}
    return timeouts | task_limits.model_dump(exclude_defaults=True)


def _translate_seed(config: Config) -> int | None:
    data = config.data
    seed = config.load.base_seed
    if data.type == "shared_prefix" and data.shared_prefix:
        seed = data.shared_prefix.seed
    elif data.type == "conversation_replay" and data.conversation_replay:
        seed = data.conversation_replay.seed
    return None if seed is None else seed % SEED_MODULUS


def _list_notices(config: Config, spec: Spec, document: Document) -> Iterator[str]:
    data = config.data
    if not spec.tokenizer and data.type == "shareGPT":
        dataset = spec.workload.class_workloads[0].dataset
        if not dataset or not dataset.output_tokens:
            yield "with no spec.tokenizer, lengths are estimated at four characters per token."
    elif not spec.tokenizer and config.tokenizer.pretrained_model_name_or_path:
        yield "its tokenizer is not downloaded, so prompts are sized by the server's count."
    if data.type in ("synthetic", "mock"):
        yield f"{data.type} prompts are random words here."
    if config.api.type == "chat" and data.type == "shared_prefix":
        yield "as in inference-perf, shared_prefix sends completions. Set target.api for chat."
    if not config.api.streaming and not all(target.stream for target in spec.all_targets):
        yield "api.streaming is off, so there is no TTFT, TPOT or ITL."
    if config.load.lora_traffic_split:
        yield "each LoRA adapter is a class of a mix, with its own copy of the data and its users."
    if config.api.response_format:
        yield "responses are checked against response_format, so output lengths are only limits."
    yield from list_replay_notices(config)
    yield from list_multimodal_notices(data)
    if config.load.sweep:
        yield "its sweep runs as a search for the highest rate that the server sustains."
    ignored_fields = [
        f"{section}.{key}".lstrip(".")
        for section, keys in _IGNORED_KEYS.items()
        for key in keys
        if key in (document.value.get(section, {}) if section else document.value)
    ]
    if any(keys[-1] == "total_count" for keys in document.lines if keys):
        ignored_fields.append("total_count")
    if replay := data.session_replay:
        ignored_fields += sorted(replay.model_fields_set - TRANSLATED_SESSION_KEYS)
    if any(stage.timeout for stage in config.load.stages):
        ignored_fields.append("a stage's timeout")
    if ignored_fields:
        yield f"ignored: {', '.join(ignored_fields)}."
