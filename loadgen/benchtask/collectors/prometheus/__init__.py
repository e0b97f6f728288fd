"""Scrapes the Prometheus metrics of the server under test."""
