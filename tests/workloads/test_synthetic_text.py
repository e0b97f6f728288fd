import pytest

from benchtask.sources.fetcher import SourceFetcher
from benchtask.spec.task import Spec
from benchtask.workloads.resolve import resolve_task

FIXED_LENGTH = {"fixedLength": [{"inputTokens": 8, "outputTokens": 4}]}
CORPUS = FIXED_LENGTH | {"corpus": {"inline": "The quick brown fox jumps over a dog. " * 2000}}
DATASET = {"dataset": {"source": {"inline": '{"prompt": "hello"}\n'}}}


def make_mix(*workloads):
    return {
        "mix": [
            {"name": f"class-{index}", "weight": 1, "workload": workload}
            for index, workload in enumerate(workloads)
        ]
    }


@pytest.mark.parametrize(
    ("workload", "is_synthetic"),
    [
        (FIXED_LENGTH, True),
        (CORPUS, False),
        (DATASET, False),
        (make_mix(DATASET, FIXED_LENGTH), True),
        (make_mix(DATASET, DATASET), False),
    ],
)
def test_plan_records_whether_prompts_are_random_words(workload, is_synthetic, tmp_path):
    stages = [{"concurrency": 2, "requests": 2}]
    spec = Spec.model_validate(
        {"target": {"url": "http://127.0.0.1"}, "workload": workload, "stages": stages}
    )
    assert (
        resolve_task(spec, SourceFetcher(tmp_path, tmp_path)).plan.has_synthetic_text
        is is_synthetic
    )
