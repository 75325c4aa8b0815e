apiVersion: v1
kind: Pod
metadata:
  {{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
  {{- $labels := include "loadvane.selector" (list . "test") | fromYaml }}
  {{- include "loadvane.metadata" (list . "test" (dict "labels" $labels "annotations" $hook)) | nindent 2 }}
spec:
  {{- include "loadvane.podBasics" (list . (pick .Values.node "nodeSelector" "tolerations")) | nindent 2 }}
  restartPolicy: Never
  {{- with .Values.test.hostAliases }}
  hostAliases: {{- toYaml . | nindent 4 }}
  {{- end }}
  containers:
    - name: test
      {{- include "loadvane.imageFields" . | nindent 6 }}
      securityContext: {{- toYaml .Values.containerSecurityContext | nindent 8 }}
      resources: {{- toYaml .Values.node.resources | nindent 8 }}
      command:
        - python3
        - -c
        - |
          {{- .Files.Get "files/check_services.py" | trim | nindent 10 }}
      args:
        {{- range include "loadvane.parts" . | fromYaml }}
        - {{ .scheme }}://{{ include "loadvane.name" $ }}-{{ .service }}:{{ .port }}
        {{- end }}
      {{- if .Values.web.clientCertificates }}
      volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
  volumes:
    - name: tls
      secret: {secretName: {{ quote .Values.web.tlsSecret }}}
      {{- end }}
