{{/*
Names, labels and modes. A "part" is one of our daemons: node, jobs, watcher or forecaster.
`helm upgrade --reuse-values` leaves out the values that an older chart lacked, so the templates never count on those.
Templates that concern one part take (list $ "part").
*/}}

{{/* Starts with a letter, as a Service's name must, and is short enough for our suffixes to fit a DNS label. */}}
{{- define "loadvane.name" -}}
{{- $name := regexMatch "^([a-z].*)?loadvane" .Release.Name | ternary .Release.Name (print "loadvane-" .Release.Name) }}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 52 | trimAll "-" }}
{{- end }}

{{/* A StatefulSet's name may have 52 characters. */}}
{{- define "loadvane.shardsName" -}}
{{- include "loadvane.name" . | trunc 41 | trimAll "-" }}-forecaster
{{- end }}

{{- define "loadvane.image" -}}
{{- with .Values.image }}
{{- include "loadvane.inRegistry" (list $ .repository) }}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* An image's name, with global.imageRegistry in place of its own registry. Takes (list $ "name"). */}}
{{- define "loadvane.inRegistry" -}}
{{- with ((first .).Values.global).imageRegistry }}
{{- trimSuffix "/" . }}/{{ regexReplaceAll "^(localhost|[^/]*[.:][^/]*)/" (last $) "" }}
{{- else }}
{{- last . }}
{{- end }}
{{- end }}

{{- define "loadvane.releaseSelector" -}}
app.kubernetes.io/name: loadvane
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "loadvane.selector" -}}
{{ include "loadvane.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "loadvane.labels" -}}
{{ include "loadvane.releaseSelector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* Takes (list $ "suffix" options), where options may hold name, namespace, labels and annotations. */}}
{{- define "loadvane.metadata" -}}
{{- $ := first . }}
{{- $options := last . -}}
name: {{ $options.name | default (print (include "loadvane.name" $) "-" (index . 1)) }}
namespace: {{ $options.namespace | default $.Release.Namespace | quote }}
labels:
  {{- merge (include "loadvane.labels" $ | fromYaml) ($options.labels | default dict) ($.Values.commonLabels | default dict) | toYaml | nindent 2 }}
{{- with $options.annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The parts that run, as YAML. `job` is the label in Prometheus, and `workload` is whose pods hold the part. */}}
{{- define "loadvane.parts" -}}
{{- $scheme := empty .Values.web.tlsSecret | ternary "http" "https" }}
{{- $jobs := include "loadvane.jobsMode" . }}
{{- if dig "enabled" true .Values.node }}
node: {port: 19876, scheme: {{ $scheme }}, job: loadvane, workload: node, service: node}
{{- end }}
{{- if (.Values.forecaster).enabled }}
forecaster: {port: 19879, scheme: {{ $scheme }}, job: loadvane-forecaster, workload: forecaster, service: forecaster}
{{- end }}
{{- if eq $jobs "sidecar" }}
jobs: {port: 19877, scheme: {{ $scheme }}, job: loadvane-jobs, workload: node, service: sidecar}
{{- else if eq $jobs "central" }}
jobs: {port: 19877, scheme: {{ $scheme }}, job: loadvane-jobs, workload: jobs, service: jobs}
{{- end }}
{{- if .Values.watcher.enabled }}
watcher: {port: 19878, scheme: http, job: loadvane-watcher, workload: watcher, service: watcher}
{{- end }}
{{- end }}

{{/* "sidecar", "central", or nothing. */}}
{{- define "loadvane.jobsMode" -}}
{{- if .Values.jobs.volume }}{{ .Values.jobs.mode }}{{ else if (.Values.jobs.kubernetes).enabled }}central{{ end }}
{{- end }}

{{/* Whether the central estimator's history is on a claim: "true" or nothing. */}}
{{- define "loadvane.hasJobsClaim" -}}
{{- with .Values.jobs }}{{ if or .volume .persistence.enabled .persistence.existingClaim }}true{{ end }}{{ end }}
{{- end }}

{{/* "true" or nothing. Takes (list $ "part"). */}}
{{- define "loadvane.readsPrometheus" -}}
{{- if or (ne (last .) "jobs") ((first .).Values.jobs.kubernetes).enabled }}true{{ end }}
{{- end }}

{{/* "true" or nothing, as is loadvane.hasRules. */}}
{{- define "loadvane.hasMonitor" -}}
{{- $wish := toString .Values.prometheus.monitor.enabled }}
{{- $operator := .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" }}
{{- if or (eq $wish "true") (and (eq $wish "auto") $operator) }}true{{ end }}
{{- end }}

{{- define "loadvane.hasRules" -}}
{{- $wish := toString .Values.prometheus.rules.enabled }}
{{- if or (eq $wish "true") (and (eq $wish "auto") (include "loadvane.hasMonitor" .)) }}true{{ end }}
{{- end }}

{{- define "loadvane.stateFolder" -}}
{{- list .Values.node.state.hostPath .Release.Namespace .Release.Name | join "/" | clean }}
{{- end }}
