# Each job is one deployment. docs/operations.md has a runbook entry for every alert.
groups:
  - name: streamconf-coverage
    interval: 1m
    rules:
      # An hour shows a drop in a busy stream, and a day one in a stream with few labels.
      - record: job_level:streamconf_judged:increase
        expr: sum by (job, level) (increase(streamconf_judged_total{job!="streamconf-replay"}[1h]))
        labels: {window: 1h}
      - record: job_level:streamconf_judged:increase
        expr: sum by (job, level) (increase(streamconf_judged_total{job!="streamconf-replay"}[1d]))
        labels: {window: 1d}
      - record: job_level:streamconf_covered:increase
        expr: sum by (job, level) (increase(streamconf_covered_total{job!="streamconf-replay"}[1h]))
        labels: {window: 1h}
      - record: job_level:streamconf_covered:increase
        expr: sum by (job, level) (increase(streamconf_covered_total{job!="streamconf-replay"}[1d]))
        labels: {window: 1d}

      # A fifth more misses than the level allows, and at most two points more, is tolerated.
      - record: job_level:streamconf_tolerated_misses:increase
        expr: |
          job_level:streamconf_judged:increase * on (job, level) group_left ()
          min by (job, level) (
            1 - streamconf_target_coverage_ratio
            + clamp_max(0.2 * (1 - streamconf_target_coverage_ratio), 0.02)
          )

      # Bernstein's inequality: independent misses with mean m pass m + L/3 + sqrt(L²/9 + 2Lm)
      # with probability below exp(-L), however few they are. L = 9 makes that 1 in 8,000.
      - alert: StreamconfUnderCoverage
        expr: |
          job_level:streamconf_covered:increase / job_level:streamconf_judged:increase
          and
          job_level:streamconf_judged:increase - job_level:streamconf_covered:increase
          > job_level:streamconf_tolerated_misses:increase
            + 3 + sqrt(9 + 18 * job_level:streamconf_tolerated_misses:increase)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.level }}% level covers less than chance explains.
          description: Coverage over {{ $labels.window }} is {{ $value | humanizePercentage }}.
          runbook: docs/operations.md#streamconfundercoverage

  - name: streamconf-labels
    interval: 1m
    rules:
      - record: job:streamconf_judged:increase1h
        expr: max by (job) (job_level:streamconf_judged:increase{window="1h"})

      # A daily batch of labels touches one or two hours of the day, and a steady flow more.
      - alert: StreamconfLabelsStopped
        expr: |
          job:streamconf_judged:increase1h == 0
          and sum by (job) (increase(streamconf_predictions_total[1h])) > 0
          and count_over_time((job:streamconf_judged:increase1h > 0)[1d:1h]) >= 4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Predictions keep coming, but no label has matched one for an hour.
          runbook: docs/operations.md#streamconflabelsstopped

      - alert: StreamconfNoLabelsForADay
        expr: |
          job:streamconf_judged:increase1h == 0
          and sum by (job) (increase(streamconf_predictions_total[1d])) > 0
        for: 25h
        labels: {severity: warning}
        annotations:
          summary: No label has matched a prediction for over a day.
          runbook: docs/operations.md#streamconfnolabelsforaday

  - name: streamconf-workers
    interval: 1m
    rules:
      # The second half sees dead letters that came before a worker's first scrape.
      - alert: StreamconfDeadLetters
        expr: |
          sum by (job) (
            increase(streamconf_dead_letters_total[15m]) > 0
            or (streamconf_dead_letters_total > 0 unless streamconf_dead_letters_total offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Messages were refused, and are in the dead-letter topic.
          runbook: docs/operations.md#streamconfdeadletters

      - alert: StreamconfLag
        expr: |
          sum by (job) (streamconf_lag_messages) > 100
          and sum by (job) (streamconf_lag_messages) > 60 * sum by (job) (
            rate(streamconf_predictions_total[5m]) + rate(streamconf_labels_total[5m])
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The workers are more than a minute's work behind their input.
          runbook: docs/operations.md#streamconflag

      - alert: StreamconfNoWorkerReady
        expr: |
          0 * max by (job) (max_over_time(streamconf_ready[1d]))
          unless max by (job) (streamconf_ready) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No worker is processing, so no intervals are issued.
          runbook: docs/operations.md#streamconfnoworkerready
