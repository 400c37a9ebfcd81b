groups:
  - name: sayagain
    rules:
      - alert: StageDown
        # A server is listed only while it runs, so it is down if it was listed within the hour.
        expr: |
          max by (stage) (sayagain_workers) == 0
          or (0 * max by (stage) (max_over_time(sayagain_workers[1h])) unless max by (stage) (sayagain_workers))
             and on () sayagain_workers
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No {{ $labels.stage }} worker is running."

      - alert: PipelineUnseen
        expr: absent(sayagain_workers)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Redis is down, or both the vote and the trainer are."

      - alert: BacklogGrowing
        expr: |
          max by (stage) (sayagain_queue_age_seconds) > 10
          and max by (stage) (deriv(sayagain_queue_age_seconds[2m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Entries wait ever longer for {{ $labels.stage }}: add replicas of the busiest stage."

      - alert: ClientsRefused
        expr: sum(increase(sayagain_results_total{reason="busy"}[5m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The queue is full, and clients are being told so."

      # The share of rejections in speech. Silence and sounds enrolled to be ignored do not count.
      - record: sayagain:rejected:ratio10m
        expr: |
          sum(rate(sayagain_results_total{outcome="rejected", reason!~"no_speech|ignored"}[10m]))
          / sum(rate(sayagain_results_total{outcome!="error", reason!~"no_speech|ignored"}[10m]))

      - alert: RejectionsRising
        # Against the six hours before, since a microphone that hears talk all day rejects much of it.
        expr: |
          sayagain:rejected:ratio10m > 0.2 + (avg_over_time((sayagain:rejected:ratio10m >= 0)[6h:1m] offset 20m) or vector(0.3))
          and sum(increase(sayagain_results_total{outcome="rejected"}[10m])) >= 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "More speech is rejected than usual: check the microphone, the noise and the latest takes."

      - alert: DeadLetters
        expr: max(sayagain_dead_letters_kept) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some entries could not be processed: see `sayagain dead list`."
