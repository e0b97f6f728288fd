apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [model.yaml]
configMapGenerator:
  # Kustomize adds a hash of the file to this name, which the task then carries.
  - name: model-revision
    files: [model.yaml]
