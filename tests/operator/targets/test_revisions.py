import pytest

from benchtask_operator.targets.revisions import (
    find_new_revision,
    find_workload_in_rollout,
    list_ready_revisions,
)


def build_pod(template_hash, workload="llama", is_ready=True, phase="Running", **spec):
    owner = {"name": f"{workload}-{template_hash}", "uid": template_hash, "controller": True}
    return {
        "metadata": {"labels": {"pod-template-hash": template_hash}, "ownerReferences": [owner]},
        "spec": {"containers": [{"image": "vllm:1"}], **spec},
        "status": {"phase": phase, "conditions": [{"type": "Ready", "status": str(is_ready)}]},
    }


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        pytest.param([build_pod("a")] * 3, None, id="scaled up"),
        pytest.param([], None, id="scaled to zero"),
        pytest.param([build_pod("b")], "llama/b", id="rolled out"),
        pytest.param([build_pod("a"), build_pod("b", is_ready=False)], "llama/b", id="rolling out"),
        pytest.param([build_pod("a"), build_pod("b", "canary")], "canary/b", id="canary added"),
        pytest.param([build_pod("b", "canary", is_ready=False)], None, id="canary not serving"),
        pytest.param([build_pod("b", is_ready=False, phase="Failed")], None, id="evicted old pod"),
        pytest.param([build_pod("b", "test", restartPolicy="Never")], None, id="test pod"),
    ],
)
def test_find_new_revision_ignores_scaling_and_non_serving_pods(pods, expected):
    assert find_new_revision(pods, list_ready_revisions([build_pod("a")])) == expected


def test_two_workloads_behind_one_service_are_not_a_rollout():
    pods = [build_pod("a"), build_pod("b", "canary")]
    assert find_workload_in_rollout(pods) is None
    assert find_workload_in_rollout([*pods, build_pod("c", is_ready=False)]) == "llama"


def test_stateful_set_revision_uses_controller_revision_hash():
    def build_stateful_pod(revision):
        pod = build_pod("unused")
        pod["metadata"] = {
            "labels": {"controller-revision-hash": revision},
            "ownerReferences": [{"name": "llama", "uid": "1", "controller": True}],
        }
        return pod

    pods = [build_stateful_pod("llama-a"), build_stateful_pod("llama-b")]
    assert find_workload_in_rollout(pods) == "llama"


def test_revision_of_pod_without_controller_depends_on_image():
    metadata = {"metadata": {"name": "llama", "uid": "1"}}
    original_pod = build_pod("unused") | metadata
    updated_pod = build_pod("unused", containers=[{"image": "vllm:2"}]) | metadata
    revisions = list_ready_revisions([original_pod])
    assert find_new_revision([original_pod], revisions) is None
    assert find_new_revision([updated_pod], revisions).startswith("llama/")
