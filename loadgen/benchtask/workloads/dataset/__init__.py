"""The `dataset` workload: `loader` validates and stores rows, and `source` sends them."""
