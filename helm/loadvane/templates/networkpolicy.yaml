{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "loadvane.metadata" (list . "ingress" dict) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "loadvane.releaseSelector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        {{- toYaml .Values.networkPolicy.from | nindent 8 }}
        - podSelector:
            matchLabels: {{- include "loadvane.selector" (list . "test") | nindent 14 }}
        {{- if (.Values.paths).enabled }}
        - podSelector:
            matchLabels: {{- include "loadvane.selector" (list . "paths") | nindent 14 }}
        {{- end }}
      ports:
        {{- if (.Values.paths).enabled }}
        - {protocol: TCP, port: 9090}
        {{- end }}
        {{- range include "loadvane.parts" . | fromYaml }}
        - {protocol: TCP, port: {{ .port }}}
        {{- end }}
{{- end }}
