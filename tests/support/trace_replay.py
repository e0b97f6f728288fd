"""Generates small traces for replay tests, and measures the prefixes that prompts share."""

import itertools
import json
import operator
import random

BLOCK_TOKENS = 32


def make_trace(rows, **settings):
    source = {"inline": "\n".join(map(json.dumps, rows))}
    return {"trace": {"source": source, **settings}}


def make_block_rows(row_count, gap_ms=20):
    """Return Mooncake rows, three on each timestamp, that extend prefixes of earlier rows.

    Each row has its own output length, which identifies its request.
    """
    rng = random.Random(0)
    rows = []
    for index in range(row_count):
        # The last block of a row is partial, so only the others are continued.
        parent_ids = rng.choice(rows)["hash_ids"][:-1] if rows else []
        block_ids = parent_ids[: rng.randint(0, len(parent_ids))]
        block_ids += [100 * index + offset for offset in range(rng.randint(2, 4))]
        rows.append(
            {
                "timestamp": index // 3 * gap_ms,
                "input_length": BLOCK_TOKENS * len(block_ids) - rng.randrange(BLOCK_TOKENS // 2),
                "output_length": index + 1,
                "hash_ids": block_ids,
            }
        )
    return rows


def make_block_trace(rows, **settings):
    return make_trace(rows, blockTokens=BLOCK_TOKENS, **settings)


def make_agent_trace():
    """Return a WEKA session whose turn 1 forks turns 2 to 3 and turn 4, and whose turn 5 joins.

    A turn's output length is its number.
    """

    def make_turn(number, seconds, **fields):
        turn = {"type": "s", "t": seconds, "in": 128, "out": number, "api_time": 1}
        return turn | {"hash_ids": [0, number]} | fields

    def make_subagent(*turns):
        return {"type": "subagent", "t": 9, "duration_ms": 7000, "requests": turns}

    requests = [
        make_turn(1, 0),
        make_subagent(make_turn(2, 0), make_turn(3, 4, think_time=3)),
        make_subagent(make_turn(4, 0)),
        make_turn(5, 11),
    ]
    return make_trace([{"id": "agent", "block_size": 64, "requests": requests}])


def count_shared_items(first, second):
    """Return the length of the common prefix."""
    return sum(itertools.takewhile(bool, map(operator.eq, first, second, strict=False)))


def assert_recorded_prefixes(rows, prompts):
    """Check every pair of `prompts`, which are in the order of `rows`. One word is one token."""
    word_lists = [prompt.split() for prompt in prompts]
    for index, (row, words) in enumerate(zip(rows, word_lists, strict=True)):
        assert len(words) == row["input_length"]
        for other_row, other_words in zip(rows[:index], word_lists, strict=False):
            expected_blocks = count_shared_items(row["hash_ids"], other_row["hash_ids"])
            # Different blocks can start with the same word by chance.
            assert 0 <= count_shared_items(words, other_words) - BLOCK_TOKENS * expected_blocks <= 3
