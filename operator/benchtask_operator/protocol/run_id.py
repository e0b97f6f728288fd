"""The identity of a run: its name, and the hashes that the name consists of."""

import hashlib
import json
from dataclasses import dataclass
from typing import Self

from benchtask.spec.task import Spec
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol.names import RERUN_ANNOTATION

HASH_LENGTH = 8


@dataclass(frozen=True, kw_only=True)
class RunId:
    """The parts of `status.run`. `str()` returns the run's name."""

    serial: int
    """Counts the task's runs, so a reverted spec does not reuse an earlier name and its records."""
    spec_hash: str
    rerun_hash: str | None = None
    """The hash of the rerun annotation, if the task had one when the run was created."""

    @classmethod
    def parse(cls, name: str) -> Self:
        serial, _, hashes = name.partition("-")
        spec_hash, _, rerun_hash = hashes.partition("-")
        return cls(serial=int(serial), spec_hash=spec_hash, rerun_hash=rerun_hash or None)

    def __str__(self) -> str:
        name = f"{self.serial}-{self.spec_hash}"
        return f"{name}-{self.rerun_hash}" if self.rerun_hash else name


def compute_spec_hash(task: KubernetesObject, spec: Spec | None, uid: str | None = None) -> str:
    """Hash `uid` or the task's UID, and `spec` or the unparsed spec.

    Defaults are excluded, so fields that a later release adds do not change the hash.
    """
    fields = spec.model_dump(mode="json", exclude_defaults=True) if spec else task.get("spec", {})
    return _compute_hash(uid or task["metadata"]["uid"], strip_run_controls(fields))


def compute_rerun_hash(task: KubernetesObject) -> str | None:
    annotation = task["metadata"].get("annotations", {}).get(RERUN_ANNOTATION)
    return _compute_hash(annotation) if annotation else None


def strip_run_controls(spec: KubernetesObject) -> KubernetesObject:
    """Return `spec` without the values that only start or stop a run."""
    # Run names from release 0.1 hash a null `cancel` and no `rerun`.
    fields = {key: value for key, value in spec.items() if key not in ("rerun", "schedule")}
    return fields | {"cancel": None}


def _compute_hash(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:HASH_LENGTH]
