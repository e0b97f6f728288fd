"""Collectors of request metrics, records, process health and server metrics."""
