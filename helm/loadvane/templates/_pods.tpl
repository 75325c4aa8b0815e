{{/* A pod template up to its containers. Takes (list $ "workload"). */}}
{{- define "loadvane.pod" -}}
{{- $ := first . }}
{{- $workload := last . }}
{{- $annotations := deepCopy $.Values.podAnnotations }}
{{- range $part, $facts := include "loadvane.parts" $ | fromYaml }}
{{- if and (eq $facts.workload $workload) (ne $part "watcher") }}
{{- $_ := set $annotations (print "checksum/" $part) (include "loadvane.configFiles" (list $ $part) | sha256sum) }}
{{- end }}
{{- end -}}
metadata:
  labels:
    {{- merge (include "loadvane.selector" . | fromYaml) $.Values.podLabels ($.Values.commonLabels | default dict) | toYaml | nindent 4 }}
  {{- with $annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "loadvane.podBasics" (list $ (get $.Values $workload)) | nindent 2 }}
{{- end }}

{{/* Takes (list $ values), where values say where the pod may run. */}}
{{- define "loadvane.podBasics" -}}
{{- $ := first . -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{- toYaml $.Values.podSecurityContext | nindent 2 }}
{{- with $.Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "loadvane.imageFields" -}}
image: {{ include "loadvane.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A daemon's container. Takes (list $ "part"). */}}
{{- define "loadvane.container" -}}
{{- $ := first . }}
{{- $part := last . }}
{{- $facts := get (include "loadvane.parts" $ | fromYaml) $part }}
{{- $values := get $.Values $part }}
{{- $keepsState := ne $part "watcher" -}}
name: {{ $part }}
{{ include "loadvane.imageFields" $ }}
securityContext: {{- toYaml $.Values.containerSecurityContext | nindent 2 }}
resources: {{- toYaml $values.resources | nindent 2 }}
ports:
  - {name: {{ $part }}, containerPort: {{ $facts.port }}}
{{- $probes := dict
  "startupProbe" (dict "path" "/-/ready" "period" 2 "failures" 150)
  "livenessProbe" (dict "path" "/-/healthy" "period" 30 "failures" 4)
  "readinessProbe" (dict "path" "/-/ready" "period" 30 "failures" 3) }}
{{- range $name, $probe := $probes }}
{{ $name }}:
  {{- if and $keepsState $.Values.web.clientCertificates }}{{/* the kubelet has none to show */}}
  tcpSocket: {port: {{ $part }}}
  {{- else }}
  httpGet: {port: {{ $part }}, path: {{ $probe.path }}, scheme: {{ upper $facts.scheme }}}
  {{- end }}
  periodSeconds: {{ $probe.period }}
  failureThreshold: {{ $probe.failures }}
  timeoutSeconds: 10
{{- end }}
{{- $nodeName := dict "name" "NODE_NAME" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName")) }}
{{- with concat (eq $part "node" | ternary (list $nodeName) list) ($values.extraEnv | default list) }}
env: {{- toYaml . | nindent 2 }}
{{- end }}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
  {{- if $keepsState }}
  - {name: state, mountPath: /var/lib/loadvane}
  - {name: {{ $part }}-config, mountPath: /etc/loadvane/config, readOnly: true}
  {{- end }}
  {{- if and (eq $part "jobs") $values.volume }}
  - {name: logs, mountPath: /logs, readOnly: true}
  {{- end }}
  {{- if and $.Values.prometheus.secret (include "loadvane.readsPrometheus" .) }}
  - {name: prometheus, mountPath: /etc/loadvane/prometheus, readOnly: true}
  {{- end }}
  {{- range $values.extraVolumeMounts }}
  - {{ toJson . }}
  {{- end }}
args:
  {{- range eq $part "jobs" | ternary (list "jobs" "serve") (list $part) }}
  - {{ . }}
  {{- end }}
  - --web.listen-address=:{{ $facts.port }}
  - --log.level={{ $.Values.logLevel }}
  {{- if $keepsState }}
  - --state.dir=/var/lib/loadvane
  - --config.file=/etc/loadvane/config/loadvane.yml
  {{- if or $.Values.web.tlsSecret $.Values.web.configSecret }}
  - --web.config.file=/etc/loadvane/config/web-config.yml
  {{- end }}
  {{- end }}
  {{- if eq $part "jobs" }}
  {{- if dig "allowAnyone" true $.Values.jobs }}{{/* --reuse-values from an older chart has no such value */}}
  - --web.allow-anyone
  {{- end }}
  {{- if $values.volume }}
  {{- range $values.logs }}
  - {{ print "/logs/" . | clean | include "loadvane.argument" }}
  {{- end }}
  {{- end }}
  {{- if ($values.kubernetes).enabled }}
  {{- range $key, $flag := dict "match" "match" "clusterLabel" "cluster-label" "history" "history" }}
  {{- with get $values.kubernetes $key }}
  - {{ printf "--%s=%s" $flag . | include "loadvane.argument" }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- if and $.Values.prometheus.url (include "loadvane.readsPrometheus" .) }}
  {{- range prepend $.Values.prometheus.flags (print "--prometheus.url=" $.Values.prometheus.url) }}
  - {{ include "loadvane.argument" . }}
  {{- end }}
  {{- end }}
  {{- if eq $part "forecaster" }}
  - --shard.count={{ $values.shards }}
  {{- end }}
  {{- range $values.flags }}
  - {{ include "loadvane.argument" . }}
  {{- end }}
  {{- range $values.extraArgs }}{{/* as they are, so that $(NAME) can take a value from extraEnv */}}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The kubelet would expand $(NAME), and shorten $$. */}}
{{- define "loadvane.argument" -}}
{{- replace "$" "$$" . | toJson }}
{{- end }}

{{/* The volumes of a workload's containers, except `state`. Takes (list $ "workload"). */}}
{{- define "loadvane.volumes" -}}
{{- $ := first . }}
{{- $workload := last . -}}
- {name: tmp, emptyDir: {}}
{{- if and $.Values.prometheus.secret (include "loadvane.readsPrometheus" .) }}
- name: prometheus
  secret: {secretName: {{ quote $.Values.prometheus.secret }}}
{{- end }}
{{- range $part, $facts := include "loadvane.parts" $ | fromYaml }}
{{- if eq $facts.workload $workload }}
{{- range (get $.Values $part).extraVolumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
{{- if and (eq $facts.workload $workload) (ne $part "watcher") }}
- name: {{ $part }}-config
  projected:
    sources:
      - configMap: {name: {{ include "loadvane.name" $ }}-{{ $part }}}
      {{- range list $.Values.web.tlsSecret $.Values.web.configSecret | compact | uniq }}
      - secret: {name: {{ quote . }}}
      {{- end }}
{{- if and (eq $part "jobs") $.Values.jobs.volume }}
- name: logs
  {{- include "loadvane.logVolume" $ | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* Unless the source itself is read-only, the kubelet gives every file on it to our fsGroup. */}}
{{- define "loadvane.logVolume" -}}
{{- $volume := deepCopy .Values.jobs.volume }}
{{- range $kind, $source := pick $volume "persistentVolumeClaim" "csi" "nfs" "iscsi" "fc" }}
{{- $_ := set $source "readOnly" true }}
{{- end }}
{{- toYaml $volume }}
{{- end }}

{{/* The data of a part's ConfigMap. */}}
{{- define "loadvane.configFiles" -}}
{{- $ := first . -}}
loadvane.yml: |
  {{- toYaml (get $.Values (last .)).config | nindent 2 }}
{{- if and $.Values.web.tlsSecret (not $.Values.web.configSecret) }}
web-config.yml: |
  tls_server_config:
    cert_file: tls.crt
    key_file: tls.key
    {{- if $.Values.web.clientCertificates }}
    client_ca_file: ca.crt
    client_auth_type: RequireAndVerifyClientCert
    {{- end }}
{{- end }}
{{- end }}
