endpoint: { port: 9900 }
persistence: { type: sqlite, url: "${DATA_DIR:-../../data}/supervisor.db" }
remote-agents:
  - { name: monitoring, url: "${MONITORING_URL:-http://localhost:9901}" }
  - { name: tuning, url: "${TUNING_URL:-http://localhost:9902}" }
