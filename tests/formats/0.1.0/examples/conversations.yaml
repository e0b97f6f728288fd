# 16 users chat for a few turns, with a pause after each reply, and then start a new conversation.
# Try it with no server:   benchtask run examples/conversations.yaml --simulate
apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: conversations
spec:
  target:
    service: {name: simulator, port: 8000}
    api: chat
  workload:
    conversations:
      count: 16
      sharedPrefixTokens: 256
      ownPrefixTokens: 64
      turnsDistribution: {type: uniform, min: 2, max: 6}
      inputDistribution: {type: lognormal, mean: 50, stdDev: 30, min: 5, max: 200}
      outputDistribution: {type: normal, mean: 40, stdDev: 10, min: 10, max: 80}
      thinkSeconds: 0.2
  stages:
    - {concurrency: 16, requests: 128}
