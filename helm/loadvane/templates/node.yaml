{{- if (include "loadvane.parts" . | fromYaml).node }}
{{- $node := list . "node" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "loadvane.metadata" (list . "node" dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "loadvane.selector" $node | nindent 6 }}
  updateStrategy:
    type: RollingUpdate
    # No surge: the old pod must save its state and let go of it before the new one starts.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ toJson .Values.node.maxUnavailable }}}
  template:
    {{- include "loadvane.pod" $node | nindent 4 }}
      {{- if and .Values.node.state.chown (not .Values.restricted) }}
      initContainers:
        - name: own-state
          {{- include "loadvane.imageFields" . | nindent 10 }}
          # fsGroup does nothing for a hostPath. Root takes the folder back first, so that CAP_CHOWN is all it needs.
          command:
            - sh
            - -ec
            - chown 0 /state; chmod 700 /state; chown -R "$0" /state
            - "{{ int .Values.podSecurityContext.runAsUser }}:{{ int .Values.podSecurityContext.runAsGroup }}"
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL], add: [CHOWN]}
          resources: {{- toYaml .Values.node.resources | nindent 12 }}
          volumeMounts:
            - {name: state, mountPath: /state}
      {{- end }}
      containers:
        - {{ include "loadvane.container" $node | indent 10 | trim }}
        {{- if eq (include "loadvane.jobsMode" .) "sidecar" }}
        - {{ include "loadvane.container" (list . "jobs") | indent 10 | trim }}
        {{- end }}
      volumes:
        - name: state
          {{- if .Values.restricted }}
          emptyDir: {}
          {{- else }}
          hostPath: {path: {{ include "loadvane.stateFolder" . | quote }}, type: DirectoryOrCreate}
          {{- end }}
        {{- include "loadvane.volumes" $node | nindent 8 }}
{{- end }}
