"""The operator settings that the Helm chart passes in BENCHTASK_SETTINGS."""

import math
import os
from typing import Self

from pydantic import Field

from benchtask.spec.export import Export
from benchtask.spec.limits import MAX_INSTANCES
from benchtask.spec.model import Model
from benchtask.spec.pod import Pod
from benchtask.spec.task import Spec

CA_BUNDLE_VARIABLE = "BENCHTASK_CA_BUNDLE"


class Settings(Model):
    """Each field is documented in charts/benchtask/values.yaml."""

    image: str
    pull_policy: str = "IfNotPresent"
    namespace: str | None = None
    max_instances: int = MAX_INSTANCES
    max_running_tasks: int = 20
    max_running_tasks_per_namespace: int | None = None
    pod: Pod = Pod()
    export: Export | None = None
    env: dict[str, str] = {}
    fs_group: int | None = None
    heartbeat_timeout_seconds: int = Field(default=300, alias="silenceSeconds")
    metrics_port: int = 9090
    ca_bundle: str = ""
    lease_name: str = "benchtask"
    lease_namespace: str = "benchtask-system"

    @property
    def namespace_task_limit(self) -> int:
        """The most tasks of one namespace that run concurrently."""
        if self.max_running_tasks_per_namespace:
            return self.max_running_tasks_per_namespace
        return self.max_running_tasks if self.namespace else math.ceil(self.max_running_tasks / 2)

    @property
    def pod_environment(self) -> dict[str, str]:
        """The environment variables of every pod that runs in a task's namespace."""
        return self.env | ({CA_BUNDLE_VARIABLE: self.ca_bundle} if self.ca_bundle else {})

    def get_export(self, spec: Spec) -> Export | None:
        """Return `spec.export` if it has a destination, or else the default with its options."""
        if spec.export and spec.export.has_destination:
            return None if spec.export.path else spec.export  # A pod's files are not durable.
        if self.export is None or not self.export.has_destination:
            return None
        overrides = spec.export.model_dump(exclude_defaults=True) if spec.export else {}
        return Export.model_validate(self.export.to_dict() | overrides)

    @classmethod
    def from_environment(cls) -> Self:
        return cls.model_validate_json(os.environ["BENCHTASK_SETTINGS"])
