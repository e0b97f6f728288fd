"""Implements --records, with the spec.records claim or the destination of spec.export."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from benchtask.errors import InvalidInputError, Reason, RunError, StorageError
from benchtask.results.status import Status
from benchtask.spec.export import Export
from benchtask.spec.source import PvcFile
from benchtask.spec.task import Spec
from benchtask.storage.directories import open_directory
from benchtask.storage.exports import PVC_SCHEME, RECORDS_DIRECTORY
from benchtask.storage.output_paths import has_content
from benchtask.storage.record_downloads import download_record_shards
from benchtask.storage.records import get_shard_filename, merge_records
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.plugin.kubectl import Kubectl
from benchtask_operator.plugin.volume import get_operator_settings, mount_volume
from benchtask_operator.protocol import names
from benchtask_operator.protocol.names import Component

DEFAULT_RECORDS_DIRECTORY = "benchtask-records"
POD_DELETION_TIMEOUT_SECONDS = 60


def enable_records(kubectl: Kubectl, spec: Spec, claim_name: str | None, image: str | None) -> Spec:
    """Return `spec` with records enabled. Raises RunError if they could not be fetched later."""
    if claim_name and not spec.records:
        spec = spec.replace(records=PvcFile(claim_name=claim_name, path=DEFAULT_RECORDS_DIRECTORY))
    if not spec.records:
        export = spec.export or Export()
        spec = spec.replace(export=export.replace(records=True))
        destination = (
            export
            if export.has_destination
            else get_operator_settings(kubectl, image).get_export(spec)
        )
        if destination is None:
            raise InvalidInputError("--records needs spec.export, spec.records or a claim in --pvc")
        if destination.s3:
            _check_list_access(destination.s3.url)
            return spec
    get_operator_settings(kubectl, image)  # The pod that mounts the claim needs an image.
    return spec


def _check_list_access(url: str) -> None:
    """Only the environment selects the server, so a task cannot redirect the user's credentials."""
    try:
        open_directory(url).list_names(RECORDS_DIRECTORY)  # An empty prefix keeps this fast.
    except StorageError as error:
        raise InvalidInputError(
            f"--records reads {url} with this shell's AWS_ENDPOINT_URL and credentials. {error}"
        ) from None


def fetch_records(
    kubectl: Kubectl,
    task: KubernetesObject,
    spec: Spec,
    status: Status,
    output_path: Path,
    image: str | None,
) -> None:
    """Merge the records of the ended run into `output_path`. Raises RunError if any are missing."""
    location = _get_records_location(task, spec, status)
    # An instance writes and uploads its last records while it stops.
    with suppress(RunError):
        kubectl.run_command(
            "wait",
            "pods",
            f"--selector={names.build_selector(task, Component.INSTANCE, status.run or '')}",
            "--for=delete",
            f"--timeout={POD_DELETION_TIMEOUT_SECONDS}s",
        )
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        if location.startswith(PVC_SCHEME):
            claim_name, _, path = location.removeprefix(PVC_SCHEME).partition("/")
            settings = get_operator_settings(kubectl, image)
            with mount_volume(kubectl, claim_name, settings, spec.pod, is_writable=False) as volume:
                volume.download_records(path, directory)
        else:
            download_record_shards(location, directory)
        if any(map(has_content, directory.iterdir())):
            record_count = merge_records(directory, output_path)
            print(f"Wrote {record_count:,} records to {output_path}", file=sys.stderr)
        elif not status.results or any(directory.iterdir()):
            print(f"The run has no records, so {output_path} was not written", file=sys.stderr)
        filenames = map(get_shard_filename, range(spec.parallel_instances))
        missing_filenames = [name for name in filenames if not (directory / name).exists()]
    if status.results and missing_filenames:
        raise RunError(
            Reason.RECORDS_NOT_WRITTEN,
            f"{location} has no {', '.join(missing_filenames)}. Records need spec.export.records "
            "or spec.records. If a pod is still uploading them, retry with "
            f"`kubectl benchtask results {task['metadata']['name']} --records FILE`",
        )


def _get_records_location(task: KubernetesObject, spec: Spec, status: Status) -> str:
    """Return the pvc:// or s3:// URL of the directory with the run's record shards."""
    if spec.records:
        directory = names.get_records_directory(task, status.run or "", spec.records)
        return f"{PVC_SCHEME}{spec.records.claim_name}/{directory}"
    if status.export:
        return f"{status.export.location}/{RECORDS_DIRECTORY}"
    raise InvalidInputError(
        f"{task['metadata']['name']} has no records. Set spec.export.records or spec.records, and "
        "run it again"
    )
