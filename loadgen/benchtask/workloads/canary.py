"""The `canary` workload: each prompt has a new code at a random depth, and asks for it."""

from collections.abc import Iterator

from benchtask.checks.canary_codes import create_code
from benchtask.planning.canonical_settings import compute_workload_key
from benchtask.planning.plan import WorkloadPoint
from benchtask.spec.target import ApiType
from benchtask.spec.workload import Canary
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.request_source import IteratorSource, RequestInput, RequestSource
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.workload import (
    ContextRequirement,
    WorkloadDescription,
    WorkloadEnvironment,
)

_PROMPT_TEMPLATE = (
    "{before}\n\nThe secret code is {code}.\n\n{after}\n\n"
    "What is the secret code in the text above? Reply with only the code.\nThe secret code is"
)
_INSTRUCTION_TOKENS = 48
"""The approximate length of the template with a code, which depends on the tokenizer."""
_LENGTH_MARGIN_TOKENS = 16


class CanaryWorkload:
    def __init__(self, settings: Canary, _environment: WorkloadEnvironment) -> None:
        self._settings = settings

    def describe(self) -> WorkloadDescription:
        point = WorkloadPoint(
            label=f"canary, {self._settings.input_tokens} in",
            key=compute_workload_key("canary", self._settings),
            input_tokens=self._settings.input_tokens,
        )
        return WorkloadDescription(points=[point], default_api=ApiType.CHAT, has_checks=True)

    def get_context_requirements(self) -> list[ContextRequirement]:
        requirement = ContextRequirement(
            description="the canary",
            input_tokens=self._settings.input_tokens + _LENGTH_MARGIN_TOKENS,
            output_tokens=self._settings.max_output_tokens,
            includes_template=True,
        )
        return [requirement]

    def create_source(
        self, text_generator: TextGenerator, context: WorkloadContext
    ) -> RequestSource:
        return IteratorSource(self._iter_requests(text_generator, context))

    def _iter_requests(
        self, text_generator: TextGenerator, context: WorkloadContext
    ) -> Iterator[RequestInput]:
        for index in context.shard.iter_global_indexes():
            # Even with a pinned seed, an earlier run's code must not pass as this request's.
            key = context.create_session_id("canary", index)
            depth = create_rng("depth", context.seed, context.stage_index, index).random()
            yield build_canary_request(
                self._settings, text_generator, request_index=index, key=key, depth=depth
            )


def build_canary_request(
    settings: Canary, text_generator: TextGenerator, *, request_index: int, key: str, depth: float
) -> RequestInput:
    """`key` determines the code and the text. `depth` is the code's position, from 0 to 1."""
    code = create_code(key)
    rng = create_rng("text", key)
    text_tokens = max(
        settings.input_tokens - text_generator.template_token_count - _INSTRUCTION_TOKENS, 0
    )
    tokens_before = round(depth * text_tokens)
    prompt = _PROMPT_TEMPLATE.format(
        before=text_generator.generate_text(rng, tokens_before),
        code=code,
        after=text_generator.generate_text(rng, text_tokens - tokens_before),
    )
    return RequestInput(
        request_index=request_index,
        prompt=prompt,
        min_input_tokens=text_tokens,
        max_output_tokens=settings.max_output_tokens,
        expected_texts=[code],
    )
