apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata: {name: sample}
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    mix:
      - name: recorded
        speedup: 1
        workload:
          trace: {source: {path: trace.jsonl}}
        slo:
          ttft: {maxMs: 2000, percentile: 90}
      - name: checked
        workload:
          canary: {inputTokens: 64}
  stages:
    - {rate: 4, arrivals: gamma, burstiness: 0.5, durationSeconds: 2}
  repetitions: 2
  seed: 1
  slo:
    tokensPerSecondPerUser: {min: 10, percentile: 90}
  sizing: {rate: 100, replicas: 1, acceleratorsPerReplica: 2, pricePerReplicaHour: 4.5}
  export: {path: export, records: true}
