# Scrapes `vmclient exporter` on this machine. Run Prometheus with it, or copy its two entries into your own file.
rule_files:
  - vmsnap.rules.yml

scrape_configs:
  - job_name: vmsnap
    scrape_interval: 30s
    # The exporter asks 32 agents at a time, and waits 3 s for one that is silent.
    scrape_timeout: 25s
    basic_auth:
      username: vmsnap
      # Beside this file, with what `vmclient exporter --show-password` prints. Only Prometheus's user should read it.
      password_file: exporter.password
    static_configs:
      - targets: ['127.0.0.1:7465']
