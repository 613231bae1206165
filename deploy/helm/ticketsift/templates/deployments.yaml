{{- range $command := include "ticketsift.services" . | splitList " " }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "ticketsift.name" $ }}-{{ $command }}
  labels: {{- include "ticketsift.labels" $ | nindent 4 }}
spec:
  {{- if not (and (eq $command "worker") $.Values.keda.enabled) }}
  replicas: {{ (get $.Values $command).replicas }}
  {{- end }}
  # A pod that can't start, as with a faulty profile, replaces none that works.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels:
      {{- include "ticketsift.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $command }}
  template: {{- include "ticketsift.pod" (dict "root" $ "command" $command) | nindent 4 }}
{{- if $.Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "ticketsift.name" $ }}-{{ $command }}
  labels: {{- include "ticketsift.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "ticketsift.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $command }}
{{- end }}
{{- end }}
