"""The `sharedPrefix` workload: each prompt starts with the prefix of its user's group."""

import math
from collections.abc import Iterator

import numpy as np

from benchtask.planning.canonical_settings import compute_workload_key
from benchtask.planning.plan import WorkloadPoint
from benchtask.spec.workload import SharedPrefix
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.distributions import (
    create_rng,
    estimate_mean_length,
    format_distribution,
    get_max_length,
    iter_lengths,
    sample_length,
)
from benchtask.workloads.prefixes import Prefix, PrefixTextCache
from benchtask.workloads.request_source import IteratorSource, RequestInput, RequestSource
from benchtask.workloads.sessions import (
    RETOKENIZATION_FACTOR,
    TEMPLATE_TOKENS_PER_TURN,
    ConversationTemplate,
    SessionPool,
    Turn,
    get_start_quantile,
)
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.workload import (
    ContextRequirement,
    WorkloadDescription,
    WorkloadEnvironment,
    format_quantity,
)

# Limits the history if neither the spec nor the server gives a limit.
DEFAULT_HISTORY_TOKENS = 4096


class SharedPrefixWorkload:
    def __init__(self, settings: SharedPrefix, _environment: WorkloadEnvironment) -> None:
        self._settings = settings
        self._user_count = settings.groups * settings.prompts_per_group
        prefix_tokens = get_max_length(settings.prefix_tokens, settings.prefix_distribution)
        unique_tokens = get_max_length(settings.unique_tokens, settings.unique_distribution)
        # This count excludes the history and the server's template.
        self._max_input_tokens = prefix_tokens + unique_tokens

    def describe(self) -> WorkloadDescription:
        settings = self._settings
        has_constant_length = (
            settings.prefix_tokens and settings.unique_tokens and not settings.reuse_history
        )
        point = WorkloadPoint(
            label=_format_label(settings),
            key=compute_workload_key("sharedPrefix", settings),
            input_tokens=self._max_input_tokens if has_constant_length else None,
            output_tokens=settings.output_tokens,
        )
        return WorkloadDescription(
            points=[point],
            user_count=self._user_count,
            users_limit_concurrency=settings.reuse_history,
            shares_prefixes=True,
        )

    def get_context_requirements(self) -> list[ContextRequirement]:
        settings = self._settings
        output_tokens = get_max_length(settings.output_tokens, settings.output_distribution)
        return [
            ContextRequirement(
                "a prefix with its unique part", self._max_input_tokens, output_tokens
            )
        ]

    def create_source(
        self, text_generator: TextGenerator, context: WorkloadContext
    ) -> RequestSource:
        factory = _PromptFactory(self._settings, self._user_count, text_generator, context)
        if self._settings.reuse_history:
            return self._create_session_pool(factory, text_generator, context)
        return IteratorSource(factory.iter_requests())

    def _create_session_pool(
        self, factory: _PromptFactory, text_generator: TextGenerator, context: WorkloadContext
    ) -> SessionPool:
        first_turn_tokens = self._max_input_tokens + text_generator.template_token_count
        max_prompt_tokens = self._settings.max_prompt_tokens
        if max_prompt_tokens is not None:
            # The first turn always fits, so that a prefix is never truncated.
            max_prompt_tokens = max(max_prompt_tokens, first_turn_tokens)
        elif context.context_limit is None:
            max_prompt_tokens = first_turn_tokens + DEFAULT_HISTORY_TOKENS
        # A stage measures histories that grow from empty, but a capacity must hold at any depth.
        starts_in_steady_state = context.search_load is not None and context.phase != "warmup"
        token_limit = min(max_prompt_tokens or math.inf, context.context_limit or math.inf)
        history_tokens = token_limit - first_turn_tokens
        max_depth = max(history_tokens / _estimate_turn_tokens(self._settings), 0)

        def create_template(user_index: int, _conversation_index: int) -> ConversationTemplate:
            start_turn_index = 0
            if starts_in_steady_state:
                start_turn_index = int(get_start_quantile(user_index, context.shard) * max_depth)
            return factory.create_template(user_index, start_turn_index)

        return SessionPool(
            user_count=self._user_count,
            create_template=create_template,
            prefix_cache=factory.prefix_cache,
            text_generator=text_generator,
            context=context,
            max_prompt_tokens=max_prompt_tokens,
            uses_sliding_window=False,
            starts_in_steady_state=starts_in_steady_state,
        )


def _format_label(settings: SharedPrefix) -> str:
    prefix_label = format_distribution(settings.prefix_tokens, settings.prefix_distribution)
    unique_label = format_distribution(settings.unique_tokens, settings.unique_distribution)
    output_label = format_distribution(settings.output_tokens, settings.output_distribution)
    label = f"{prefix_label} shared + {unique_label} in / {output_label} out"
    label += f", {format_quantity(settings.groups, 'group')}"
    # With either setting, the server's cache usage depends on the number of users.
    if settings.repeat_prompts or settings.reuse_history:
        label += f" of {settings.prompts_per_group:,}"
    if settings.repeat_prompts:
        label += ", repeated"
    if settings.reuse_history:
        label += ", with history"
    return label


def _estimate_turn_tokens(settings: SharedPrefix) -> float:
    """Return the number of tokens that `SessionPool` adds to a history for a mean turn."""
    input_tokens = estimate_mean_length(settings.unique_tokens, settings.unique_distribution)
    if settings.resend_prefix:
        input_tokens += estimate_mean_length(settings.prefix_tokens, settings.prefix_distribution)
    output_tokens = estimate_mean_length(settings.output_tokens, settings.output_distribution)
    return input_tokens + RETOKENIZATION_FACTOR * output_tokens + TEMPLATE_TOKENS_PER_TURN


class _PromptFactory:
    """Derives each prompt from the seed, the user index and the turn index."""

    def __init__(
        self,
        settings: SharedPrefix,
        user_count: int,
        text_generator: TextGenerator,
        context: WorkloadContext,
    ) -> None:
        self._settings = settings
        self._text_generator = text_generator
        self._shard = shard = context.shard
        # The warm-up has separate prefixes, so that the first stage starts with a cold cache.
        is_warmup = context.phase == "warmup"
        prefix_lengths = iter_lengths(
            settings.prefix_tokens, settings.prefix_distribution, "prefix", context.seed
        )
        prefix_key = ("prefix", context.seed, context.target_index, is_warmup)
        self._prefixes = [
            Prefix((*prefix_key, group_index), next(prefix_lengths))
            for group_index in range(settings.groups)
        ]
        # Maps a user index, which is the sending order, to a user id, which determines the group.
        self._user_ids = create_rng("order", context.seed, shard.index).permutation(user_count)
        self._has_first_use = context.has_first_use()
        _, first_indexes = np.unique(
            self._user_ids // settings.prompts_per_group, return_index=True
        )
        self._first_user_indexes = set(first_indexes.tolist())
        preloaded_prefixes = () if is_warmup else map(self._get_prefix, range(user_count))
        max_prefix_tokens = max(prefix.token_count for prefix in self._prefixes)
        self.prefix_cache = PrefixTextCache(text_generator, max_prefix_tokens, preloaded_prefixes)
        self._length_key: tuple[object, ...]
        self._text_key: tuple[object, ...]
        if settings.repeat_prompts:
            # Shards share the pool of prompts, but never a conversation.
            shard_key = shard.index if settings.reuse_history else False
            self._length_key = (context.seed, is_warmup, shard_key)
            self._text_key = (self._length_key, context.target_index)
        else:
            self._length_key = (context.seed, context.stage_index, context.phase, shard.index)
            self._text_key = (self._length_key, context.target_index, context.step_number)

    def iter_requests(self) -> Iterator[RequestInput]:
        for local_index in self._shard.worker.iter_request_indexes():
            turn_index, user_index = divmod(local_index, len(self._user_ids))
            turn = self._prepend_prefix(user_index, self._create_turn(user_index, turn_index))
            input_tokens = turn.input_tokens + self._text_generator.template_token_count
            cached_tokens = self._count_cached_prefix_tokens(user_index, turn_index)
            if self._settings.repeat_prompts and (turn_index or not self._has_first_use):
                cached_tokens = input_tokens
            yield RequestInput(
                request_index=self._shard.get_global_index(local_index),
                prompt=turn.text,
                input_tokens=input_tokens,
                output_tokens=turn.output_tokens,
                id=self._format_request_id(user_index),
                ideal_cached_tokens=cached_tokens,
            )

    def create_template(self, user_index: int, start_turn_index: int) -> ConversationTemplate:
        resends_prefix = self._settings.resend_prefix

        def create_turn(turn_index: int) -> Turn:
            turn = self._create_turn(user_index, turn_index)
            return self._prepend_prefix(user_index, turn) if resends_prefix else turn

        return ConversationTemplate(
            id=self._format_request_id(user_index),
            prefixes=[] if resends_prefix else [self._get_prefix(user_index)],
            turn_count=math.inf,
            create_turn=create_turn,
            start_turn_index=start_turn_index,
            cached_tokens=(
                None
                if self._settings.repeat_prompts
                else self._count_cached_prefix_tokens(user_index, start_turn_index)
            ),
        )

    def _count_cached_prefix_tokens(self, user_index: int, turn_index: int) -> int:
        is_first_in_group = turn_index == 0 and user_index in self._first_user_indexes
        if is_first_in_group and self._has_first_use:
            return 0
        return self._get_prefix(user_index).token_count

    def _get_prefix(self, user_index: int) -> Prefix:
        return self._prefixes[int(self._user_ids[user_index]) // self._settings.prompts_per_group]

    def _create_turn(self, user_index: int, turn_index: int) -> Turn:
        settings = self._settings
        length_key = self._length_key
        turn_key = (int(self._user_ids[user_index]), 0 if settings.repeat_prompts else turn_index)
        input_tokens = sample_length(
            settings.unique_tokens, settings.unique_distribution, "unique", length_key, turn_key
        )
        output_tokens = sample_length(
            settings.output_tokens, settings.output_distribution, "output", length_key, turn_key
        )
        rng = create_rng("unique text", self._text_key, turn_key)
        return Turn(
            self._text_generator.generate_text(rng, input_tokens), input_tokens, output_tokens
        )

    def _prepend_prefix(self, user_index: int, turn: Turn) -> Turn:
        prefix = self._get_prefix(user_index)
        text = f"{self.prefix_cache.get_text(prefix)} {turn.text}"
        return Turn(text, prefix.token_count + turn.input_tokens, turn.output_tokens)

    def _format_request_id(self, user_index: int) -> str:
        user_id = int(self._user_ids[user_index])
        group_index, index_in_group = divmod(user_id, self._settings.prompts_per_group)
        return f"group-{group_index + 1}-user-{self._shard.index + 1}.{index_in_group + 1}"
