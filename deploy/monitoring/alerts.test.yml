# promtool test rules alerts.test.yml
rule_files: [alerts.yml]

tests:
  - name: healthy services raise no alert, even after a rebalance and a few bad records
    interval: 1m
    input_series:
      - { series: 'flagline_live{job="w"}', values: 1x90 }
      - { series: 'flagline_outage{job="w", server="kafka"}', values: 0x20 1 0x70 }
      - { series: 'flagline_lag_records{job="w", topic="comments"}', values: 0x20 90000x5 200x65 }
      - { series: 'flagline_offset_resets_total{job="w"}', values: 0x90 }
      - { series: 'flagline_commit_failures_total{job="w"}', values: 0x20 1x70 }
      - { series: 'flagline_records_total{job="w", outcome="verdict"}', values: 0+1000x90 }
      - { series: 'flagline_records_total{job="w", outcome="dead_letter"}', values: 0+1x90 }
      - { series: 'flagline_reloads_total{job="w", result="ok"}', values: 0x20 1x70 }
      - { series: 'flagline_reloads_total{job="w", result="failed"}', values: 0x90 }
      - { series: 'flagline_verdicts_total{job="w", action="allow"}', values: 0+900x90 }
      - { series: 'flagline_verdicts_total{job="w", action="review"}', values: 0+100x90 }
      - { series: 'flagline_verdicts_total{job="quiet", action="review"}', values: 0+1x90 }
      - { series: 'flagline_http_requests_total{job="h", path="/v1/score", code="200"}', values: 0+100x90 }
      - { series: 'flagline_http_requests_total{job="h", path="/v1/score", code="400"}', values: 0+1x90 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[90m])
        eval_time: 90m
        exp_samples: []

  - name: nothing is running
    interval: 1m
    alert_rule_test:
      - alertname: FlaglineNoWorkers
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No worker is running, so no comment is being moderated." }
      - alertname: FlaglineHttpDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: The HTTP service is not running, so its clients may be posting comments unchecked.

  - name: one worker is stuck, and Redis is away for the other
    interval: 1m
    input_series:
      - { series: 'flagline_live{job="w", instance="a"}', values: 0x20 }
      - { series: 'flagline_live{job="w", instance="b"}', values: 1x20 }
      - { series: 'flagline_outage{job="w", instance="a", server="redis"}', values: 0x20 }
      - { series: 'flagline_outage{job="w", instance="b", server="redis"}', values: 1x20 }
      - { series: 'flagline_lag_records{job="w", instance="a", topic="comments"}', values: 6000x20 }
      - { series: 'flagline_lag_records{job="w", instance="b", topic="comments"}', values: 6000x20 }
    alert_rule_test:
      - alertname: FlaglineWorkerStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: w, instance: a }
            exp_annotations: { summary: The loop of a has stopped turning. }
      - alertname: FlaglineServerAway
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: w, server: redis }
            exp_annotations: { summary: Workers cannot use redis. }
      - alertname: FlaglineFallingBehind
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, job: w, topic: comments }
            exp_annotations: { summary: Workers are 12k records behind on comments. }

  - name: offsets expire, under a running worker and before a new one's first scrape
    interval: 1m
    input_series:
      - { series: 'flagline_offset_resets_total{instance="running"}', values: 0x70 1x100 }
      - { series: 'flagline_offset_resets_total{instance="new"}', values: _x70 1x100 }
    alert_rule_test:
      - alertname: FlaglineRecordsExpired
        eval_time: 75m
        exp_alerts:
          - exp_labels: { severity: critical, instance: running }
            exp_annotations: { summary: Kafka deleted comments before they were read. }
          - exp_labels: { severity: critical, instance: new }
            exp_annotations: { summary: Kafka deleted comments before they were read. }
      - { alertname: FlaglineRecordsExpired, eval_time: 140m, exp_alerts: [] }

  - name: a bad release
    interval: 1m
    input_series:
      - { series: 'flagline_records_total{job="w", outcome="verdict"}', values: 0+95x60 }
      - { series: 'flagline_records_total{job="w", outcome="dead_letter"}', values: 0+5x60 }
      - { series: 'flagline_commit_failures_total{job="w"}', values: 0+1x60 }
      - { series: 'flagline_reloads_total{instance="a", result="failed"}', values: 0x30 1x30 }
      - { series: 'flagline_verdicts_total{job="w", action="allow"}', values: 0+50x60 }
      - { series: 'flagline_verdicts_total{job="w", action="hide"}', values: 0+50x60 }
      - { series: 'flagline_http_requests_total{job="h", path="/v1/score", code="200"}', values: 0+80x60 }
      - { series: 'flagline_http_requests_total{job="h", path="/v1/score", code="401"}', values: 0+20x60 }
    alert_rule_test:
      - alertname: FlaglineDeadLetters
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, job: w }
            exp_annotations: { summary: 5% of records are dead letters. }
      - alertname: FlaglineCommitsFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, job: w }
            exp_annotations: { summary: "Commits keep failing, so verdicts are being repeated." }
      - alertname: FlaglineReloadFailed
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, result: failed }
            exp_annotations: { summary: "a refused a changed config or model, and kept the old one." }
      - alertname: FlaglineFlagRateHigh
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, job: w }
            exp_annotations: { summary: 50% of comments are being flagged. }
      - alertname: FlaglineHttpErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, job: h, path: /v1/score }
            exp_annotations: { summary: 20% of requests to /v1/score fail. }

  - name: after a steady day, flags triple in one community and stop in another
    interval: 5m
    input_series:
      - { series: 'flagline_community_verdicts_total{job="w", community="news", action="allow"}', values: 0+970x324 }
      - { series: 'flagline_community_verdicts_total{job="w", community="news", action="review"}', values: 0+30x300 9095+95x23 }
      - { series: 'flagline_community_verdicts_total{job="w", community="games", action="allow"}', values: 0+970x324 }
      - { series: 'flagline_community_verdicts_total{job="w", community="games", action="review"}', values: 0+30x300 9000x23 }
      # Traffic triples here, with the same share flagged.
      - { series: 'flagline_community_verdicts_total{job="w", community="sport", action="allow"}', values: 0+970x300 293910+2910x23 }
      - { series: 'flagline_community_verdicts_total{job="w", community="sport", action="review"}', values: 0+30x300 9090+90x23 }
      # Too few comments to tell.
      - { series: 'flagline_community_verdicts_total{job="w", community="chess", action="allow"}', values: 0+5x324 }
      - { series: 'flagline_community_verdicts_total{job="w", community="chess", action="review"}', values: 3x300 4+1x23 }
      - { series: 'flagline_score_count{job="w", label="toxic"}', values: 0+1000x324 }
      - { series: 'flagline_score_sum{job="w", label="toxic"}', values: 0+80x300 24010+10x23 }
      - { series: 'flagline_score_count{job="w", label="spam"}', values: 0+1000x324 }
      - { series: 'flagline_score_sum{job="w", label="spam"}', values: 0+20x324 }
      - { series: 'flagline_rule_hits_total{job="w", rule="custom", name="raid"}', values: 0x300 40+40x23 }
      - { series: 'flagline_rule_hits_total{job="w", rule="threshold", name="toxic"}', values: 0+90x324 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname=~"Flagline(FlagRate|Scores|Rule).*"}[25h])
        eval_time: 25h
        exp_samples: []
    alert_rule_test:
      - alertname: FlaglineFlagRateRose
        eval_time: 26h20m
        exp_alerts:
          - exp_labels: { severity: warning, job: w, community: news }
            exp_annotations: { summary: The share of comments that is flagged is over twice the usual one. }
      - alertname: FlaglineFlagRateFell
        eval_time: 26h20m
        exp_alerts:
          - exp_labels: { severity: warning, job: w, community: games }
            exp_annotations: { summary: The share of comments that is flagged is under a third of the usual one. }
      - alertname: FlaglineScoresShifted
        eval_time: 26h20m
        exp_alerts:
          - exp_labels: { severity: warning, job: w, label: toxic }
            exp_annotations: { summary: The mean toxic score has doubled or halved. }
      - alertname: FlaglineRuleSurged
        eval_time: 26h20m
        exp_alerts:
          - exp_labels: { severity: warning, job: w, rule: custom, name: raid }
            exp_annotations: { summary: The rule custom raid is met five times as often as usual. }
