# promtool test rules deploy/prometheus/*.test.yml
# In most cases one series should raise the alert, and a second, near it, should not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: one target is down
    interval: 1m
    input_series:
      - {series: 'up{instance="a",job="weir"}', values: 0x10}
      - {series: 'up{instance="b",job="weir"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 1m, alertname: WeirDown, exp_alerts: []}
      - eval_time: 3m
        alertname: WeirDown
        exp_alerts:
          - exp_labels: {instance: a, job: weir, severity: critical}
            exp_annotations: {summary: "weir does not answer on a"}

  - name: no target is left
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x10}
    alert_rule_test:
      - eval_time: 3m
        alertname: WeirDown
        exp_alerts:
          - exp_labels: {job: weir, severity: critical}
            exp_annotations: {summary: "weir does not answer on any target"}

  - name: writes are refused, and not for a drain
    interval: 1m
    input_series:
      - {series: 'weir_accepting_writes{instance="a"}', values: 0x10}
      - {series: 'weir_accepting_writes{instance="b"}', values: 0x10}
      - {series: 'weir_draining{instance="a"}', values: 0x10}
      - {series: 'weir_draining{instance="b"}', values: 1x10}
    alert_rule_test:
      - eval_time: 2m
        alertname: WeirRefusingWrites
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a answers every write with 503"}

  - name: a tenth of the lines is bad, against a hundredth
    interval: 1m
    input_series:
      - {series: 'weir_points_rejected_total{token="ios"}', values: 0+10x30}
      - {series: 'weir_points_rejected_total{token="web"}', values: 0+1x30}
      - {series: 'weir_points_accepted_total{token="ios"}', values: 0+90x30}
      - {series: 'weir_points_accepted_total{token="web"}', values: 0+99x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: WeirLinesRejected, exp_alerts: []}
      - eval_time: 20m
        alertname: WeirLinesRejected
        exp_alerts:
          - exp_labels: {token: ios, severity: warning}
            exp_annotations: {summary: "Over 5% of the lines of token ios are rejected"}

  - name: a tenth of the requests is throttled, against a hundredth
    interval: 1m
    input_series:
      - {series: 'weir_requests_throttled_total{token="ios"}', values: 0+10x30}
      - {series: 'weir_requests_throttled_total{token="web"}', values: 0+1x30}
      - {series: 'weir_requests_total{token="ios"}', values: 0+100x30}
      - {series: 'weir_requests_total{token="web"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: WeirTokenThrottled, exp_alerts: []}
      - eval_time: 20m
        alertname: WeirTokenThrottled
        exp_alerts:
          - exp_labels: {token: ios, severity: warning}
            exp_annotations: {summary: "Over 5% of the requests of token ios are throttled"}

  - name: the spool is over 80%
    interval: 1m
    input_series:
      - {series: 'weir_spool_bytes{instance="a"}', values: 85x10}
      - {series: 'weir_spool_bytes{instance="b"}', values: 75x10}
      - {series: 'weir_spool_max_bytes{instance="a"}', values: 100x10}
      - {series: 'weir_spool_max_bytes{instance="b"}', values: 100x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: WeirSpoolFilling, exp_alerts: []}
      - eval_time: 6m
        alertname: WeirSpoolFilling
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "The spool of a is over 80%, or will be full within the hour"}

  - name: the spool fills fast
    interval: 1m
    input_series:
      - {series: 'weir_spool_seconds_until_full{instance="a"}', values: 1800x10}
      - {series: 'weir_spool_seconds_until_full{instance="b"}', values: 7200x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirSpoolFilling
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "The spool of a is over 80%, or will be full within the hour"}

  - name: the disk has less room than the spool may take
    interval: 1m
    input_series:
      - {series: 'weir_disk_free_bytes{instance="a"}', values: 50x40}
      - {series: 'weir_disk_free_bytes{instance="b"}', values: 70x40}
      - {series: 'weir_spool_bytes{instance="a"}', values: 40x40}
      - {series: 'weir_spool_bytes{instance="b"}', values: 40x40}
      - {series: 'weir_spool_max_bytes{instance="a"}', values: 100x40}
      - {series: 'weir_spool_max_bytes{instance="b"}', values: 100x40}
    alert_rule_test:
      - eval_time: 31m
        alertname: WeirDiskTooSmall
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The disk of a would fill before its spool"}

  - name: a tenth of the syncs is slow
    interval: 1m
    input_series:
      - {series: 'weir_spool_sync_duration_seconds_bucket{instance="a",le="0.1"}', values: 0+90x20}
      - {series: 'weir_spool_sync_duration_seconds_bucket{instance="b",le="0.1"}', values: 0+100x20}
      - {series: 'weir_spool_sync_duration_seconds_bucket{instance="a",le="1"}', values: 0+100x20}
      - {series: 'weir_spool_sync_duration_seconds_bucket{instance="b",le="1"}', values: 0+100x20}
      - {series: 'weir_spool_sync_duration_seconds_bucket{instance="a",le="+Inf"}', values: 0+100x20}
      - {series: 'weir_spool_sync_duration_seconds_bucket{instance="b",le="+Inf"}', values: 0+100x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: WeirDiskSlow
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "Syncs on a take over half a second"}

  - name: damage was found before the first scrape
    interval: 1m
    input_series:
      - {series: 'weir_spool_corrupt_records_total{instance="a"}', values: 1x5}
      - {series: 'weir_spool_corrupt_records_total{instance="b"}', values: 0x5}
    alert_rule_test:
      - eval_time: 1m
        alertname: WeirSpoolDamaged
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a found damaged records in its spool"}

  - name: the rollup check warns
    interval: 1m
    input_series:
      - {series: 'weir_health{instance="a",check="rollup"}', values: 1x15}
      - {series: 'weir_health{instance="b",check="rollup"}', values: 0x15}
    alert_rule_test:
      - eval_time: 11m
        alertname: WeirRollupBehind
        exp_alerts:
          - exp_labels: {instance: a, check: rollup, severity: warning}
            exp_annotations: {summary: "Rollups on a are not keeping up"}

  - name: two minutes of points wait to be rolled up, against six seconds
    interval: 1m
    input_series:
      - {series: 'weir_rollup_backlog_points{instance="a"}', values: 1200x20}
      - {series: 'weir_rollup_backlog_points{instance="b"}', values: 60x20}
      - {series: 'weir_points_accepted_total{instance="a",token="ios"}', values: 0+600x20}
      - {series: 'weir_points_accepted_total{instance="b",token="ios"}', values: 0+600x20}
    alert_rule_test:
      - eval_time: 18m
        alertname: WeirRollupBehind
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "Rollups on a are not keeping up"}

  - name: an outage outlasts a blip
    interval: 1m
    input_series:
      - {series: 'weir_upstream_state{instance="a",upstream="main",state="retrying"}', values: 1x10}
      - {series: 'weir_upstream_state{instance="b",upstream="main",state="retrying"}', values: 1x2 0x7}
    alert_rule_test:
      - {eval_time: 2m, alertname: WeirUpstreamDown, exp_alerts: []}
      - eval_time: 6m
        alertname: WeirUpstreamDown
        exp_alerts:
          - exp_labels: {instance: a, upstream: main, state: retrying, severity: warning}
            exp_annotations: {summary: "a cannot deliver to main, and is retrying"}

  - name: a hold lasts
    interval: 1m
    input_series:
      - {series: 'weir_upstream_state{instance="a",upstream="main",state="held"}', values: 1x10}
      - {series: 'weir_upstream_state{instance="b",upstream="main",state="held"}', values: 0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirUpstreamHeld
        exp_alerts:
          - exp_labels: {instance: a, upstream: main, state: held, severity: warning}
            exp_annotations: {summary: "a holds points for main until someone acts"}

  - name: the lag grows
    interval: 1m
    input_series:
      - {series: 'weir_upstream_lag_seconds{instance="a",upstream="main"}', values: 0+60x20}
      - {series: 'weir_upstream_lag_seconds{instance="b",upstream="main"}', values: 30x20}
    alert_rule_test:
      - {eval_time: 10m, alertname: WeirUpstreamBehind, exp_alerts: []}
      - eval_time: 17m
        alertname: WeirUpstreamBehind
        exp_alerts:
          - exp_labels: {instance: a, upstream: main, severity: warning}
            exp_annotations: {summary: "main is over five minutes behind a"}

  - name: new dead letters count, and old ones do not
    interval: 1m
    input_series:
      - {series: 'weir_upstream_dead_lettered_points_total{instance="a",upstream="main"}', values: 0x4 7x30}
      - {series: 'weir_upstream_dead_lettered_points_total{instance="b",upstream="main"}', values: 7x35}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirDeadLetters
        exp_alerts:
          - exp_labels: {instance: a, upstream: main, severity: warning}
            exp_annotations: {summary: "main refused points from a for good"}
      - {eval_time: 30m, alertname: WeirDeadLetters, exp_alerts: []}

  - name: new drops count, and old ones do not
    interval: 1m
    input_series:
      - {series: 'weir_upstream_dropped_points_total{instance="a",upstream="main"}', values: 0x4 7x30}
      - {series: 'weir_upstream_dropped_points_total{instance="b",upstream="main"}', values: 7x35}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirPointsDropped
        exp_alerts:
          - exp_labels: {instance: a, upstream: main, severity: critical}
            exp_annotations: {summary: "a dropped accepted points meant for main"}
      - {eval_time: 30m, alertname: WeirPointsDropped, exp_alerts: []}

  - name: a bad file is left in place
    interval: 1m
    input_series:
      - {series: 'weir_config_last_reload_successful{instance="a"}', values: 0x10}
      - {series: 'weir_config_last_reload_successful{instance="b"}', values: 0x2 1x7}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirReloadFailed
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a refused its new configuration, and runs on the old one"}

  - name: 13 days are left, against 15
    interval: 1m
    input_series:
      - {series: 'weir_tls_certificate_expiry_timestamp_seconds{instance="a"}', values: 1123200x5}
      - {series: 'weir_tls_certificate_expiry_timestamp_seconds{instance="b"}', values: 1296000x5}
    alert_rule_test:
      - eval_time: 1m
        alertname: WeirCertificateExpiring
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The certificate of a ends within 14 days"}

  - name: a token stays refused, against a short spell
    interval: 1m
    input_series:
      - {series: 'weir_health{instance="a",check="tokens"}', values: 1x10}
      - {series: 'weir_health{instance="b",check="tokens"}', values: 1x2 0x7}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirTokenRefused
        exp_alerts:
          - exp_labels: {instance: a, check: tokens, severity: warning}
            exp_annotations: {summary: "a refuses the writes of a token"}

  - name: a pause is forgotten
    interval: 1m
    input_series:
      - {series: 'weir_upstream_state{instance="a",upstream="main",state="paused"}', values: 1x70}
    alert_rule_test:
      - {eval_time: 50m, alertname: WeirUpstreamPaused, exp_alerts: []}
      - eval_time: 61m
        alertname: WeirUpstreamPaused
        exp_alerts:
          - exp_labels: {instance: a, upstream: main, state: paused, severity: warning}
            exp_annotations: {summary: "main has been paused on a for an hour"}

  - name: a notifier stays down, against a short spell
    interval: 1m
    input_series:
      - {series: 'weir_health{instance="a",check="notifiers"}', values: 1x10}
      - {series: 'weir_health{instance="b",check="notifiers"}', values: 1x2 0x7}
    alert_rule_test:
      - eval_time: 6m
        alertname: WeirNotifierDown
        exp_alerts:
          - exp_labels: {instance: a, check: notifiers, severity: critical}
            exp_annotations: {summary: "a cannot send its own alerts to a notifier"}
