"""The `benchtask plan` command."""

from benchtask.cli.task_options import TaskOptions, add_task_options
lazy from benchtask.cli.task_loader import load_task
lazy from benchtask.local.plan import describe_task


@add_task_options
def plan_task(options: TaskOptions) -> None:
    """Check a task and its files, and print its steps and traffic. Sends nothing to the target."""
    print("\n".join(describe_task(load_task(options))))
