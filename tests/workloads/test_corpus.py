"""Prompts that are cut from a user's text."""

import gzip
import json
import random
from dataclasses import replace

import pytest

from benchtask.errors import InvalidInputError
from benchtask.workloads.corpus import load_corpus
from benchtask.workloads.distributions import create_rng
from benchtask.workloads.prefixes import Prefix, PrefixTextCache
from benchtask.workloads.text_generator import COMMON_WORDS, MARKER_WORD_COUNT, TextGenerator
from benchtask.workloads.tokenizer import count_tokens, load_tokenizer
from benchtask.workloads.trace.prompts import BlockTextGenerator
from tests.support.cli import run_task
from tests.support.workloads import resolve_workload

pytestmark = pytest.mark.without_server_metrics

FIXED_LENGTH = {"fixedLength": [{"inputTokens": 100, "outputTokens": 4}]}


def make_text(seed=0, word_count=400):
    rng = random.Random(seed)
    separators = [" ", " ", " ", ", ", ".\n\n", " (", "  ", "\u3002"]
    return "".join(rng.choice(COMMON_WORDS) + rng.choice(separators) for _ in range(word_count))


@pytest.fixture
def corpus_file(tmp_path):
    path = tmp_path / "corpus.txt"
    path.write_text(make_text())
    return path


@pytest.fixture
def tokenizer(tokenizer_file):
    return load_tokenizer(tokenizer_file)


@pytest.fixture
def generator(corpus_file, tokenizer):
    corpus = load_corpus(corpus_file, tokenizer, max_prompt_tokens=1)
    return replace(TextGenerator.from_tokenizer(tokenizer), corpus=corpus)


@pytest.mark.parametrize("token_count", [1, 4, 5, 100, 2000])
def test_text_has_the_exact_token_count(generator, tokenizer, token_count):
    texts = [generator.generate_text(create_rng(seed), token_count) for seed in range(30)]
    assert {count_tokens(tokenizer, text) for text in texts} == {token_count}


def test_texts_come_from_the_corpus_and_share_no_prefix(generator):
    rng = create_rng(0)
    texts = [generator.generate_text(rng, 100) for _ in range(1000)]
    assert len({tuple(text.split()[:MARKER_WORD_COUNT]) for text in texts}) == len(texts)
    assert all(text[60:160] in generator.corpus.text * 2 for text in texts)


def test_skipping_a_text_leaves_the_next_one_unchanged(generator):
    generating_rng, skipping_rng = create_rng(0), create_rng(0)
    generator.generate_text(generating_rng, 50)
    generator.skip_text(skipping_rng, 50)
    assert generator.generate_text(generating_rng, 50) == generator.generate_text(skipping_rng, 50)


def test_truncated_prefix_keeps_its_start_and_fits_the_budget(generator, tokenizer):
    cache = PrefixTextCache(generator, 200, [])
    prefix = Prefix(("key",), 200)
    [text] = cache.truncate_prefixes([prefix], 120)
    assert count_tokens(tokenizer, text) == 120
    assert cache.get_text(prefix).startswith(text[:300])


def test_trace_prompts_have_exact_lengths_and_share_only_their_blocks(generator, tokenizer):
    blocks = BlockTextGenerator(generator, 64, "step")
    first, second = (blocks.generate_text(700, last_id, [1, 2, last_id]) for last_id in (3, 4))
    assert count_tokens(tokenizer, first) == count_tokens(tokenizer, second) == 700
    shared_text = blocks.generate_text(128, None, [1, 2])
    assert first.startswith(shared_text)
    assert second.startswith(shared_text)
    assert first[len(shared_text) :].split()[:4] != second[len(shared_text) :].split()[:4]
    other_blocks = BlockTextGenerator(generator, 64, "next step")
    assert other_blocks.generate_text(128, None, [1, 2])[:20] != shared_text[:20]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "has 0 usable tokens"),
        (b"word " * 299, "has 299 usable tokens, and needs at least 300"),
        (b"x" * 10_000, "has 0 usable tokens"),
        (gzip.compress(b"word " * 1000), "byte 1 is not UTF-8"),
        (("word " * 1000).encode("utf-16-le"), "character 1 is a binary control code"),
    ],
    ids=["empty", "small", "unsplittable", "gzip", "utf-16"],
)
def test_unusable_corpus_is_rejected(corpus_file, content, message):
    corpus_file.write_bytes(content)
    with pytest.raises(InvalidInputError, match=message):
        load_corpus(corpus_file, None, max_prompt_tokens=300)


def test_workload_key_depends_on_the_text_and_not_on_its_path(tmp_path):
    keys = [resolve_workload(FIXED_LENGTH).plan.points[0].key]
    for index, seed in enumerate([0, 0, 1]):
        path = tmp_path / f"{index}.txt"
        path.write_text(make_text(seed))
        workload = FIXED_LENGTH | {"corpus": {"path": str(path)}}
        keys.append(resolve_workload(workload).plan.points[0].key)
    assert keys[1] == keys[2]
    assert len(set(keys)) == 3


def test_server_counts_exact_uncached_prompts(tmp_path, simulator, corpus_file, tokenizer_file):
    run = run_task(
        tmp_path,
        simulator(tokenizer=tokenizer_file),
        workload=FIXED_LENGTH | {"corpus": {"path": str(corpus_file)}},
        tokenizer={"path": str(tokenizer_file)},
        stages=[{"concurrency": 2, "requests": 40}],
    )
    counts = {(record["inputTokens"], record.get("cachedTokens", 0)) for record in run.records}
    assert counts == {(100, 0)}


def test_server_with_another_token_count_needs_a_tokenizer(
    tmp_path, simulator, corpus_file, tokenizer_file
):
    workload = FIXED_LENGTH | {"corpus": {"path": str(corpus_file)}}
    run = run_task(tmp_path, simulator(tokenizer=tokenizer_file), workload=workload)
    assert run.exit_code != 0
    assert "Set spec.tokenizer" in json.dumps(run.status)
