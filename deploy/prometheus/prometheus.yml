global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: sayagain
    # Compose gives a service's name one address for each replica.
    dns_sd_configs:
      - type: A
        port: 9100
        refresh_interval: 10s
        # The outlets are on the host's network, where they have no such name.
        names: [capture, endpoint, features, ccp, dtw, gmm, hmm, hybrid, kohonen, encoder, text, vote, trainer,
                gateway, wyoming]
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
