# Measures the simulator every night. For `benchtask trend`, give the runs a destination: set the
# chart's `export`, or uncomment the last lines.
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: nightly
spec:
  schedule: {cron: "0 2 * * *", timeZone: Europe/Berlin}
  target:
    service: {name: simulator, port: 8000}
  workload:
    fixedLength:
      - {inputTokens: 128, outputTokens: 32}
  stages:
    - {concurrency: 8, requests: 200}
  # export:
  #   s3: {url: "s3://results/llama", secretName: results}
