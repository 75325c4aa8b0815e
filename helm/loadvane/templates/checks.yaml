{{- /* Values that would install without a word, and then not work. */}}
{{- $jobs := include "loadvane.jobsMode" . }}

{{- if regexMatch "[:@][^/]*$" .Values.image.repository }}
{{- fail "image.repository takes the name alone: put the rest in image.tag or image.digest" }}
{{- end }}

{{- $parts := include "loadvane.parts" . | fromYaml }}
{{- if not $parts }}
{{- fail "nothing would run: set node.enabled, forecaster.enabled or jobs.kubernetes.enabled" }}
{{- end }}
{{- if (.Values.jobs.kubernetes).enabled }}
{{- if not .Values.prometheus.url }}
{{- fail "the estimator reads the cluster's Jobs from Prometheus: set prometheus.url" }}
{{- end }}
{{- if eq $jobs "sidecar" }}
{{- fail "each node's sidecar would read the whole cluster's Jobs: set jobs.mode=central" }}
{{- end }}
{{- end }}
{{- if and (eq $jobs "sidecar") (not $parts.node) }}
{{- fail "a sidecar runs beside the exporter, which node.enabled=false leaves out: set jobs.mode=central" }}
{{- end }}
{{- if $parts.forecaster }}
{{- if not .Values.forecaster.resources }}
{{- fail "--reuse-values from an older chart leaves out the forecaster's defaults: use --reset-then-reuse-values" }}
{{- end }}
{{- if not .Values.prometheus.url }}
{{- fail "the forecaster reads its series from Prometheus: set prometheus.url" }}
{{- end }}
{{- else if (.Values.paths).enabled }}
{{- fail "paths.enabled serves the forecaster's paths: set forecaster.enabled" }}
{{- end }}

{{- if .Values.restricted }}
{{- if and $parts.node (not .Values.prometheus.url) }}
{{- fail "restricted=true keeps nothing on the host, so a new pod relearns from Prometheus: set prometheus.url, such as http://prometheus-operated.monitoring:9090" }}
{{- end }}
{{- if eq $jobs "sidecar" }}
{{- fail "a sidecar keeps its job history on the host, which restricted=true forbids: set jobs.mode=central" }}
{{- end }}
{{- if pick .Values.jobs.volume "hostPath" "nfs" "iscsi" "fc" }}
{{- fail "restricted=true forbids this kind of jobs.volume: use a persistentVolumeClaim" }}
{{- end }}
{{- else if and .Values.checkNamespace (or $parts.node .Values.jobs.volume.hostPath) }}
{{- $namespace := lookup "v1" "Namespace" "" .Release.Namespace }}
{{- $level := dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" $namespace }}
{{- if ne $level "privileged" }}
{{- fail (printf "namespace %s enforces the %s pod security level, which would reject the pods' hostPath state: set restricted=true and prometheus.url, or use a privileged namespace" .Release.Namespace $level) }}
{{- end }}
{{- end }}

{{- $namesLogs := ne (toJson .Values.jobs.logs) "[\".\"]" }}
{{- if or (and $namesLogs (not .Values.jobs.volume)) (and (not $jobs) (or .Values.jobs.config (eq .Values.jobs.mode "central"))) }}
{{- fail "the estimator has no job log: say which folder holds it, such as jobs.volume.hostPath.path=/var/log/jobs" }}
{{- end }}
{{- range .Values.jobs.logs }}
{{- if hasPrefix "/" . }}
{{- fail (printf "jobs.logs are paths within jobs.volume: write %s, and give its folder as the volume" (base .)) }}
{{- end }}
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

{{- $monitored := include "loadvane.hasMonitor" . }}
{{- with .Values.prometheus }}
{{- $keys := $monitored | empty | ternary (list "scrapeConfig" "scrape_interval" "scrape_timeout") (list "monitor" "interval" "scrapeTimeout") }}
{{- $scrape := get . (first $keys) }}
{{- $interval := get $scrape (index $keys 1) | default "15s" | include "loadvane.seconds" | int }}
{{- if gt (get $scrape (last $keys) | include "loadvane.seconds" | int) $interval }}
{{- fail (printf "Prometheus refuses a timeout longer than the interval: lower prometheus.%s.%s" (first $keys) (last $keys)) }}
{{- end }}
{{- if and (gt $interval 60) (or (not $monitored) (include "loadvane.hasRules" $)) }}
{{- fail (printf "the alerts would miss a leak between scrapes: set prometheus.%s.%s to 1m or less" (first $keys) (index $keys 1)) }}
{{- end }}
{{- end }}
{{- $monitor := .Values.prometheus.monitor }}
{{- if and $monitored .Values.web.tlsSecret (not $monitor.tlsConfig) (ne ($monitor.namespace | default .Release.Namespace) .Release.Namespace) }}
{{- fail "the Operator reads Secrets only from the ServiceMonitor's namespace: leave out prometheus.monitor.namespace, or give prometheus.monitor.tlsConfig with a Secret that is there" }}
{{- end }}

{{- range $name, $_ := .Values.prometheus.rules.alerts }}
{{- if not (contains (printf "- alert: %s\n" $name) (print ($.Files.Get "rules/alerts.yml") ($.Files.Get "rules/capacity.yml"))) }}
{{- fail (printf "prometheus.rules.alerts: there is no alert %s. docs/alerts.md lists them" $name) }}
{{- end }}
{{- end }}
