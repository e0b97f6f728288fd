# 40 users share 4 prefixes. The result shows the share of prompt tokens that came from the cache.
# Try it with no server:   benchtask run examples/shared-prefix.yaml --simulate
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: shared-prefix
spec:
  target:
    service: {name: simulator, port: 8000}
  workload:
    sharedPrefix:
      groups: 4
      promptsPerGroup: 10
      prefixTokens: 128
      uniqueTokens: 32
      outputTokens: 64
      reuseHistory: false # true: each user's prompt grows by the earlier turns and replies
  stages:
    - {concurrency: 8} # one request for each user, from a cold cache
    - {rate: 20, durationSeconds: 5}
