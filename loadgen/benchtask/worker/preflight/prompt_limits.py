"""Calibrates prompt token counts, and checks that the server does not truncate prompts."""

from dataclasses import dataclass, replace
from typing import Any

from tokenizers import CompiledTokenizer

from benchtask.apis.adapters import ADAPTERS
from benchtask.apis.json_adapter import SYSTEM_ROLES
from benchtask.apis.options import ApiOptions
from benchtask.apis.response import Response
from benchtask.apis.token_budget import get_guaranteed_budget, get_prompt_size, is_token_ids
from benchtask.errors import Reason, RunError
from benchtask.metrics.error_cause import INVALID_REQUEST_STATUSES
from benchtask.worker.preflight.prober import (
    LONG_WORD_COUNT,
    SHORT_WORD_COUNT,
    Prober,
    format_response,
    get_long_word_count,
)
from benchtask.workloads.request_source import RequestInput
from benchtask.workloads.resolve import ResolvedClass
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.workload import ContextRequirement

MIN_TOKENS_PER_WORD = 0.25
MAX_TOKENS_PER_WORD = 8
MAX_UNCHECKED_PROMPT_SIZE = 2 * LONG_WORD_COUNT
"""A prompt of this many bytes is no longer than the calibration probe, so it needs no check."""
PREFIX_WORD_COUNT = 4
PADDING_WORD_COUNT = 8
_CONTEXT_HINT = (
    "Shorten it, or raise the server's limit (--max-model-len in vLLM, "
    "OLLAMA_CONTEXT_LENGTH in Ollama)"
)


@dataclass(frozen=True)
class Calibration:
    text_generator: TextGenerator
    has_prompt_counts: bool
    """Whether the server's prompt count grows with the prompt, so that it can show truncation."""


async def calibrate_text_generator(
    prober: Prober,
    options: ApiOptions,
    short_response: Response,
    tokenizer: CompiledTokenizer | None,
) -> Calibration:
    """Derive the tokens per word and the template's tokens from the usage of two prompts."""
    text_generator = prober.text_generator
    word_count = get_long_word_count(options)
    short_count = short_response.input_tokens or 0
    tokens_per_word = 0.0
    if short_count:
        long_response = await prober.send_words(options, word_count)
        if long_count := long_response.input_tokens:
            tokens_per_word = (long_count - short_count) / (word_count - SHORT_WORD_COUNT)
    is_plausible = MIN_TOKENS_PER_WORD <= tokens_per_word <= MAX_TOKENS_PER_WORD
    if tokens_per_word == 1 or (is_plausible and not tokenizer):
        overhead = max(round(short_count - tokens_per_word * SHORT_WORD_COUNT), 0)
        text_generator = replace(
            text_generator, tokens_per_word=tokens_per_word, template_token_count=overhead
        )
    elif tokenizer and not ADAPTERS[options.api].applies_chat_template:
        text_generator = replace(text_generator, template_token_count=len(tokenizer.encode("")))
    return Calibration(text_generator=text_generator, has_prompt_counts=is_plausible)


async def check_context_limit(
    prober: Prober,
    options: ApiOptions,
    requirements: list[ContextRequirement],
    calibration: Calibration,
) -> None:
    """Raise RunError if a request of known length does not fit the context.

    Servers silently truncate an output that exceeds the context, and some also a prompt.
    """
    context_limit = options.context_limit
    template_tokens = calibration.text_generator.template_token_count
    total_tokens = 0
    for requirement in requirements:
        input_tokens = requirement.input_tokens
        if not requirement.includes_template:
            input_tokens += template_tokens
        output_tokens = requirement.output_tokens if options.api.generates_tokens else 0
        total_tokens = max(total_tokens, input_tokens + output_tokens)
        if context_limit and total_tokens > context_limit:
            description = requirement.description[0].upper() + requirement.description[1:]
            raise RunError(
                Reason.CONTEXT_TOO_SMALL,
                f"{description} needs {input_tokens} input + "
                f"{output_tokens} output tokens, and the context limit of "
                f"{options.model} is {context_limit}. {requirement.hint or _CONTEXT_HINT}",
            )
    # Without the engine's limit, a probe as large as the largest request tests the context.
    probe_output_tokens = options.probe_output_tokens if options.api.generates_tokens else 0
    text_tokens = total_tokens - probe_output_tokens - template_tokens
    if options.has_engine_limit or text_tokens <= LONG_WORD_COUNT:
        return
    prompt = prober.create_unique_text(
        round(text_tokens / calibration.text_generator.tokens_per_word)
    )
    response = await prober.send_prompt(options, prompt)
    size_description = f"Input and output need {total_tokens} tokens"
    if response.status in INVALID_REQUEST_STATUSES:
        message = f"{size_description}, and the server returned {format_response(response)}"
        raise RunError(Reason.CONTEXT_TOO_SMALL, f"{message}. {_CONTEXT_HINT}")
    token_count = response.input_tokens
    if (
        calibration.has_prompt_counts
        and token_count
        and token_count < text_tokens + template_tokens
    ):
        await _check_truncation(
            prober,
            options,
            RequestInput(request_index=0, prompt=prompt),
            token_count,
            size_description,
        )


async def check_dataset_prompts(
    prober: Prober, options: ApiOptions, task: ResolvedClass, calibration: Calibration
) -> float:
    """Return the tokens per byte of a dataset's largest prompts. Raise RunError on truncation."""
    if not calibration.has_prompt_counts:
        return options.tokens_per_byte
    context_limit = options.context_limit
    requires_max_tokens = ADAPTERS[options.api].requires_max_tokens
    ratios = []
    for request in task.largest_requests:
        prompt_size = get_prompt_size(request.prompt)
        is_known_to_fit = context_limit and options.has_engine_limit and prompt_size < context_limit
        # With a tokenizer, check_context_limit has already checked the dataset.
        is_checked = is_known_to_fit or task.context_requirements
        may_be_truncated = prompt_size > MAX_UNCHECKED_PROMPT_SIZE and not is_checked
        needs_ratio = (
            requires_max_tokens
            and context_limit
            and not get_guaranteed_budget(prompt_size, context_limit)
        )
        if not (may_be_truncated or needs_ratio):
            continue
        # A new prefix keeps the measured prompt out of the server's cache.
        prompt = _add_prefix(request.prompt, prober.create_unique_text(PREFIX_WORD_COUNT))
        tools = (request.extra_body or {}).get("tools")
        probe = RequestInput(
            request_index=0, prompt=prompt, extra_body={"tools": tools} if tools else None
        )
        response = await prober.send_prompt(options, prompt, probe.extra_body)
        if token_count := response.input_tokens:
            ratios.append(token_count / get_prompt_size(prompt))
            if may_be_truncated:
                size_description = f"The dataset's largest prompt has {prompt_size} bytes"
                await _check_truncation(prober, options, probe, token_count, size_description)
    return max(ratios, default=options.tokens_per_byte)


async def _check_truncation(
    prober: Prober,
    options: ApiOptions,
    probe: RequestInput,
    token_count: int,
    size_description: str,
) -> None:
    """Raise RunError if added words do not raise `token_count`, the count for `probe`."""
    if "truncate_prompt_tokens" in options.extra_body:  # The task requests truncation.
        return
    padded_prompt = _add_prefix(probe.prompt, prober.create_unique_text(PADDING_WORD_COUNT))
    if padded_prompt == probe.prompt:
        return
    padded_count = (await prober.send_prompt(options, padded_prompt, probe.extra_body)).input_tokens
    if padded_count and padded_count <= token_count:
        message = (
            f"{size_description}, and the server silently truncates prompts "
            f"to {padded_count} tokens"
        )
        raise RunError(Reason.CONTEXT_TOO_SMALL, f"{message}. {_CONTEXT_HINT}")


def _add_prefix(prompt: Any, text: str) -> Any:
    """Return a copy of `prompt` that starts with `text`, or with one token id for each word."""
    if isinstance(prompt, str):
        return f"{text} {prompt}"
    if is_token_ids(prompt):
        return [prompt[-1]] * len(text.split()) + prompt
    messages = list(prompt)
    for index, message in enumerate(prompt):
        content = message.get("content")
        if isinstance(content, list):
            messages[index] = message | {"content": [{"type": "text", "text": text}, *content]}
        elif isinstance(content, str):
            messages[index] = message | {"content": f"{text} {content}"}
        # Ollama keeps system messages and drops the oldest of the others, so it is extended too.
        if message.get("role") not in SYSTEM_ROLES:
            break
    return messages
