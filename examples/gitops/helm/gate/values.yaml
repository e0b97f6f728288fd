# The model's manifest, by --set-file. Its hash goes into the task, so a new model is a new run.
model: ""
inferenceService: llama
stages:
  - {concurrency: 16, durationSeconds: 120}
slo:
  ttft: {maxMs: 1000, percentile: 99}
# A result file from `kubectl benchtask results llama-gate --output`. To record one, set baseline=null.
baseline:
  source:
    git: {repository: "https://git.example/team/deploy.git", path: baselines/llama.json}
