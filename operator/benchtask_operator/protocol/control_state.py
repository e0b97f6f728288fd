"""The ConfigMap data that the operator and a run's instances exchange. It excludes the spec."""

from typing import Self

from pydantic import Field

from benchtask.coordinator.messages import TargetEndpoint
from benchtask.coordinator.state_machine import RunState
from benchtask.errors import Reason, RunError
from benchtask.spec.model import Model
from benchtask_operator.kube.objects import KubernetesObject
from benchtask_operator.protocol.names import RERUN_HINT
from benchtask_operator.protocol.replica_history import ReplicaHistory

# Keys of the control ConfigMap. An instance reads the state once, and then watches the command and
# the heartbeat.
COMMAND_KEY = "order"
HEARTBEAT_KEY = "heartbeat"
STATE_KEY = "record"
STOPPED_KEY = "stopped"
# Keys of a report ConfigMap.
REPORT_KEY = "report"
OWNER_POD_KEY = "pod"

HEARTBEAT_TIMEOUT_EXIT_CODE = 75


class ControlState(Model):
    """The state from which the operator resumes a run after a restart."""

    state: RunState
    addresses: dict[str, TargetEndpoint]
    target_keys: list[str] = Field(alias="places")
    """The keys of the targets that the run has locked."""
    requires_single_node: bool = Field(alias="oneNode")
    job_created: bool = Field(default=False, alias="jobMade")
    step_config_map_number: int = 1
    """The ConfigMap that stored the latest step."""
    replica_history: ReplicaHistory | None = None

    @classmethod
    def from_config_map(cls, config_map: KubernetesObject | None) -> Self:
        """Parse the state. Raises RunError if a user has deleted or corrupted `config_map`."""
        try:
            return cls.model_validate_json((config_map or {})["data"][STATE_KEY], extra="ignore")
        except KeyError, ValueError:
            message = f"The run's control ConfigMap was deleted or changed. {RERUN_HINT}"
            raise RunError(Reason.STATE_LOST, message) from None

    def to_config_map_data(self, now: float) -> dict[str, str]:
        return {
            COMMAND_KEY: self.state.command.model_dump_json(exclude_none=True),
            STATE_KEY: self.model_dump_json(exclude_none=True),
            HEARTBEAT_KEY: str(now),
        }
