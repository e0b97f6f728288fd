"""Runs a task on the local machine, as the operator does in a cluster."""
