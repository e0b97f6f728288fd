# How many replicas and dollars do 500 users need? Use steps of 30 s or more on a real server.
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: sizing
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    fixedLength:
      - {inputTokens: 512, outputTokens: 64}
  search:
    concurrency: {min: 1, max: 256}
    durationSeconds: 3
  slo:
    ttft: {maxMs: 200, percentile: 95}
    tokensPerSecondPerUser: {min: 130, percentile: 95}
  sizing:
    concurrency: 500
    replicas: 1
    acceleratorsPerReplica: 2
    pricePerReplicaHour: 4.5
