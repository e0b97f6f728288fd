"""A simulated vLLM server, for demonstrations and tests."""
