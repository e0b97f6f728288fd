# Staging is wave 0. Production is wave 1, which starts once the task is Healthy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../staging, ../../production]
patches:
  - target: {namespace: production}
    patch: |
      kind: Any
      metadata:
        name: any
        annotations: {argocd.argoproj.io/sync-wave: "1"}
