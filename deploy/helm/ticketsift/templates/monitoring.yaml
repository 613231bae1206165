{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "ticketsift.name" . }}
  labels: {{ merge (include "ticketsift.labels" . | fromYaml) .Values.podMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "ticketsift.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, interval: {{ .Values.podMonitor.interval }}}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "ticketsift.name" . }}
  labels: {{ merge (include "ticketsift.labels" . | fromYaml) .Values.prometheusRule.labels | toJson }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ticketsift.name" . }}-dashboard
  labels: {{ merge (include "ticketsift.labels" . | fromYaml) .Values.dashboard.labels | toJson }}
data:
  ticketsift.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
