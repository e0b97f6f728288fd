# Shared prefixes through an LLMInferenceService's gateway, which routes by what each pod has cached.
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: llama-gateway
spec:
  target:
    llmInferenceService: {name: llama}
    model: meta-llama/Llama-3.1-8B-Instruct # its spec.model.name
  startTimeoutSeconds: 1800 # a large model takes long to load
  workload:
    sharedPrefix:
      {groups: 8, promptsPerGroup: 10, prefixTokens: 2048, uniqueTokens: 128, outputTokens: 128}
  stages:
    - {rate: 5, durationSeconds: 120}
  slo:
    ttft: {maxMs: 1000, percentile: 99}
