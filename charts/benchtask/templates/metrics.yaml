{{- $name := include "benchtask.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "benchtask.labels" . | nindent 4 }}
spec:
  selector: {{- include "benchtask.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- if .Values.metrics.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "benchtask.labels" . | fromYaml) .Values.metrics.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "benchtask.selectorLabels" . | nindent 6 }}
  endpoints:
    # Without honorLabels, Prometheus replaces each task's namespace label with the operator's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "benchtask.labels" . | fromYaml) .Values.metrics.dashboard.labels | toYaml | nindent 4 }}
data:
  benchtask.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
