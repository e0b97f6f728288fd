# Try it with no server:   benchtask run examples/quickstart.yaml --simulate
# Or against your own:     benchtask run examples/quickstart.yaml --url http://localhost:8000
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: quickstart
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    fixedLength:
      - {inputTokens: 128, outputTokens: 32}
  stages:
    - {concurrency: 8, requests: 120}
    - {concurrency: 32, requests: 320}
    - {concurrency: 64, requests: 320}
  slo:
    ttft: {maxMs: 1000, percentile: 99}
    tpot: {maxMs: 50, percentile: 99}
