"""Workloads: the prompts, output lengths and sessions that a task sends."""
