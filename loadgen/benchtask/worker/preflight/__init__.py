"""Checks a target before any load is sent, and detects its request options."""
