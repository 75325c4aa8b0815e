{{- range $part, $_ := omit (include "loadvane.parts" . | fromYaml) "watcher" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "loadvane.metadata" (list $ $part dict) | nindent 2 }}
data:
  {{- include "loadvane.configFiles" (list $ $part) | nindent 2 }}
{{- end }}
