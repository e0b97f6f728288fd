"""The result of a run: its task, its status and the metrics of its steps."""

from typing import Any

from pydantic import Field, ValidationError

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.results.status import Status
from benchtask.spec.model import Model
from benchtask.spec.redaction import redact_labels, redact_spec
from benchtask.spec.slo import Slo
from benchtask.spec.task import API_VERSION, KIND, Spec

FORMAT_VERSION = 1
_STORED_METADATA_KEYS = ("name", "namespace", "uid", "generation", "creationTimestamp", "labels")


class RunResult(Model):
    """A task as `kubectl get -o json` shows it, with the metrics of each step."""

    api_version: str = API_VERSION
    kind: str = KIND
    format_version: int = FORMAT_VERSION
    metadata: dict[str, Any]
    spec: dict[str, Any]
    """The spec with possible credentials redacted. It is not validated when it is loaded."""
    status: Status
    step_metrics: list[StepMetrics] = Field(default=[], alias="tallies")
    """The metrics of each step in status.results, in order. `kubectl get -o json` has none."""

    @property
    def name(self) -> str:
        return str(self.metadata.get("name", "unnamed"))

    def get_slo(self, class_name: str | None = None) -> Slo:
        """Return the stored SLO of the task or, with `class_name`, of that class of its mix."""
        try:
            owner = self.spec
            if class_name:
                classes = self.spec["workload"]["mix"]
                owner = {entry["name"]: entry for entry in classes}[class_name]
            return Slo.model_validate(owner.get("slo") or {}, extra="ignore")
        except KeyError, TypeError, ValidationError:
            # The stored spec is not validated, and can violate a later release's rules.
            return Slo()


def build_result(
    metadata: dict[str, Any], spec: Spec, status: Status, step_metrics: list[StepMetrics]
) -> RunResult:
    """Build a result with `spec` redacted."""
    return build_result_from_redacted_spec(
        metadata, redact_spec(spec.to_dict()), status, step_metrics
    )


def build_result_from_redacted_spec(
    metadata: dict[str, Any],
    redacted_spec: dict[str, Any],
    status: Status,
    step_metrics: list[StepMetrics],
) -> RunResult:
    """Build a result. It omits annotations, in which kubectl stores the manifest."""
    stored_metadata = {key: metadata[key] for key in _STORED_METADATA_KEYS if key in metadata}
    if "labels" in stored_metadata:
        stored_metadata["labels"] = redact_labels(stored_metadata["labels"])
    return RunResult(
        metadata=stored_metadata,
        spec=redacted_spec,
        status=status,
        step_metrics=step_metrics,
    )
