endpoint: { port: 9900 }
persistence: { type: sqlite, url: "${DATA_DIR:-../../data}/supervisor.db" }
auth:
  tokens: { engineer: "${ENGINEER_TOKEN}", lead: "${LEAD_TOKEN}", ops: "${OPS_TOKEN}" }
  roles: { lead: [lead], operator: [ops] }
console: true
remote-agents:
  - name: monitoring
    url: ${MONITORING_URL:-http://localhost:9901}
    headers: { authorization: "Bearer ${SUPERVISOR_TOKEN}" }
  - name: tuning
    url: ${TUNING_URL:-http://localhost:9902}
    headers: { authorization: "Bearer ${SUPERVISOR_TOKEN}" }
schedules:
  - { name: watch, cron: "${WATCH_CRON:-*/15 * * * *}", message: Fix the slowest cell }
