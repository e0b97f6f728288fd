"""Selects the next step of a run."""

import itertools
from collections.abc import Sequence

from benchtask.coordinator.search import get_next_search_stage
from benchtask.planning.completed_step import CompletedStep
from benchtask.planning.plan import Plan, Step
from benchtask.spec.load import Stage


def filter_series_steps(
    completed_steps: Sequence[CompletedStep], target_index: int, point_index: int
) -> list[CompletedStep]:
    """Return the steps of one target and workload point."""
    return [
        completed_step
        for completed_step in completed_steps
        if completed_step.step.target_index == target_index
        and completed_step.step.point_index == point_index
    ]


def is_series_complete(plan: Plan, series_steps: list[CompletedStep]) -> bool:
    """Return whether the last repetition of a target and workload point has no step left."""
    last_steps = _filter_repetition_steps(series_steps, plan.repetition_numbers[-1])
    return _get_next_stage(plan, last_steps) is None


def _filter_repetition_steps(
    series_steps: list[CompletedStep], repetition: int | None
) -> list[CompletedStep]:
    return [completed for completed in series_steps if completed.step.repetition == repetition]


def _get_next_stage(plan: Plan, series_steps: list[CompletedStep]) -> Stage | None:
    """Return the stage that follows `series_steps`, which are those of one repetition."""
    if plan.search:
        return get_next_search_stage(plan, plan.search, series_steps)
    stage_index = len(series_steps)
    return plan.stages[stage_index] if stage_index < len(plan.stages) else None


def get_next_step(
    plan: Plan, completed_steps: Sequence[CompletedStep], previous_step: Step | None
) -> Step | None:
    """Return the next step of the first incomplete series whose target has not failed.

    Every target runs a repetition before any target runs the next, so that a drift in the
    environment affects all targets alike.
    """
    for repetition, target_index, point_index in itertools.product(
        plan.repetition_numbers, range(len(plan.targets)), range(len(plan.points))
    ):
        if plan.targets[target_index].failure:
            continue
        series_steps = filter_series_steps(completed_steps, target_index, point_index)
        repetition_steps = _filter_repetition_steps(series_steps, repetition)
        if stage := _get_next_stage(plan, repetition_steps):
            pause_seconds = previous_step.stage.pause_seconds if previous_step else None
            return Step(
                number=previous_step.number + 1 if previous_step else 1,
                target_index=target_index,
                point_index=point_index,
                stage_index=len(repetition_steps),
                repetition=repetition,
                stage=stage,
                pause_seconds=pause_seconds or 0.0,
            )
    return None
