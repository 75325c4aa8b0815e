{{/*
A part's target labels, in the Prometheus Operator's spelling. Takes (list $ "part").
Nothing names an exporter's or estimator's pod, so their series carry on across a rollout.
*/}}
{{- define "loadvane.relabelings" -}}
{{- $ := first . }}
{{- $facts := get (include "loadvane.parts" $ | fromYaml) (last .) -}}
- {action: replace, targetLabel: job, replacement: {{ $facts.job }}}
{{- if eq $facts.workload "node" }}
- {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
- {action: replace, targetLabel: node, sourceLabels: [__meta_kubernetes_pod_node_name]}
{{- else if eq $facts.workload "jobs" }}
- {action: replace, targetLabel: instance, replacement: {{ include "loadvane.name" $ }}-jobs}
{{- else }}
- {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}
{{- /* A forecast keeps its source's labels, and must not gain those of our pod where the source has none. */}}
- {action: labeldrop, regex: {{ eq $facts.workload "forecaster" | ternary "pod|container|endpoint|service|namespace" "pod" }}}
{{- end }}

{{/* How Prometheus checks the pods' certificate and, if they ask for one, shows the same as its own. */}}
{{- define "loadvane.tlsConfig" -}}
{{- $secret := quote .Values.web.tlsSecret -}}
serverName: {{ include "loadvane.name" . }}-node.{{ .Release.Namespace }}.svc
ca: {secret: {name: {{ $secret }}, key: ca.crt}}
{{- if .Values.web.clientCertificates }}
cert: {secret: {name: {{ $secret }}, key: tls.crt}}
keySecret: {name: {{ $secret }}, key: tls.key}
{{- end }}
{{- end }}

{{/* The whole seconds in a duration such as 1m30s. Helm can parse one only by adding it to a date. */}}
{{- define "loadvane.seconds" -}}
{{- $days := regexFind "^[0-9]+d" (toString .) }}
{{- $rest := toDate "2006-01-02Z07:00" "1970-01-01Z" | dateModify (toString . | trimPrefix $days) | unixEpoch }}
{{- trimSuffix "d" $days | atoi | mul 86400 | add $rest }}
{{- end }}
