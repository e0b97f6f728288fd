apiVersion: benchtask.dev/v1alpha1
kind: BenchmarkTask
metadata:
  name: {{ .Release.Name }}
spec:
  target:
    inferenceService: {name: {{ .Values.inferenceService | quote }}}
  workload:
    fixedLength:
      - {inputTokens: 1024, outputTokens: 128}
  stages: {{ toJson .Values.stages }}
  slo: {{ toJson .Values.slo }}
  {{- with .Values.baseline }}
  baseline: {{ toJson . }}
  {{- end }}
  pod:
    labels:
      model-revision: {{ required "add --set-file model=FILE" .Values.model | sha256sum | trunc 16 | quote }}
