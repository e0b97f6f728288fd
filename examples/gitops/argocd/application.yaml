# Install health.yaml first. Without it Argo CD does not wait for the task, and promotes at once.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: llama
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/models.git
    targetRevision: main
    path: examples/gitops/argocd/waves
  destination:
    server: https://kubernetes.default.svc
  syncPolicy:
    automated: {prune: true, selfHeal: true}
