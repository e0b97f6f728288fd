{{- /* The CRD is a template, because Helm never upgrades the files in a chart's crds/ directory. */ -}}
{{- if .Values.crds.install }}
{{- $crd := .Files.Get "files/benchmarktasks.yaml" | required "files/benchmarktasks.yaml is missing" | fromYaml }}
{{- $existing := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name }}
{{- $annotations := dig "metadata" "annotations" (dict) $existing }}
{{- $ownedByRelease := and (eq (get $annotations "meta.helm.sh/release-name") .Release.Name) (eq (get $annotations "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- if or (not $existing) $ownedByRelease }}
{{- /* Deleting the CRD would delete every task and its results. */}}
{{- $retentionAnnotations := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $_ := merge $crd.metadata (dict "annotations" $retentionAnnotations) }}
{{ toYaml $crd }}
{{- end }}
{{- end }}
