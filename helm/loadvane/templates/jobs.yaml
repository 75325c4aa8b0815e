{{- if eq (include "loadvane.jobsMode" .) "central" }}
{{- $jobs := list . "jobs" }}
{{- $claimed := include "loadvane.hasJobsClaim" . }}
{{- $persistence := .Values.jobs.persistence -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "loadvane.metadata" (list . "jobs" dict) | nindent 2 }}
spec:
  replicas: 1
  strategy: {type: Recreate} # the history has one writer
  selector:
    matchLabels: {{- include "loadvane.selector" $jobs | nindent 6 }}
  template:
    {{- include "loadvane.pod" $jobs | nindent 4 }}
      containers:
        - {{ include "loadvane.container" $jobs | indent 10 | trim }}
      volumes:
        - name: state
          {{- if $claimed }}
          persistentVolumeClaim:
            claimName: {{ $persistence.existingClaim | default (print (include "loadvane.name" .) "-jobs") | quote }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- include "loadvane.volumes" $jobs | nindent 8 }}
{{- if and $claimed (not $persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "loadvane.metadata" (list . "jobs" (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) | nindent 2 }}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $persistence.size }}}
{{- end }}
{{- end }}
