# Tells Kustomize to put the ConfigMap's hashed name into the task.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: BenchmarkTask, path: spec/pod/labels/model-revision}
