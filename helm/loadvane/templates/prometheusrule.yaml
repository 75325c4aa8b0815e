{{- if include "loadvane.hasRules" . }}
{{- $rules := .Values.prometheus.rules }}
{{- $labels := merge dict $rules.additionalLabels .Values.prometheus.monitor.additionalLabels }}
{{- $groups := list }}
{{- range $path, $_ := .Files.Glob "rules/*.yml" }}
{{- $groups = concat $groups (include "loadvane.ruleFile" (list $ $path) | fromYaml).groups }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "loadvane.metadata" (list . "rules" (dict "namespace" $rules.namespace "labels" $labels)) | nindent 2 }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
