"""Generates the CRD, the JSON Schema and the spec reference from the models."""
