persistence: { type: sqlite, url: "${BRADK_DATA_DIR}/tuning.db" }
# A worker takes only its supervisor's token. The lead may answer here too.
auth: { tokens: { lead: "${LEAD_TOKEN}" } }
mcp-servers:
  - name: network
    url: ${NETWORK_URL}
    require-approval: [apply_change]
    approval: { by: lead, editable: true }
