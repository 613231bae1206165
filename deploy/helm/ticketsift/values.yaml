# docs/deploy.md walks through an installation. NATS and Postgres are not part of this chart.

image:
  # Where `make image` pushed it.
  repository: ticketsift
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret that you make. Its keys are named as the settings are:
#   required     DATABASE_URL, NATS_URL
#   the model    OPENAI_API_KEY, or LLM_API_KEY with llm.baseURL
#   for serve    TICKETSIFT_TOKEN, TICKETSIFT_REVIEWERS, TICKETSIFT_OIDC_CLIENT_SECRET (at least one)
#   optional     TICKETSIFT_NATS_TOKEN, TICKETSIFT_STRONG_API_KEY, TICKETSIFT_FACTS_DATABASE_URL,
#                OTEL_EXPORTER_OTLP_HEADERS
existingSecret: ticketsift
# A Secret of credential and certificate files, mounted at /etc/ticketsift/secrets.
existingFilesSecret: ""

llm:
  # Both may stay empty with OPENAI_API_KEY.
  baseURL: ""
  model: ""

profile:
  builtin: ecommerce
  # A profile of your own, which replaces the built-in one: --set-file profile.yaml=FILE
  yaml: ""

# Other settings that are not secret, such as TICKETSIFT_MAX_RPM or OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

# How long model calls may take to finish at a stop. Pods get 45 seconds more.
drainSeconds: 120

migrations:
  # A Secret with the DATABASE_URL of the database's owner. With it, a Job migrates before each install
  # and upgrade, and other pods need no right to change the schema. Without it, they migrate as they start.
  existingSecret: ""

# docs/operations.md derives the resources. GOMEMLIMIT is set to 80% of each memory limit.
worker:
  # Not used with KEDA.
  replicas: 2
  env: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 768Mi}

serve:
  enabled: true
  replicas: 2
  # Such as TICKETSIFT_OIDC_ISSUER, TICKETSIFT_OIDC_CLIENT_ID and TICKETSIFT_OIDC_ALLOW.
  env: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 768Mi}

service:
  type: ClusterIP
  port: 80
  annotations: {}

ingress:
  enabled: false
  className: ""
  # TICKETSIFT_PUBLIC_URL becomes https://<host>, unless you set it.
  host: ""
  # Leave it empty if TLS ends at the controller's own certificate or before it.
  tlsSecret: ""
  annotations: {}

# Lets a node drain take one worker and one serve pod at a time.
podDisruptionBudget:
  enabled: true

# A name starts one replay Job, with the worker's settings and resources.
replay:
  run: ""
  # Such as [--since=7d, --status=failed].
  args: []

keda:
  enabled: false
  # NATS's HTTP monitoring port, such as nats-headless.nats.svc.cluster.local:8222.
  natsMonitoringEndpoint: ""
  useHttps: false
  account: $G
  # At least 1: a worker makes the consumer that KEDA reads, and does work that is no part of its lag.
  minReplicas: 2
  # An outage or a spent quota raises the lag too, and more replicas mend neither.
  maxReplicas: 6
  # The lag includes tickets in progress, and one replica holds about this many.
  lagThreshold: 2500

# The labels are those that your Prometheus or Grafana selects by.
podMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # Who may reach serve, and who the metrics. The defaults admit any pod of the cluster.
  httpFrom: [{namespaceSelector: {}}]
  metricsFrom: [{namespaceSelector: {}}]
  # With any rule here, all other egress but DNS is denied.
  egress: []

# An account that you make. Its token is not mounted, since ticketsift never calls the Kubernetes API.
serviceAccountName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
