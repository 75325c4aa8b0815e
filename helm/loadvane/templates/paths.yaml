{{- /* A Prometheus that stores nothing, and answers for loadvane_series_path by remote read from every shard. */}}
{{- if (.Values.paths).enabled }}
{{- $paths := list . "paths" }}
{{- $name := include "loadvane.name" . }}
{{- $facts := (include "loadvane.parts" . | fromYaml).forecaster }}
{{- $reads := list }}
{{- range until (int .Values.forecaster.shards) }}
{{- $read := dict
  "url" (printf "%s://%s-%d.%s-forecaster:%v/api/v1/read" $facts.scheme (include "loadvane.shardsName" $) . $name $facts.port)
  "read_recent" true
  "required_matchers" (dict "__name__" "loadvane_series_path") }}
{{- if $.Values.web.tlsSecret }}
{{- $tls := dict "ca_file" "/tls/ca.crt" "server_name" (printf "%s-node.%s.svc" $name $.Release.Namespace) }}
{{- if $.Values.web.clientCertificates }}
{{- $tls = merge $tls (dict "cert_file" "/tls/tls.crt" "key_file" "/tls/tls.key") }}
{{- end }}
{{- $_ := set $read "tls_config" $tls }}
{{- end }}
{{- $reads = append $reads (mergeOverwrite $read (deepCopy $.Values.paths.remoteRead)) }}
{{- end }}
{{- $config := dict "remote_read" $reads | toYaml -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "loadvane.metadata" (list . "paths" dict) | nindent 2 }}
data:
  prometheus.yml: | {{- $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "loadvane.metadata" (list . "paths" dict) | nindent 2 }}
spec:
  selector: {{- include "loadvane.selector" $paths | nindent 4 }}
  ports:
    - {name: paths, port: 9090, targetPort: paths}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "loadvane.metadata" (list . "paths" dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "loadvane.selector" $paths | nindent 6 }}
  template:
    {{- include "loadvane.pod" $paths | nindent 4 }}
      containers:
        - name: paths
          image: {{ include "loadvane.inRegistry" (list . .Values.paths.image) | quote }}
          securityContext: {{- toYaml .Values.containerSecurityContext | nindent 12 }}
          resources: {{- toYaml .Values.paths.resources | nindent 12 }}
          args: [--config.file=/config/prometheus.yml, --storage.tsdb.path=/tmp/data]
          env: # a new value restarts the pod
            - {name: CONFIG_CHECKSUM, value: {{ sha256sum $config | quote }}}
          ports:
            - {name: paths, containerPort: 9090}
          startupProbe:
            httpGet: {port: paths, path: /-/ready}
            failureThreshold: 30
          livenessProbe:
            httpGet: {port: paths, path: /-/healthy}
          readinessProbe:
            httpGet: {port: paths, path: /-/ready}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /config, readOnly: true}
            {{- if .Values.web.tlsSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
            {{- range .Values.paths.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ $name }}-paths}}
        {{- with .Values.web.tlsSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range .Values.paths.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
