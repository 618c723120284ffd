# In place of config.yaml when no token is set: no auth, so loopback only, and whoever asks also approves.
endpoint: { port: 9900 }
persistence: { type: sqlite, url: "${DATA_DIR:-../../data}/supervisor.db" }
remote-agents:
  - { name: monitoring, url: "${MONITORING_URL:-http://localhost:9901}" }
  - { name: tuning, url: "${TUNING_URL:-http://localhost:9902}" }
