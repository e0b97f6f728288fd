apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: llama-gate
spec:
  target:
    inferenceService: {name: llama}
  rerunOnTargetChange: true # in case the task is applied a moment before the model
  workload:
    fixedLength:
      - {inputTokens: 1024, outputTokens: 128}
  stages:
    - {concurrency: 16, durationSeconds: 120}
  slo:
    ttft: {maxMs: 1000, percentile: 99}
    tpot: {maxMs: 50, percentile: 99}
  pod:
    # A new model changes the task's spec too, so the last model's verdict can't pass for it.
    labels: {model-revision: model-revision}
