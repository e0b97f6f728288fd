"""The `conversations` workload: multi-turn sessions with prefixes and think time."""

import math

import numpy as np

from benchtask.planning.canonical_settings import compute_workload_key
from benchtask.planning.plan import WorkloadPoint
from benchtask.spec.workload import Conversations
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.distributions import (
    create_rng,
    estimate_mean_length,
    format_distribution,
    get_max_length,
    sample_distribution,
    sample_length,
    sample_seconds,
)
from benchtask.workloads.prefixes import Prefix, PrefixTextCache
from benchtask.workloads.request_source import RequestSource
from benchtask.workloads.sessions import ConversationTemplate, SessionPool, Turn, get_start_quantile
from benchtask.workloads.text_generator import TextGenerator
from benchtask.workloads.workload import (
    ContextRequirement,
    WorkloadDescription,
    WorkloadEnvironment,
    format_quantity,
)

DISTRIBUTION_SAMPLE_SIZE = 4096
# A search by rate sizes its initial user count for this latency, and adds users on demand.
INITIAL_RESPONSE_SECONDS = 1.0


class ConversationsWorkload:
    def __init__(self, settings: Conversations, environment: WorkloadEnvironment) -> None:
        self._settings = settings
        self._is_search = environment.spec.search is not None
        self._user_prefix_length = settings.own_prefix_tokens, settings.own_prefix_distribution

    def describe(self) -> WorkloadDescription:
        point = WorkloadPoint(
            label=self._format_label(),
            key=compute_workload_key("conversations", self._settings),
            output_tokens=self._settings.output_tokens,
        )
        return WorkloadDescription(
            points=[point],
            user_count=self._settings.count,
            users_limit_concurrency=not self._is_search,
            shares_prefixes=True,
        )

    def get_context_requirements(self) -> list[ContextRequirement]:
        """Require a user prefix of the mean length only, because a longer one is truncated."""
        settings = self._settings
        turn_tokens = get_max_length(settings.input_tokens, settings.input_distribution)
        output_tokens = get_max_length(settings.output_tokens, settings.output_distribution)
        user_prefix_tokens = estimate_mean_length(*self._user_prefix_length)
        input_tokens = settings.shared_prefix_tokens + user_prefix_tokens + turn_tokens
        if max_prompt_tokens := settings.max_prompt_tokens:
            min_input_tokens = min(turn_tokens, max_prompt_tokens)
            max_input_tokens = max(max_prompt_tokens - output_tokens, min_input_tokens)
            input_tokens = min(input_tokens, max_input_tokens)
        return [ContextRequirement("a conversation's first turn", input_tokens, output_tokens)]

    def create_source(
        self, text_generator: TextGenerator, context: WorkloadContext
    ) -> RequestSource:
        settings = self._settings
        factory = _ConversationFactory(settings, text_generator, context)
        think_seconds = _estimate_mean_think_seconds(settings)
        user_count = _get_user_count(settings, context, think_seconds)
        max_prefix_tokens = min(
            max(settings.shared_prefix_tokens, get_max_length(*self._user_prefix_length)),
            settings.max_prompt_tokens or math.inf,
            context.context_limit or math.inf,
        )
        preloaded_count = 0 if context.phase == "warmup" else user_count
        preloaded_prefixes = (
            prefix
            for user_index in context.shard.worker.select_indexes(preloaded_count)
            for prefix in factory.create_template(user_index, 0).prefixes
        )
        return SessionPool(
            user_count=user_count,
            create_template=factory.create_template,
            prefix_cache=PrefixTextCache(
                text_generator, int(max_prefix_tokens), preloaded_prefixes
            ),
            text_generator=text_generator,
            context=context,
            max_prompt_tokens=settings.max_prompt_tokens,
            uses_sliding_window=True,
            starts_in_steady_state=factory.starts_in_steady_state,
            start_spread_seconds=think_seconds if factory.starts_in_steady_state else 0,
            adds_users=context.search_load is not None,
        )

    def _format_label(self) -> str:
        settings = self._settings
        input_labels = []
        if settings.shared_prefix_tokens:
            input_labels.append(format_distribution(settings.shared_prefix_tokens, None))
        if any(self._user_prefix_length):
            input_labels.append(format_distribution(*self._user_prefix_length))
        input_labels.append(format_distribution(settings.input_tokens, settings.input_distribution))
        turns_label = format_distribution(settings.turns, settings.turns_distribution)
        output_label = format_distribution(settings.output_tokens, settings.output_distribution)
        label = (
            f"{format_quantity(settings.count, 'conversation')} of {turns_label} turns, "
            f"{' + '.join(input_labels)} in / {output_label} out"
        )
        if settings.think_seconds or settings.think_distribution:
            think_label = format_distribution(settings.think_seconds, settings.think_distribution)
            label += f", {think_label} s pauses"
        if settings.repeat_prompts:
            label += ", repeated"
        return label


class _ConversationFactory:
    """Derives each conversation from the seed, the user index and the conversation index."""

    def __init__(
        self, settings: Conversations, text_generator: TextGenerator, context: WorkloadContext
    ) -> None:
        self._settings = settings
        self._text_generator = text_generator
        self._context = context
        self._is_warmup = context.phase == "warmup"
        self.starts_in_steady_state = not (self._is_warmup or settings.start_at_first_turn)
        self._depth_distribution = _DepthDistribution(settings, context.seed)
        step_number = context.step_number if settings.new_prefix_each_stage else None
        seed_key = ("shared", context.seed, context.target_index, self._is_warmup, step_number)
        self._shared_prefix = Prefix(seed_key, settings.shared_prefix_tokens)

    def create_template(self, user_index: int, conversation_index: int) -> ConversationTemplate:
        settings = self._settings
        context = self._context
        length_key: tuple[object, ...]
        length_key = (context.seed, context.shard.index, user_index, self._is_warmup)
        if not settings.repeat_prompts:
            length_key += (context.stage_index, context.phase, conversation_index)
        step_number = None if settings.repeat_prompts else context.step_number
        text_key = (length_key, context.target_index, step_number)

        turn_count = sample_length(settings.turns, settings.turns_distribution, "turns", length_key)
        start_turn_index = 0
        if self.starts_in_steady_state and conversation_index == 0:
            quantile = get_start_quantile(user_index, context.shard)
            start_turn_index = int(quantile * turn_count)
            if settings.turns_distribution and not settings.repeat_prompts:
                rng = create_rng("depth", length_key)
                start_turn_index, turn_count = self._depth_distribution.sample_depth(quantile, rng)
        user_prefix_tokens = sample_length(
            settings.own_prefix_tokens,
            settings.own_prefix_distribution,
            "own",
            length_key,
            minimum=0,
        )
        return ConversationTemplate(
            id=f"conversation-{context.shard.index + 1}.{user_index + 1}.{conversation_index + 1}",
            prefixes=[self._shared_prefix, Prefix(("own text", text_key), user_prefix_tokens)],
            turn_count=turn_count,
            create_turn=lambda turn_index: self._create_turn(length_key, text_key, turn_index),
            start_turn_index=start_turn_index,
            cached_tokens=self._count_cached_tokens(user_index, conversation_index),
        )

    def _count_cached_tokens(self, user_index: int, conversation_index: int) -> int | None:
        settings = self._settings
        if settings.repeat_prompts:
            return None
        has_first_use = not self.starts_in_steady_state and self._context.has_first_use(
            is_new_in_each_step=settings.new_prefix_each_stage
        )
        if has_first_use and user_index == conversation_index == 0:
            return 0
        return settings.shared_prefix_tokens

    def _create_turn(self, length_key: object, text_key: object, turn_index: int) -> Turn:
        settings = self._settings
        input_tokens = sample_length(
            settings.input_tokens, settings.input_distribution, "input", length_key, turn_index
        )
        token_budget = (
            settings.max_prompt_tokens or math.inf
        ) - self._text_generator.template_token_count
        input_tokens = int(max(min(input_tokens, token_budget), 1))
        output_tokens = sample_length(
            settings.output_tokens, settings.output_distribution, "output", length_key, turn_index
        )
        think_seconds = sample_seconds(
            settings.think_seconds, settings.think_distribution, "think", length_key, turn_index
        )
        rng = create_rng("input text", text_key, turn_index)
        return Turn(
            text=self._text_generator.generate_text(rng, input_tokens),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            think_seconds=think_seconds,
        )


def _get_user_count(settings: Conversations, context: WorkloadContext, think_seconds: float) -> int:
    load = context.search_load
    if load is None:
        return settings.count
    return load.concurrency or math.ceil(load.rate * (think_seconds + INITIAL_RESPONSE_SECONDS))


def _estimate_mean_think_seconds(settings: Conversations) -> float:
    if distribution := settings.think_distribution:
        rng = create_rng("mean think time")
        samples = sample_distribution(
            distribution, rng, DISTRIBUTION_SAMPLE_SIZE, as_integers=False
        )
        return float(samples.mean())
    return settings.think_seconds or 0.0


class _DepthDistribution:
    """The steady-state distribution of a user's turn index, if conversations differ in length.

    Depth d has a probability proportional to that of a conversation having more than d turns.
    """

    def __init__(self, settings: Conversations, seed: int) -> None:
        turn_counts = np.array([settings.turns or 1])
        if distribution := settings.turns_distribution:
            rng = create_rng("depths", seed)
            samples = sample_distribution(distribution, rng, DISTRIBUTION_SAMPLE_SIZE)
            turn_counts = np.sort(np.maximum(samples, 1)).astype(np.int64)
        self._turn_counts = turn_counts
        survival_counts = len(turn_counts) - np.cumsum(np.bincount(turn_counts))
        self._cumulative_probabilities = np.cumsum(survival_counts) / survival_counts.sum()

    def sample_depth(self, quantile: float, rng: np.random.Generator) -> tuple[int, int]:
        """Return the depth at `quantile`, and the length of a conversation that reaches it."""
        depth = int(np.searchsorted(self._cumulative_probabilities, quantile, side="right"))
        return depth, int(rng.choice(self._turn_counts[self._turn_counts > depth]))
