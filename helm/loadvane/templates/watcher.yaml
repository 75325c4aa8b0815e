{{- if .Values.watcher.enabled }}
{{- $watcher := list . "watcher" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "loadvane.metadata" (list . "watcher" dict) | nindent 2 }}
spec:
  replicas: {{ .Values.watcher.replicas }}
  selector:
    matchLabels: {{- include "loadvane.selector" $watcher | nindent 6 }}
  template:
    {{- include "loadvane.pod" $watcher | nindent 4 }}
      containers:
        - {{ include "loadvane.container" $watcher | indent 10 | trim }}
      volumes:
        {{- include "loadvane.volumes" $watcher | nindent 8 }}
{{- end }}
