{{- if (.Values.forecaster).enabled }}
{{- $forecaster := list . "forecaster" }}
{{- $persistence := .Values.forecaster.persistence -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "loadvane.metadata" (list . "forecaster" (dict "name" (include "loadvane.shardsName" .))) | nindent 2 }}
spec:
  replicas: {{ .Values.forecaster.shards }}
  serviceName: {{ include "loadvane.name" . }}-forecaster
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "loadvane.selector" $forecaster | nindent 6 }}
  template:
    {{- include "loadvane.pod" $forecaster | nindent 4 }}
      containers:
        - {{ include "loadvane.container" $forecaster | indent 10 | trim }}
      volumes:
        {{- if not $persistence.enabled }}
        - {name: state, emptyDir: {}}
        {{- end }}
        {{- include "loadvane.volumes" $forecaster | nindent 8 }}
  {{- if $persistence.enabled }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $persistence.size }}}
  {{- end }}
{{- end }}
