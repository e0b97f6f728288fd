"""A second run with the same seed gets no hits from the first run's prompts."""

import pytest
import uvloop

from benchtask.coordinator.messages import WorkerConfig
from benchtask.planning.plan import Step
from benchtask.planning.shard import SINGLE_WORKER
from benchtask.spec.manifest import parse_spec
from benchtask.worker.context import prepare_worker
from benchtask.worker.step_requests import StepRequests
from tests.support.workloads import take_requests

SHARED_PREFIX = {
    "groups": 1,
    "promptsPerGroup": 4,
    "prefixTokens": 20,
    "uniqueDistribution": {"type": "uniform", "min": 4, "max": 40},
    "outputTokens": 2,
}


@pytest.mark.parametrize("ignores_salt", [False, True])
def test_text_is_new_only_if_server_ignores_cache_salt(simulator, tmp_path, ignores_salt):
    spec = parse_spec(
        {
            "target": {"url": simulator(ignore_cache_salt=ignores_salt).url},
            "workload": {"sharedPrefix": SHARED_PREFIX},
            "stages": [{"concurrency": 1}],
            "parallelInstances": 2,
            "seed": 1,
        }
    )
    step = Step(number=1, target_index=0, point_index=0, stage_index=0, stage=spec.stages[0])

    async def list_prompt_words(run_id, instance_index=0):
        config = WorkerConfig(
            run=run_id,
            seed=1,
            spec=spec,
            instance_index=instance_index,
            base_directory=str(tmp_path),
        )
        [context] = (await prepare_worker(config, tmp_path)).classes
        step_requests = StepRequests(context, step, SINGLE_WORKER, keeps_records=False)
        source = (await step_requests.prepare_executor_config(None)).measured_queue.source
        return [request.prompt.split() for request in take_requests(source, 4)]

    first, second, other_instance = (
        uvloop.run(list_prompt_words(*arguments)) for arguments in (["a"], ["b"], ["b", 1])
    )
    assert list(map(len, first)) == list(map(len, second))
    assert (first[0][:4] != second[0][:4]) is ignores_salt
    assert (first != second) is ignores_salt
    assert len({tuple(words[:20]) for words in second + other_instance}) == 1
