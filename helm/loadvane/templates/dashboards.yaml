{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "loadvane.metadata" (list $ (print "dashboard-" (base $path | trimSuffix ".json")) $.Values.dashboards) | nindent 2 }}
data:
  {{- /* Grafana's sidecar puts every chart's files in one folder. */}}
  loadvane-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
