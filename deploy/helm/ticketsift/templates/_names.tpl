{{/* Short enough for a Job's name to stay within 63 characters. */}}
{{- define "ticketsift.name" -}}
{{- $name := ternary .Release.Name (printf "%s-ticketsift" .Release.Name) (contains "ticketsift" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 35 -}}
{{ $name | trunc 28 }}-{{ sha256sum $name | trunc 6 }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end }}

{{- define "ticketsift.selector" -}}
app.kubernetes.io/name: ticketsift
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "ticketsift.labels" -}}
{{ include "ticketsift.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The components that stay up, as words. */}}
{{- define "ticketsift.services" -}}
worker{{ if .Values.serve.enabled }} serve{{ end }}
{{- end }}

{{- define "ticketsift.profileName" -}}
{{- if .Values.profile.yaml -}}
{{ required "profile.yaml is not a profile with a `name`. Pass the file itself, with --set-file profile.yaml=FILE" (fromYaml .Values.profile.yaml).name }}
{{- else -}}
{{ .Values.profile.builtin }}
{{- end -}}
{{- end }}
