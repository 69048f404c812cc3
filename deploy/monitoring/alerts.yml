# Prometheus alert rules. docs/monitoring.md says what to do about each.
# Remove the group of a service that you do not run.
groups:
  - name: flagline-worker
    rules:
      - alert: FlaglineNoWorkers
        expr: absent(flagline_live)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No worker is running, so no comment is being moderated.

      - alert: FlaglineWorkerStuck
        expr: flagline_live == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The loop of {{ $labels.instance }} has stopped turning.

      - alert: FlaglineServerAway
        expr: max by (job, server) (flagline_outage) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Workers cannot use {{ $labels.server }}.

      - alert: FlaglineFallingBehind
        expr: sum by (job, topic) (flagline_lag_records) > 10000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Workers are {{ $value | humanize }} records behind on {{ $labels.topic }}.

      - alert: FlaglineRecordsExpired
        # The second half sees a reset at start-up, before the worker was first scraped.
        expr: >
          increase(flagline_offset_resets_total[1h]) > 0
          or (flagline_offset_resets_total > 0 unless flagline_offset_resets_total offset 1h)
        labels: { severity: critical }
        annotations:
          summary: Kafka deleted comments before they were read.

      - alert: FlaglineDeadLetters
        expr: >
          sum by (job) (rate(flagline_records_total{outcome="dead_letter"}[10m]))
          / sum by (job) (rate(flagline_records_total[10m])) > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are dead letters."

      - alert: FlaglineCommitsFailing
        expr: sum by (job) (increase(flagline_commit_failures_total[5m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Commits keep failing, so verdicts are being repeated.

  - name: flagline-pipeline
    rules:
      - alert: FlaglineReloadFailed
        expr: increase(flagline_reloads_total{result="failed"}[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused a changed config or model, and kept the old one."

      - alert: FlaglineFlagRateHigh
        expr: >
          sum by (job) (increase(flagline_verdicts_total{action!="allow"}[30m]))
          / (sum by (job) (increase(flagline_verdicts_total[30m])) > 100) > 0.3
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of comments are being flagged."

  # Each compares the last hour with the day before it, and waits until both hold enough comments
  # for the difference not to be chance.
  - name: flagline-drift
    rules:
      - record: flagline:comments:hour
        expr: sum by (job, community) (increase(flagline_community_verdicts_total[1h]))
      - record: flagline:flags:hour
        expr: sum by (job, community) (increase(flagline_community_verdicts_total{action!="allow"}[1h]))
      - record: flagline:usual_flags:hour
        expr: >
          flagline:comments:hour
          * sum by (job, community) (increase(flagline_community_verdicts_total{action!="allow"}[1d] offset 1h))
          / (sum by (job, community) (increase(flagline_community_verdicts_total[1d] offset 1h)) > 1000)
      - record: flagline:mean_score:change
        expr: >
          sum by (job, label) (increase(flagline_score_sum[1h]))
          / (sum by (job, label) (increase(flagline_score_count[1h])) > 2000)
          / (sum by (job, label) (increase(flagline_score_sum[1d] offset 1h)) > 200)
          * sum by (job, label) (increase(flagline_score_count[1d] offset 1h))

      - alert: FlaglineFlagRateRose
        expr: flagline:flags:hour > 2 * flagline:usual_flags:hour + 15
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The share of comments that is flagged is over twice the usual one.

      - alert: FlaglineFlagRateFell
        expr: flagline:flags:hour < (flagline:usual_flags:hour > 20) / 3
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The share of comments that is flagged is under a third of the usual one.

      - alert: FlaglineScoresShifted
        expr: flagline:mean_score:change > 2 or flagline:mean_score:change < 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The mean {{ $labels.label }} score has doubled or halved.

      - alert: FlaglineRuleSurged
        expr: >
          sum by (job, rule, name) (increase(flagline_rule_hits_total[1h]))
          > 5 * sum by (job, rule, name) (increase(flagline_rule_hits_total[1d] offset 1h)) / 24 + 50
          and on (job) flagline_community_verdicts_total offset 1d
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The rule {{ $labels.rule }} {{ $labels.name }} is met five times as often as usual.

  - name: flagline-http
    rules:
      - alert: FlaglineHttpDown
        expr: absent(flagline_http_requests_total)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The HTTP service is not running, so its clients may be posting comments unchecked.

      - alert: FlaglineHttpErrors
        expr: >
          sum by (job, path) (rate(flagline_http_requests_total{code!="200"}[5m]))
          / sum by (job, path) (rate(flagline_http_requests_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.path }} fail."
