import json

import pytest

from benchtask.errors import InvalidInputError
from benchtask.spec.credentials import TOKEN_FILE
from benchtask.spec.pod import Pod
from benchtask_operator.protocol import names
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.resources.job import build_run_resources, needs_single_node
from tests.operator.factories import make_task

CONTROL_CONFIG_MAP = {"metadata": {"name": "control", "uid": "5678"}}
PVC_SOURCE = {"pvc": {"claimName": "files", "path": "rows.jsonl"}}


def make_run_objects(requires_single_node=False, defaults=None, **spec_overrides):
    settings = Settings(image="image", fs_group=7, pod=defaults or Pod())
    return build_run_resources(
        *make_task(**spec_overrides),
        "1-abc",
        control_config_map=CONTROL_CONFIG_MAP,
        requires_single_node=requires_single_node,
        settings=settings,
    )


def make_pod_template(**options):
    return make_run_objects(**options)[-1]["spec"]["template"]


def get_volumes_by_mount_path(pod):
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    return {
        mount["mountPath"]: volumes[mount["name"]] for mount in pod["containers"][0]["volumeMounts"]
    }


def test_pod_template_has_default_resources_affinity_and_volumes():
    pod = make_pod_template()["spec"]
    assert pod["containers"][0]["resources"] == {
        "requests": {"cpu": "250m", "memory": "1Gi"},
        "limits": {"memory": "1Gi"},
    }
    assert list(pod["affinity"]) == ["podAntiAffinity"]
    assert list(get_volumes_by_mount_path(pod)) == ["/tmp"]
    assert "fsGroup" not in pod["securityContext"]


def test_task_pod_settings_override_chart_settings_but_not_run_labels():
    defaults = Pod(cpu="1", node_selector={"pool": "cpu", "zone": "a"}, priority_class_name="low")
    overrides = {
        "cpu": "2",
        "nodeSelector": {"zone": "b"},
        "labels": {names.TASK_UID_LABEL: "another"},
    }
    template = make_pod_template(defaults=defaults, pod=overrides)
    assert template["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "2"
    assert template["spec"]["nodeSelector"] == {"pool": "cpu", "zone": "b"}
    assert template["spec"]["priorityClassName"] == "low"
    assert template["metadata"]["labels"][names.TASK_UID_LABEL] == "1234"


def test_only_records_claim_is_writable():
    pod = make_pod_template(
        workload={"dataset": {"source": PVC_SOURCE}}, records={"claimName": "out"}
    )["spec"]
    claims = {
        path: volume.get("persistentVolumeClaim")
        for path, volume in get_volumes_by_mount_path(pod).items()
    }
    assert claims["/mnt/pvc/files"]["readOnly"]
    assert not claims["/mnt/pvc/out"]["readOnly"]
    assert pod["securityContext"]["fsGroup"] == 7


def test_service_account_token_is_mounted_if_requested():
    pod = make_pod_template(target={"url": "https://sim", "serviceAccountToken": True})["spec"]
    directory, _, filename = TOKEN_FILE.rpartition("/")
    [source] = get_volumes_by_mount_path(pod)[directory]["projected"]["sources"]
    assert source["serviceAccountToken"]["path"] == filename


def test_run_objects_do_not_contain_spec():
    workload = {"dataset": {"source": {"inline": "a private prompt"}}}
    serialized_objects = json.dumps(
        make_run_objects(workload=workload, target={"url": "http://sim/?private=1"})
    )
    assert "private" not in serialized_objects


@pytest.mark.parametrize(
    ("modes", "is_records_claim", "expects_single_node"),
    [
        (["ReadWriteOnce"], False, True),
        (["ReadWriteOnce", "ReadOnlyMany"], False, False),
        (["ReadWriteOnce", "ReadOnlyMany"], True, True),
        (["ReadWriteMany"], True, False),
    ],
)
def test_claim_access_modes_determine_pod_affinity(modes, is_records_claim, expects_single_node):
    records = {"records": {"claimName": "files"}} if is_records_claim else {}
    _, spec = make_task(tokenizer=PVC_SOURCE, parallelInstances=2, **records)
    requires_single_node = needs_single_node(spec, {"files": modes})
    pod = make_pod_template(requires_single_node=requires_single_node)["spec"]
    assert ("podAffinity" in pod["affinity"]) is expects_single_node


def test_read_write_once_pod_claim_is_rejected_for_multiple_instances():
    with pytest.raises(InvalidInputError, match="ReadWriteOncePod"):
        needs_single_node(make_task(parallelInstances=2)[1], {"files": ["ReadWriteOncePod"]})


def test_pod_template_mounts_only_referenced_keys_of_client_certificate_secret():
    certificate = {
        "certificate": {"secret": {"name": "client", "key": "tls.crt"}},
        "key": {"secret": {"name": "client", "key": "tls.key"}},
    }
    target = {"url": "https://llama", "tls": {"clientCertificate": certificate}}
    volumes = get_volumes_by_mount_path(make_pod_template(target=target)["spec"])
    assert volumes["/mnt/secret/client"]["secret"] == {
        "secretName": "client",
        "items": [{"key": "tls.crt", "path": "tls.crt"}, {"key": "tls.key", "path": "tls.key"}],
    }


@pytest.mark.parametrize("requires_single_node", [False, True])
def test_affinity_is_added_to_chart_and_operator_rules(requires_single_node):
    rule = "preferredDuringSchedulingIgnoredDuringExecution"
    term = {"weight": 1, "podAffinityTerm": {"topologyKey": "zone"}}
    affinity = make_pod_template(
        requires_single_node=requires_single_node,
        defaults=Pod.model_validate({"affinity": {"nodeAffinity": {rule: []}}}),
        pod={"affinity": {"podAntiAffinity": {rule: [term]}}},
    )["spec"]["affinity"]
    assert affinity["nodeAffinity"] == {rule: []}
    assert affinity["podAntiAffinity"][rule][0] == term
    assert len(affinity["podAntiAffinity"][rule]) == (1 if requires_single_node else 2)
    assert ("podAffinity" in affinity) == requires_single_node


def test_topology_spread_selects_run_pods_by_default():
    constraints = [{"maxSkew": 1}, {"maxSkew": 2, "labelSelector": {}}]
    template = make_pod_template(pod={"topologySpreadConstraints": constraints})
    selectors = [entry["labelSelector"] for entry in template["spec"]["topologySpreadConstraints"]]
    assert selectors == [{"matchLabels": template["metadata"]["labels"]}, {}]
