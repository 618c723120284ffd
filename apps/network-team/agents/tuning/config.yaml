endpoint: { port: 9902 }
persistence: { type: sqlite, url: "${DATA_DIR:-../../data}/tuning.db" }
mcp-servers:
  - name: network
    url: ${NETWORK_URL:-http://127.0.0.1:9903/mcp}
    require-approval: [apply_change]
