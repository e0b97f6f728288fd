from benchtask.simulator.prefix_cache import BLOCK_TOKENS, PrefixCache


def get_cached_counts(capacity_tokens, prompts):
    cache = PrefixCache(capacity_tokens)
    return [cache.lookup_and_insert(prompt, salt=None) for prompt in prompts]


def test_cache_matches_only_prefix_and_excludes_last_token():
    first_block = ["a"] * BLOCK_TOKENS
    second_block = ["b"] * BLOCK_TOKENS
    prompts = [
        first_block + second_block,
        second_block + second_block,
        first_block + second_block,
        first_block + second_block + first_block,
    ]
    assert get_cached_counts(1024, prompts) == [0, 0, 16, 32]


def test_cache_evicts_least_recently_used_block():
    prompts = [[word] * (BLOCK_TOKENS + 1) for word in "abacab"]
    assert get_cached_counts(32, prompts) == [0, 0, 16, 0, 16, 0]


def test_cache_retains_start_of_prompt_larger_than_capacity():
    assert get_cached_counts(32, [range(100), range(100)]) == [0, 32]
