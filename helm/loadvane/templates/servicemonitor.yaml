{{- if include "loadvane.hasMonitor" . }}
{{- $monitor := .Values.prometheus.monitor -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "loadvane.metadata" (list . "monitor" (dict "namespace" $monitor.namespace "labels" $monitor.additionalLabels)) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  selector:
    matchLabels: {{- include "loadvane.releaseSelector" . | nindent 6 }}
  {{- with $monitor.sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
  endpoints:
    {{- range $part, $facts := include "loadvane.parts" . | fromYaml }}
    - port: {{ $part }}
      scheme: {{ $facts.scheme }}
      interval: {{ $monitor.interval }}
      {{- if eq $part "forecaster" }}
      honorLabels: true
      {{- end }}
      {{- with $monitor.scrapeTimeout }}
      scrapeTimeout: {{ . }}
      {{- end }}
      {{- if eq $facts.scheme "https" }}
      tlsConfig:
        {{- $monitor.tlsConfig | default (include "loadvane.tlsConfig" $ | fromYaml) | toYaml | nindent 8 }}
      {{- end }}
      {{- if and $monitor.basicAuth (ne $part "watcher") }}
      basicAuth: {{- toYaml $monitor.basicAuth | nindent 8 }}
      {{- end }}
      relabelings:
        {{- include "loadvane.relabelings" (list $ $part) | nindent 8 }}
        {{- with $monitor.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
