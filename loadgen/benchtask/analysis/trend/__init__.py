"""Finds shifts and drifts in the runs of a task."""
