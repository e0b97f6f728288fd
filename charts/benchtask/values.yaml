image:
  # The repository of the image that the operator and its instances run.
  repository: benchtask
  # The default is the chart's appVersion.
  tag: ""
  # A digest (sha256:...), which overrides the tag.
  digest: ""
  pullPolicy: IfNotPresent
# Names of pull Secrets for the operator's image. For instances, set instances.pod.imagePullSecrets.
imagePullSecrets: []

# Serve only this namespace, with Roles and no ClusterRoles. The default is every namespace.
watchNamespace: ""

# PEM certificates that the pods of every task trust, in addition to the system's roots.
caBundle: ""

crds:
  # Install and upgrade the CRD, unless another release or tool owns it. Uninstalling keeps it.
  install: true

rbac:
  # Add tasks to the built-in view, edit and admin roles. Ignored with watchNamespace.
  aggregate: true

limits:
  # A task that requests more instances fails.
  maxInstances: 100
  # Additional tasks are queued.
  maxRunningTasks: 20
  # The default is half of maxRunningTasks or, with watchNamespace, all of it.
  maxRunningTasksPerNamespace: null

instances:
  # Defaults for each task's spec.pod, with the same fields.
  pod:
    cpu: 250m
  # Additional environment variables, such as HTTPS_PROXY.
  env: {}
  # The group that lets instances write to a records volume. On OpenShift it is not set.
  fsGroup: 65532
  # The heartbeat timeout. Instances stop if the operator writes no heartbeat for this long.
  silenceSeconds: 300

# The default for each task's spec.export, with the same fields except path. A Secret or a claim that
# it names must exist in each task's namespace.
export: {}

operator:
  # One replica holds a Lease and does all the work. The others stand by.
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 200Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  podLabels: {}
  podAnnotations: {}
  priorityClassName: ""

metrics:
  port: 9090
  serviceMonitor:
    # For the Prometheus Operator, whose CRDs must be installed.
    enabled: false
    # The labels by which your Prometheus selects ServiceMonitors.
    labels: {}
  dashboard:
    # A ConfigMap that Grafana's sidecar loads.
    enabled: false
    labels: {grafana_dashboard: "1"}
