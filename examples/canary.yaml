# Checks that answers stay correct, and reach the right client, as the load grows.
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: canary
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    mix:
      - name: canary
        concurrency: 4
        workload:
          canary: {inputTokens: 1000}
      - name: load
        workload:
          fixedLength:
            - {inputTokens: 500, outputTokens: 32}
  stages:
    - {concurrency: 4, durationSeconds: 6}
    - {concurrency: 24, durationSeconds: 6}
  slo:
    minCorrectPercent: 95
