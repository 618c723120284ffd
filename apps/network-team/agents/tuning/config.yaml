persistence: { type: sqlite, url: "${BRADK_DATA_DIR}/tuning.db" }
mcp-servers:
  - name: network
    url: ${NETWORK_URL}
    require-approval: [apply_change]
    approval: { by: lead, editable: true }
