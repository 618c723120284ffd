endpoint: { port: 9901 }
persistence: { type: sqlite, url: "${DATA_DIR:-../../data}/monitoring.db" }
auth:
  tokens: { supervisor: "${SUPERVISOR_TOKEN}", ops: "${OPS_TOKEN}" }
  roles: { relay: [supervisor], operator: [ops] }
mcp-servers:
  - name: network
    url: ${NETWORK_URL:-http://127.0.0.1:9903/mcp}
    tools: [read_kpis]
