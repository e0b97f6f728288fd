apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: llama-gate
spec:
  target:
    inferenceService: {name: llama}
  rerunOnTargetChange: true # in case the task is applied just before the model
  workload:
    fixedLength:
      - {inputTokens: 1024, outputTokens: 128}
  stages:
    - {concurrency: 16, durationSeconds: 120}
  slo:
    ttft: {maxMs: 1000, percentile: 99}
    tpot: {maxMs: 50, percentile: 99}
  baseline:
    source: # a result file from `kubectl benchtask results llama-gate --output`
      git: {repository: "https://git.example/team/deploy.git", path: baselines/llama.json}
  pod:
    # A new model changes the task's spec too, so the previous model's verdict does not apply.
    labels: {model-revision: model-revision}
