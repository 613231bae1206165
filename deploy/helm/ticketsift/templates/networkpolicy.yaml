{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "ticketsift.name" $ }}
  labels: {{- include "ticketsift.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "ticketsift.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: http}]
      from: {{ toJson .httpFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson .metricsFrom }}
  {{- with .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
