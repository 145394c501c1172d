# A week of traffic, apart from the other tests so that it can be evaluated in long steps.
rule_files: [alerts.yml]
evaluation_interval: 15m

tests:
  - name: a busy token falls silent, and so does one that hardly sent
    interval: 5m
    input_series:
      - {series: 'weir_points_accepted_total{token="ios"}', values: 0+3000x2040 6120000x20}
      - {series: 'weir_points_accepted_total{token="web"}', values: 0+5x2040 10200x20}
    alert_rule_test:
      - {eval_time: 170h, alertname: WeirTrafficFell, exp_alerts: []}
      - eval_time: 171h
        alertname: WeirTrafficFell
        exp_alerts:
          - exp_labels: {token: ios, severity: warning}
            exp_annotations: {summary: "Token ios sends under half of what it did a week ago"}
