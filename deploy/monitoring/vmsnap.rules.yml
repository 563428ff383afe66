groups:
  - name: vmsnap
    rules:
      # A leak raises the floor of a footprint. Bursts, a collector's sawtooth and a single step do not keep doing so.
      - record: vmsnap:footprint_floor_rise_bytes:1h
        expr: min_over_time(vmsnap_footprint_bytes[1h]) - min_over_time(vmsnap_footprint_bytes[1h] offset 1h)

      - alert: VmsnapSteadyGrowth
        expr: vmsnap:footprint_floor_rise_bytes:1h > 4 * 1024 * 1024 and vmsnap_watch_up == 1
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.process }} on {{ $labels.agent }} has kept growing, now by {{ $value | humanize1024 }}B an hour'
          description: 'See what grows with: vmclient growth {{ $labels.agent }}:{{ $labels.owner }}/{{ $labels.watch }}'

      - alert: VmsnapAgentDown
        expr: vmsnap_agent_up == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: 'The agent {{ $labels.agent }} does not answer, so its watches go unseen'
          description: 'See why with: vmclient agents'
