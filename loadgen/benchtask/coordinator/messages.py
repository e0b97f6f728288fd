"""The messages between the coordinator and the instances, sent over sockets or ConfigMaps.

Each message contains the sender's complete state, so a channel may skip all but the latest.
"""

from enum import StrEnum

from pydantic import Field

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Plan, Step
from benchtask.results.enum_field import EnumField
from benchtask.results.status import DeploymentInfo, StatusReason
from benchtask.spec.model import Model
from benchtask.spec.task import Spec


class TargetEndpoint(Model):
    """The resolved address of a `service`, `inferenceService` or `llmInferenceService` target."""

    url: str
    metrics_urls: list[str] = []
    """The metrics URL of each replica, if the replicas are known."""
    prefill_metrics_urls: list[str] | None = None
    """The same for prefill pods. It is empty if there are some, but they cannot be scraped."""
    gateway_metrics_urls: list[str] | None = None
    """The metrics URL of each endpoint picker."""
    pods: list[str] | None = None
    """The NAMESPACE/NAME of each pod that loads the model."""
    deployment: DeploymentInfo | None = None


class WorkerConfig(Model):
    """The configuration that an instance needs to start."""

    run: str
    instance_index: int = Field(alias="instance")
    seed: int
    spec: Spec
    endpoints: dict[str, TargetEndpoint] = Field(default={}, alias="addresses")
    """The resolved endpoints, by the display name of their target."""
    base_directory: str | None = Field(default=None, alias="folder")
    """The manifest's directory. None in a cluster."""
    records_directory: str | None = Field(default=None, alias="recordsFolder")
    """The directory in which each worker of a cluster run writes its records file."""
    records_file: str | None = None
    """The records file to which all workers of a local run append."""


class Action(StrEnum):
    PREPARE = "prepare"
    """Load the data and check the targets."""
    SETUP_STEP = "arm"
    """Warm up, open connections and generate the first prompts."""
    RUN = "run"
    """Send the load."""
    STOP = "stop"
    """Stop sending, and let the requests in flight finish."""
    ABORT = "abort"
    """Stop sending, cancel the requests in flight, and report the metrics."""
    SHUTDOWN = "end"
    """Abort everything and exit."""


class WorkerState(StrEnum):
    READY = "ready"
    STEP_READY = "armed"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Command(Model):
    """The current command for all workers. A command for another step aborts the running step."""

    run: str
    action: EnumField[Action]
    step: Step | None = None


class WorkerReport(Model):
    """The complete current state of an instance, or of one of its workers."""

    run: str
    state: EnumField[WorkerState]
    step_number: int | None = Field(default=None, alias="step")
    plan: Plan | None = None
    """The resolved plan, which is set in the state `READY`."""
    metrics: StepMetrics | None = Field(default=None, alias="tally")
    """The step's cumulative metrics, so that they are kept if the instance is lost."""
    failure: StatusReason | None = None
