{{/*
The one pod template. It takes a dict of "root" and "command": worker, serve, replay or migrate.
*/}}
{{- define "ticketsift.pod" -}}
{{- $v := .root.Values -}}
{{- $name := include "ticketsift.name" .root -}}
{{- $service := has .command (list "worker" "serve") -}}
{{- $own := ternary $v.serve $v.worker (eq .command "serve") -}}
metadata:
  labels:
    {{- include "ticketsift.selector" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .command }}
    {{- with $v.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations:
    checksum/profile: {{ sha256sum $v.profile.yaml | quote }}
    {{- with $v.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  restartPolicy: {{ ternary "Always" "Never" $service }}
  {{- /* serve takes longest: 5 s of preStop and 22 s for open requests before the drain, and 15 s to store and close after it. */}}
  terminationGracePeriodSeconds: {{ add $v.drainSeconds 45 }}
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {{ toJson $v.podSecurityContext }}
  {{- range $key, $value := pick $v "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  {{- with $v.image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- if $service }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "ticketsift.selector" .root | nindent 10 }}
          app.kubernetes.io/component: {{ .command }}
  {{- end }}
  containers:
    - name: {{ .command }}
      image: {{ printf "%s:%s" $v.image.repository (default .root.Chart.AppVersion $v.image.tag) | quote }}
      imagePullPolicy: {{ $v.image.pullPolicy }}
      {{- if eq .command "replay" }}
      args: {{ concat (list "replay" (print "--run=" $v.replay.run)) $v.replay.args | toJson }}
      {{- else }}
      args: [{{ .command }}]
      {{- end }}
      env:
        {{- include "ticketsift.settings" (merge (dict "own" $own) .) | trim | nindent 8 }}
        {{- include "ticketsift.secrets" . | trim | nindent 8 }}
      resources: {{ toJson $own.resources }}
      terminationMessagePolicy: FallbackToLogsOnError
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      {{- if $service }}
      ports:
        - {name: metrics, containerPort: 9090}
        {{- if eq .command "serve" }}
        - {name: http, containerPort: 8080}
        {{- end }}
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        periodSeconds: 20
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
        periodSeconds: 5
        timeoutSeconds: 3
      {{- end }}
      {{- if eq .command "serve" }}
      # Requests keep coming until every proxy has heard that the pod is leaving.
      lifecycle:
        preStop:
          sleep: {seconds: 5}
      {{- end }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if $v.profile.yaml }}
        - {name: profile, mountPath: /etc/ticketsift/profile, readOnly: true}
        {{- end }}
        {{- if $v.existingFilesSecret }}
        - {name: secrets, mountPath: /etc/ticketsift/secrets, readOnly: true}
        {{- end }}
  volumes:
    - name: tmp
      emptyDir: {}
    {{- if $v.profile.yaml }}
    - name: profile
      configMap: {name: {{ $name }}-{{ ternary "migrate" "profile" (eq .command "migrate") }}}
    {{- end }}
    {{- with $v.existingFilesSecret }}
    - name: secrets
      secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
    {{- end }}
{{- end }}

{{- define "ticketsift.settings" -}}
{{- $v := .root.Values -}}
{{- $given := mergeOverwrite (dict) $v.env .own.env -}}
{{- include "ticketsift.checkEnv" $given -}}
{{- $limit := .own.resources.limits.memory -}}
{{- $mebibytes := mul (regexFind "[0-9]+" $limit | atoi) (ternary 1024 1 (hasSuffix "Gi" $limit)) -}}
{{- $env := dict
  "GOMEMLIMIT" (printf "%dMiB" (div (mul $mebibytes 4) 5))
  "LLM_BASE_URL" $v.llm.baseURL
  "LLM_MODEL" $v.llm.model
  "TICKETSIFT_PROFILE" (ternary $v.profile.builtin "/etc/ticketsift/profile/profile.yaml" (empty $v.profile.yaml))
  "TICKETSIFT_DRAIN" (printf "%ds" (int $v.drainSeconds))
  "TICKETSIFT_MIGRATE" (empty $v.migrations.existingSecret)
  "TICKETSIFT_METRICS_ADDR" ":9090" -}}
{{- if eq .command "serve" -}}
{{- $_ := set $env "TICKETSIFT_HTTP_ADDR" ":8080" -}}
{{- if $v.ingress.enabled }}{{ $_ := set $env "TICKETSIFT_PUBLIC_URL" (print "https://" $v.ingress.host) }}{{ end -}}
{{- end -}}
{{- range $name, $value := mergeOverwrite $env $given }}
{{- /* toJson keeps a large number from becoming 5e+07. */}}
{{- with ternary $value (toJson $value) (kindIs "string" $value) }}
- {name: {{ quote $name }}, value: {{ quote . }}}
{{- end }}
{{- end }}
{{- end }}

{{/* Each command is given only the secrets that it uses. */}}
{{- define "ticketsift.secrets" -}}
{{- $secret := .root.Values.existingSecret -}}
{{- $keys := list "DATABASE_URL" -}}
{{- if eq .command "migrate" -}}
{{- $secret = .root.Values.migrations.existingSecret -}}
{{- else -}}
{{- $keys = concat $keys (list "NATS_URL" "OPENAI_API_KEY" "LLM_API_KEY" "TICKETSIFT_NATS_TOKEN"
  "TICKETSIFT_STRONG_API_KEY" "TICKETSIFT_FACTS_DATABASE_URL" "OTEL_EXPORTER_OTLP_HEADERS") -}}
{{- end -}}
{{- if eq .command "serve" -}}
{{- $keys = concat $keys (list "TICKETSIFT_TOKEN" "TICKETSIFT_REVIEWERS" "TICKETSIFT_OIDC_CLIENT_SECRET") -}}
{{- end -}}
{{- range $keys }}
- name: {{ . }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret }}, key: {{ . }}, optional: {{ not (has . (list "DATABASE_URL" "NATS_URL")) }}}
{{- end }}
{{- end }}

{{/* Refuses secrets, which Helm would store in the clear, and settings that other parts of the chart depend on. */}}
{{- define "ticketsift.checkEnv" -}}
{{- $values := dict "TICKETSIFT_DRAIN" "drainSeconds" "TICKETSIFT_PROFILE" "profile" "TICKETSIFT_MIGRATE" "migrations.existingSecret"
  "TICKETSIFT_HTTP_ADDR" "service.port" "TICKETSIFT_METRICS_ADDR" "podMonitor" -}}
{{- range $name, $_ := . -}}
{{- if regexMatch "^NATS_URL$|(DATABASE_URL|API_KEY|_TOKEN|_SECRET|PASSWORD|_REVIEWERS|_HEADERS)$" $name -}}
{{- fail (printf "env: %s is a secret. Put it in the Secret that existingSecret names" $name) -}}
{{- else if hasKey $values $name -}}
{{- fail (printf "env: the chart sets %s itself. See the value %s" $name (get $values $name)) -}}
{{- end -}}
{{- end -}}
{{- end }}
