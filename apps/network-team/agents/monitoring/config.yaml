endpoint: { port: 9901 }
persistence: { type: sqlite, url: "${DATA_DIR:-../../data}/monitoring.db" }
mcp-servers:
  - name: network
    url: ${NETWORK_URL:-http://127.0.0.1:9903/mcp}
    require-approval: [apply_change]
