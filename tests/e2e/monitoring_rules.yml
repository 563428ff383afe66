# For `promtool test rules`.
rule_files:
  - ../../deploy/monitoring/vmsnap.rules.yml
evaluation_interval: 10m

tests:
  - interval: 10m
    input_series:
      - series: 'vmsnap_footprint_bytes{agent="lab",owner="dev",watch="leak",process="server"}'
        values: '104857600+2097152x48'
      - series: 'vmsnap_footprint_bytes{watch="flat"}'
        values: '104857600+0x48'
      - series: 'vmsnap_footprint_bytes{watch="step"}'
        values: '104857600+0x17 904857600+0x30'
      - series: 'vmsnap_footprint_bytes{watch="warm-up"}'
        values: '0+90000000x6 540000000+0x41'
      - series: 'vmsnap_footprint_bytes{watch="sawtooth"}'
        values: '1e8+1e8x9 1e8+1e8x9 1e8+1e8x9 1e8+1e8x9 1e8+1e8x9'
      - series: 'vmsnap_footprint_bytes{watch="exited"}'
        values: '104857600+2097152x33 stale'
      - {series: 'vmsnap_watch_up{agent="lab",owner="dev",watch="leak",process="server"}', values: '1+0x48'}
      - {series: 'vmsnap_watch_up{watch="flat"}', values: '1+0x48'}
      - {series: 'vmsnap_watch_up{watch="step"}', values: '1+0x48'}
      - {series: 'vmsnap_watch_up{watch="warm-up"}', values: '1+0x48'}
      - {series: 'vmsnap_watch_up{watch="sawtooth"}', values: '1+0x48'}
      - {series: 'vmsnap_watch_up{watch="exited"}', values: '1+0x33 0+0x14'}
      - {series: 'vmsnap_agent_up{agent="lab"}', values: '1+0x48'}
      - {series: 'vmsnap_agent_up{agent="dead"}', values: '1 0+0x47'}
    alert_rule_test:
      - {eval_time: 3h, alertname: VmsnapSteadyGrowth, exp_alerts: []}
      - eval_time: 5h
        alertname: VmsnapSteadyGrowth
        exp_alerts:
          - &leak
            exp_labels: {severity: warning, agent: lab, owner: dev, watch: leak, process: server}
            exp_annotations:
              summary: server on lab has kept growing, now by 12MiB an hour
              description: 'See what grows with: vmclient growth lab:dev/leak'
          - exp_labels: {severity: warning, watch: exited}
            exp_annotations:
              summary: ' on  has kept growing, now by 12MiB an hour'
              description: 'See what grows with: vmclient growth :/exited'
      - {eval_time: 6h, alertname: VmsnapSteadyGrowth, exp_alerts: [*leak]}
      - {eval_time: 8h, alertname: VmsnapSteadyGrowth, exp_alerts: [*leak]}
      - {eval_time: 10m, alertname: VmsnapAgentDown, exp_alerts: []}
      - eval_time: 30m
        alertname: VmsnapAgentDown
        exp_alerts:
          - exp_labels: {severity: warning, agent: dead}
            exp_annotations:
              summary: The agent dead does not answer, so its watches go unseen
              description: 'See why with: vmclient agents'
