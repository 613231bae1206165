{{- $name := printf "%s-replay-%s" (include "ticketsift.name" .) .Values.replay.run }}
{{- /* A Job can't be changed, and a replay costs money, so later upgrades leave one that exists alone. */}}
{{- if and .Values.replay.run (not (lookup "batch/v1" "Job" .Release.Namespace $name)) }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  labels: {{- include "ticketsift.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  backoffLimit: 6
  # An evicted replay resumes, so an eviction is no failure.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template: {{- include "ticketsift.pod" (dict "root" . "command" "replay") | nindent 4 }}
{{- end }}
