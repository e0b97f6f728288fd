# Both use one source, so Flux holds production until staging is Ready at the same commit.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: llama-staging
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/gitops/staging
  interval: 10m
  prune: true
  timeout: 45m # the rollout and the benchmark
  # Not `wait: true`: Flux can wait indefinitely on an InferenceService's observedGeneration.
  healthChecks:
    - {apiVersion: benchtask.dev/v1alpha1, kind: BenchmarkTask, name: llama-gate, namespace: staging}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: llama-production
  namespace: flux-system
spec:
  dependsOn:
    - name: llama-staging
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/gitops/production
  interval: 10m
  prune: true
