"""Builders of a run's Job, ConfigMaps and RBAC objects."""

from benchtask.errors import InvalidInputError
from benchtask.spec.credentials import TOKEN_FILE
from benchtask.spec.export import Export
from benchtask.spec.pod import Pod
from benchtask.spec.source import (
    CONFIG_MAP_MOUNT_ROOT,
    PVC_MOUNT_ROOT,
    SECRET_MOUNT_ROOT,
    SESSION_TOKEN,
    Credential,
    KeyRef,
    PvcFile,
    S3Location,
    SecretFile,
    Source,
)
from benchtask.spec.task import API_VERSION, GROUP, KIND, PLURAL, Spec, find_models
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol import names
from benchtask_operator.protocol.export_state import (
    INSTANCE_EXPORT_VARIABLE,
    RECORDS_UPLOAD_TIMEOUT_SECONDS,
    InstanceExport,
)
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.protocol.step_store import estimate_config_map_count
from benchtask_operator.resources.pod_template import (
    add_affinity_terms,
    build_container,
    build_pod_template,
    merge_pod_settings,
)

TOKEN_EXPIRATION_SECONDS = 3600
TERMINATION_GRACE_SECONDS = 15
DEFAULT_CPU_REQUEST = "250m"
KUEUE_QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
_KUEUE_JOB_LABELS = (
    KUEUE_QUEUE_LABEL,
    "kueue.x-k8s.io/priority-class",
    "kueue.x-k8s.io/max-exec-time-seconds",
)
_MAX_AFFINITY_WEIGHT = 100


def build_metadata(
    task: KubernetesObject,
    run_id: str,
    component: Component,
    name: str,
    owner_config_map: KubernetesObject | None = None,
) -> KubernetesObject:
    """Return metadata with `owner_config_map`, or else `task`, as the owner.

    An export ConfigMap has no owner, so that the export survives the task's deletion.
    """
    owners = []
    if owner_config_map:
        owners = [build_owner_reference(owner_config_map, "v1", "ConfigMap")]
    elif component != Component.EXPORT:
        owners = [build_owner_reference(task, API_VERSION, KIND)]
    return {
        "name": name,
        "namespace": task["metadata"]["namespace"],
        "labels": names.build_labels(task, run_id, component),
        "ownerReferences": [owner | {"controller": True} for owner in owners],
    }


def build_owner_reference(owner: KubernetesObject, api_version: str, kind: str) -> KubernetesObject:
    metadata = owner["metadata"]
    return {
        "apiVersion": api_version,
        "kind": kind,
        "name": metadata["name"],
        "uid": metadata["uid"],
    }


def build_config_map(
    task: KubernetesObject, run_id: str, component: Component, name: str, data: dict[str, str]
) -> KubernetesObject:
    return {
        "kind": "ConfigMap",
        "metadata": build_metadata(task, run_id, component, name),
        "data": data,
    }


def list_claim_names(spec: Spec) -> list[str]:
    return sorted({file.claim_name for _, file in find_models(PvcFile, spec)})


def list_config_map_keys(spec: Spec) -> list[KeyRef]:
    return [source.config_map for _, source in find_models(Source, spec) if source.config_map]


def _is_output_claim(spec: Spec, claim_name: str) -> bool:
    outputs = (spec.records, spec.export.pvc if spec.export else None)
    return any(output and output.claim_name == claim_name for output in outputs)


def needs_single_node(spec: Spec, access_modes: dict[str, list[str]]) -> bool:
    """Return whether any claim in `access_modes` can be mounted on only one node at a time."""
    requires_single_node = False
    for name, modes in access_modes.items():
        if "ReadWriteOncePod" in modes and spec.parallel_instances > 1:
            raise InvalidInputError(
                f"The claim {name} is ReadWriteOncePod, so instances cannot share it. "
                "Use another access mode, or one instance"
            )
        is_shared_read_only = "ReadOnlyMany" in modes and not _is_output_claim(spec, name)
        if "ReadWriteMany" not in modes and not is_shared_read_only:
            requires_single_node = True
    return requires_single_node


def build_run_resources(
    task: KubernetesObject,
    spec: Spec,
    run_id: str,
    *,
    control_config_map: KubernetesObject,
    requires_single_node: bool,
    settings: Settings,
) -> list[KubernetesObject]:
    """Return a run's objects in creation order, with the Job last."""
    name = names.get_job_name(task, run_id)
    pod = merge_pod_settings(settings.pod, spec.pod)
    has_export = "export" in task.get("status", {})
    spec = spec.replace(export=settings.get_export(spec) if has_export else None)
    report_names = [
        names.get_report_name(task, run_id, index) for index in range(spec.parallel_instances)
    ]
    writable_components = dict.fromkeys(report_names, Component.REPORT)
    if spec.baseline and spec.baseline.source:
        writable_components[names.get_baseline_name(task, run_id)] = Component.BASELINE
    rbac_metadata = build_metadata(task, run_id, Component.INSTANCE, name, control_config_map)
    service_account_name = pod.service_account_name or name
    rules = [
        _build_rule(GROUP, PLURAL, [task["metadata"]["name"]], verbs=["get"]),
        _build_rule(
            "", "configmaps", [names.get_control_name(task, run_id)], verbs=["get", "watch"]
        ),
        _build_rule("", "configmaps", list(writable_components), verbs=["get", "patch"]),
    ]
    job_metadata = build_metadata(task, run_id, Component.INSTANCE, name)
    job_metadata["labels"] |= _select_kueue_labels(task, pod)
    # These reserve the object quota for the results before any load is sent.
    step_names = [
        names.get_step_name(task, run_id, index + 1)
        for index in range(estimate_config_map_count(spec))
    ]
    service_account = {"kind": "ServiceAccount", "metadata": rbac_metadata}
    return [
        *([] if pod.service_account_name else [service_account]),
        {"kind": "Role", "metadata": rbac_metadata, "rules": rules},
        {
            "kind": "RoleBinding",
            "metadata": rbac_metadata,
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": service_account_name}],
        },
        *(
            {
                "kind": "ConfigMap",
                "metadata": build_metadata(
                    task, run_id, component, config_map_name, control_config_map
                ),
            }
            for config_map_name, component in writable_components.items()
        ),
        *(
            build_config_map(task, run_id, Component.STEP, step_name, {})
            for step_name in step_names
        ),
        {
            "kind": "Job",
            "metadata": job_metadata,
            "spec": {
                # If Kueue does not manage the namespace, the Job must not bypass the queue.
                "suspend": KUEUE_QUEUE_LABEL in job_metadata["labels"],
                "completionMode": "Indexed",
                "completions": spec.parallel_instances,
                "parallelism": spec.parallel_instances,
                "backoffLimit": 0,
                "podReplacementPolicy": "Failed",
                "template": _build_instance_template(
                    task,
                    spec,
                    run_id,
                    pod=pod,
                    requires_single_node=requires_single_node,
                    settings=settings,
                ),
            },
        },
    ]


def _select_kueue_labels(task: KubernetesObject, pod: Pod) -> dict[str, str]:
    """Return the labels that Kueue reads from a Job. The task's own labels take precedence."""
    labels = (pod.labels or {}) | task["metadata"].get("labels", {})
    return {key: labels[key] for key in _KUEUE_JOB_LABELS if key in labels}


def build_resource_requirements(spec: Spec, pod: Pod) -> dict[str, dict[str, str]]:
    return {
        "requests": {"cpu": pod.cpu or DEFAULT_CPU_REQUEST, "memory": spec.memory},
        "limits": {"memory": spec.memory} | ({"cpu": pod.cpu_limit} if pod.cpu_limit else {}),
    }


def _build_rule(
    api_group: str, resource: str, resource_names: list[str], verbs: list[str]
) -> KubernetesObject:
    return {
        "apiGroups": [api_group],
        "resources": [resource],
        "resourceNames": resource_names,
        "verbs": verbs,
    }


def _build_instance_template(
    task: KubernetesObject,
    spec: Spec,
    run_id: str,
    *,
    pod: Pod,
    requires_single_node: bool,
    settings: Settings,
) -> KubernetesObject:
    labels = names.build_labels(task, run_id, Component.INSTANCE)
    volumes = _build_volumes(spec)
    same_node_term = {
        "labelSelector": {"matchLabels": labels},
        "topologyKey": "kubernetes.io/hostname",
    }
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [same_node_term]}}
    weighted_terms = [{"weight": _MAX_AFFINITY_WEIGHT, "podAffinityTerm": same_node_term}]
    anti_affinity = {
        "podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": weighted_terms}
    }
    run_arguments = [task["metadata"]["namespace"], task["metadata"]["name"], run_id]
    command = [
        "benchtask-operator",
        "instance",
        *run_arguments,
        str(settings.heartbeat_timeout_seconds),
    ]
    environment = build_environment(spec, settings)
    grace_seconds = TERMINATION_GRACE_SECONDS
    if spec.export:
        export = InstanceExport(export=spec.export, directory=task["status"]["export"]["directory"])
        # The kubelet would expand $(NAME) in a value.
        export_json = export.model_dump_json(exclude_none=True).replace("$", "$$")
        environment.append({"name": INSTANCE_EXPORT_VARIABLE, "value": export_json})
        if spec.export.records or spec.records:
            grace_seconds = RECORDS_UPLOAD_TIMEOUT_SECONDS
    container = build_container(names.CONTAINER_NAME, command, settings) | {
        "env": environment,
        "resources": build_resource_requirements(spec, pod),
    }
    writes_claim = any(_is_output_claim(spec, name) for name in list_claim_names(spec))
    template = build_pod_template(pod, labels, settings.fs_group if writes_claim else None)
    template["spec"] |= {
        "terminationGracePeriodSeconds": grace_seconds,
        "serviceAccountName": pod.service_account_name or names.get_job_name(task, run_id),
        "automountServiceAccountToken": True,
        "affinity": add_affinity_terms(pod, affinity if requires_single_node else anti_affinity),
        **build_container_fields(container, volumes),
    }
    return template


def build_container_fields(
    container: KubernetesObject, volumes: dict[str, KubernetesObject]
) -> KubernetesObject:
    """Return a pod's `containers` and `volumes`. `volumes` has the sources by mount path."""
    mounts = [{"name": f"v{index}", "mountPath": path} for index, path in enumerate(volumes)]
    return {
        "containers": [container | {"volumeMounts": mounts}],
        "volumes": [
            {"name": f"v{index}", **volume} for index, volume in enumerate(volumes.values())
        ],
    }


def build_environment(spec: Spec | Export, settings: Settings) -> list[KubernetesObject]:
    secret_variables = {
        credential.secret_env_name: {"valueFrom": {"secretKeyRef": credential.secret.to_dict()}}
        for _, credential in find_models(Credential, spec)
        if credential.secret
    }
    for _, location in find_models(S3Location, spec):
        for key, credential in location.credentials.items():
            reference = {"name": location.secret_name, "key": key, "optional": key == SESSION_TOKEN}
            secret_variables[credential.secret_env_name] = {
                "valueFrom": {"secretKeyRef": reference}
            }
    # numpy would start a thread for each of the node's cores.
    literal_variables = {"OPENBLAS_NUM_THREADS": "1"} | settings.pod_environment
    return [
        {"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}},
        *({"name": name, "value": value} for name, value in literal_variables.items()),
        *({"name": name, **source} for name, source in secret_variables.items()),
    ]


def _build_volumes(spec: Spec) -> dict[str, KubernetesObject]:
    """Return the pod's volume sources by mount path."""
    volumes: dict[str, KubernetesObject] = {"/tmp": {"emptyDir": {}}}
    for key_ref in list_config_map_keys(spec):
        volumes[f"{CONFIG_MAP_MOUNT_ROOT}/{key_ref.name}"] = {"configMap": {"name": key_ref.name}}
    for name in list_claim_names(spec):
        claim = {"claimName": name, "readOnly": not _is_output_claim(spec, name)}
        volumes[f"{PVC_MOUNT_ROOT}/{name}"] = {"persistentVolumeClaim": claim}
    secret_keys: dict[str, set[str]] = {}
    for _, file in find_models(SecretFile, spec):
        if file.secret:
            secret_keys.setdefault(file.secret.name, set()).add(file.secret.key)
    for name, keys in secret_keys.items():
        items = [{"key": key, "path": key} for key in sorted(keys)]
        volumes[f"{SECRET_MOUNT_ROOT}/{name}"] = {"secret": {"secretName": name, "items": items}}
    if any(target.service_account_token for target in spec.all_targets):
        directory, _, filename = TOKEN_FILE.rpartition("/")
        token = {
            "serviceAccountToken": {"path": filename, "expirationSeconds": TOKEN_EXPIRATION_SECONDS}
        }
        volumes[directory] = {"projected": {"sources": [token]}}
    return volumes
