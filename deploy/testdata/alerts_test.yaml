# For `promtool test rules`. Beside the series that fire are others that come close.
rule_files: [../helm/ticketsift/monitoring/alerts.yaml]

tests:
  - name: parse success, summed over replicas
    interval: 1m
    input_series:
      - {series: 'ticketsift_tickets_total{profile="bad", pod="a", status="ok"}', values: 0+60x90}
      - {series: 'ticketsift_tickets_total{profile="bad", pod="b", status="needs_review"}', values: 0+34x90}
      - {series: 'ticketsift_tickets_total{profile="bad", pod="b", status="failed"}', values: 0+6x90}
      - {series: 'ticketsift_tickets_total{profile="good", status="ok"}', values: 0+96x90}
      - {series: 'ticketsift_tickets_total{profile="good", status="failed"}', values: 0+4x90}
      - {series: 'ticketsift_tickets_total{profile="quiet", status="ok"}', values: 0+0.1x90}
      - {series: 'ticketsift_tickets_total{profile="quiet", status="failed"}', values: 0+0.1x90}
      - {series: 'ticketsift_tickets_total{profile="idle", status="ok"}', values: 0x90}
    alert_rule_test:
      - {alertname: TicketsiftParseSuccessLow, eval_time: 9m}
      - alertname: TicketsiftParseSuccessLow
        eval_time: 90m
        exp_alerts:
          - exp_labels: {profile: bad, severity: warning}
            exp_annotations:
              summary: Only 94% of the last hour's bad tickets got values.
              runbook: docs/operations.md#ticketsiftparsesuccesslow

  - name: review rate, which failures don't dilute
    interval: 1m
    input_series:
      - {series: 'ticketsift_tickets_total{profile="bad", status="ok"}', values: 0+84x90}
      - {series: 'ticketsift_tickets_total{profile="bad", status="needs_review"}', values: 0+16x90}
      - {series: 'ticketsift_tickets_total{profile="bad", status="failed"}', values: 0+100x90}
      - {series: 'ticketsift_tickets_total{profile="good", status="ok"}', values: 0+86x90}
      - {series: 'ticketsift_tickets_total{profile="good", status="needs_review"}', values: 0+14x90}
      - {series: 'ticketsift_tickets_total{profile="quiet", status="needs_review"}', values: 0+0.2x90}
    alert_rule_test:
      - alertname: TicketsiftReviewRateHigh
        eval_time: 90m
        exp_alerts:
          - exp_labels: {profile: bad, severity: warning}
            exp_annotations:
              summary: 16% of the last hour's bad results need review.
              runbook: docs/operations.md#ticketsiftreviewratehigh

  - name: overturn rate, which two replicas don't count twice
    interval: 1m
    input_series:
      - {series: 'ticketsift_reviewed_last_day{profile="bad"}', values: 100x40}
      - {series: 'ticketsift_overturned_last_day{profile="bad"}', values: 11x40}
      - {series: 'ticketsift_reviewed_last_day{profile="good"}', values: 100x40}
      - {series: 'ticketsift_overturned_last_day{profile="good"}', values: 10x40}
      - {series: 'ticketsift_reviewed_last_day{profile="quiet", pod="a"}', values: 12x40}
      - {series: 'ticketsift_reviewed_last_day{profile="quiet", pod="b"}', values: 12x40}
      - {series: 'ticketsift_overturned_last_day{profile="quiet", pod="a"}', values: 6x40}
      - {series: 'ticketsift_overturned_last_day{profile="quiet", pod="b"}', values: 6x40}
    alert_rule_test:
      - alertname: TicketsiftOverturnRateHigh
        eval_time: 35m
        exp_alerts:
          - exp_labels: {profile: bad, severity: warning}
            exp_annotations:
              summary: People changed the category in 11% of the last day's bad reviews.
              runbook: docs/operations.md#ticketsiftoverturnratehigh

  - name: an outage whose cause changes, in one namespace
    interval: 1m
    input_series:
      - {series: 'ticketsift_provider_down{namespace="n", profile="bad", cause="unreachable"}', values: 1x3 0x6}
      - {series: 'ticketsift_provider_down{namespace="n", profile="bad", cause="server_error"}', values: 0x3 1x6}
      - {series: 'ticketsift_provider_down{namespace="other", profile="bad", cause="bad_key"}', values: 0x4 1x2 0x2}
    alert_rule_test:
      - {alertname: TicketsiftProviderDown, eval_time: 4m}
      - alertname: TicketsiftProviderDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {namespace: n, profile: bad, severity: critical}
            exp_annotations:
              summary: "The model provider for bad is down: server_error."
              runbook: docs/operations.md#ticketsiftproviderdown

  - name: pauses, but not the provider's, which has its own alert
    interval: 1m
    input_series:
      - {series: 'ticketsift_paused{profile="bad", reason="database"}', values: 1x10}
      - {series: 'ticketsift_paused{profile="bad", reason="provider"}', values: 1x10}
      - {series: 'ticketsift_paused{profile="brief", reason="broker"}', values: 1x3 0x6}
    alert_rule_test:
      - alertname: TicketsiftPaused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {profile: bad, reason: database, severity: critical}
            exp_annotations:
              summary: Work on bad tickets is paused because of the database.
              runbook: docs/operations.md#ticketsiftpaused

  - name: processes that are gone or never start, but not one that is replaced
    interval: 1m
    input_series:
      - {series: 'ticketsift_pace_window{profile="gone"}', values: 32x5 stale}
      - {series: 'ticketsift_pace_window{profile="waiting"}', values: 0x30}
      - {series: 'ticketsift_pace_window{profile="good", pod="old"}', values: 32x5 stale}
      - {series: 'ticketsift_pace_window{profile="good", pod="new"}', values: _x4 0 32x25}
    alert_rule_test:
      - alertname: TicketsiftNotRunning
        eval_time: 20m
        exp_alerts:
          - exp_labels: {profile: gone, severity: critical}
            exp_annotations:
              summary: No process for gone has started and is being scraped.
              runbook: docs/operations.md#ticketsiftnotrunning
          - exp_labels: {profile: waiting, severity: critical}
            exp_annotations:
              summary: No process for waiting has started and is being scraped.
              runbook: docs/operations.md#ticketsiftnotrunning

  - name: nothing was ever scraped
    interval: 1m
    alert_rule_test:
      - alertname: TicketsiftNotRunning
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No process has started and is being scraped.
              runbook: docs/operations.md#ticketsiftnotrunning

  - name: the backlog, by age and by size; a stream with no limit is never near it
    interval: 1m
    input_series:
      - {series: 'ticketsift_backlog_age_seconds{profile="aged"}', values: 3000x20}
      - {series: 'ticketsift_stream_max_age_seconds{profile="aged"}', values: 4000x20}
      - {series: 'ticketsift_backlog_retention_ratio{profile="aged"}', values: 0x20}
      - {series: 'ticketsift_backlog_retention_ratio{profile="full"}', values: 0.6x20}
      - {series: 'ticketsift_backlog_age_seconds{profile="unlimited"}', values: 7200x20}
      - {series: 'ticketsift_stream_max_age_seconds{profile="unlimited"}', values: 0x20}
      - {series: 'ticketsift_backlog_retention_ratio{profile="good", pod="a"}', values: 0.4x20}
      - {series: 'ticketsift_backlog_retention_ratio{profile="good", pod="b"}', values: 0.4x20}
    alert_rule_test:
      - alertname: TicketsiftBacklogNearRetention
        eval_time: 15m
        exp_alerts:
          - exp_labels: {profile: aged, severity: critical}
            exp_annotations:
              summary: The aged backlog is at 75% of the stream's limit, past which tickets are lost or refused.
              runbook: docs/operations.md#ticketsiftbacklognearretention
          - exp_labels: {profile: full, severity: critical}
            exp_annotations:
              summary: The full backlog is at 60% of the stream's limit, past which tickets are lost or refused.
              runbook: docs/operations.md#ticketsiftbacklognearretention
      - alertname: TicketsiftBacklogOld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {profile: unlimited, severity: warning}
            exp_annotations:
              summary: The oldest unlimited ticket has waited 2h 0m 0s.
              runbook: docs/operations.md#ticketsiftbacklogold

  - name: the outbox
    interval: 1m
    input_series:
      - {series: 'ticketsift_outbox_age_seconds{profile="bad"}', values: 0+60x15}
      - {series: 'ticketsift_outbox_age_seconds{profile="good", pod="a"}', values: 200x15}
      - {series: 'ticketsift_outbox_age_seconds{profile="good", pod="b"}', values: 200x15}
    alert_rule_test:
      - {alertname: TicketsiftOutboxStuck, eval_time: 10m}
      - alertname: TicketsiftOutboxStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {profile: bad, severity: critical}
            exp_annotations:
              summary: An event for bad has waited 12m 0s to be published.
              runbook: docs/operations.md#ticketsiftoutboxstuck
