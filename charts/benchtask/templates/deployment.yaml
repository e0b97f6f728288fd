apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "benchtask.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "benchtask.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.operator.replicas | default 1 }}
  # Release 0.1 ignores the Lease, so its pod must stop before a pod of this release starts.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "benchtask.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "benchtask.labels" . | fromYaml) .Values.operator.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.operator.podAnnotations }}
    spec:
      {{- include "benchtask.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: 10
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "benchtask.selectorLabels" . | nindent 20 }}
      containers:
        - name: operator
          command: [benchtask-operator, run]
          {{- include "benchtask.container" . | nindent 10 }}
          ports:
            - {name: health, containerPort: 8081}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
