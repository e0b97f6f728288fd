"""`kubectl benchtask`: runs a task in a cluster, with the same output as a local run."""
