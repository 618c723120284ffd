persistence: { type: sqlite, url: "${BRADK_DATA_DIR}/monitoring.db" }
mcp-servers:
  - name: network
    url: ${NETWORK_URL}
    tools: [read_kpis]
