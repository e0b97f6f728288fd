"""The operator's process: watches, work queue, reconciler and policies."""
