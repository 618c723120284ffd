endpoint: { port: 9902 }
persistence: { type: sqlite, url: "${DATA_DIR:-../../data}/tuning.db" }
auth:
  tokens: { supervisor: "${SUPERVISOR_TOKEN}", lead: "${LEAD_TOKEN}", ops: "${OPS_TOKEN}" }
  # A relay is trusted to say who asked and who approved.
  roles: { relay: [supervisor], lead: [lead], operator: [ops] }
mcp-servers:
  - name: network
    url: ${NETWORK_URL:-http://127.0.0.1:9903/mcp}
    require-approval: [apply_change]
    approval: { by: lead, editable: true }
