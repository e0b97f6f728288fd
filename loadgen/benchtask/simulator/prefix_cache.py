"""A block-based prefix cache, modelled on vLLM's."""

from collections import OrderedDict

from benchtask.simulator.text import TokenSequence

BLOCK_TOKENS = 16


class PrefixCache:
    """An LRU cache of full prompt blocks. A block's hash covers all the tokens before it."""

    def __init__(self, capacity_tokens: int) -> None:
        self._max_block_count = capacity_tokens // BLOCK_TOKENS
        self._blocks: OrderedDict[int, None] = OrderedDict()

    def lookup_and_insert(self, prompt_tokens: TokenSequence, salt: str | None) -> int:
        """Insert the prompt, and return how many of its leading tokens were already cached."""
        block_hash = hash(salt)
        block_hashes = []
        for end in range(BLOCK_TOKENS, len(prompt_tokens) + 1, BLOCK_TOKENS):
            block_hash = hash((block_hash, *prompt_tokens[end - BLOCK_TOKENS : end]))
            block_hashes.append(block_hash)
        hit_count = sum(block_hash in self._blocks for block_hash in block_hashes)
        # In reverse order, so that a block is evicted before the blocks that precede it.
        for block_hash in reversed(block_hashes):
            self._blocks[block_hash] = None
            self._blocks.move_to_end(block_hash)
        while len(self._blocks) > self._max_block_count:
            self._blocks.popitem(last=False)
        # As in vLLM, the last token is always computed.
        max_hit_count = (len(prompt_tokens) - 1) // BLOCK_TOKENS
        return min(hit_count, max_hit_count) * BLOCK_TOKENS
