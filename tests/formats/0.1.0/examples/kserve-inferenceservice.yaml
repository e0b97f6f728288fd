# Waits until the InferenceService is rolled out, and measures again whenever its spec changes.
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: llama-kserve
spec:
  target:
    inferenceService: {name: llama}
  rerunOnTargetChange: true
  workload:
    fixedLength:
      - {inputTokens: 1024, outputTokens: 128}
  stages:
    - {concurrency: 4, durationSeconds: 60}
    - {concurrency: 16, durationSeconds: 60}
  slo:
    ttft: {maxMs: 1000, percentile: 99}
