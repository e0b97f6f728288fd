"""The request source of a dataset: the rows of a shard, their order and their cache salt."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

from benchtask.planning.shard import SINGLE_WORKER
from benchtask.spec.workload import Dataset
from benchtask.workloads.context import WorkloadContext
from benchtask.workloads.dataset.images import vary_images
from benchtask.workloads.dataset.loaded_dataset import LoadedDataset
from benchtask.workloads.dataset.sessions import SessionScheduler
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.images.parts import add_media_uuids
from benchtask.workloads.prefixes import add_marker, add_tool_marker
from benchtask.workloads.request_source import (
    IteratorSource,
    RequestInput,
    RequestSource,
)

_FEISTEL_ROUND_COUNT = 6
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15
_CACHE_SALT_LENGTH = 32


def create_dataset_source(
    dataset: LoadedDataset, settings: Dataset, context: WorkloadContext, start_index: int
) -> RequestSource:
    row_count = len(dataset.rows)

    def get_file_order_index(rank: int) -> int:
        return (start_index + rank) % row_count

    get_row_index: Callable[[int], int] = get_file_order_index
    if settings.shuffle and dataset.has_sessions:
        get_row_index = _shuffle_within_shards(row_count, context.shard.count, context.seed)
    elif settings.shuffle:
        get_row_index = create_permutation(row_count, context.seed)
    if dataset.has_sessions:
        # The scheduler divides the rows by their turn counts, so it reads all of the instance's.
        instance_context = replace(context, shard=replace(context.shard, worker=SINGLE_WORKER))
        rows = _iter_rows(dataset, get_row_index, settings, instance_context)
        return SessionScheduler(rows, context.request_limit, context.shard.worker)
    rows = _iter_rows(dataset, get_row_index, settings, context)
    return IteratorSource(request for request, _ in rows)


def _iter_rows(
    dataset: LoadedDataset,
    get_row_index: Callable[[int], int],
    settings: Dataset,
    context: WorkloadContext,
) -> Iterator[tuple[RequestInput, int]]:
    """Yield the request and the turn count of each row of the shard, repeating indefinitely."""
    row_count = len(dataset.rows)
    for global_index in context.shard.iter_global_indexes():
        pass_index, rank = divmod(global_index, row_count)
        if context.phase != "measured":
            rank = row_count - 1 - rank
        row = dataset.rows[get_row_index(rank)]
        prompt = row.build_prompt()
        params = row.extra_body or {}
        cache_salt = None
        if settings.cache_salt:
            # The salt that a batch request specifies still separates it from the other rows.
            row_salt = str(params.pop("cache_salt", ""))
            cache_salt = _compute_cache_salt(
                context.run_id, context.step_number, context.phase, pass_index, row_salt
            )
            if dataset.has_varied_images:
                vary_images(prompt, cache_salt)
            if context.honors_media_uuid:
                add_media_uuids(prompt, cache_salt)
            if context.may_ignore_cache_salt:
                prompt = add_marker(prompt, cache_salt)
                params = add_tool_marker(params, cache_salt)
        if row.model and context.model is None:
            params["model"] = row.model
        request = RequestInput(
            request_index=pass_index * dataset.request_count + row.first_request_index,
            prompt=prompt,
            output_tokens=row.output_tokens,
            id=row.id,
            extra_body=params or None,
            cache_salt=cache_salt,
            is_repeated=pass_index > 0,
            columns=row.columns,
            expected_texts=row.expected_texts,
        )
        if dataset.has_sessions:
            request.session_id = context.create_session_id(global_index)
            request.session_request_count = row.turn_count
        yield request, row.turn_count


def _shuffle_within_shards(row_count: int, shard_count: int, seed: int) -> Callable[[int], int]:
    """Return a permutation that preserves the index modulo `shard_count`.

    Each instance then has the request count in the plan, which is made before the seed is known.
    """
    permutations = [
        create_permutation(len(range(shard_index, row_count, shard_count)), seed + shard_index)
        for shard_index in range(min(shard_count, row_count))
    ]

    def get_row_index(rank: int) -> int:
        local_rank, shard_index = divmod(rank, shard_count)
        return permutations[shard_index](local_rank) * shard_count + shard_index

    return get_row_index


@lru_cache(maxsize=16)
def _compute_cache_salt(*key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:_CACHE_SALT_LENGTH]


def create_permutation(count: int, seed: int) -> Callable[[int], int]:
    """Return a pseudorandom permutation of `range(count)` that uses constant memory.

    A Feistel network permutes the next power of four, and is reapplied while the result is out
    of range (cycle walking).
    """
    half_bit_count = max(((count - 1).bit_length() + 1) // 2, 2)
    mask = (1 << half_bit_count) - 1
    round_keys = create_rng("shuffle", seed).integers(2**62, size=_FEISTEL_ROUND_COUNT).tolist()

    def permute_index(index: int) -> int:
        while True:
            left, right = index >> half_bit_count, index & mask
            for round_key in round_keys:
                round_hash = (right * _HASH_MULTIPLIER ^ round_key) * _HASH_MULTIPLIER >> 64
                left, right = right, left ^ (round_hash & mask)
            index = left << half_bit_count | right
            if index < count:
                return index

    return permute_index
