"""Generates a trace's prompts from slices of one random text, with no work for each token."""

import hashlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from benchtask.workloads.corpus import Corpus
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.text_generator import TextGenerator

OFFSET_BITS = 18
OFFSET_COUNT = 2**OFFSET_BITS
HEAD_WORD_COUNT = 3
UNSHARED_BLOCK_TOKENS = 512
# These are the constants of SplitMix64's finalizer.
_HASH_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))

type UInt64Array = NDArray[np.uint64]
type IndexArray = NDArray[np.int64]


def _hash_ids(block_ids: NDArray[np.int64], salt_key: object) -> UInt64Array:
    """Return a 64-bit hash of each id. It is the same in every process."""
    salt = int.from_bytes(hashlib.blake2b(repr(salt_key).encode(), digest_size=8).digest())
    hashes = block_ids.view(np.uint64) ^ np.uint64(salt)
    for shift, multiplier in _HASH_ROUNDS:
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(multiplier)
    return hashes


class BlockTextGenerator:
    """Maps each block id to text. Generators with equal arguments give equal text.

    A block is a short head and a body, at two offsets that come from the hash of its id. With a
    single offset, hundreds of the blocks in an hour's trace would have the same text by chance.
    With a corpus, the body is a passage, and random words complete its length.
    """

    def __init__(
        self, text_generator: TextGenerator, block_tokens: int | None, seed_key: object
    ) -> None:
        self._tokens_per_word = text_generator.tokens_per_word
        self._corpus = text_generator.corpus
        self._block_tokens = block_tokens or UNSHARED_BLOCK_TOKENS
        max_block_tokens = max(self._block_tokens, UNSHARED_BLOCK_TOKENS)
        word_count = OFFSET_COUNT + math.ceil(max_block_tokens / self._tokens_per_word) + 1
        # Every word starts with a space, so any slices can be joined.
        self._text = " " + replace(text_generator, corpus=None).generate_text(
            create_rng("trace text", seed_key), math.ceil(word_count * self._tokens_per_word)
        )
        self._word_offsets = np.flatnonzero(
            np.frombuffer(self._text.encode(), np.uint8) == ord(" ")
        )

    def generate_text(
        self,
        token_count: int,
        unshared_key: object,
        block_ids: Sequence[int] = (),
        shared_key: object = None,
    ) -> str:
        """Return `token_count` tokens, or one word if that is more.

        The text of `block_ids` depends on `shared_key`, and the rest on `unshared_key`.
        """
        token_count = max(token_count, math.ceil(self._tokens_per_word))
        block_ids = block_ids[: math.ceil(token_count / self._block_tokens)]
        shared_tokens = min(len(block_ids) * self._block_tokens, token_count)
        block_starts = np.concatenate(
            [
                np.arange(0, shared_tokens, self._block_tokens),
                np.arange(shared_tokens, token_count, UNSHARED_BLOCK_TOKENS),
            ]
        )
        hashes = _hash_ids(np.array(block_ids, np.int64), shared_key)
        if unshared_count := len(block_starts) - len(block_ids):
            hashes = np.append(hashes, _hash_ids(np.arange(unshared_count), unshared_key))
        # Rounding the boundaries, and not the lengths, keeps the errors from adding up.
        word_boundaries = np.rint(np.append(block_starts, token_count) / self._tokens_per_word)
        return self._join_blocks(hashes, np.diff(word_boundaries).astype(np.intp))

    def _join_blocks(self, hashes: UInt64Array, word_counts: IndexArray) -> str:
        head_counts = np.minimum(word_counts, HEAD_WORD_COUNT)
        body_counts = word_counts - head_counts
        body_hashes = hashes >> np.uint64(OFFSET_BITS)
        parts = [self._slice_words(hashes, head_counts)]
        if self._corpus:
            passages, passage_tokens = _slice_corpus(self._corpus, body_hashes, body_counts)
            parts.append(passages)
            body_counts -= passage_tokens
        parts.append(self._slice_words(body_hashes, body_counts))
        parts[0][0] = parts[0][0].lstrip()
        return "".join(itertools.chain.from_iterable(zip(*parts, strict=True)))

    def _slice_words(self, hashes: UInt64Array, word_counts: IndexArray) -> list[str]:
        first_words = (hashes % np.uint64(OFFSET_COUNT)).astype(np.intp)
        offsets = self._word_offsets
        return _slice_text(self._text, offsets[first_words], offsets[first_words + word_counts])


def _slice_corpus(
    corpus: Corpus, hashes: UInt64Array, max_tokens: IndexArray
) -> tuple[list[str], IndexArray]:
    """Return the longest passage within `max_tokens` for each hash, and its token count."""
    token_offsets = corpus.token_offsets
    start_indexes = (hashes % np.uint64(len(token_offsets) - 1)).astype(np.intp)
    start_tokens = token_offsets[start_indexes]
    end_indexes = token_offsets.searchsorted(start_tokens + max_tokens, side="right") - 1
    offsets = corpus.character_offsets
    passages = _slice_text(corpus.text, offsets[start_indexes], offsets[end_indexes])
    return passages, token_offsets[end_indexes] - start_tokens


def _slice_text(text: str, starts: IndexArray, ends: IndexArray) -> list[str]:
    return [text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
