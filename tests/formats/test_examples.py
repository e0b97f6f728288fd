"""The example tasks of release 0.1 have the plans that its `benchtask plan` printed for them."""

import re
from pathlib import Path

import pytest

from benchtask.local.plan import describe_task
from benchtask.spec.manifest import load_manifest

EXAMPLE_DIRECTORY = Path(__file__).parent / "0.1.0" / "examples"


def apply_intended_changes(plan_text):
    """Apply the new default of `arrivals`, which the changelog lists, and two reworded phrases."""
    plan_text = re.sub(r"\(poisson\)(.*)about ", r"(scattered)\1", plan_text)
    return plan_text.replace("in probes of", "in steps of").replace(
        "and what the timed closed loops get through",
        "plus the requests of the timed closed loops, which depend on the server's speed",
    )


@pytest.mark.parametrize(
    "task_path",
    sorted(EXAMPLE_DIRECTORY.rglob("*.yaml")),
    ids=lambda path: str(path.relative_to(EXAMPLE_DIRECTORY)),
)
def test_example_has_its_original_plan(task_path):
    expected_plan = apply_intended_changes(task_path.with_suffix(".plan.txt").read_text())
    assert "\n".join(describe_task(load_manifest(task_path))) == expected_plan.rstrip("\n")
