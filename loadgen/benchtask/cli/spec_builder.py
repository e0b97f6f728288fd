"""Translates the options of `benchtask run URL` to the fields of a spec.

The result is validated as a file is, so only conflicts between options are checked here.
"""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

from benchtask.cli.presets import PRESETS
from benchtask.cli.task_options import SpecOptions
from benchtask.errors import InvalidInputError
from benchtask.spec.limits import MAX_CONCURRENCY
from benchtask.spec.model import to_camel
from benchtask.spec.overrides import Override, parse_path
from benchtask.spec.target import ApiType

# The default sweep fits a context of 512 tokens. Its stages end by time, so a slow server
# lengthens each one by only one response. It has no ramp, which a slow response could outlast.
DEFAULT_INPUT_TOKENS = 256
# With a single length and no ramp, the requests of a stage would stay synchronized.
DEFAULT_OUTPUT_DISTRIBUTION = {"type": "uniform", "min": 48, "max": 80}
DEFAULT_CONCURRENCY = "1,4,16"
DEFAULT_DURATION_SECONDS = 20
# In a rate stage, each user of a preset sends one request in this interval.
USER_INTERVAL_SECONDS = 120
_RANGE_SEPARATOR = ".."
_LEADING_ZERO = re.compile("0[0-9]")  # 1,024 must not be read as the list of 1 and 24.
_HUB_SCHEME = "hf://"
_POINT_OPTIONS = ("input_tokens", "output_tokens", "batch_size")
_LOAD_OPTIONS = ("concurrency", "rate", "speedup")
_STAGE_FIELDS = {"requests": "requests", "duration": "durationSeconds", "ramp": "rampSeconds"}
_LIMIT_FIELDS = {
    "max_ttft_ms": ("ttft", "maxMs"),
    "max_time_to_answer_ms": ("timeToAnswer", "maxMs"),
    "max_tpot_ms": ("tpot", "maxMs"),
    "max_itl_ms": ("itl", "maxMs"),
    "max_e2e_ms": ("e2e", "maxMs"),
    "min_tokens_per_second_per_user": ("tokensPerSecondPerUser", "min"),
}
_SPEC_FIELDS = {
    "model": "target.model",
    "api": "target.api",
    "api_key_env": "target.apiKey.env",
    "repetitions": "repetitions",
    "min_success_percent": "slo.minSuccessPercent",
}


def build_spec_overrides(url: str, options: SpecOptions) -> list[Override]:
    """Return the overrides that turn an empty manifest's spec into the one that `options` give."""
    load_type, load_text = _select_load(options)
    overrides = [
        *_copy_options(options, _SPEC_FIELDS),
        *_build_tokenizer(options),
        *_build_workload(options),
        *_build_user_count(options, load_type, load_text),
        *_build_load(options, load_type, load_text),
        *_build_slo(options),
    ]
    # An error must not name an option that only has its default value.
    given_names = set(map(format_option, list_given_spec_options(options)))
    return [Override(("spec", "target", "url"), url, "URL")] + [
        override if override.option in given_names else dataclasses.replace(override, option="")
        for override in overrides
    ]


def list_given_spec_options(options: SpecOptions) -> list[str]:
    """Return the attribute name of each option that is set."""
    attributes = (field.name for field in dataclasses.fields(SpecOptions))
    return _list_given_options(options, *attributes)


def format_option(attribute: str) -> str:
    return "--" + attribute.replace("_", "-")


def _create_override(path: str, value: Any, attribute: str) -> Override:
    option = format_option(attribute)
    return Override(parse_path(f"spec.{path}", option), value, option)


def _copy_options(
    options: SpecOptions, fields: dict[str, str], prefix: str = ""
) -> Iterator[Override]:
    """Copy each option that is set to its field, which `fields` gives by attribute name."""
    for attribute in _list_given_options(options, *fields):
        value = getattr(options, attribute)
        yield _create_override(prefix + fields[attribute], value, attribute)


def _list_given_options(options: SpecOptions, *attributes: str) -> list[str]:
    return [attribute for attribute in attributes if getattr(options, attribute) is not None]


def _select_exclusive_option(options: SpecOptions, *attributes: str) -> str | None:
    given_attributes = _list_given_options(options, *attributes)
    if len(given_attributes) > 1:
        names = " and ".join(map(format_option, given_attributes))
        raise InvalidInputError(f"{names} are mutually exclusive")
    return next(iter(given_attributes), None)


def _parse_number(text: str, attribute: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or _LEADING_ZERO.match(text.strip()):
        raise InvalidInputError(
            f"{format_option(attribute)}: expected numbers separated by commas, such as 1,4,1024, "
            f"with no unit or thousands separator, not {text!r}"
        )
    return int(number) if number.is_integer() else number


def _parse_numbers(text: str, attribute: str) -> list[float]:
    return [_parse_number(item, attribute) for item in text.split(",")]


def _parse_source(location: str) -> dict[str, Any]:
    if location.startswith(("http://", "https://")):
        return {"url": location}
    if location.startswith("s3://"):
        return {"s3": {"url": location}}
    if not location.startswith(_HUB_SCHEME):
        return {"path": location}
    hub_path = location.removeprefix(_HUB_SCHEME)
    match hub_path.split("/", 3):
        case ["datasets", owner, name, path]:
            return {"hub": {"dataset": f"{owner}/{name}", "path": path}}
    return {"hub": {"model": hub_path}}


def _build_tokenizer(options: SpecOptions) -> Iterator[Override]:
    if options.tokenizer is not None:
        yield _create_override("tokenizer", _parse_source(options.tokenizer), "tokenizer")


def _build_workload(options: SpecOptions) -> Iterator[Override]:
    _select_exclusive_option(options, "preset", "dataset", "trace", "input_tokens")
    _select_exclusive_option(options, "preset", "dataset", "trace", "batch_size")
    _select_exclusive_option(options, "preset", "trace", "output_tokens")
    if options.preset:
        yield _create_override("workload", PRESETS[options.preset].workload, "preset")
    elif options.trace is not None:
        yield _create_override("workload.trace.source", _parse_source(options.trace), "trace")
    elif options.dataset is not None:
        yield _create_override("workload.dataset.source", _parse_source(options.dataset), "dataset")
        if options.output_tokens is not None:
            length, *other_lengths = _parse_numbers(options.output_tokens, "output_tokens")
            if other_lengths:
                raise InvalidInputError("--output-tokens takes one length with --dataset")
            yield _create_override("workload.dataset.outputTokens", length, "output_tokens")
    else:
        yield from _build_fixed_length(options)


def _build_fixed_length(options: SpecOptions) -> Iterator[Override]:
    """Yield a workload point for each combination of the lengths and batch sizes."""
    values: dict[str, list[Any]] = {"input_tokens": [DEFAULT_INPUT_TOKENS]}
    generates_tokens = options.api not in ApiType or ApiType(str(options.api)).generates_tokens
    if generates_tokens and options.output_tokens is None:
        values["output_distribution"] = [DEFAULT_OUTPUT_DISTRIBUTION]
    for attribute in _list_given_options(options, *_POINT_OPTIONS):
        values[attribute] = _parse_numbers(getattr(options, attribute), attribute)
    for index, point in enumerate(itertools.product(*values.values())):
        for attribute, value in zip(values, point, strict=True):
            path = f"workload.fixedLength[{index}].{to_camel(attribute)}"
            yield _create_override(path, value, attribute)


def _select_load(options: SpecOptions) -> tuple[str, str]:
    """Return the load type, and its list or range."""
    if load_type := _select_exclusive_option(options, *_LOAD_OPTIONS):
        return load_type, getattr(options, load_type)
    if options.trace is not None and options.requests is None:
        return "speedup", "1"
    preset_concurrency = PRESETS[options.preset].concurrency if options.preset else None
    return "concurrency", preset_concurrency or DEFAULT_CONCURRENCY


def _build_user_count(options: SpecOptions, load_type: str, load_text: str) -> Iterator[Override]:
    """Give a preset's conversations enough users for the highest load."""
    if options.preset and "conversations" in PRESETS[options.preset].workload:
        max_load = max(_parse_numbers(load_text.replace(_RANGE_SEPARATOR, ","), load_type))
        user_count = max_load * USER_INTERVAL_SECONDS if load_type == "rate" else max_load
        user_count = math.ceil(min(max(user_count, 1), MAX_CONCURRENCY))
        yield _create_override("workload.conversations.count", user_count, load_type)


def _build_load(options: SpecOptions, load_type: str, load_text: str) -> Iterator[Override]:
    minimum, separator, maximum = load_text.partition(_RANGE_SEPARATOR)
    default_duration = PRESETS[options.preset].duration_seconds if options.preset else None
    if separator:
        if options.requests is not None:
            raise InvalidInputError("--requests does not apply to a search. Use --duration")
        bounds = {
            "min": _parse_number(minimum, load_type),
            "max": _parse_number(maximum, load_type),
        }
        loads: dict[str, Any] = {"search": bounds}
    else:
        default_duration = default_duration or DEFAULT_DURATION_SECONDS
        loads = {
            f"stages[{index}]": load
            for index, load in enumerate(_parse_numbers(load_text, load_type))
        }
    needs_duration = load_type != "speedup" and options.requests is None
    for parent, load in loads.items():
        yield _create_override(f"{parent}.{load_type}", load, load_type)
        if needs_duration and default_duration:
            yield _create_override(f"{parent}.durationSeconds", default_duration, "duration")
        yield from _copy_options(options, _STAGE_FIELDS, f"{parent}.")


def _build_slo(options: SpecOptions) -> Iterator[Override]:
    limit_attributes = _list_given_options(options, *_LIMIT_FIELDS)
    if options.percentile is not None and not limit_attributes:
        raise InvalidInputError("--percentile requires a limit, such as --max-ttft-ms")
    for attribute in limit_attributes:
        metric, bound = _LIMIT_FIELDS[attribute]
        fields = {attribute: bound, "percentile": "percentile"}
        yield from _copy_options(options, fields, f"slo.{metric}.")
