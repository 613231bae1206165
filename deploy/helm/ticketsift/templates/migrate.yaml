{{- if .Values.migrations.existingSecret }}
{{- with .Values.profile.yaml }}
# The hook runs before the release's own ConfigMap has the new profile.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ticketsift.name" $ }}-migrate
  labels: {{- include "ticketsift.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  profile.yaml: {{ quote . }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "ticketsift.name" . }}-migrate
  labels: {{- include "ticketsift.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template: {{- include "ticketsift.pod" (dict "root" . "command" "migrate") | nindent 4 }}
{{- end }}
