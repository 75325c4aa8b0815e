{{- range $part, $facts := include "loadvane.parts" . | fromYaml }}
{{- $options := dict }}
{{- if and $.Values.prometheus.annotations (not (include "loadvane.hasMonitor" $)) }}
{{- $_ := set $options "annotations" (dict
  "prometheus.io/scrape" "true" "prometheus.io/port" (toString $facts.port) "prometheus.io/scheme" $facts.scheme) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- /* A cluster IP cannot be added later, so the sidecars' Service is not the central estimator's. */}}
  {{- include "loadvane.metadata" (list $ $facts.service $options) | nindent 2 }}
spec:
  {{- if has $facts.workload (list "node" "forecaster") }}
  clusterIP: None # each node or shard has its own answers
  {{- end }}
  selector: {{- include "loadvane.selector" (list $ $facts.workload) | nindent 4 }}
  ports:
    - {name: {{ $part }}, port: {{ $facts.port }}, targetPort: {{ $part }}}
{{- end }}
