"""The commands `run`, `results` and `cancel`. Each function returns its exit code."""

import json
import secrets
import sys
from dataclasses import replace
from pathlib import Path

from benchtask.analysis.outcome import get_outcome
from benchtask.errors import InvalidInputError
from benchtask.local.output_validation import check_outputs
from benchtask.local.output_writer import OutputPaths, OutputWriter
from benchtask.metrics.step_metrics import StepMetrics
from benchtask.reports.formatting import sanitize_text
from benchtask.reports.progress import ProgressView
from benchtask.results.run_result import build_result
from benchtask.results.status import Phase, Status
from benchtask.spec.environment import validate_for_environment
from benchtask.spec.manifest import Manifest, parse_spec
from benchtask.spec.task import API_VERSION, KIND
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.plugin.kubectl import TASK_RESOURCE, Kubectl
from benchtask_operator.plugin.records import enable_records, fetch_records
from benchtask_operator.plugin.upload import apply_config_maps, plan_uploads
from benchtask_operator.plugin.volume import get_operator_settings, mount_volume
from benchtask_operator.plugin.watch import is_same_run, wait_for_export, watch_run
from benchtask_operator.protocol import names
from benchtask_operator.protocol.names import Component
from benchtask_operator.protocol.step_store import parse_completed_steps, select_step_metrics

_NAME_SUFFIX_BYTES = 3
_RERUN_VALUE_BYTES = 6


def run_task(
    kubectl: Kubectl,
    manifest: Manifest,
    outputs: OutputPaths,
    claim_name: str | None,
    image: str | None,
) -> int:
    check_outputs(outputs, manifest, [])
    metadata = _build_metadata(manifest, kubectl.namespace)
    spec = manifest.spec
    kubectl = replace(kubectl, namespace=metadata.get("namespace"))
    if spec.cancel:
        raise InvalidInputError("spec.cancel is true. Remove it to run the task")
    if outputs.records:
        spec = enable_records(kubectl, spec, claim_name, image)
    spec, uploads = plan_uploads(spec, manifest.base_directory, metadata["name"], claim_name)
    validate_for_environment(spec, in_cluster=True)
    desired_task = {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": metadata,
        "spec": spec.to_dict(),
    }
    volume_uploads = [(upload, upload.source.pvc) for upload in uploads if upload.source.pvc]
    if claim_name and volume_uploads:
        kubectl.run_json("apply", "--dry-run=server", "--filename=-", stdin=desired_task)
        settings = get_operator_settings(kubectl, image)
        with mount_volume(kubectl, claim_name, settings, spec.pod, is_writable=True) as volume:
            for upload, destination in volume_uploads:
                volume.upload_file(upload.file, destination.path, upload.sha256)

    task = kubectl.run_json("apply", "--filename=-", stdin=desired_task)
    try:
        apply_config_maps(kubectl, task, uploads)
        _print_notice(f"Applied {metadata['name']} in {task['metadata']['namespace']}")
        task, status = _show_progress(kubectl, task)
    except KeyboardInterrupt:
        current_task = kubectl.get_task(metadata["name"])
        if not is_same_run(task, current_task):
            raise
        task, status = _cancel_run(kubectl, current_task)
        return _write_outputs(kubectl, task, status, outputs, image)
    exit_code = _write_outputs(kubectl, task, status, outputs, image)
    wait_for_export(kubectl, metadata["name"], status)
    return exit_code


def show_results(
    kubectl: Kubectl, name: str, outputs: OutputPaths, wait: bool, image: str | None
) -> int:
    task = _get_existing_task(kubectl, name)
    spec = parse_spec(task["spec"])
    check_outputs(outputs, Manifest(task["metadata"], spec, Path()), [])
    task, status = _show_progress(kubectl, task) if wait else next(watch_run(kubectl, task))
    if outputs.records and not status.has_ended:
        raise InvalidInputError(f"{name} is still writing its records. Add --wait")
    exit_code = _write_outputs(kubectl, task, status, outputs, image)
    if wait:
        wait_for_export(kubectl, task["metadata"]["name"], status)
    return exit_code


def cancel_task(kubectl: Kubectl, name: str) -> int:
    task, status = next(watch_run(kubectl, _get_existing_task(kubectl, name)))
    if not status.has_ended:
        _, status = _cancel_run(kubectl, task)
    outcome = (
        "is cancelled" if status.phase == Phase.CANCELLED else f"has already ended: {status.phase}"
    )
    print(f"{task['metadata']['name']} {outcome}. Rows: {len(status.results)}")
    return 0


def _print_notice(text: str) -> None:
    print(sanitize_text(text), file=sys.stderr)


def _build_metadata(manifest: Manifest, namespace: str | None) -> KubernetesObject:
    """Return the metadata with a new rerun annotation, so that an unchanged task runs again."""
    metadata = dict(manifest.metadata)
    manifest_namespace = metadata.pop("namespace", None)
    if namespace and manifest_namespace and namespace != manifest_namespace:
        message = f"metadata.namespace is {manifest_namespace}, but --namespace is {namespace}"
        raise InvalidInputError(message)
    name_prefix = metadata.pop("generateName", "")
    if name_prefix.rstrip("-.") == metadata["name"]:
        metadata["name"] = name_prefix + secrets.token_hex(_NAME_SUFFIX_BYTES)
    metadata["annotations"] = metadata.get("annotations", {}) | {
        names.RERUN_ANNOTATION: secrets.token_hex(_RERUN_VALUE_BYTES)
    }
    if effective_namespace := namespace or manifest_namespace:
        metadata["namespace"] = effective_namespace
    return metadata


def _get_existing_task(kubectl: Kubectl, name: str) -> KubernetesObject:
    if task := kubectl.get_task(name.rpartition("/")[2]):
        return task
    namespace = kubectl.namespace or "the current namespace"
    hint = f"List all tasks with `kubectl get {TASK_RESOURCE} -A`"
    raise InvalidInputError(f"There is no task {name} in {namespace}. {hint}")


def _show_progress(
    kubectl: Kubectl, applied_task: KubernetesObject
) -> tuple[KubernetesObject, Status]:
    with ProgressView() as view:
        for update in watch_run(kubectl, applied_task):
            _, status = update
            view.show_status(status)
    return update


def _cancel_run(kubectl: Kubectl, task: KubernetesObject) -> tuple[KubernetesObject, Status]:
    _print_notice("Cancelling")
    patch = f"--patch={json.dumps({'spec': {'cancel': True}})}"
    name = f"{TASK_RESOURCE}/{task['metadata']['name']}"
    *_, final_update = watch_run(kubectl, kubectl.run_json("patch", name, "--type=merge", patch))
    return final_update


def _write_outputs(
    kubectl: Kubectl,
    task: KubernetesObject,
    status: Status,
    outputs: OutputPaths,
    image: str | None,
) -> int:
    spec = parse_spec(task["spec"])
    needs_metrics = outputs.result or outputs.html
    step_metrics = _fetch_step_metrics(kubectl, task, status) if needs_metrics else []
    writer = OutputWriter(replace(outputs, records=None))
    writer.write_final(build_result(task["metadata"], spec, status, step_metrics))
    if outputs.records:
        fetch_records(kubectl, task, spec, status, outputs.records, image)
    return get_outcome(status).exit_code


def _fetch_step_metrics(
    kubectl: Kubectl, task: KubernetesObject, status: Status
) -> list[StepMetrics]:
    run_id = status.run or ""
    config_maps = kubectl.list_objects(
        "configmaps", names.build_selector(task, Component.STEP, run_id)
    )
    step_metrics = select_step_metrics(parse_completed_steps(task, run_id, config_maps), status)
    if len(step_metrics) < len(status.results):
        _print_notice(
            "The ConfigMap of a step was deleted, so the result has rows but no histograms"
        )
    return step_metrics
