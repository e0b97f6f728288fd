apiVersion: v2
name: benchtask
description: Measures how much load a language model deployment sustains within its latency targets
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
