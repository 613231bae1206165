# A Prometheus rule file, and the spec of the chart's PrometheusRule.
# Every replica reports the same backlog, outbox and reviews, so those gauges take max, never sum.
groups:
  - name: ticketsift.quality
    # Each rate needs 20 cases, so that one ticket in a quiet hour raises no alarm.
    rules:
      - alert: TicketsiftParseSuccessLow
        expr: |
          sum by (namespace, profile) (increase(ticketsift_tickets_total{status!="failed"}[1h]))
            / (sum by (namespace, profile) (increase(ticketsift_tickets_total[1h])) >= 20) < 0.95
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of the last hour's {{ $labels.profile }} tickets got values.
          runbook: docs/operations.md#ticketsiftparsesuccesslow

      - alert: TicketsiftReviewRateHigh
        expr: |
          sum by (namespace, profile) (increase(ticketsift_tickets_total{status="needs_review"}[1h]))
            / (sum by (namespace, profile) (increase(ticketsift_tickets_total{status!="failed"}[1h])) >= 20) > 0.15
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the last hour''s {{ $labels.profile }} results need review.'
          runbook: docs/operations.md#ticketsiftreviewratehigh

      - alert: TicketsiftOverturnRateHigh
        expr: |
          max by (namespace, profile) (ticketsift_overturned_last_day)
            / (max by (namespace, profile) (ticketsift_reviewed_last_day) >= 20) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: People changed the category in {{ $value | humanizePercentage }} of the last day's {{ $labels.profile }} reviews.
          runbook: docs/operations.md#ticketsiftoverturnratehigh

  - name: ticketsift.flow
    rules:
      # The cause is no label of the alert, or an outage whose cause wavers would never last 5 minutes.
      - alert: TicketsiftProviderDown
        expr: max by (namespace, profile) (ticketsift_provider_down) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            The model provider for {{ $labels.profile }} is down:
            {{- range printf "max by (cause) (ticketsift_provider_down{namespace=%q, profile=%q}) == 1" $labels.namespace $labels.profile | query }}
            {{ .Labels.cause }}{{ end }}.
          runbook: docs/operations.md#ticketsiftproviderdown

      - alert: TicketsiftPaused
        expr: max by (namespace, profile, reason) (ticketsift_paused{reason!="provider"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work on {{ $labels.profile }} tickets is paused because of the {{ $labels.reason }}.
          runbook: docs/operations.md#ticketsiftpaused

      # The window is 0 in a process that still waits for Postgres or NATS, and above 0 from then on.
      - alert: TicketsiftNotRunning
        expr: |
          (
            max by (namespace, profile) (max_over_time(ticketsift_pace_window[6h]))
              unless max by (namespace, profile) (ticketsift_pace_window) > 0
          ) or absent_over_time(ticketsift_pace_window[6h])
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No process{{ with $labels.profile }} for {{ . }}{{ end }} has started and is being scraped.
          runbook: docs/operations.md#ticketsiftnotrunning

      - alert: TicketsiftBacklogOld
        expr: max by (namespace, profile) (ticketsift_backlog_age_seconds) > 3600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The oldest {{ $labels.profile }} ticket has waited {{ $value | humanizeDuration }}.
          runbook: docs/operations.md#ticketsiftbacklogold

      - alert: TicketsiftBacklogNearRetention
        expr: |
          max by (namespace, profile) (ticketsift_backlog_age_seconds / (ticketsift_stream_max_age_seconds > 0)) > 0.5
            or max by (namespace, profile) (ticketsift_backlog_retention_ratio) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.profile }} backlog is at {{ $value | humanizePercentage }} of the stream's limit, past which tickets are lost or refused.
          runbook: docs/operations.md#ticketsiftbacklognearretention

      - alert: TicketsiftOutboxStuck
        expr: max by (namespace, profile) (ticketsift_outbox_age_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: An event for {{ $labels.profile }} has waited {{ $value | humanizeDuration }} to be published.
          runbook: docs/operations.md#ticketsiftoutboxstuck
