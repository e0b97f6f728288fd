from functools import partial

import pytest
from aiohttp import web

from benchtask.errors import RunError
from benchtask.results.status import Status
from benchtask_operator.controller import baseline
from benchtask_operator.protocol import runs
from tests.operator.api_server import build_status_response, serve_api
from tests.operator.controller.fake_cluster import FakeCluster
from tests.operator.factories import make_task
from tests.support.results import simulate_step

LAST_PASSING = {"lastPassing": True}
TARGET = {"url": "http://sim:8000"}


def build_task(name, baseline_name=None, **status):
    fields = {"baseline": {"task": baseline_name}} if baseline_name else {}
    task, spec = make_task({"name": name}, **fields)
    initial_status = runs.create_run_status(task, spec, Status())
    return task | {"status": initial_status.to_dict() | {"observedGeneration": 1} | status}


def serve_tasks(*tasks):
    async def handle_request(request):
        for task in tasks:
            if request.path.endswith(f"/benchmarktasks/{task['metadata']['name']}"):
                return web.json_response(task)
        return build_status_response(404, "NotFound")

    return serve_api(handle_request)


@pytest.fixture
def cluster():
    return FakeCluster()


async def run_task(cluster, name="task", **spec_overrides):
    cluster.apply_task(name, **spec_overrides)
    return await cluster.run_until_idle(name)


def remove_stored_specs(cluster):
    """Convert the step ConfigMaps to the format of release 0.1."""
    for body in cluster.objects.values():
        body.get("data", {}).pop(baseline.SPEC_KEY, None)


@pytest.mark.parametrize("status", [{}, {"phase": "Failed", "reason": "BaselineCycle"}])
async def test_find_unfinished_task_reports_cycle_for_every_member(status):
    async with serve_tasks(build_task("b", "c", **status), build_task("c", "a")) as api:
        with pytest.raises(RunError, match="a -> b -> c -> a") as error_info:
            await baseline.find_unfinished_task(api, build_task("a", "b"))
    assert error_info.value.reason == "BaselineCycle"


@pytest.mark.parametrize(
    ("other_tasks", "expected_name"),
    [
        pytest.param([], None, id="missing"),
        pytest.param([build_task("b")], "b", id="pending"),
        pytest.param([build_task("b", "a", phase="Completed")], None, id="completed against a"),
        pytest.param([build_task("b", "c"), build_task("c", "b")], "b", id="in another cycle"),
    ],
)
async def test_find_unfinished_task_returns_only_unfinished_baseline(other_tasks, expected_name):
    async with serve_tasks(*other_tasks) as api:
        assert await baseline.find_unfinished_task(api, build_task("a", "b")) == expected_name


@pytest.mark.parametrize("phase", ["Cancelled", "Failed"])
async def test_observe_baseline_rejects_interrupted_task(phase):
    task, spec = make_task({"name": "a"}, baseline={"task": "b"})
    async with serve_tasks(build_task("b", phase=phase)) as api:
        missing_baseline = await baseline.observe_baseline(api, task, spec, Status())
    assert f"is {phase}" in missing_baseline.message


@pytest.mark.parametrize("baseline_spec", [LAST_PASSING, {"task": "before"}])
@pytest.mark.parametrize(
    "target_overrides", [{"stream": False}, {"ignoreEos": False}, {"extraBody": {"n": 2}}]
)
async def test_changed_load_setting_makes_comparison_inconclusive(
    cluster, baseline_spec, target_overrides
):
    await run_task(cluster, baseline_spec.get("task", "task"))
    status = await run_task(cluster, baseline=baseline_spec, target=TARGET | target_overrides)
    (setting_name,) = target_overrides
    assert status.regression.inconclusive
    assert f"target.{setting_name}" in status.regression.message
    assert status.get_condition("Ready").status == "False"


async def test_changed_slo_is_reported_as_difference(cluster):
    await run_task(cluster, slo={"ttft": {"maxMs": 500}})
    status = await run_task(cluster, slo={"ttft": {"maxMs": 900}}, baseline=LAST_PASSING)
    assert "slo.ttft.maxMs" in status.regression.message


async def test_stored_spec_contains_no_credential(cluster):
    await run_task(cluster, target=TARGET | {"extraBody": {"token": "test-credential"}})
    stored_text = str(await cluster.list_objects("ConfigMap", "team"))
    assert "extraBody" in stored_text
    assert "test-credential" not in stored_text


async def test_last_passing_run_from_release_0_1_is_compared(cluster):
    await run_task(cluster)
    remove_stored_specs(cluster)
    assert (await run_task(cluster, baseline=LAST_PASSING)).regression.regressed is False


async def test_baseline_task_from_release_0_1_is_compared_using_its_current_spec(cluster):
    await run_task(cluster, "before")
    remove_stored_specs(cluster)
    status = await run_task(cluster, baseline={"task": "before"}, target=TARGET | {"stream": False})
    assert "target.stream" in status.regression.message


async def test_rerun_of_inconclusive_run_is_compared_with_original_baseline(cluster):
    first_status = await run_task(cluster, baseline=LAST_PASSING)
    assert first_status.regression.inconclusive is None
    changed_target = TARGET | {"ignoreEos": False}
    for rerun in ("1", "2"):
        status = await run_task(cluster, baseline=LAST_PASSING, target=changed_target, rerun=rerun)
        assert status.regression.baseline == f"run {first_status.run}"
        assert status.get_condition("Ready").status == "False"

    await run_task(cluster, target=changed_target)
    status = await run_task(cluster, baseline=LAST_PASSING, target=changed_target)
    assert status.get_condition("Ready").status == "True"


async def test_regression_gives_range_of_earlier_passing_runs(cluster):
    messages = []
    for index, slowdown in enumerate((1.2, 1.1, 1, 1.15, 1.15)):
        cluster.generate_step_metrics = partial(simulate_step, slowdown=slowdown)
        status = await run_task(cluster, baseline=LAST_PASSING, rerun=str(index))
        messages.append(status.regression.message)
    slowest, fastest = (status.history[index].figures[0].e2e_p99_ms for index in (3, 1))
    assert status.reason == "Regressed"
    assert "3 earlier passing runs had TTFT p99" in messages[-1]
    assert f"E2E p99 {fastest:.1f} to {slowest:.1f} ms (now " in messages[-1]
    assert not any("earlier passing runs" in message for message in messages[:3])
