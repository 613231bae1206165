{{- with .Values.profile.yaml }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ticketsift.name" $ }}-profile
  labels: {{- include "ticketsift.labels" $ | nindent 4 }}
  annotations:
    ticketsift/profile: {{ include "ticketsift.profileName" $ | quote }}
data:
  profile.yaml: {{ quote . }}
{{- end }}
