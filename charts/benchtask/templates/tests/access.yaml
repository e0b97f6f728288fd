apiVersion: v1
kind: Pod
metadata:
  name: {{ include "benchtask.name" . }}-test
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- include "benchtask.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: check
      command: [benchtask-operator, check]
      {{- include "benchtask.container" . | nindent 6 }}
