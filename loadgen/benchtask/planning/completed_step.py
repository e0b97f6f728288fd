"""A completed step, as the coordinator keeps it and a step ConfigMap stores it."""

from pydantic import Field

from benchtask.metrics.step_metrics import StepMetrics
from benchtask.planning.plan import Step
from benchtask.results.step_result import StepResult
from benchtask.spec.model import Model


class CompletedStep(Model):
    """A step that has ended, with the merged metrics of all its workers."""

    step: Step
    metrics: StepMetrics = Field(alias="tally")
    result: StepResult = Field(alias="row")
