"""Copies files to and from a PersistentVolumeClaim through a short-lived pod."""

import os
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO

from benchtask.errors import InvalidInputError, Reason, RunError
from benchtask.spec.pod import Pod
from benchtask.storage.records import SHARD_FILE_PATTERN
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.plugin.kubectl import Kubectl
from benchtask_operator.protocol.settings import Settings
from benchtask_operator.resources.pod_template import (
    build_container,
    build_pod_template,
    merge_pod_settings,
)

POD_START_TIMEOUT_SECONDS = 180
POD_DEADLINE_SECONDS = 3600
_OPERATOR_SELECTOR = "app.kubernetes.io/name=benchtask,app.kubernetes.io/component=operator"
_DEFAULT_FS_GROUP = 65532
# A truncated stream looks like a shorter file, so the file is renamed only if its hash matches.
_UPLOAD_SCRIPT = (
    'mkdir -p "$(dirname "$1")"; part="$1.$HOSTNAME"; trap \'rm -f "$part"\' EXIT; cat > "$part";'
    'echo "$2  $part" | sha256sum --check --status; mv "$part" "$1"'
)


def get_operator_settings(kubectl: Kubectl, image: str | None) -> Settings:
    """Return the copy pod's settings. The default image is the operator's, which nodes can pull."""
    if image:
        is_openshift = b"security.openshift.io/" in kubectl.run_command("api-versions")
        return Settings(image=image, fs_group=None if is_openshift else _DEFAULT_FS_GROUP)
    try:
        deployments = kubectl.list_objects("deployments", _OPERATOR_SELECTOR, "--all-namespaces")
    except RunError:  # The user may have access to only one namespace.
        deployments = kubectl.list_objects("deployments", _OPERATOR_SELECTOR)
    operator_settings = [
        Settings.model_validate_json(variable["value"], extra="ignore")
        for deployment in deployments
        for variable in deployment["spec"]["template"]["spec"]["containers"][0].get("env", [])
        if variable["name"] == "BENCHTASK_SETTINGS"
    ]
    if len({settings.image for settings in operator_settings}) != 1:
        raise InvalidInputError(
            "Volume access needs a pod with benchtask's image, but no operator is visible or "
            "several have different images. Set the image with --image"
        )
    return operator_settings[0]


def build_copy_pod(
    claim_name: str, settings: Settings, pod_overrides: Pod | None, is_writable: bool
) -> KubernetesObject:
    """Return a pod with the instances' settings, so that the same admission policies accept it."""
    resource_requests = {"cpu": "100m", "memory": "64Mi"}
    container = build_container("copy", ["sleep", str(POD_DEADLINE_SECONDS)], settings) | {
        "workingDir": "/volume",
        "resources": {"requests": resource_requests, "limits": resource_requests | {"cpu": "1"}},
        "volumeMounts": [{"name": "volume", "mountPath": "/volume"}],
    }
    volume = {"claimName": claim_name, "readOnly": not is_writable}
    fs_group = settings.fs_group if is_writable else None
    pod = build_pod_template(merge_pod_settings(settings.pod, pod_overrides), {}, fs_group)
    pod["metadata"]["generateName"] = "benchtask-copy-"
    pod["spec"] |= {
        "activeDeadlineSeconds": POD_DEADLINE_SECONDS,
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "containers": [container],
        "volumes": [{"name": "volume", "persistentVolumeClaim": volume}],
    }
    return {"apiVersion": "v1", "kind": "Pod", **pod}


class Volume:
    """A mounted claim. Paths are relative to its root."""

    def __init__(self, kubectl: Kubectl, pod_resource: str) -> None:
        self._kubectl = kubectl
        self._pod_resource = pod_resource

    def _run_script(
        self,
        script: str,
        *args: str,
        stdin: IO[bytes] | None = None,
        stdout: IO[bytes] | None = None,
    ) -> bytes:
        flags = ["--container=copy", f"--stdin={stdin is not None}"]
        command = ["sh", "-ec", script, "sh", *args]
        return self._kubectl.run_command(
            "exec",
            self._pod_resource,
            *flags,
            "--",
            *command,
            stdin=stdin,
            stdout=stdout,
            timeout_seconds=POD_DEADLINE_SECONDS,
        )

    def upload_file(self, file: Path, path: str, sha256: str) -> None:
        """Upload `file` unless `path` exists. `path` must therefore include the content's hash."""
        if not self._run_script('if [ -f "$1" ]; then echo exists; fi', path):
            print(f"Copying {file.name} to the volume", file=sys.stderr)
            with file.open("rb") as stream:
                self._run_script(_UPLOAD_SCRIPT, path, sha256, stdin=stream)

    def download_records(self, remote_directory: str, local_directory: Path) -> None:
        """Download the record files, if `remote_directory` exists."""
        script = f'[ -d "./$1" ] || exit 0; cd "./$1"; tar -czf - {SHARD_FILE_PATTERN}'
        with tempfile.TemporaryFile() as archive_file:
            self._run_script(script, remote_directory, stdout=archive_file)
            if not archive_file.seek(0, os.SEEK_END):
                return
            archive_file.seek(0)
            try:
                with tarfile.open(fileobj=archive_file, mode="r:gz") as archive:
                    # getmembers() reads the whole archive, so it detects truncation.
                    for member in archive.getmembers():
                        if member.isfile() and (member_file := archive.extractfile(member)):
                            output_path = local_directory / PurePosixPath(member.name).name
                            with output_path.open("wb") as output_file:
                                shutil.copyfileobj(member_file, output_file)
            except (tarfile.TarError, EOFError) as error:
                message = f"The download of the records was truncated ({error}). Fetch them again"
                raise RunError(Reason.RECORDS_NOT_WRITTEN, message) from None


@contextmanager
def mount_volume(
    kubectl: Kubectl,
    claim_name: str,
    settings: Settings,
    pod_overrides: Pod | None,
    is_writable: bool,
) -> Iterator[Volume]:
    # This fails at once for a missing claim, for which the pod would stay Pending.
    kubectl.run_json("get", f"persistentvolumeclaims/{claim_name}")
    created_pod = kubectl.run_json(
        "create",
        "--filename=-",
        stdin=build_copy_pod(claim_name, settings, pod_overrides, is_writable),
    )
    pod_resource = f"pods/{created_pod['metadata']['name']}"
    try:
        try:
            kubectl.run_command(
                "wait",
                pod_resource,
                "--for=condition=Ready",
                "--timeout=1h",
                timeout_seconds=POD_START_TIMEOUT_SECONDS,
            )
        except RunError:
            raise RunError(
                Reason.KUBECTL_FAILED,
                f"A pod with the claim {claim_name} and the image {settings.image} did not start "
                f"in {POD_START_TIMEOUT_SECONDS} s. See `kubectl events --for {pod_resource}`",
            ) from None
        yield Volume(kubectl, pod_resource)
    finally:
        with suppress(RunError):  # The pod also stops at its active deadline.
            kubectl.run_command("delete", pod_resource, "--wait=false")
