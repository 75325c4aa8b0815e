{{- /* What a Prometheus without the Operator needs. */}}
{{- if not (include "loadvane.hasMonitor" .) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "loadvane.metadata" (list . "prometheus" dict) | nindent 2 }}
data:
  scrape.yaml: |
    scrape_configs:
      {{- range $part, $facts := include "loadvane.parts" . | fromYaml }}
      {{- $selector := printf "app.kubernetes.io/name=loadvane,app.kubernetes.io/instance=%s" $.Release.Name }}
      {{- $discovery := dict
        "role" "pod"
        "namespaces" (dict "names" (list $.Release.Namespace))
        "selectors" (list (dict "role" "pod" "label" $selector)) }}
      {{- $relabelings := include "loadvane.relabelings" (list $ $part)
        | replace "targetLabel" "target_label" | replace "sourceLabels" "source_labels" | fromYamlArray }}
      {{- $keep := dict "action" "keep" "source_labels" (list "__meta_kubernetes_pod_container_port_name") "regex" $part }}
      {{- $job := dict
        "job_name" (print $.Release.Namespace "/" (include "loadvane.name" $) "-" $part)
        "scrape_interval" "15s"
        "scheme" $facts.scheme
        "kubernetes_sd_configs" (list $discovery)
        "relabel_configs" (prepend $relabelings $keep) }}
      {{- if eq $part "forecaster" }}
      {{- $_ := set $job "honor_labels" true }}
      {{- end }}
      {{- $additions := eq $part "watcher" | ternary dict (deepCopy $.Values.prometheus.scrapeConfig) }}
      {{- list (merge $additions $job) | toYaml | nindent 6 }}
      {{- end }}
  {{- range $path, $_ := .Files.Glob "rules/*.yml" }}
  {{- dict (base $path) (include "loadvane.ruleFile" (list $ $path)) | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
