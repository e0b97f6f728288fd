"""Decides whether a response's content is correct. It knows no transport and no workload."""
