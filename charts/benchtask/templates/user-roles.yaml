{{- if and .Values.rbac.aggregate (not .Values.watchNamespace) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "benchtask.name" . }}-view
  labels:
    {{- include "benchtask.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [benchtask.dev]
    resources: [benchmarktasks, benchmarktasks/status]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "benchtask.name" . }}-edit
  labels:
    {{- include "benchtask.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # The status subresource is excluded, because only the operator may write a verdict.
  - apiGroups: [benchtask.dev]
    resources: [benchmarktasks]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
