# Prometheus alert rules for a service that exports sluice_pool_metrics(). Fit the thresholds to your service.
groups:
  - name: sluice
    rules:
      - alert: SluiceShedsLoad
        expr: |
          rate(sluice_timeouts_total[5m])
            / (rate(sluice_timeouts_total[5m]) + rate(sluice_acquires_total[5m])) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.priority }} acquires of pool {{ $labels.pool }} time out"
          description: Give that priority more streams or a longer timeout, or send less work.

      - alert: SluiceMissesGoal
        expr: rate(sluice_goal_misses_total[5m]) / rate(sluice_latency_seconds_count[5m]) > 0.01
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the urgent leases of pool {{ $labels.pool }} miss their goal"
          description: The service's log names the part that was slow, and what to try.

      # A ring does not track its leases, so this is for lease pools.
      - alert: SluiceLeaseForgotten
        expr: sluice_oldest_lease_seconds > 300
        labels:
          severity: warning
        annotations:
          summary: "A lease of pool {{ $labels.pool }} has been out for {{ $value | humanizeDuration }}"
          description: The pool's dump shows its holder and its tag.
