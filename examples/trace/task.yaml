# Would the server hold this trace at twice its recorded speed? trace.jsonl is generated data.
#   benchtask run examples/trace/task.yaml --simulate
# For a real server, replace --simulate with --url http://HOST:PORT
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: replay
spec:
  target:
    url: http://localhost:8000
  workload:
    trace:
      source: {path: trace.jsonl}
  stages:
    - {speedup: 2}
  slo:
    ttft: {maxMs: 500, percentile: 99}
