apiVersion: v2
name: gate
description: A BenchmarkTask that a model must pass before it is promoted
version: 0.1.0
