"""A thin layer over the Kubernetes client, and helpers for Kubernetes objects."""
