# Finds the highest concurrency that meets the SLO. Use steps of 30 s or more on a real server.
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: search
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    fixedLength:
      - {inputTokens: 128, outputTokens: 32}
  search:
    concurrency: {min: 1, max: 256}
    durationSeconds: 3
  slo:
    ttft: {maxMs: 100, percentile: 99}
