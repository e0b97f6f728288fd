apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata: {name: sample}
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    fixedLength: [{inputTokens: 32, outputTokens: 8}]
  stages:
    - {concurrency: 2, requests: 10}
    - {rate: 20, requests: 10, arrivals: constant}
  seed: 1
  slo:
    ttft: {maxMs: 1000, percentile: 90}
