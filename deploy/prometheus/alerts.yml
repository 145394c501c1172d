# Alerts for a Prometheus that scrapes weir's admin port as the job "weir".
# docs/runbook.md has an entry under each alert's name.
groups:
  - name: weir-intake
    rules:
      - alert: WeirDown
        expr: up{job="weir"} == 0 or absent(up{job="weir"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "weir does not answer on {{ or $labels.instance \"any target\" }}"

      - alert: WeirRefusingWrites
        expr: weir_accepting_writes == 0 unless weir_draining == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers every write with 503"

      - alert: WeirTokenRefused
        expr: weir_health{check="tokens"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses the writes of a token"

      - alert: WeirLinesRejected
        expr: |
          sum by (token) (rate(weir_points_rejected_total[5m]))
            > 0.05 * sum by (token) (rate(weir_points_rejected_total[5m]) + rate(weir_points_accepted_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the lines of token {{ $labels.token }} are rejected"

      - alert: WeirTokenThrottled
        expr: |
          sum by (token) (rate(weir_requests_throttled_total[5m]))
            > 0.05 * sum by (token) (rate(weir_requests_total[5m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the requests of token {{ $labels.token }} are throttled"

      # Clients that cannot reach weir report no failure. They vanish.
      - alert: WeirTrafficFell
        expr: |
          sum by (token) (rate(weir_points_accepted_total[15m]))
            < 0.5 * (sum by (token) (rate(weir_points_accepted_total[15m] offset 1w)) > 1)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Token {{ $labels.token }} sends under half of what it did a week ago"

  - name: weir-spool
    rules:
      - alert: WeirSpoolFilling
        expr: weir_spool_bytes > 0.8 * weir_spool_max_bytes or weir_spool_seconds_until_full < 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The spool of {{ $labels.instance }} is over 80%, or will be full within the hour"

      - alert: WeirDiskTooSmall
        expr: weir_disk_free_bytes < weir_spool_max_bytes - weir_spool_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} would fill before its spool"

      - alert: WeirDiskSlow
        expr: histogram_quantile(0.99, rate(weir_spool_sync_duration_seconds_bucket[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Syncs on {{ $labels.instance }} take over half a second"

      # Not increase(): damage is often found during a start, before the first scrape.
      - alert: WeirSpoolDamaged
        expr: weir_spool_corrupt_records_total > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} found damaged records in its spool"

      - alert: WeirRollupBehind
        expr: |
          weir_health{check="rollup"} > 0
            or weir_rollup_backlog_points > 60 * sum without (token) (rate(weir_points_accepted_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Rollups on {{ $labels.instance }} are not keeping up"

  - name: weir-delivery
    rules:
      - alert: WeirUpstreamDown
        expr: weir_upstream_state{state="retrying"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot deliver to {{ $labels.upstream }}, and is retrying"

      - alert: WeirUpstreamHeld
        expr: weir_upstream_state{state="held"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} holds points for {{ $labels.upstream }} until someone acts"

      - alert: WeirUpstreamPaused
        expr: weir_upstream_state{state="paused"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }} has been paused on {{ $labels.instance }} for an hour"

      - alert: WeirUpstreamBehind
        expr: weir_upstream_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }} is over five minutes behind {{ $labels.instance }}"

      - alert: WeirDeadLetters
        expr: increase(weir_upstream_dead_lettered_points_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.upstream }} refused points from {{ $labels.instance }} for good"

      - alert: WeirPointsDropped
        expr: increase(weir_upstream_dropped_points_total[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} dropped accepted points meant for {{ $labels.upstream }}"

      - alert: WeirNotifierDown
        expr: weir_health{check="notifiers"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot send its own alerts to a notifier"

  - name: weir-configuration
    rules:
      - alert: WeirReloadFailed
        expr: weir_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new configuration, and runs on the old one"

      - alert: WeirCertificateExpiring
        expr: weir_tls_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} ends within 14 days"
