{{- /* Values that would install without a word, and then not work. */}}
{{- $jobs := include "loadvane.jobsMode" . }}

{{- if .Values.restricted }}
{{- if not .Values.prometheus.url }}
{{- fail "restricted=true keeps nothing on the host, so a new pod relearns from Prometheus: set prometheus.url, such as http://prometheus-operated.monitoring:9090" }}
{{- end }}
{{- if eq $jobs "sidecar" }}
{{- fail "a sidecar keeps its job history on the host, which restricted=true forbids: set jobs.mode=central" }}
{{- end }}
{{- if pick .Values.jobs.volume "hostPath" "nfs" "iscsi" "fc" }}
{{- fail "restricted=true forbids this kind of jobs.volume: use a persistentVolumeClaim" }}
{{- end }}
{{- else if .Values.checkNamespace }}
{{- $namespace := lookup "v1" "Namespace" "" .Release.Namespace }}
{{- $level := dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" $namespace }}
{{- if ne $level "privileged" }}
{{- fail (printf "namespace %s enforces the %s pod security level, which would reject the pods' hostPath state: set restricted=true and prometheus.url, or use a privileged namespace" .Release.Namespace $level) }}
{{- end }}
{{- end }}

{{- if and (not $jobs) (or .Values.jobs.config (eq .Values.jobs.mode "central") (ne (toJson .Values.jobs.logs) "[\".\"]")) }}
{{- fail "the estimator has no job log: say which folder holds it, such as jobs.volume.hostPath.path=/var/log/jobs" }}
{{- end }}
{{- if and .Values.watcher.enabled (not .Values.prometheus.url) }}
{{- fail "the watcher reads its forecasts from Prometheus: set prometheus.url" }}
{{- end }}
{{- if and .Values.web.clientCertificates (not .Values.web.tlsSecret) }}
{{- fail "web.clientCertificates needs TLS: set web.tlsSecret" }}
{{- end }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.from) }}
{{- fail "the NetworkPolicy would shut Prometheus out: list it in networkPolicy.from" }}
{{- end }}
