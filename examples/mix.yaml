# Finds how much batch work fits beside chat. Use steps of 30 s or more on a real server.
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: mix
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    mix:
      - name: chat
        rate: 10
        api: chat
        workload:
          fixedLength:
            - {inputTokens: 200, outputTokens: 32}
        slo:
          ttft: {maxMs: 160, percentile: 90}
      - name: batch
        workload:
          fixedLength:
            - {inputTokens: 2000, outputTokens: 64}
  search:
    concurrency: {max: 64}
    durationSeconds: 5
    tolerancePercent: 10
