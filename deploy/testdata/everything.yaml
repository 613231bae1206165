# Every option of the chart. The test adds the profile and the addresses of its own servers.
image: {repository: registry.example.com/ticketsift, tag: "1.0", pullPolicy: Always, pullSecrets: [{name: registry}]}
existingSecret: app
existingFilesSecret: files
llm: {model: scripted}
env:
  TICKETSIFT_INPUT_STREAM: INBOX
  TICKETSIFT_DAILY_TOKENS: 5000000000
  TICKETSIFT_RESULTS: true
  SSL_CERT_FILE: /etc/ticketsift/secrets/ca.pem
drainSeconds: 600
migrations: {existingSecret: owner}
worker:
  env: {TICKETSIFT_MAX_RPM: 60000}
  resources: {limits: {memory: 2Gi}}
serve:
  replicas: 3
  env: {TICKETSIFT_OIDC_CLIENT_ID: ticketsift, TICKETSIFT_OIDC_ALLOW: "@example.com"}
service: {type: NodePort, port: 8000, annotations: {team: support}}
ingress: {enabled: true, className: nginx, host: tickets.example.com, tlsSecret: tls, annotations: {team: support}}
replay: {run: first, args: [--since=7d, --force]}
keda: {enabled: true, natsMonitoringEndpoint: "nats.example.com:8222", useHttps: true, account: SUPPORT}
podMonitor: {enabled: true, interval: 15s, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboard: {enabled: true}
networkPolicy:
  enabled: true
  httpFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
  egress: [{ports: [{port: 443}, {port: 4222}, {port: 5432}]}]
serviceAccountName: ticketsift
podAnnotations: {team: support}
podLabels: {team: support}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: spot, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: spot, operator: Exists}]}}
