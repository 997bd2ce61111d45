# Scrapes the roles of compose.yaml. List each process, so that one which is gone shows as down.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: paylatch
    static_configs:
      - targets:
          - gateway:9400
          - ledger:9400
          - settler:9400
          - intake:9400
          - views:9400
          - publisher:9400
          - notary:9400
          - notify:9400
          - watch:9400
