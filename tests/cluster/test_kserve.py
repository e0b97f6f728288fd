import json

import pytest

from tests.cluster.fake_kserve import (
    ISVC_KIND,
    LLM_KIND,
    install_crds,
    make_resource,
    start_rollout,
)
from tests.cluster.kube import IMAGE, get_condition, make_task


@pytest.fixture(scope="module", autouse=True)
def kserve(operator):
    install_crds()


def make_pending_predicate(expected_detail):
    return lambda status: status["phase"] == "Pending" and expected_detail in status["message"]


def make_completion_predicate(generation):
    def is_completed(status):
        targets = status.get("targets") or [{"deployment": {}}]
        return "completionTime" in status and targets[0]["deployment"]["generation"] == generation

    return is_completed


def test_inference_service_is_measured_after_rollout_for_one_generation(namespace):
    target = {"inferenceService": {"name": "llama"}}
    uri = "s3://id:sk-hidden@models/v1?sig=1"
    namespace.apply(make_task(target=target))
    namespace.wait_for_status(make_pending_predicate("does not exist"))
    namespace.apply(make_resource(ISVC_KIND, uri))
    namespace.wait_for_status(make_pending_predicate("is not Ready"))
    start_rollout(namespace, ISVC_KIND, uri)

    first_status = namespace.wait_for_completion()
    assert get_condition(first_status, "Ready")["status"] == "True", first_status
    target_info = first_status["targets"][0]
    assert f"llama-predictor.{namespace.name}.svc.cluster.local:8000" in target_info["url"]
    assert target_info["deployment"] == {
        "kind": ISVC_KIND,
        "name": "llama",
        "uid": namespace.get(ISVC_KIND, "llama")["metadata"]["uid"],
        "generation": 1,
        "modelUri": "s3://models/v1",
        "replicas": 1,
        "image": IMAGE,
        "maxSequences": 32,
    }
    assert "sk-hidden" not in json.dumps(
        [first_status, namespace.list_objects("configmaps,events")]
    )

    namespace.apply(make_resource(ISVC_KIND, "s3://models/v2"))
    changed_status = namespace.wait_for_status(
        lambda status: get_condition(status, "Stalled")["status"] == "True"
    )
    assert get_condition(changed_status, "Ready")["reason"] == "TargetChanged"
    assert (changed_status["run"], changed_status["results"]) == (
        first_status["run"],
        first_status["results"],
    )

    # KServe still reports Ready, and the old pod still serves requests.
    namespace.patch_spec(rerunOnTargetChange=True)
    namespace.wait_for_status(make_pending_predicate("not applied to its Deployment"))
    start_rollout(namespace, ISVC_KIND, "s3://models/v2", never_ready=True)
    namespace.wait_for_status(make_pending_predicate("still has old pods"))
    assert namespace.list_objects("jobs") == []
    start_rollout(namespace, ISVC_KIND, "s3://models/v2")
    second_status = namespace.wait_for_status(make_completion_predicate(2))
    assert get_condition(second_status, "Ready")["status"] == "True", second_status
    assert second_status["targets"][0]["deployment"]["modelUri"] == "s3://models/v2"


def test_target_change_fails_active_run_and_reruns_only_opted_in_task(namespace):
    shared_spec = {"target": {"llmInferenceService": {"name": "llama"}}, "shareTarget": True}
    namespace.apply(make_resource(LLM_KIND, "hf://v1"))
    start_rollout(namespace, LLM_KIND, "hf://v1")
    namespace.apply(
        make_task("long", stages=[{"rate": 2, "durationSeconds": 300}], **shared_spec),
        make_task("rerun", rerunOnTargetChange=True, **shared_spec),
    )
    namespace.wait_for_status(lambda status: status["phase"] == "Running", "long")
    namespace.wait_for_status(make_completion_predicate(1), "rerun")

    namespace.apply(make_resource(LLM_KIND, "hf://v2"))
    stopped_status = namespace.wait_for_completion("long")
    assert (stopped_status["phase"], stopped_status["reason"]) == ("Failed", "TargetChanged")
    namespace.wait_for_status(make_pending_predicate("KServe has not observed"), "rerun")
    start_rollout(namespace, LLM_KIND, "hf://v2")
    rerun_status = namespace.wait_for_status(make_completion_predicate(2), "rerun")
    assert get_condition(rerun_status, "Ready")["status"] == "True", rerun_status
    assert [previous_run["reason"] for previous_run in rerun_status["history"]] == ["Measured"]
    assert namespace.get_status("long")["run"] == stopped_status["run"]
