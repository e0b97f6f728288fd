{{- define "benchtask.name" -}}
{{- ternary .Release.Name (printf "%s-benchtask" .Release.Name) (contains "benchtask" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "benchtask.selectorLabels" -}}
app.kubernetes.io/name: benchtask
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "benchtask.labels" -}}
{{ include "benchtask.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* A number in a values file is a float, which toString formats as 1e+06 from a million. */}}
{{- define "benchtask.formatValue" -}}
{{- ternary . (toJson .) (kindIs "string" .) -}}
{{- end }}

{{- define "benchtask.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion | include "benchtask.formatValue" }}{{ end }}
{{- end -}}
{{- end }}

{{/* The settings of the operator pod and the test pod. No UID is set, so that OpenShift can assign one. */}}
{{- define "benchtask.pod" -}}
serviceAccountName: {{ include "benchtask.name" . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {{ toJson .Values.operator.nodeSelector }}
tolerations: {{ toJson .Values.operator.tolerations }}
{{- with .Values.operator.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "benchtask.container" -}}
image: {{ include "benchtask.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.operator.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  # The Lease's holder. Without it, kopf also looks up the user name, which an arbitrary UID lacks.
  - name: POD_ID
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  - name: BENCHTASK_SETTINGS
    value: {{ include "benchtask.settings" . | quote }}
{{- end }}

{{/* The JSON of the operator's Settings model. */}}
{{- define "benchtask.settings" -}}
{{- $settings := merge (dict) .Values.limits .Values.instances -}}
{{- $_ := set $settings "image" (include "benchtask.image" .) -}}
{{- $env := dict -}}
{{- range $name, $value := .Values.instances.env }}{{ $_ = set $env $name (include "benchtask.formatValue" $value) }}{{ end -}}
{{- $_ = set $settings "env" $env -}}
{{- $_ = set $settings "pullPolicy" .Values.image.pullPolicy -}}
{{- $_ = set $settings "metricsPort" .Values.metrics.port -}}
{{- $_ = set $settings "leaseName" (include "benchtask.name" .) -}}
{{- $_ = set $settings "leaseNamespace" .Release.Namespace -}}
{{- with .Values.caBundle }}{{ $_ = set $settings "caBundle" . }}{{ end -}}
{{- with .Values.export }}{{ $_ = set $settings "export" . }}{{ end -}}
{{- with .Values.watchNamespace }}{{ $_ = set $settings "namespace" . }}{{ end -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}{{ $_ = unset $settings "fsGroup" }}{{ end -}}
{{- toJson $settings -}}
{{- end }}
