"""The stored models of a run's results: its status, step results and findings."""
