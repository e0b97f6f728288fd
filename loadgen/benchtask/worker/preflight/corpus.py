"""Checks that the server counts the tokens of a corpus as the load generator does."""

from dataclasses import replace

from benchtask.apis.options import ApiOptions
from benchtask.errors import Reason, RunError
from benchtask.worker.preflight.prober import Prober, get_long_word_count
from benchtask.worker.preflight.prompt_limits import Calibration
from benchtask.workloads.corpus import FIELD_PATH
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.resolve import ResolvedClass
from benchtask.workloads.text_generator import TextGenerator

MAX_COUNT_ERROR_FRACTION = 0.02


async def create_text_generator(
    prober: Prober, options: ApiOptions, task: ResolvedClass, calibration: Calibration
) -> TextGenerator:
    """Return the calibrated generator with any corpus. Raise RunError if lengths would be wrong."""
    if task.corpus is None:
        return calibration.text_generator
    text_generator = replace(calibration.text_generator, corpus=task.corpus, tokens_per_word=1)
    text_tokens = get_long_word_count(options)
    expected_tokens = text_tokens + text_generator.template_token_count
    server_tokens = None
    if calibration.has_prompt_counts:
        prompt = text_generator.generate_text(create_rng("corpus probe"), text_tokens)
        server_tokens = (await prober.send_prompt(options, prompt)).input_tokens
    if server_tokens is None:
        if task.tokenizer:
            return text_generator
        problem = "the server returned no prompt token count"
    elif abs(server_tokens - expected_tokens) <= MAX_COUNT_ERROR_FRACTION * text_tokens:
        return text_generator
    else:
        problem = f"the server counted {server_tokens} tokens in a prompt cut to {expected_tokens}"
    raise RunError(
        Reason.BAD_INPUT,
        f"{FIELD_PATH}: {problem}. Set spec.tokenizer to the tokenizer of {options.model}",
    )
