# promtool test rules deploy/prometheus/alerts_test.yml
# A start for tests of your own thresholds. tests/deploy/test_alerts.py simulates many more cases.
rule_files: [alerts.yml]
group_eval_order: [streamconf-coverage, streamconf-labels, streamconf-workers]

tests:
  - name: 80% coverage is a real drop at 100 labels a minute, and noise at 10 an hour
    interval: 1m
    input_series:
      - series: streamconf_target_coverage_ratio{job="busy", level="90"}
        values: 0.9x60
      - series: streamconf_judged_total{job="busy", level="90"}
        values: 0+100x60
      - series: streamconf_covered_total{job="busy", level="90"}
        values: 0+80x60
      - series: streamconf_target_coverage_ratio{job="sparse", level="90"}
        values: 0.9x60
      - series: streamconf_judged_total{job="sparse", level="90"}
        values: 0x19 5x19 10x20
      - series: streamconf_covered_total{job="sparse", level="90"}
        values: 0x19 4x19 8x20
    alert_rule_test:
      - eval_time: 1h
        alertname: StreamconfUnderCoverage
        exp_alerts:
          - exp_labels: {job: busy, level: "90", window: 1h, severity: critical}
            exp_annotations:
              summary: The 90% level covers less than chance explains.
              description: Coverage over 1h is 80%.
              runbook: docs/operations.md#streamconfundercoverage
          - exp_labels: {job: busy, level: "90", window: 1d, severity: critical}
            exp_annotations:
              summary: The 90% level covers less than chance explains.
              description: Coverage over 1d is 80%.
              runbook: docs/operations.md#streamconfundercoverage
