# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a stage that stays down alerts, and one that restarts does not
    interval: 1m
    input_series:
      - {series: 'sayagain_workers{stage="hmm", service="vote"}', values: 1 1 0 0 0 0 0}
      - {series: 'sayagain_workers{stage="hmm", service="trainer"}', values: 1 1 0 0 0 0 0}
      - {series: 'sayagain_workers{stage="gmm", service="vote"}', values: 1 1 0 1 1 1 1}
      - {series: 'sayagain_workers{stage="gateway", service="vote"}', values: 1 1 1 1 stale}
    alert_rule_test:
      - {eval_time: 2m, alertname: StageDown}
      - eval_time: 3m
        alertname: StageDown
        exp_alerts:
          - &hmm
            exp_labels: {severity: critical, stage: hmm}
            exp_annotations: {summary: No hmm worker is running.}
      - eval_time: 6m
        alertname: StageDown
        exp_alerts:
          - *hmm
          - exp_labels: {severity: critical, stage: gateway}
            exp_annotations: {summary: No gateway worker is running.}
      - {eval_time: 6m, alertname: PipelineUnseen}

  - name: the loss of Redis is one alert
    interval: 1m
    input_series:
      - {series: 'sayagain_workers{stage="hmm"}', values: 1 1 stale}
    alert_rule_test:
      - {eval_time: 4m, alertname: StageDown}
      - eval_time: 4m
        alertname: PipelineUnseen
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Redis is down, or both the vote and the trainer are."}

  - name: a backlog alerts while it grows, and not while it drains
    interval: 30s
    input_series:
      - {series: 'sayagain_queue_age_seconds{stage="capture"}', values: 0+10x12 110-5x20}
      - {series: 'sayagain_queue_age_seconds{stage="vote"}', values: 0+0.01x32}
    alert_rule_test:
      - eval_time: 5m
        alertname: BacklogGrowing
        exp_alerts:
          - exp_labels: {severity: warning, stage: capture}
            exp_annotations: {summary: "Entries wait ever longer for capture: add replicas of the busiest stage."}
      - {eval_time: 10m, alertname: BacklogGrowing}

  - name: busy answers alert
    interval: 1m
    input_series:
      - {series: 'sayagain_results_total{outcome="error", reason="busy"}', values: 0 0 0 40}
    alert_rule_test:
      - {eval_time: 2m, alertname: ClientsRefused}
      - eval_time: 3m
        alertname: ClientsRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The queue is full, and clients are being told so."}

  - name: rejections alert when they rise, and not when they are steadily high
    interval: 1m
    input_series:
      - {series: 'sayagain_results_total{outcome="accepted", reason=""}', values: 0+6x60 361+1x30}
      - {series: 'sayagain_results_total{outcome="rejected", reason="unknown_word"}', values: 0+4x60 249+9x30}
      - {series: 'sayagain_results_total{outcome="rejected", reason="no_speech"}', values: 0+100x90}
    alert_rule_test:
      - {eval_time: 55m, alertname: RejectionsRising}
      - eval_time: 75m
        alertname: RejectionsRising
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "More speech is rejected than usual: check the microphone, the noise and the latest takes."

  - name: dead letters alert until they are dealt with
    interval: 1m
    input_series:
      - {series: sayagain_dead_letters_kept, values: 0 2 2 0}
    alert_rule_test:
      - eval_time: 2m
        alertname: DeadLetters
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Some entries could not be processed: see `sayagain dead list`."}
      - {eval_time: 3m, alertname: DeadLetters}
