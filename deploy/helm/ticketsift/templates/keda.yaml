{{- if .Values.keda.enabled }}
{{- $keda := .Values.keda }}
{{- $env := mergeOverwrite (dict) .Values.env .Values.worker.env }}
{{- if gt (int $keda.minReplicas) (int $keda.maxReplicas) }}{{ fail "keda.minReplicas is above keda.maxReplicas" }}{{ end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "ticketsift.name" . }}-worker
  labels: {{- include "ticketsift.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "ticketsift.name" . }}-worker
  minReplicaCount: {{ $keda.minReplicas }}
  maxReplicaCount: {{ $keda.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # One at a time, so that each new replica finds its share of the provider's quota.
        scaleUp:
          policies: [{type: Pods, value: 1, periodSeconds: 60}]
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: {{ required "keda.enabled needs keda.natsMonitoringEndpoint, such as nats-headless.nats.svc.cluster.local:8222" $keda.natsMonitoringEndpoint | quote }}
        useHttps: {{ quote $keda.useHttps }}
        account: {{ quote $keda.account }}
        stream: {{ default "TICKETS" $env.TICKETSIFT_INPUT_STREAM | quote }}
        consumer: {{ default (print "ticketsift-" (include "ticketsift.profileName" .)) $env.TICKETSIFT_CONSUMER | quote }}
        lagThreshold: {{ int $keda.lagThreshold | quote }}
{{- end }}
